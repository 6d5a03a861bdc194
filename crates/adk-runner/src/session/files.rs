//! A session's files, for the program that holds its handle.

use adk_core::{
    File, SessionStore, StoreError,
    file::{Bytes, SessionFiles},
};

use super::Session;

impl Session {
    /// Reads the names and versions of the session's files. The agent needs a store for that.
    pub async fn files(&self) -> Result<SessionFiles, StoreError> {
        SessionFiles::read(self.file_store()?, self.key()).await
    }

    /// Reads the bytes of one of the session's files.
    pub async fn read_file(&self, file: &File) -> Result<Bytes, StoreError> {
        file.blob().read(self.file_store()?, self.key()).await
    }

    fn file_store(&self) -> Result<&dyn SessionStore, StoreError> {
        let none =
            || StoreError::Invalid("files outlast a run only if the agent has a store".into());
        self.agent.store.as_deref().ok_or_else(none)
    }
}
