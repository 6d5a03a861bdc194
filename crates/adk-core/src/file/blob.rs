//! Bytes that a session keeps by their digest, in chunks.

use std::{collections::BTreeSet, sync::Arc};

use adk_internal::hex;
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use sha2::{Digest, Sha256};

use super::MAX_FILE_BYTES;
use crate::{Event, SessionKey, SessionStore, StoreError, store::SessionWriter};

/// The size of every chunk but a blob's last. It is part of the stored format.
pub const CHUNK_BYTES: usize = 1 << 20;

/// Names some bytes by their SHA-256 and their number.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Blob {
    #[serde(deserialize_with = "digest")]
    sha256: String,
    size: u64,
}

impl Blob {
    /// Names these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self { sha256: hex(Sha256::digest(bytes)), size: bytes.len() as u64 }
    }

    /// Returns the SHA-256 as 64 hexadecimal digits.
    pub fn digest(&self) -> &str {
        &self.sha256
    }

    /// Returns the number of bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Stores `bytes`, which must be the ones that this names, unless the session has them.
    pub async fn write(&self, writer: &dyn SessionWriter, bytes: &Bytes) -> Result<(), StoreError> {
        if self.is_in(writer).await? {
            return Ok(());
        }
        for (index, chunk) in (0..).zip(bytes.chunks(CHUNK_BYTES)) {
            writer.put_chunk(&self.sha256, index, bytes.slice_ref(chunk)).await?;
        }
        Ok(())
    }

    /// Reads the bytes from a session.
    pub async fn read(
        &self,
        store: &dyn SessionStore,
        key: &SessionKey,
    ) -> Result<Bytes, StoreError> {
        self.collect(self.chunks(store, key)).await
    }

    /// Reads the bytes from a session, a chunk at a time. If they are damaged, an error takes the
    /// place of the last chunk at the latest.
    pub fn chunks<'a, S>(
        &self,
        store: S,
        key: &SessionKey,
    ) -> stream::BoxStream<'a, Result<Bytes, StoreError>>
    where
        S: std::ops::Deref<Target: SessionStore> + Clone + Send + Sync + 'a,
    {
        let (key, digest) = (key.clone(), self.sha256.clone());
        Box::pin(self.checked(move |index| {
            let (store, key, digest) = (store.clone(), key.clone(), digest.clone());
            async move { store.chunk(&key, &digest, index).await }
        }))
    }

    /// Streams the chunks that `fetch` finds by their number, and checks them against the digest.
    #[doc(hidden)]
    pub fn checked<G, F>(
        &self,
        fetch: G,
    ) -> impl Stream<Item = Result<Bytes, StoreError>> + use<G, F>
    where
        G: FnMut(u32) -> F,
        F: Future<Output = Result<Option<Bytes>, StoreError>>,
    {
        let start = (self.clone(), fetch, Sha256::new(), 0);
        stream::try_unfold(start, |(blob, mut fetch, mut hash, index)| async move {
            if index == blob.chunk_count() {
                return Ok(None);
            }
            let chunk = fetch(index).await?.ok_or_else(|| blob.lost("missing"))?;
            hash.update(&chunk);
            let left = blob.size - u64::from(index) * CHUNK_BYTES as u64;
            let is_last = index + 1 == blob.chunk_count();
            if chunk.len() as u64 != left.min(CHUNK_BYTES as u64)
                || (is_last && hex(hash.clone().finalize()) != blob.sha256)
            {
                return Err(blob.lost("damaged"));
            }
            Ok(Some((chunk, (blob, fetch, hash, index + 1))))
        })
    }

    pub(super) async fn collect(
        &self,
        mut chunks: stream::BoxStream<'_, Result<Bytes, StoreError>>,
    ) -> Result<Bytes, StoreError> {
        let mut bytes = Vec::with_capacity(self.size.min(MAX_FILE_BYTES) as usize);
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    /// Returns the number of chunks. No bytes have none.
    pub(super) fn chunk_count(&self) -> u32 {
        u32::try_from(self.size.div_ceil(CHUNK_BYTES as u64)).unwrap_or(u32::MAX)
    }

    /// Chunks are stored in order, so a session that has the last has them all.
    #[doc(hidden)]
    pub async fn is_in(&self, writer: &dyn SessionWriter) -> Result<bool, StoreError> {
        match self.chunk_count().checked_sub(1) {
            Some(last) => writer.has_chunk(&self.sha256, last).await,
            None => Ok(true),
        }
    }

    pub(super) fn lost(&self, how: &str) -> StoreError {
        StoreError::Incompatible(format!(
            "the stored bytes with the SHA-256 {} are {how}",
            self.sha256
        ))
    }
}

/// Copies the bytes that `events` name from the session `from` to another, a chunk at a time.
/// Call it before the events are appended there.
pub async fn copy_blobs(
    store: &dyn SessionStore,
    from: &SessionKey,
    events: &[Arc<Event>],
    to: &dyn SessionWriter,
) -> Result<(), StoreError> {
    let blobs: BTreeSet<&Blob> = events.iter().flat_map(|event| event.blobs()).collect();
    for blob in blobs {
        if blob.is_in(to).await? {
            continue;
        }
        let (mut chunks, mut index) = (blob.chunks(store, from), 0);
        while let Some(chunk) = chunks.try_next().await? {
            to.put_chunk(blob.digest(), index, chunk).await?;
            index += 1;
        }
    }
    Ok(())
}

pub(super) fn check_size(what: &str, bytes: usize) -> Result<(), StoreError> {
    if bytes as u64 > MAX_FILE_BYTES {
        return Err(StoreError::Invalid(format!(
            "{what} has {bytes} bytes, and the limit is 1 GiB"
        )));
    }
    Ok(())
}

fn digest<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    let is_valid = text.len() == 64 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    is_valid.then_some(text).ok_or_else(|| D::Error::custom("a SHA-256 is malformed"))
}
