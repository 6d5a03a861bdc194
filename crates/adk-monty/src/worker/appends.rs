//! Gathers small writes to the working folder, so that a file of many rows is few calls to the host.
//!
//! Only additions to a file that has just taken one are held back, because the host can't refuse
//! those in a way that code could catch. Stored snippets depend on where the writes are cut.

use std::{collections::BTreeMap, mem};

use monty_types::{MontyObject, OsFunctionCall, PathBytesDataArgs};

const MAX_HELD_BYTES: usize = 1 << 20;

/// The files that the last calls added to, and what is yet to be sent for each.
#[derive(Default)]
pub(super) struct Appends {
    held: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

/// Returns the path, if `call` adds to a file by a relative one. Those never lead into a mount.
pub(super) fn target(call: &OsFunctionCall) -> Option<&str> {
    let adds = matches!(call, OsFunctionCall::AppendBytes(_) | OsFunctionCall::AppendText(_));
    call.fs_primary_path().filter(|path| adds && !path.starts_with('/'))
}

impl Appends {
    /// Notes that the host has taken an addition to this file.
    pub(super) fn allow(&mut self, path: String) {
        self.held.entry(path).or_default();
    }

    /// Holds the call back if it can, and returns its result.
    pub(super) fn hold(&mut self, call: &OsFunctionCall) -> Option<MontyObject> {
        let held = self.held.get_mut(target(call)?)?;
        let (data, count) = match call {
            OsFunctionCall::AppendBytes(write) => (&write.data[..], write.data.len()),
            OsFunctionCall::AppendText(write) => {
                (write.data.as_bytes(), write.data.chars().count())
            }
            _ => return None,
        };
        if self.bytes + data.len() > MAX_HELD_BYTES {
            return None;
        }
        held.extend_from_slice(data);
        self.bytes += data.len();
        Some(MontyObject::Int(count as i64))
    }

    /// Returns the calls that must be made before any other.
    pub(super) fn take(&mut self) -> Vec<OsFunctionCall> {
        self.bytes = 0;
        let waiting = self.held.iter_mut().filter(|(_, data)| !data.is_empty());
        let call = |(path, data): (&String, &mut Vec<u8>)| {
            let (path, data) = (path.as_str().into(), mem::take(data));
            OsFunctionCall::AppendBytes(PathBytesDataArgs { path, data })
        };
        waiting.map(call).collect()
    }

    /// Forgets the files, before a call that might remove one.
    pub(super) fn forget(&mut self) {
        self.held.clear();
    }
}
