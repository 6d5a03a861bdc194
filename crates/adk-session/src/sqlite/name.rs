//! Keeps a file from being used under two names at once.
//!
//! The write-ahead log and the writers' locks lie beside the file and go by its name. Users of two
//! names would see neither each other's commits nor each other's writers, and all that they share
//! is the file. So each locks the one byte of it that stands for its name, and looks for locks on
//! the bytes of other names. A lock changes nothing in the file, and may lie past its end.

use std::{
    fs::File,
    io,
    ops::Range,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::Path,
    sync::Mutex,
    time::{Duration, Instant},
};

use adk_core::StoreError;
use adk_internal::lock;
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

use super::{beside, fault::Fault};

/// SQLite's own locks. A connection in WAL mode holds one for as long as it is open.
const SQLITE_BYTES: Range<i32> = 0x4000_0000..0x4000_0200;

/// Every release must agree on these, and on [`byte_of`].
const NAME_BYTES: Range<i32> = 0x4100_0000..i32::MAX;

/// How long another name is given to go away, since its user may be closing or backing off.
const PATIENCE: Duration = Duration::from_secs(1);

/// Closing a descriptor drops all of this process's SQLite locks on the file. So one that is done
/// with waits here, to be used again or to be closed once nobody has a lock on its file.
static IDLE: Mutex<Vec<File>> = Mutex::new(Vec::new());

/// Shows other processes under which name this one uses a file.
pub(super) struct NameLock(Option<File>);

impl NameLock {
    /// Takes the lock for a canonical path, or refuses if the file is in use under another name.
    pub(super) fn take(path: &Path) -> Result<Self, Fault> {
        let (byte, started) = (byte_of(path)?, Instant::now());
        loop {
            match Self::attempt(path, byte) {
                Ok(Some(taken)) => {
                    warn_of_other_names(path);
                    return Ok(taken);
                }
                Ok(None) if started.elapsed() > PATIENCE => return Err(in_use(path).into()),
                // Two names that arrive together see each other, so they pause for different times.
                Ok(None) => std::thread::sleep(Duration::from_micros(5000 + byte as u64 % 20_000)),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn attempt(path: &Path, byte: i32) -> io::Result<Option<Self>> {
        // This is dropped after the list is unlocked, which must stay locked until the byte is.
        let mut taken = Self(None);
        let mut idle = lock(&IDLE);
        let wanted = path.metadata()?;
        let is_same = |file: &File| {
            file.metadata().is_ok_and(|m| (m.dev(), m.ino()) == (wanted.dev(), wanted.ino()))
        };
        let file = taken.0.insert(match idle.iter().position(is_same) {
            Some(index) => idle.swap_remove(index),
            None => File::open(path)?,
        });
        fcntl(file, libc::F_OFD_SETLK, libc::F_RDLCK, byte..byte + 1)?;
        let has_other_name = is_locked(file, NAME_BYTES.start..byte)?
            || is_locked(file, byte + 1..NAME_BYTES.end)?
            // Other programs lock no name, but under ours they would have made the log's index.
            || (is_locked(file, SQLITE_BYTES)?
                && !beside(path, "-shm").exists()
                && !is_locked(file, byte..byte + 1)?);
        drop(idle);
        Ok((!has_other_name).then_some(taken))
    }
}

impl Drop for NameLock {
    fn drop(&mut self) {
        let mut idle = lock(&IDLE);
        if let Some(file) = self.0.take() {
            let _ = fcntl(&file, libc::F_OFD_SETLK, libc::F_UNLCK, NAME_BYTES);
            idle.push(file);
        }
        idle.retain(|file| is_locked(file, 0..i32::MAX).unwrap_or(true));
    }
}

/// Returns the byte of a name. The folder counts by its identity, which a mount of it keeps.
fn byte_of(path: &Path) -> io::Result<i32> {
    let folder = path.parent().unwrap_or(path).metadata()?;
    let name = path.file_name().unwrap_or_default().as_bytes();
    let identity = [&folder.dev().to_le_bytes(), &folder.ino().to_le_bytes(), name].concat();
    // This is FNV-1a.
    let hash = identity.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)
    });
    Ok(NAME_BYTES.start + (hash % NAME_BYTES.len() as u64) as i32)
}

/// Tells whether any of the bytes is locked through another descriptor, in any process.
fn is_locked(file: &File, bytes: Range<i32>) -> io::Result<bool> {
    Ok(!bytes.is_empty() && fcntl(file, libc::F_OFD_GETLK, libc::F_WRLCK, bytes)? != libc::F_UNLCK)
}

/// Sets or tests a lock that belongs to the descriptor, and returns the kind that was found.
fn fcntl(file: &File, command: i32, kind: i32, bytes: Range<i32>) -> io::Result<i32> {
    // SAFETY: The structure has only integers, for which zero is valid.
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    range.l_type = kind as _;
    range.l_whence = libc::SEEK_SET as _;
    range.l_start = bytes.start.into();
    range.l_len = (bytes.end - bytes.start).into();
    // SAFETY: The descriptor is open, and both commands take a pointer to this structure.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(range.l_type.into()),
    }
}

fn in_use(path: &Path) -> StoreError {
    StoreError::Unavailable(format!(
        "the database {path:?} is in use under another name, through a hard link or a mount of \
         the file alone, and was left as it is; use the same name, or mount its folder"
    ))
}

/// A user that is killed leaves its latest commits beside its own name, where no other finds them.
fn warn_of_other_names(path: &Path) {
    let Ok(file) = statx(CWD, path, AtFlags::empty(), StatxFlags::NLINK) else { return };
    if file.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) {
        tracing::warn!(
            "the database {path:?} is mounted as a single file, so a crash can lose its latest \
             commits and repeat their effects; mount its folder instead"
        );
    } else if file.stx_nlink > 1 {
        tracing::warn!(
            "the database {path:?} has a hard link; always use it under one name, since after a \
             crash the others lack its latest commits"
        );
    }
}
