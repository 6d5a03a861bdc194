//! The text index that the kit's stores share. Nothing here is covered by the promise of stability.
//!
//! A message is cut into passages, and a passage into terms. A store only keeps passages and finds
//! those that have given terms. All else happens here, so every store gives the same hits.

mod candidates;
mod hits;
mod memory;
mod passage;

use async_trait::async_trait;

pub(crate) use self::memory::{MemoryIndex, search_by_reading};
pub use self::{
    hits::search,
    passage::{MAX_PASSAGES, PASSAGE_BITS, Passage, is_searchable, passages},
};
use crate::{SessionKey, StoreError, store::SessionFilter};

/// Beyond this many passages, their number makes little difference to the ranking.
pub const ENOUGH_PASSAGES: u64 = 10_000;

/// A store's passages.
///
/// A passage's id is its session's number, shifted left by [`PASSAGE_BITS`], plus the number of
/// passages before it in that session. A later session has a higher number, and none is used twice.
#[async_trait]
pub trait Index: Send + Sync {
    /// Counts the passages of these sessions. It may stop once it has [`ENOUGH_PASSAGES`].
    async fn count(&self, filter: &SessionFilter) -> Result<u64, StoreError>;

    /// Returns the first session and the last in the order of their apps and users, if the store has
    /// any. A store that is quick to look for very common terms need not tell.
    async fn ends(&self) -> Result<Vec<SessionKey>, StoreError> {
        Ok(Vec::new())
    }

    /// For each group of terms, returns the highest ids of the passages that have all of them,
    /// highest first. The only ASCII in a term is lower-case letters and digits.
    async fn newest(
        &self,
        groups: Vec<Vec<String>>,
        limit: usize,
    ) -> Result<Vec<Vec<i64>>, StoreError>;

    /// Reads those of these passages that exist, each with its id and its session.
    async fn load(&self, ids: Vec<i64>) -> Result<Vec<(i64, SessionKey, Passage)>, StoreError>;
}
