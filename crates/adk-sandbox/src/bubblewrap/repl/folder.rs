//! Keeps the interpreter's working folder and the session's files the same.

use std::collections::BTreeMap;

use adk_core::{
    File, StoreError,
    file::{CHUNK_BYTES, Files},
};
use futures_util::StreamExt;

use super::{
    Stop,
    channel::{Channel, Order, Report},
};
use crate::{
    bubblewrap::Settings,
    folder::{choose, damaged},
};

/// With their folders, these leave most of the sandbox's entries to the code.
const MOST_FILES: usize = 5000;
const MOST_NOTES: usize = 8;

/// The digest of each file in the working folder, or `None` if the session did not take it.
pub(super) type Contents = BTreeMap<String, Option<String>>;

/// The session's files, for the time of one snippet.
pub(super) struct Folder<'a> {
    files: &'a Files,
    code: &'a str,
    folder_bytes: u64,
    limits: (usize, u64),
    /// How many more files, and bytes, the snippet may give back.
    room: (usize, u64),
    notes: Vec<String>,
}

impl<'a> Folder<'a> {
    pub(super) fn new(
        files: &'a Files,
        code: &'a str,
        settings: &Settings,
        to_session: bool,
    ) -> Self {
        let (folder_bytes, limits) = (settings.folder_bytes(), settings.returnable(to_session));
        Self { files, code, folder_bytes, limits, room: limits, notes: Vec::new() }
    }

    /// Returns the files that belong in the working folder now.
    pub(super) async fn wanted(&mut self) -> Result<Vec<File>, StoreError> {
        let choice = choose(self.files.list().await?, self.code, MOST_FILES, self.folder_bytes);
        self.notes.extend(choice.note.filter(|note| !self.notes.contains(note)));
        Ok(choice.files)
    }

    /// Sends what it takes for the working folder to hold `wanted` and nothing else.
    pub(super) async fn give(
        &mut self,
        wanted: &[File],
        contents: &mut Contents,
        channel: &mut Channel,
    ) -> Result<(), Stop> {
        let entry = |file: &File| (file.name().into(), Some(file.blob().digest().into()));
        let before = std::mem::replace(contents, wanted.iter().map(entry).collect());
        for name in before.keys().filter(|name| !contents.contains_key(*name)) {
            channel.send(Order::Remove { name }).await?;
        }
        for file in
            wanted.iter().filter(|file| before.get(file.name()) != contents.get(file.name()))
        {
            self.put(file, channel).await?;
        }
        Ok(())
    }

    async fn put(&mut self, file: &File, channel: &mut Channel) -> Result<(), Stop> {
        let (name, mut left) = (file.name(), file.size() as usize);
        channel.begin(Order::Put { name, digest: file.blob().digest() }, file.size()).await?;
        let mut chunks = self.files.chunks(file.blob());
        while let Some(chunk) = chunks.next().await {
            match chunk {
                Ok(chunk) => {
                    channel.write(&chunk).await?;
                    left -= chunk.len();
                }
                Err(StoreError::Incompatible(why)) => {
                    self.notes.push(damaged(name, &why));
                    // The message must still have the length that it was given.
                    for start in (0..left).step_by(CHUNK_BYTES) {
                        channel.write(&vec![0; CHUNK_BYTES.min(left - start)]).await?;
                    }
                    return Ok(channel.send(Order::Remove { name }).await?);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Stages the changes that the interpreter reports, and returns the first other report.
    pub(super) async fn take(
        &mut self,
        contents: &mut Contents,
        channel: &mut Channel,
    ) -> Result<Report, Stop> {
        loop {
            match channel.receive().await? {
                Report::Removed { names } => {
                    for name in names.iter().filter(|name| contents.remove(*name).is_some()) {
                        self.files.remove(name).await?;
                    }
                }
                Report::File { name } => {
                    // Names that are refused take the host's memory too.
                    if contents.len() > 10 * MOST_FILES || name.len() > libc::PATH_MAX as usize {
                        return Err(Stop::Broken);
                    }
                    let digest = self.stage(&name, channel).await?;
                    contents.insert(name, digest);
                }
                other => return Ok(other),
            }
        }
    }

    /// Returns the file's digest, if the session takes it.
    async fn stage(&mut self, name: &str, channel: &mut Channel) -> Result<Option<String>, Stop> {
        let reason = if self.room.0 == 0 {
            format!("at most {} files come back", self.limits.0)
        } else if let Some(content) = channel.body(&mut self.room.1).await? {
            self.room.0 -= 1;
            match self.files.write(name, content).await {
                Ok(file) => return Ok(Some(file.blob().digest().into())),
                Err(StoreError::Invalid(why)) => why,
                Err(error) => return Err(error.into()),
            }
        } else {
            format!("at most {} bytes come back in all", self.limits.1)
        };
        let name: String = name.chars().take(100).collect();
        self.notes.push(format!("{name:?} was not kept: {reason}."));
        Ok(None)
    }

    pub(super) fn into_notes(mut self) -> Vec<String> {
        let more = self.notes.len().saturating_sub(MOST_NOTES);
        self.notes.truncate(MOST_NOTES);
        self.notes.extend((more > 0).then(|| format!("So it is with {more} more files.")));
        self.notes
    }
}
