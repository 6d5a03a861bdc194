//! Locks, free space and whole-file writes in a cache that other processes share.

use std::{
    fmt::Display,
    fs::{self, File, TryLockError},
    path::Path,
    time::Duration,
};

use adk_core::ModelError;
use adk_internal::decode;

use crate::{
    Progress, Result,
    progress::{Caller, Size},
};

/// Makes an error that says what could not be done to which file.
pub(crate) fn cannot<E: Display>(verb: &str, path: &Path) -> impl Fn(E) -> ModelError {
    move |error| ModelError::Config(format!("cannot {verb} {}: {error}", path.display()))
}

pub(crate) fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |up| fs::create_dir_all(up).map_err(cannot("create", up)))
}

/// Returns a file's size, or zero if there is no such file.
pub(crate) fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

/// Waits for an exclusive lock, which lasts until the file is closed or the process dies.
pub(crate) fn lock(path: &Path, caller: &Caller) -> Result<File> {
    create_parent(path)?;
    let file = File::options().create(true).append(true).read(true).open(path);
    let file = file.map_err(cannot("create", path))?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(cannot("lock", path)(error)),
            Err(TryLockError::WouldBlock) => caller.check()?,
        }
        if !std::mem::replace(&mut told, true) {
            caller.report(Progress::Waiting);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Fails unless the disk that holds `folder`, or will hold it, has room for `bytes` more.
pub(crate) fn require_space(folder: &Path, bytes: u64) -> Result<()> {
    // Where the system cannot tell, the write that fills the disk gives the error.
    match folder.ancestors().find_map(|up| fs4::available_space(up).ok()) {
        Some(free) if free < bytes => Err(ModelError::Config(format!(
            "the model needs {} in {}, and only {} is free; \
             free some space, or set HF_HOME to a folder on another disk",
            Size(bytes),
            folder.display(),
            Size(free)
        ))),
        _ => Ok(()),
    }
}

/// Gives a finished file its final name. A file under that name is whole, whatever crashed.
pub(crate) fn publish(file: File, from: &Path, to: &Path) -> Result<()> {
    file.sync_all().map_err(cannot("write", from))?;
    drop(file);
    fs::rename(from, to).map_err(cannot("create", to))
}

/// Reads a text file, without the byte-order mark that an editor may have added.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(cannot("read", path))?;
    Ok(decode(text.as_bytes()).text.into())
}
