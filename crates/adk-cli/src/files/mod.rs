//! Files on their way into a session, and out of it.

mod folder;

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    io::{self, Read},
    path::Path,
};

use adk_core::{
    EventKind, File, SessionKey, SessionStore, StoreError,
    event::Topic,
    file::{MAX_FILE_BYTES, safe_name},
    store::Query,
};
use futures_util::TryStreamExt;
use serde_json::json;

use self::folder::Folder;
use crate::{
    config,
    failure::Failure,
    show::{style::Tone, terminal},
    wiring::Setup,
};

/// Reads a file to attach. It goes by the last part of its path.
pub(crate) fn attachment(path: &Path) -> Result<File, Failure> {
    let path = config::resolve(Path::new(""), path);
    let content = read(&path)
        .map_err(|error| Failure::usage(format!("cannot attach {}: {error}", path.display())))?;
    let name = safe_name(&path.file_name().unwrap_or_default().to_string_lossy(), "");
    Ok(File::new(name, content)?)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other("it is over the limit of 1 GiB");
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder; attach its files one by one"));
    } else if metadata.len() > MAX_FILE_BYTES {
        return Err(too_large());
    }
    // A pipe has no length to check beforehand.
    let mut content = Vec::with_capacity(metadata.len() as usize);
    fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    if content.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(content) }
}

/// Reads a file of a session, to attach it again.
pub(crate) async fn stored(
    store: &dyn SessionStore,
    key: &SessionKey,
    file: &File,
) -> Result<File, StoreError> {
    let chunks: Vec<_> = file.blob().chunks(store, key).try_collect().await?;
    Ok(File::new(file.name(), chunks.concat())?.with_media_type(file.media_type()))
}

/// Makes the folder that `--out` names, so that a wrong path costs no turn.
pub(crate) fn prepare(setup: &Setup, key: &SessionKey) -> Result<(), Failure> {
    match setup.flags.out {
        Some(_) => Folder::open(setup, key).map(drop),
        None => Ok(()),
    }
}

/// Tells of the saved copies that outlast a deleted session.
pub(crate) fn note_copies(key: &SessionKey) {
    if let Ok(folder) = folder::default_root(key)
        && fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some())
    {
        terminal::note(Tone::Plain, &format!("The files saved in {} stay.", folder.display()));
    }
}

/// The name and the version of each file that a turn's earlier runs have saved.
#[derive(Default)]
pub(crate) struct Saved(HashSet<(String, Option<u64>)>);

/// Saves what the calls of a turn have made, in any of its runs up to the position `end`.
pub(crate) async fn save_turn(
    setup: &Setup,
    store: &dyn SessionStore,
    key: &SessionKey,
    end: u64,
    Saved(saved): &mut Saved,
) -> Result<(), Failure> {
    let changes = store.read(key, Query::topic(Topic::files())).await?;
    if changes.is_empty() {
        return Ok(());
    }
    let mut made = BTreeMap::new();
    for seq in after_receipts(store, key, end).await?.into_iter().rev() {
        let found = changes.binary_search_by_key(&seq, |event| event.seq);
        if let Ok(EventKind::Files(changes)) = found.map(|index| &changes[index].kind) {
            for name in &changes.removed {
                made.remove(name.as_str());
            }
            made.extend(changes.saved.iter().map(|file| (file.name(), file)));
        }
    }
    let version = |file: &File| (file.name().to_owned(), file.version);
    made.retain(|_, file| !saved.contains(&version(file)));
    save(setup, store, key, made.values().copied().collect()).await?;
    saved.extend(made.into_values().map(version));
    Ok(())
}

/// Returns the position after each receipt of the turn that `end` is in, the latest first.
async fn after_receipts(
    store: &dyn SessionStore,
    key: &SessionKey,
    end: u64,
) -> Result<Vec<u64>, StoreError> {
    const PAGE: u64 = 64;
    let (mut positions, mut last) = (Vec::new(), end);
    while last > 0 {
        let first = last.saturating_sub(PAGE);
        let page = store.read(key, Query::public().after(first).limit(PAGE as usize)).await?;
        for event in page.iter().rev().filter(|event| event.seq <= last) {
            match event.kind {
                EventKind::Input(_) if event.branch.is_none() => return Ok(positions),
                EventKind::Receipt(_) => positions.push(event.seq + 1),
                _ => {}
            }
        }
        last = first;
    }
    Ok(positions)
}

/// Saves files and prints their paths. One that fails does not stop the others.
pub(crate) async fn save(
    setup: &Setup,
    store: &dyn SessionStore,
    key: &SessionKey,
    files: Vec<&File>,
) -> Result<(), Failure> {
    if files.is_empty() {
        return Ok(());
    }
    let (folder, mut done) = (Folder::open(setup, key)?, Ok(()));
    for file in files {
        match folder.save(file, file.blob().chunks(store, key)).await {
            Ok(path) if setup.flags.json => {
                let path = path.to_string_lossy();
                terminal::json(&json!({"type": "saved", "name": file.name(), "path": path}));
            }
            Ok(path) if path.ends_with(file.name()) => {
                terminal::note(Tone::Good, &format!("Saved {}", path.display()));
            }
            // The answer speaks of the file by its own name, under which an older one may lie.
            Ok(path) => {
                let (path, name) = (path.display(), json!(file.name()));
                terminal::note(Tone::Good, &format!("Saved {path}, which is the session's {name}"));
            }
            Err(error) => {
                terminal::note(Tone::Warning, &format!("{file} was not saved: {error}"));
                done = Err(Failure::failed(
                    "some files were not saved; `adk sessions files` still has them",
                ));
            }
        }
    }
    done
}
