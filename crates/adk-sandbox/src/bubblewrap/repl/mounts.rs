//! Tells whether a snippet has changed a mount, and so cannot be run a second time.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt, path::PathBuf};

use adk_core::code::{Access, SandboxPolicy};

const MOST_ENTRIES: usize = 20_000;

/// The size of each file and folder, and the time of its last change, which code cannot set.
#[derive(PartialEq)]
pub(super) struct Survey(BTreeMap<PathBuf, (u64, i64, i64)>);

pub(super) fn writable(policy: &SandboxPolicy) -> Vec<PathBuf> {
    let mounts = policy.mounts.iter().filter(|mount| mount.access != Access::ReadOnly);
    // The slash leads through a link, if the mount itself is one.
    mounts.map(|mount| mount.host.join("")).collect()
}

/// Returns nothing if the mounts are too large or cannot be read.
pub(super) async fn survey(mut pending: Vec<PathBuf>) -> Option<Survey> {
    let walk = move || {
        let mut found = BTreeMap::new();
        while let Some(path) = pending.pop() {
            let status = path.symlink_metadata().ok()?;
            if status.is_dir() {
                let entries = fs::read_dir(&path).ok()?.flatten().take(MOST_ENTRIES);
                pending.extend(entries.map(|entry| entry.path()));
            }
            found.insert(path, (status.len(), status.ctime(), status.ctime_nsec()));
            if found.len() + pending.len() > MOST_ENTRIES {
                return None;
            }
        }
        Some(Survey(found))
    };
    tokio::task::spawn_blocking(walk).await.ok()?
}
