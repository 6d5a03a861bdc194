//! A skill's folder. Nothing outside it is listed or read.

use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

const OUTSIDE: &str = "it is outside the skill's folder";

/// A path without links.
#[derive(Clone)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        path.canonicalize().map(Self)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Returns the relative paths of the files, in order. It reads only as far as it is asked to.
    pub(crate) fn files(&self) -> impl Iterator<Item = String> {
        let walk = WalkDir::new(&self.0).min_depth(1).sort_by_file_name().into_iter();
        walk.filter_entry(|entry| !is_clutter(entry)).flatten().filter_map(|entry| {
            let name = entry.path().strip_prefix(&self.0).ok()?.to_str()?.replace('\\', "/");
            self.locate(&name).is_ok().then_some(name)
        })
    }

    pub(crate) fn read(&self, name: &str, limit_mib: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(self.locate(name)?)?.take((limit_mib << 20) + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit_mib << 20 {
            return Err(io::Error::other(format!(
                "it is larger than the limit of {limit_mib} MiB"
            )));
        }
        Ok(bytes)
    }

    fn locate(&self, name: &str) -> io::Result<PathBuf> {
        // The name is judged first, so that no answer shows what exists elsewhere.
        let name = PathBuf::from(name.replace('\\', "/"));
        if !name.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(OUTSIDE));
        }
        match self.0.join(name).canonicalize()? {
            path if !path.starts_with(&self.0) => Err(io::Error::other(OUTSIDE)),
            path if !path.is_file() => Err(io::Error::other("it is not a file")),
            path => Ok(path),
        }
    }
}

/// Tells whether a program left this entry, rather than the skill's author.
pub(crate) fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.') || ["node_modules", "__pycache__", "__MACOSX"].contains(&&*name)
}

/// Returns the text of a file, unless it is something else.
pub(crate) fn text(bytes: &[u8]) -> Option<String> {
    adk_internal::decode(bytes).exact().map(Into::into)
}
