//! Takes a digest of this crate's source, which decides what events it can read. A store remembers
//! it with the events that it has checked, so that a different release checks them again.

use std::{
    fs,
    hash::{DefaultHasher, Hasher},
    io,
    path::Path,
};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=ADK_CORE_DIGEST={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        for path in paths {
            hash(&path, hasher)?;
        }
    } else if path.is_file() {
        hasher.write(&fs::read(path)?);
    }
    Ok(())
}
