//! The bytes of a session's files. Each chunk is a transaction, so a large file holds no one up.

use adk_core::{SessionKey, store::Commit};
use rusqlite::{OptionalExtension, params};

use super::{
    database::{Database, Fence, check, find},
    fault::Fault,
};

impl Database {
    pub(super) fn chunk(
        &mut self,
        key: &SessionKey,
        digest: &str,
        index: u32,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let reading = self.connection.transaction()?;
        let session = find(&reading, key)?.row;
        let mut select = reading.prepare_cached(
            "SELECT bytes FROM chunks WHERE session = ? AND digest = ? AND number = ?",
        )?;
        Ok(select.query_row(params![session, digest, index], |row| row.get(0)).optional()?)
    }

    pub(super) fn has_chunk(
        &mut self,
        fence: &Fence,
        digest: &str,
        index: u32,
    ) -> Result<bool, Fault> {
        let mut select = (self.connection).prepare_cached(
            "SELECT 1 FROM chunks WHERE session = ? AND digest = ? AND number = ?",
        )?;
        Ok(select.exists(params![fence.row, digest, index])?)
    }

    pub(super) fn put_chunk(
        &mut self,
        fence: &Fence,
        digest: &str,
        index: u32,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        let (writing, _) = self.begin(Commit::Written)?;
        check(&writing, fence)?;
        writing
            .prepare_cached("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)")?
            .execute(params![fence.row, digest, index, bytes])?;
        Ok(writing.commit()?)
    }
}
