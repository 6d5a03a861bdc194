//! A session's files as one call sees them.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
};

use adk_internal::lock;
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;

use super::{Blob, File, MAX_FILES, blob::check_size, memory::MemoryHost};
use crate::StoreError;

/// Files by name.
pub type Listing = Arc<BTreeMap<String, File>>;

/// What a call has saved under each name, or `None` if it has removed the file.
pub(super) type Staged = BTreeMap<String, Option<File>>;

/// Where a call's files come from, and where their bytes go.
#[doc(hidden)]
#[async_trait]
pub trait FileHost: Send + Sync {
    async fn list(&self) -> Result<Listing, StoreError>;

    async fn put(&self, blob: &Blob, bytes: Bytes) -> Result<(), StoreError>;

    async fn chunk(&self, digest: &str, index: u32) -> Result<Option<Bytes>, StoreError>;

    /// Commits changes and takes them out of `staged`, unless that is for a receipt to do.
    fn keep(&self, _staged: &mut Staged) {}
}

/// A session's files as one call sees them: those that are committed, and the call's own changes.
///
/// The changes are committed with the receipt of a call that succeeds. If the call fails, is
/// suspended or is cut off, they are undone. Clones share them.
#[derive(Clone)]
pub struct Files {
    host: Arc<dyn FileHost>,
    staged: Arc<Mutex<Staged>>,
}

impl Files {
    /// Makes an empty set of files outside any session.
    pub fn in_memory() -> Self {
        Self::hosted(Arc::new(MemoryHost::default()))
    }

    #[doc(hidden)]
    pub fn hosted(host: Arc<dyn FileHost>) -> Self {
        Self { host, staged: Arc::default() }
    }

    /// Returns the files, by name.
    pub async fn list(&self) -> Result<Vec<File>, StoreError> {
        let mut files = Arc::unwrap_or_clone(self.host.list().await?);
        apply(self.changes(), &mut files);
        Ok(files.into_values().collect())
    }

    /// Describes a file, if there is one of this name.
    pub async fn get(&self, name: &str) -> Result<Option<File>, StoreError> {
        let committed = self.host.list().await?;
        Ok(find(&committed, &lock(&self.staged), name).cloned())
    }

    /// Reads a file, if there is one of this name.
    pub async fn read(&self, name: &str) -> Result<Option<Bytes>, StoreError> {
        match self.get(name).await? {
            Some(file) => self.read_blob(file.blob()).await.map(Some),
            None => Ok(None),
        }
    }

    /// Reads any bytes that the session has stored, such as an earlier version of a file.
    pub async fn read_blob(&self, blob: &Blob) -> Result<Bytes, StoreError> {
        blob.collect(self.chunks(blob)).await
    }

    /// Reads what [`read_blob`](Self::read_blob) does, a chunk at a time.
    pub fn chunks(&self, blob: &Blob) -> BoxStream<'static, Result<Bytes, StoreError>> {
        let (host, digest) = (self.host.clone(), blob.digest().to_owned());
        Box::pin(blob.checked(move |index| {
            let (host, digest) = (host.clone(), digest.clone());
            async move { host.chunk(&digest, index).await }
        }))
    }

    /// Saves a new file, or a new version of one.
    pub async fn write(&self, name: &str, content: impl Into<Bytes>) -> Result<File, StoreError> {
        self.add(File::new(name, content)?).await
    }

    /// Saves a file that holds its bytes, or whose bytes the session has stored before.
    pub async fn add(&self, mut file: File) -> Result<File, StoreError> {
        let committed = self.host.list().await?;
        if let Some(content) = file.content.take() {
            self.host.put(file.blob(), content).await?;
        } else if let Some(last) = file.blob.chunk_count().checked_sub(1) {
            let found = self.host.chunk(file.blob.digest(), last).await?;
            found.ok_or_else(|| file.blob.lost("missing"))?;
        }
        file.version = None;
        let mut staged = lock(&self.staged);
        check_place(&committed, &staged, file.name())?;
        staged.insert(file.name.clone(), Some(file.clone()));
        Ok(file)
    }

    /// Removes a file, and tells whether there was one. Its bytes stay until the session is deleted.
    pub async fn remove(&self, name: &str) -> Result<bool, StoreError> {
        let found = self.get(name).await?.is_some();
        if found {
            lock(&self.staged).insert(name.into(), None);
        }
        Ok(found)
    }

    /// Returns what the call has saved under each name, or `None` where it has removed the file.
    pub fn changes(&self) -> BTreeMap<String, Option<File>> {
        lock(&self.staged).clone()
    }

    /// Undoes the call's changes so far.
    pub fn discard(&self) {
        lock(&self.staged).clear();
    }

    /// Commits the changes to files that are [in memory](Self::in_memory). In a session this does
    /// nothing, because the receipt commits them.
    pub fn keep(&self) {
        self.host.keep(&mut lock(&self.staged));
    }

    /// Stores bytes under no name.
    #[doc(hidden)]
    pub async fn put_blob(&self, bytes: Bytes) -> Result<Blob, StoreError> {
        check_size("what is to be stored", bytes.len())?;
        let blob = Blob::of(&bytes);
        self.host.put(&blob, bytes).await?;
        Ok(blob)
    }

    /// Makes the call's changes to a listing.
    #[doc(hidden)]
    pub fn overlay(&self, listing: &mut Listing) {
        let changes = self.changes();
        if !changes.is_empty() {
            apply(changes, Arc::make_mut(listing));
        }
    }
}

fn apply(changes: Staged, files: &mut BTreeMap<String, File>) {
    for (name, file) in changes {
        match file {
            Some(file) => files.insert(name, file),
            None => files.remove(&name),
        };
    }
}

fn find<'a>(committed: &'a Listing, staged: &'a Staged, name: &str) -> Option<&'a File> {
    staged.get(name).map_or_else(|| committed.get(name), Option::as_ref)
}

/// Refuses a name with which the files would be too many, or would not fit in one folder.
pub(super) fn check_place(
    committed: &Listing,
    staged: &Staged,
    name: &str,
) -> Result<(), StoreError> {
    let exists = |name: &&str| find(committed, staged, name).is_some();
    if exists(&name) {
        return Ok(());
    }
    // `0` is the character after `/`.
    let inside = format!("{name}/")..format!("{name}0");
    let below = (committed.range(inside.clone()).map(|(name, _)| name.as_str()))
        .chain(staged.range(inside).map(|(name, _)| name.as_str()));
    let above = name.match_indices('/').map(|(end, _)| &name[..end]);
    if let Some(other) = above.chain(below).find(exists) {
        return Err(StoreError::Invalid(format!(
            "{name:?} and {other:?} cannot both be files, because one is a folder of the other"
        )));
    }
    let count = || {
        let untouched = committed.keys().filter(|name| !staged.contains_key(*name));
        untouched.count() + staged.values().flatten().count()
    };
    if committed.len() + staged.len() >= MAX_FILES && count() >= MAX_FILES {
        return Err(StoreError::Invalid(format!(
            "a session may have at most {MAX_FILES} files; remove some first"
        )));
    }
    Ok(())
}

impl Default for Files {
    fn default() -> Self {
        Self::in_memory()
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Files").field("changes", &self.changes()).finish_non_exhaustive()
    }
}
