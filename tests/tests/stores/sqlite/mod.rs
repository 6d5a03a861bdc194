//! What is particular to the SQLite store.

mod edits;
mod files;
#[cfg(target_os = "linux")]
mod names;
mod processes;
mod read_only;

use std::path::PathBuf;

use tempfile::TempDir;

/// Returns a new folder, and a path in it that a URI would have to escape.
fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my é?#%41.db");
    (folder, path)
}
