//! The session's files, as the working folder of one snippet.
//!
//! Changes are staged in [`Files`], where the call's receipt commits them. So none is an outside
//! effect. A read is answered with the digest of the bytes, which the session keeps for replays.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use adk_core::{
    StoreError,
    code::{ExecutionError, Mount},
    file::{File, Files},
};
use monty_types::{MkdirCallArgs, OsFunctionCall};
use serde_json::Value;

use crate::{
    os::json_of,
    protocol,
    record::{Answer, FolderChanges},
    snippet::Stop,
};

/// The folder's absolute path, which is the same in the other executors.
const ROOT: &str = "/tmp/work";
/// The interpreter holds all of a file that it reads.
const MAX_READ_BYTES: u64 = 128 << 20;
/// What one snippet may write. Adding to a stored file counts as writing all of it.
const MAX_WRITTEN_BYTES: u64 = 256 << 20;

/// Why a call did not succeed.
enum Failure {
    /// A Python exception's name, and its message without the path.
    Raise(&'static str, &'static str),
    Refused(String),
    Stop(Stop),
}

const NOT_FOUND: Failure =
    Failure::Raise("FileNotFoundError", "[Errno 2] No such file or directory");
const OUTSIDE: Failure = Failure::Raise("PermissionError", "[Errno 13] Permission denied");
const EXISTS: Failure = Failure::Raise("FileExistsError", "[Errno 17] File exists");
const NOT_A_FOLDER: Failure = Failure::Raise("NotADirectoryError", "[Errno 20] Not a directory");
const IS_A_FOLDER: Failure = Failure::Raise("IsADirectoryError", "[Errno 21] Is a directory");
const TOO_LARGE: Failure =
    Failure::Raise("OSError", "[Errno 27] Code can read files of at most 128 MiB here");
const NOT_EMPTY: Failure = Failure::Raise("OSError", "[Errno 39] Directory not empty");

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Invalid(why) | StoreError::Incompatible(why) => Self::Refused(why),
            error => Self::Stop(Stop::Error(lost(error))),
        }
    }
}

fn lost(error: StoreError) -> ExecutionError {
    ExecutionError::Lost(format!("the session could not store the code's files: {error}"))
}

enum Entry {
    File(File),
    Folder,
    Missing,
}

/// Dropping it before [`keep`](Self::keep) undoes its changes.
pub(crate) struct Folder<'a> {
    files: &'a Files,
    mounts: &'a [Mount],
    /// The contents of the files that are being written, which `files` has only the names of.
    unstored: BTreeMap<String, Vec<u8>>,
    /// The folders that the code made. A session has no empty ones, so these end with the snippet.
    folders: BTreeSet<String>,
    /// The changes that the journal knows of.
    recorded: BTreeMap<String, Option<File>>,
    written_bytes: u64,
    is_kept: bool,
}

impl<'a> Folder<'a> {
    /// Opens the folder as an earlier attempt at the snippet left it.
    pub(crate) async fn open(
        files: &'a Files,
        mounts: &'a [Mount],
        earlier: FolderChanges,
    ) -> Result<Self, ExecutionError> {
        // Outside a session, this keeps what came before from being undone with the snippet.
        files.keep();
        let FolderChanges { files: recorded, folders } = earlier;
        let folder = Self {
            files,
            mounts,
            unstored: BTreeMap::new(),
            folders,
            recorded,
            written_bytes: 0,
            is_kept: false,
        };
        for name in folder.recorded.keys() {
            files.remove(name).await.map_err(lost)?;
        }
        for file in folder.recorded.values().flatten() {
            files.add(file.clone()).await.map_err(lost)?;
        }
        Ok(folder)
    }

    /// Tells whether `call` is about something in this folder.
    pub(crate) fn has(&self, call: &OsFunctionCall) -> bool {
        call.fs_primary_path().and_then(|path| self.name(path)).is_some()
    }

    pub(crate) fn is_changed(&self) -> bool {
        !self.files.changes().is_empty()
    }

    /// Stores what is being written, so that tools and the receipt see it.
    pub(crate) async fn store(&mut self) -> Result<(), ExecutionError> {
        for (name, content) in mem::take(&mut self.unstored) {
            self.files.write(&name, content).await.map_err(lost)?;
        }
        Ok(())
    }

    /// Returns the changes since it was last called, for the journal.
    pub(crate) async fn progress(&mut self) -> Result<FolderChanges, ExecutionError> {
        self.store().await?;
        let before = mem::replace(&mut self.recorded, self.files.changes());
        let mut files = self.recorded.clone();
        files.retain(|name, file| before.get(name) != Some(file));
        Ok(FolderChanges { files, folders: self.folders.clone() })
    }

    pub(crate) fn keep(&mut self) {
        self.is_kept = true;
    }

