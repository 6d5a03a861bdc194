//! The lock that makes one process a session's writer. The operating system frees it when its
//! holder dies.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

pub(super) struct SessionLock {
    file: File,
    path: PathBuf,
}

impl SessionLock {
    /// Takes the lock of the session with this row id, or returns nothing if it is held.
    ///
    /// Call this inside a write transaction. That keeps two callers apart, so a caller that only
    /// looks whether the lock is free never makes it seem held to another.
    pub(super) fn take(folder: &Path, session: i64) -> io::Result<Option<Self>> {
        let path = folder.join(session.to_string());
        loop {
            let open = || File::options().write(true).create(true).truncate(false).open(&path);
            let file = open().or_else(|_| fs::create_dir_all(folder).and_then(|()| open()))?;
            match file.try_lock() {
                Ok(()) if is_removed(&file)? => continue,
                Ok(()) => return Ok(Some(Self { file, path })),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

/// The holder before may have removed the file between our opening and our locking it.
#[cfg(unix)]
fn is_removed(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) == 0)
}

#[cfg(not(unix))]
fn is_removed(_: &File) -> io::Result<bool> {
    Ok(false)
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        // If someone has removed the file, the name may be another writer's by now.
        if cfg!(unix) && is_removed(&self.file).is_ok_and(|removed| !removed) {
            let _ = fs::remove_file(&self.path);
        }
        // Closing would not be enough while a child that is being started shares the descriptor.
        let _ = self.file.unlock();
    }
}
