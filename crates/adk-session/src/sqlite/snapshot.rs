//! Copies a database aside. Even a read-only connection to the original would make files beside
//! it, or fail for want of them, if it has a write-ahead log.

use std::{
    fs::File,
    io,
    path::Path,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use super::beside;

/// The name of the copy in its folder.
pub(crate) const NAME: &str = "copy";

/// The file itself, and those from which SQLite recovers it.
const SUFFIXES: [&str; 3] = ["", "-wal", "-journal"];

const ATTEMPTS: usize = 5;

pub(crate) fn take(path: &Path) -> io::Result<TempDir> {
    let path = path.canonicalize()?;
    for _ in 0..ATTEMPTS {
        let before = stamps(&path);
        let mut private = tempfile::Builder::new();
        #[cfg(unix)]
        private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = private.prefix("adk-copy-").tempdir().map_err(no_room)?;
        for suffix in SUFFIXES {
            let mut original = match File::open(beside(&path, suffix)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            let copy = File::create(beside(&folder.path().join(NAME), suffix));
            copy.and_then(|mut copy| io::copy(&mut original, &mut copy)).map_err(no_room)?;
        }
        // A file's time is only as fine as the kernel's tick, so a writer must stay away for longer.
        std::thread::sleep(Duration::from_millis(20));
        if stamps(&path) == before {
            return Ok(folder);
        }
    }
    Err(io::Error::other("a program keeps writing to it; stop that program and try again"))
}

/// The size and the time of a file, its write-ahead log and its journal.
pub(super) type Stamps = [Option<(u64, SystemTime)>; 3];

pub(super) fn stamps(path: &Path) -> Stamps {
    SUFFIXES.map(|suffix| {
        let file = beside(path, suffix).metadata().ok()?;
        Some((file.len(), file.modified().ok()?))
    })
}

fn no_room(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot copy it to {:?}: {error}", std::env::temp_dir()))
}
