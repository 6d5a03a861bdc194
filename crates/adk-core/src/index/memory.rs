//! An index in memory. It makes passages only when it is searched, so until then it costs nothing.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

use adk_internal::lock;
use async_trait::async_trait;

use super::{ENOUGH_PASSAGES, Index, MAX_PASSAGES, PASSAGE_BITS, Passage, is_searchable, passages};
use crate::{
    Event, SessionKey, SessionStore, StoreError,
    store::{Hit, Query, Search, SessionFilter},
};

/// Clones share the passages.
#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryIndex(Arc<Mutex<Tables>>);

#[derive(Debug, Default)]
struct Tables {
    numbers: HashMap<SessionKey, i64>,
    last_number: i64,
    sessions: HashMap<i64, (SessionKey, Vec<Passage>)>,
    /// The events that have no passages yet, by their session's number.
    waiting: BTreeMap<i64, Vec<Arc<Event>>>,
    /// The ids of each term's passages.
    postings: HashMap<String, BTreeSet<i64>>,
}

impl MemoryIndex {
    pub(crate) fn add(&self, key: &SessionKey, events: &[Arc<Event>]) {
        let tables = &mut *lock(&self.0);
        let number = tables.numbers.get(key).copied().unwrap_or_else(|| {
            tables.last_number += 1;
            tables.numbers.insert(key.clone(), tables.last_number);
            tables.sessions.insert(tables.last_number, (key.clone(), Vec::new()));
            tables.last_number
        });
        let searchable = events.iter().filter(|event| is_searchable(event));
        tables.waiting.entry(number).or_default().extend(searchable.cloned());
    }

    pub(crate) fn remove(&self, key: &SessionKey) {
        let Tables { numbers, sessions, waiting, postings, .. } = &mut *lock(&self.0);
        let Some(number) = numbers.remove(key) else { return };
        waiting.remove(&number);
        let Some((_, passages)) = sessions.remove(&number) else { return };
        for (passage, id) in passages.iter().zip(number << PASSAGE_BITS..) {
            for term in passage.terms.split(' ') {
                if postings.get_mut(term).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                    postings.remove(term);
                }
            }
        }
    }

    fn up_to_date(&self) -> MutexGuard<'_, Tables> {
        let mut tables = lock(&self.0);
        let Tables { sessions, waiting, postings, .. } = &mut *tables;
        for (number, events) in std::mem::take(waiting) {
            let Some((key, kept)) = sessions.get_mut(&number) else { continue };
            let new = passages(key, events.iter().map(AsRef::as_ref));
            for (passage, place) in new.into_iter().zip(kept.len() as i64..MAX_PASSAGES) {
                for term in passage.terms.split(' ') {
                    postings.entry(term.into()).or_default().insert(number << PASSAGE_BITS | place);
                }
                kept.push(passage);
            }
        }
        tables
    }
}

#[async_trait]
impl Index for MemoryIndex {
    async fn count(&self, filter: &SessionFilter) -> Result<u64, StoreError> {
        let tables = self.up_to_date();
        let sessions = tables.sessions.values().filter(|(key, _)| filter.matches(key));
        let counts = sessions.map(|(_, passages)| passages.len() as u64).filter(|count| *count > 0);
        Ok(counts.take(ENOUGH_PASSAGES as usize).sum())
    }

    async fn newest(
        &self,
        groups: Vec<Vec<String>>,
        limit: usize,
    ) -> Result<Vec<Vec<i64>>, StoreError> {
        let tables = self.up_to_date();
        let newest = |terms: &Vec<String>| -> Option<Vec<i64>> {
            let mut lists: Vec<_> =
                terms.iter().map(|term| tables.postings.get(term)).collect::<Option<_>>()?;
            lists.sort_by_key(|ids| ids.len());
            let (shortest, others) = lists.split_first()?;
            let shared = shortest.iter().rev().filter(|id| others.iter().all(|o| o.contains(*id)));
            Some(shared.take(limit).copied().collect())
        };
        Ok(groups.iter().map(|terms| newest(terms).unwrap_or_default()).collect())
    }

    async fn load(&self, ids: Vec<i64>) -> Result<Vec<(i64, SessionKey, Passage)>, StoreError> {
        let tables = self.up_to_date();
        let load = |id: i64| {
            let (key, passages) = tables.sessions.get(&(id >> PASSAGE_BITS))?;
            Some((id, key.clone(), passages.get((id % (1 << PASSAGE_BITS)) as usize)?.clone()))
        };
        Ok(ids.into_iter().filter_map(load).collect())
    }
}

/// Searches a store that has no index, by making one of the sessions in question.
pub(crate) async fn search_by_reading<S: SessionStore + ?Sized>(
    store: &S,
    search: &Search,
) -> Result<Vec<Hit>, StoreError> {
    let index = MemoryIndex::default();
    for session in store.list(&search.filter).await?.iter().rev() {
        match store.read(&session.key, Query::public()).await {
            Err(StoreError::NotFound(_)) => {}
            events => index.add(&session.key, &events?),
        }
    }
    super::search(&index, store, search).await
}
