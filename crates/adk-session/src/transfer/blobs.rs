//! The bytes of a session's files in an export: a line for each chunk, before the event that needs it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    future::ready,
    io::{self, Read, Seek, SeekFrom, Write},
    pin::pin,
    sync::{Arc, Mutex},
};

use adk_core::{
    Event, SessionKey, SessionStore, StoreError,
    file::{Blob, Bytes},
    store::SessionWriter,
};
use adk_internal::lock;
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::{TransferError, lines::line};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChunkLine {
    blob: Blob,
    chunk: u32,
    /// Nothing, if the store had lost the blob from here on.
    base64: Option<String>,
}

/// Writes the lines of one blob. A damaged one must not keep the rest of its session from moving.
pub(super) async fn write(
    store: &dyn SessionStore,
    key: &SessionKey,
    blob: &Blob,
    out: &mut impl Write,
) -> Result<(), TransferError> {
    let (mut chunks, mut chunk) = (blob.chunks(store, key), 0);
    while let Some(read) = chunks.next().await {
        let base64 = match read {
            Ok(bytes) => Some(STANDARD.encode(bytes)),
            Err(StoreError::Incompatible(why)) => {
                tracing::warn!("{why}, so the export of {key} lacks them");
                None
            }
            Err(error) => return Err(error.into()),
        };
        line(out, &ChunkLine { blob: blob.clone(), chunk, base64 })?;
        chunk += 1;
    }
    Ok(())
}

/// The chunks of a session that is being read. They wait in a temporary file, not in memory.
#[derive(Default)]
pub(super) struct Spool {
    file: Mutex<Option<File>>,
    /// Where each chunk of each blob lies in the file, and its length.
    places: BTreeMap<Blob, BTreeMap<u32, (u64, usize)>>,
    pub(super) lost: BTreeSet<Blob>,
}

impl Spool {
    pub(super) fn add(&mut self, ChunkLine { blob, chunk, base64 }: ChunkLine) -> io::Result<()> {
        let Some(base64) = base64 else {
            self.places.remove(&blob);
            self.lost.insert(blob);
            return Ok(());
        };
        let bytes = STANDARD.decode(base64).map_err(io::Error::other)?;
        let file = &mut *lock(&self.file);
        let file = match file {
            Some(file) => file,
            None => file.insert(tempfile::tempfile()?),
        };
        let start = file.stream_position()?;
        file.write_all(&bytes)?;
        self.places.entry(blob).or_default().insert(chunk, (start, bytes.len()));
        Ok(())
    }

    /// Refuses a session that lacks bytes which its events name, or has others in their place.
    pub(super) async fn check(&self, events: &[Arc<Event>]) -> Result<(), StoreError> {
        let named = events.iter().flat_map(|event| event.blobs());
        let blobs: BTreeSet<&Blob> = named.chain(self.places.keys()).collect();
        for blob in blobs {
            if !self.lost.contains(blob) {
                let read = self.chunks(blob).try_for_each(|_| ready(Ok(()))).await;
                read.map_err(|error| StoreError::Invalid(format!("{error}; export it again")))?;
            }
        }
        Ok(())
    }

    pub(super) async fn store(&self, writer: &dyn SessionWriter) -> Result<(), StoreError> {
        for blob in self.places.keys() {
            let (mut chunks, mut index) = (pin!(self.chunks(blob)), 0);
            while let Some(bytes) = chunks.try_next().await? {
                writer.put_chunk(blob.digest(), index, bytes).await?;
                index += 1;
            }
        }
        Ok(())
    }

    fn chunks(&self, blob: &Blob) -> impl Stream<Item = Result<Bytes, StoreError>> {
        let places = self.places.get(blob);
        blob.checked(move |index| {
            let read = places.and_then(|places| places.get(&index)).map(|place| self.read(*place));
            let failed =
                |error| StoreError::Unavailable(format!("a temporary file failed: {error}"));
            ready(read.transpose().map_err(failed))
        })
    }

    fn read(&self, (start, length): (u64, usize)) -> io::Result<Bytes> {
        let mut bytes = vec![0; length];
        if let Some(file) = &mut *lock(&self.file) {
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut bytes)?;
        }
        Ok(bytes.into())
    }
}
