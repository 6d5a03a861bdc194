//! The folder in which files are saved. A model chooses their names, so none is trusted.

use std::{
    fs,
    future::ready,
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use adk_core::{
    File, SessionKey, StoreError,
    file::{Blob, Bytes, CHUNK_BYTES, safe_name},
};
use futures_util::{TryStreamExt, stream::BoxStream};

use crate::{config, failure::Failure, wiring::Setup};

/// Leaves room for a number in a name of 255 bytes.
const NUMBERED_BYTES: usize = 240;

pub(super) struct Folder {
    root: PathBuf,
    overwrites: bool,
}

impl Folder {
    pub(super) fn open(setup: &Setup, key: &SessionKey) -> Result<Self, Failure> {
        let mut builder = fs::DirBuilder::new();
        let root = match &setup.flags.out {
            Some(out) => config::resolve(Path::new(""), out),
            None => {
                #[cfg(unix)]
                std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
                default_root(key)?
            }
        };
        builder.recursive(true).create(&root).map_err(|error| {
            Failure::usage(format!("cannot make the folder {}: {error}", root.display()))
        })?;
        Ok(Self { root, overwrites: setup.flags.overwrite })
    }

    /// Saves a file whole or not at all, and returns its path. A name that is taken gets a number,
    /// unless the file there has the same bytes.
    pub(super) async fn save(
        &self,
        file: &File,
        mut chunks: BoxStream<'_, Result<Bytes, StoreError>>,
    ) -> io::Result<PathBuf> {
        let mut segments = file.name().split('/').map(visible);
        let name = segments.next_back().unwrap_or_default();
        let folder = segments.try_fold(self.root.clone(), |parent, name| enter(&parent, &name))?;

        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut draft = builder.prefix(".adk-").tempfile_in(&folder)?;
        while let Some(chunk) = chunks.try_next().await.map_err(io::Error::other)? {
            draft.write_all(&chunk)?;
        }
        if self.overwrites {
            let path = folder.join(name);
            // A private file stays private.
            if let Some(old) = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file) {
                draft.as_file().set_permissions(old.permissions())?;
                draft.as_file().sync_all()?;
            }
            return Ok(draft.persist(&path).map(|_| path)?);
        }
        let mut number = 1;
        loop {
            let path = folder.join(numbered(&name, number));
            match draft.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(failed.error);
                }
                Err(_) if holds(&path, file.blob()).await => return Ok(path),
                Err(taken) => (draft, number) = (taken.file, number + 1),
            }
        }
    }
}

/// Returns where a session's files are saved without `--out`.
pub(super) fn default_root(key: &SessionKey) -> Result<PathBuf, Failure> {
    let name = safe_name(&key.id.replace(['/', '\\'], "_"), "");
    Ok(config::data_folder()?.join("files").join(visible(&name)))
}

/// Programs run what they find under names such as `.git/hooks` and `.envrc`.
fn visible(name: &str) -> String {
    name.strip_prefix('.').map_or_else(|| name.into(), |rest| format!("_{rest}"))
}

/// Makes or finds a folder inside `parent`. A link is never followed.
fn enter(parent: &Path, name: &str) -> io::Result<PathBuf> {
    let mut number = 1;
    loop {
        let path = parent.join(numbered(name, number));
        match fs::create_dir(&path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ if fs::symlink_metadata(&path)?.is_dir() => return Ok(path),
            _ => number += 1,
        }
    }
}

fn numbered(name: &str, number: u32) -> String {
    if number == 1 {
        return name.into();
    }
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(NUMBERED_BYTES))..];
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    visible(&format!("{stem}-{number}{extension}"))
}

async fn holds(path: &Path, blob: &Blob) -> bool {
    if !fs::symlink_metadata(path).is_ok_and(|it| it.is_file() && it.len() == blob.size()) {
        return false;
    }
    let Ok(file) = fs::File::open(path) else { return false };
    let chunks = blob.checked(|_| {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let read = (&file).take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
        ready(Ok(read.ok().map(|_| chunk.into())))
    });
    chunks.try_for_each(|_| ready(Ok(()))).await.is_ok()
}
