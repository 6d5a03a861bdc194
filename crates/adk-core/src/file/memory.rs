//! Files outside any session.

use std::{collections::HashMap, sync::Mutex};

use adk_internal::lock;
use async_trait::async_trait;
use bytes::Bytes;

use super::{Blob, CHUNK_BYTES, FileHost, Listing, SessionFiles, staged::Staged};
use crate::StoreError;

#[derive(Default)]
pub(super) struct MemoryHost {
    files: Mutex<SessionFiles>,
    blobs: Mutex<HashMap<String, Bytes>>,
}

#[async_trait]
impl FileHost for MemoryHost {
    async fn list(&self) -> Result<Listing, StoreError> {
        Ok(lock(&self.files).listing())
    }

    async fn put(&self, blob: &Blob, bytes: Bytes) -> Result<(), StoreError> {
        lock(&self.blobs).insert(blob.digest().into(), bytes);
        Ok(())
    }

    async fn chunk(&self, digest: &str, index: u32) -> Result<Option<Bytes>, StoreError> {
        let blobs = lock(&self.blobs);
        let Some(bytes) = blobs.get(digest) else { return Ok(None) };
        Ok(bytes.chunks(CHUNK_BYTES).nth(index as usize).map(|chunk| bytes.slice_ref(chunk)))
    }

    fn keep(&self, staged: &mut Staged) {
        lock(&self.files).commit(std::mem::take(staged));
    }
}