    pub(crate) async fn answer(&mut self, call: OsFunctionCall) -> Result<Answer, Stop> {
        let path = call.fs_primary_path().unwrap_or_default().to_owned();
        match self.serve(&path, call).await {
            Ok(answer) => Ok(answer),
            Err(Failure::Raise(kind, why)) => Ok(Answer::raise(kind, format!("{why}: '{path}'"))),
            Err(Failure::Refused(why)) => Ok(Answer::raise("OSError", why)),
            Err(Failure::Stop(stop)) => Err(stop),
        }
    }

    async fn serve(&mut self, path: &str, mut call: OsFunctionCall) -> Result<Answer, Failure> {
        use OsFunctionCall as Call;
        let name = &self.name(path).ok_or(OUTSIDE)?;
        let data = protocol::swap_data(&mut call, Vec::new());
        let value: Value = match call {
            Call::ReadText(_) | Call::ReadBytes(_) => {
                return Ok(Answer::File(self.stored(name).await?.blob().clone()));
            }
            Call::Exists(_) => (!matches!(self.entry(name).await?, Entry::Missing)).into(),
            Call::IsFile(_) => matches!(self.entry(name).await?, Entry::File(_)).into(),
            Call::IsDir(_) => matches!(self.entry(name).await?, Entry::Folder).into(),
            Call::IsSymlink(_) => false.into(),
            Call::Resolve(_) | Call::Absolute(_) => {
                format!("{ROOT}/{name}").trim_end_matches('/').into()
            }
            Call::Stat(_) => self.stat(name).await?,
            Call::Iterdir(_) => self.list(name, path).await?,
            Call::Open(open) => {
                if open.mode.create() {
                    self.write(name, &[], open.mode.is_append()).await?;
                } else {
                    self.file(name).await?;
                }
                path.into()
            }
            Call::WriteBytes(_) | Call::AppendBytes(_) => {
                self.write(name, &data, matches!(call, Call::AppendBytes(_))).await?;
                data.len().into()
            }
            Call::WriteText(_) | Call::AppendText(_) => {
                self.write(name, &data, matches!(call, Call::AppendText(_))).await?;
                String::from_utf8_lossy(&data).chars().count().into()
            }
            Call::Mkdir(options) => self.make_folder(name, &options).await?.into(),
            Call::Rmdir(_) => self.remove_folder(name).await?.into(),
            Call::Unlink(_) => self.remove(name).await?.into(),
            Call::Rename(rename) => {
                self.rename(name, &self.name(&rename.dst).ok_or(OUTSIDE)?).await?.into()
            }
            Call::Getenv(_) | Call::GetEnviron | Call::DateToday | Call::DateTimeNow(_) => {
                return Err(OUTSIDE);
            }
        };
        Ok(Answer::Value(value))
    }

    /// Returns the session's name for a path inside the folder, which is empty for the folder
    /// itself. An absolute path belongs to a mount that covers it.
    fn name(&self, path: &str) -> Option<String> {
        let is_absolute = path.starts_with('/');
        let mut parts = Vec::new();
        for part in (if is_absolute { "" } else { ROOT }).split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        let absolute = format!("/{}", parts.join("/"));
        if is_absolute && self.mounts.iter().any(|mount| within(&mount.path, &absolute).is_some()) {
            return None;
        }
        within(ROOT, &absolute).map(String::from)
    }

    async fn entry(&self, name: &str) -> Result<Entry, Failure> {
        Ok(match self.files.get(name).await? {
            Some(file) => Entry::File(file),
            None if name.is_empty() || self.folders.contains(name) => Entry::Folder,
            None if self.below(name).await?.is_empty() => Entry::Missing,
            None => Entry::Folder,
        })
    }

    /// Returns the files and the made folders below a folder, by their paths from it.
    async fn below(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let files = self.files.list().await?;
        let names = files.iter().map(File::name).chain(self.folders.iter().map(String::as_str));
        let paths = names.filter_map(|name| within(folder, name));
        Ok(paths.filter(|path| !path.is_empty()).map(String::from).collect())
    }

    async fn file(&self, name: &str) -> Result<File, Failure> {
        match self.entry(name).await? {
            Entry::File(file) => Ok(file),
            Entry::Folder => Err(IS_A_FOLDER),
            Entry::Missing => Err(NOT_FOUND),
        }
    }

    async fn contents_of_folder(&self, name: &str) -> Result<Vec<String>, Failure> {
        match self.entry(name).await? {
            Entry::File(_) => Err(NOT_A_FOLDER),
            Entry::Folder => self.below(name).await,
            Entry::Missing => Err(NOT_FOUND),
        }
    }

    /// Returns a file that can be read, with all that was written to it.
    async fn stored(&mut self, name: &str) -> Result<File, Failure> {
        let file = match self.unstored.remove(name) {
            Some(content) => self.files.write(name, content).await?,
            None => self.file(name).await?,
        };
        if file.size() > MAX_READ_BYTES { Err(TOO_LARGE) } else { Ok(file) }
    }

