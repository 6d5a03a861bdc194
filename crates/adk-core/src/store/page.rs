//! Lists sessions a page at a time.

use std::cmp::Reverse;

use super::{
    Outline, Query, SessionFilter, SessionInfo, SessionKey, SessionStore, StoreError,
    listed_summary,
};
use crate::summary::Standing;

/// Which sessions to put on a [`Page`]. They come most recently changed first, and then by key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PageRequest {
    /// Which app's, user's or id's.
    pub filter: SessionFilter,
    /// Only those whose latest turn stands like this.
    pub standing: Option<Standing>,
    /// Only those that [need a person](super::Outline::needs_person).
    pub needs_person: bool,
    /// Only those whose id or user contains this text.
    pub containing: Option<String>,
    /// Only those that come after the session that had this `updated_ms` and this key.
    pub after: Option<(u64, SessionKey)>,
    /// At most this many.
    pub limit: usize,
}

/// Some sessions, and how many there are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The sessions.
    pub sessions: Vec<SessionInfo>,
    /// How many there are on all pages together.
    pub total: u64,
}

impl PageRequest {
    /// Asks for the first `limit` of the sessions that the filter lets through.
    pub fn new(filter: SessionFilter, limit: usize) -> Self {
        Self { filter, standing: None, needs_person: false, containing: None, after: None, limit }
    }
}

impl Page {
    /// Makes a page of the first `limit` of these sessions, which may be in any order.
    pub fn new(mut sessions: Vec<SessionInfo>, limit: usize, total: u64) -> Self {
        sessions.sort_by(|a, b| (b.updated_ms, &a.key).cmp(&(a.updated_ms, &b.key)));
        sessions.truncate(limit);
        Self { sessions, total }
    }
}

pub(super) async fn by_listing<S: SessionStore + ?Sized>(
    store: &S,
    request: &PageRequest,
) -> Result<Page, StoreError> {
    let mut found = Vec::new();
    for info in store.list(&request.filter).await? {
        let SessionKey { user, id, .. } = &info.key;
        if request.containing.as_ref().is_some_and(|it| !id.contains(it) && !user.contains(it)) {
            continue;
        }
        if request.needs_person && !needs_person(store, &info).await? {
            continue;
        }
        if request.standing.is_some() {
            match listed_summary(store, &info).await {
                Ok(summary) if summary.standing() == request.standing => {}
                Ok(_) | Err(StoreError::NotFound(_)) => continue,
                Err(error) => return Err(error),
            }
        }
        found.push(info);
    }
    let total = found.len() as u64;
    if let Some((updated_ms, key)) = &request.after {
        found.retain(|info| (Reverse(info.updated_ms), &info.key) > (Reverse(*updated_ms), key));
    }
    Ok(Page::new(found, request.limit, total))
}

/// Reads the log, if the store keeps no outline.
async fn needs_person<S: SessionStore + ?Sized>(
    store: &S,
    info: &SessionInfo,
) -> Result<bool, StoreError> {
    if info.outline.position() == info.events {
        return Ok(info.outline.needs_person());
    }
    let mut outline = Outline::default();
    match store.read(&info.key, Query::public()).await {
        Err(StoreError::NotFound(_)) => {}
        events => outline.apply(events?.iter().map(AsRef::as_ref)),
    }
    Ok(outline.needs_person())
}
