//! The files of an open session. Their names are read when a run first needs them.

use std::sync::Mutex;

use adk_core::{
    EventKind, File, Message, StoreError,
    file::{FileChanges, SessionFiles},
};
use adk_internal::lock;
use tokio::sync::OnceCell;

use super::Log;

#[derive(Default)]
pub(crate) struct LogFiles {
    committed: OnceCell<Mutex<SessionFiles>>,
    /// The messages with files of the latest request that had any.
    pub(crate) shown: Mutex<Vec<ShownMessage>>,
}

/// A message with files, and what the model was sent in its place.
pub(crate) struct ShownMessage {
    pub(crate) stored: Message,
    /// For each file, whether its bytes were sent.
    pub(crate) whole: Vec<bool>,
    pub(crate) sent: Message,
}

impl Log {
    pub(crate) async fn with_files<T>(
        &self,
        read: impl FnOnce(&SessionFiles) -> T,
    ) -> Result<T, StoreError> {
        let load = async || SessionFiles::read(&*self.store, self.key()).await.map(Mutex::new);
        Ok(read(&lock(self.files.committed.get_or_try_init(load).await?)))
    }

    /// Stores the bytes that a file holds, and takes them out of it.
    pub(crate) async fn store_content(&self, file: &mut File) -> Result<(), StoreError> {
        match file.replace_content(None) {
            Some(content) => file.blob().write(&*self.writer, &content).await,
            None if file.blob().is_in(&*self.writer).await? => Ok(()),
            None => Err(StoreError::Invalid(format!("the session lacks the bytes of {file}"))),
        }
    }

    /// Gives changed files their versions. [`with_files`](Self::with_files) has run before, and
    /// [`push_files`](Self::push_files) follows before any await.
    pub(crate) fn version_files(
        &self,
        staged: impl IntoIterator<Item = (String, Option<File>)>,
    ) -> FileChanges {
        self.files.committed.get().map(|files| lock(files).commit(staged)).unwrap_or_default()
    }

    pub(crate) fn push_files(&self, branch: Option<&str>, changes: FileChanges) {
        if changes != FileChanges::default() {
            self.push(branch, EventKind::Files(changes));
        }
    }

    /// Logs the files of the input that was pushed just now. One that the session has as it is
    /// gets no new version.
    pub(crate) fn push_attached(&self, message: &Message) {
        let is_new = |file: &&File| {
            let Some(files) = self.files.committed.get() else { return true };
            lock(files).get(file.name()).is_none_or(|had| {
                (had.blob(), had.media_type()) != (file.blob(), file.media_type())
            })
        };
        let new: Vec<&File> = message.files().filter(is_new).collect();
        let named = new.into_iter().map(|file| (file.name().to_owned(), Some(file.clone())));
        self.push_files(None, self.version_files(named));
    }
}