    async fn stat(&self, name: &str) -> Result<Value, Failure> {
        Ok(json_of(match self.entry(name).await? {
            Entry::File(file) => {
                let size = self.unstored.get(name).map_or(file.size(), |data| data.len() as u64);
                monty_types::file_stat(0o644, size as i64, 0.0)
            }
            Entry::Folder => monty_types::dir_stat(0o755, 0.0),
            Entry::Missing => return Err(NOT_FOUND),
        }))
    }

    async fn list(&self, name: &str, path: &str) -> Result<Value, Failure> {
        let below = self.contents_of_folder(name).await?;
        let children: BTreeSet<_> = below.iter().filter_map(|it| it.split('/').next()).collect();
        let path_of = |child| match path.trim_end_matches('/') {
            "" | "." => String::from(child),
            parent => format!("{parent}/{child}"),
        };
        Ok(children.into_iter().map(path_of).collect())
    }

    /// The folders above a file need not exist, since an earlier snippet's empty ones are gone.
    async fn write(&mut self, name: &str, data: &[u8], append: bool) -> Result<(), Failure> {
        let mut content = match self.unstored.remove(name) {
            Some(content) if append => content,
            Some(_) => Vec::new(),
            None => match self.entry(name).await? {
                Entry::Folder => return Err(IS_A_FOLDER),
                Entry::File(_) if append && data.is_empty() => return Ok(()),
                Entry::File(file) if append => {
                    self.count(file.size())?;
                    self.files.read_blob(file.blob()).await?.into()
                }
                // A name that the session refuses must fail now, where the code can see it.
                _ => self.files.write(name, Vec::new()).await.map(|_| Vec::new())?,
            },
        };
        self.count(data.len() as u64)?;
        content.extend_from_slice(data);
        self.unstored.insert(name.into(), content);
        Ok(())
    }

    fn count(&mut self, bytes: u64) -> Result<(), Failure> {
        self.written_bytes += bytes;
        if self.written_bytes > MAX_WRITTEN_BYTES {
            let note = "The code wrote more than 256 MiB to the working folder.";
            return Err(Failure::Stop(Stop::limit(note.into())));
        }
        Ok(())
    }

    async fn remove(&mut self, name: &str) -> Result<(), Failure> {
        self.file(name).await?;
        self.unstored.remove(name);
        self.files.remove(name).await?;
        self.folders.extend(name.rsplit_once('/').map(|(parent, _)| parent.into()));
        Ok(())
    }

    async fn make_folder(&mut self, name: &str, options: &MkdirCallArgs) -> Result<(), Failure> {
        match self.entry(name).await? {
            Entry::Folder if options.exist_ok => return Ok(()),
            Entry::Missing => {}
            _ => return Err(EXISTS),
        }
        // The rules for a file's name hold for a folder's.
        File::new(name, Vec::new())?;
        for (end, _) in name.match_indices('/') {
            if self.files.get(&name[..end]).await?.is_some() {
                return Err(NOT_A_FOLDER);
            }
        }
        self.folders.insert(name.into());
        Ok(())
    }

    async fn remove_folder(&mut self, name: &str) -> Result<(), Failure> {
        if !self.contents_of_folder(name).await?.is_empty() {
            return Err(NOT_EMPTY);
        }
        self.folders.remove(name);
        self.folders.extend(name.rsplit_once('/').map(|(parent, _)| parent.into()));
        Ok(())
    }

    async fn rename(&mut self, from: &str, to: &str) -> Result<(), Failure> {
        match (self.entry(from).await?, self.entry(to).await?) {
            (Entry::Missing, _) => Err(NOT_FOUND),
            _ if from == to => Ok(()),
            (Entry::File(_), _) => self.move_file(from, to).await,
            (Entry::Folder, Entry::Missing) if within(from, to).is_none() => {
                for path in self.below(from).await? {
                    let (old, new) = (format!("{from}/{path}"), format!("{to}/{path}"));
                    if self.files.get(&old).await?.is_some() {
                        self.move_file(&old, &new).await?;
                    } else {
                        self.folders.insert(new);
                    }
                }
                self.folders.retain(|folder| within(from, folder).is_none());
                self.folders.insert(to.into());
                Ok(())
            }
            (Entry::Folder, _) => Err(EXISTS),
        }
    }

    async fn move_file(&mut self, from: &str, to: &str) -> Result<(), Failure> {
        let file = self.stored(from).await?;
        let content = self.files.read_blob(file.blob()).await?;
        self.write(to, &content, false).await?;
        self.remove(from).await
    }
}

impl Drop for Folder<'_> {
    fn drop(&mut self) {
        if !self.is_kept {
            self.files.discard();
        }
    }
}

/// Returns the rest of `path`, if it is `folder` or lies below it.
fn within<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}
