//! What both databases do alike: the stored form of values, their limits, and shared wording.

use std::collections::BTreeMap;

use adk_core::{
    Event, EventKind, SessionKey, Status, StoreError,
    store::{Outline, PageRequest, SessionFilter, Signal},
    summary::Standing,
};
use tokio::sync::mpsc::{Sender, error::TrySendError};

/// The version of the format, which the databases and exports share.
pub(crate) const VERSION: usize = 2;

/// The most bytes of one append, as JSON, and of one checkpoint. Both databases stop at about 1 GB.
pub(crate) const MAX_WRITE_BYTES: usize = 512 << 20;

const MAX_SIGNAL_BYTES: usize = 1 << 20;

/// Returns the stored form of each event, if they are consecutive and can all be read back.
pub(crate) fn bodies(events: &[impl AsRef<Event>]) -> Result<Vec<String>, StoreError> {
    let first = events.first().map_or(0, |event| event.as_ref().seq);
    let mut bytes = 0;
    let encode = |(event, offset): (&Event, u64)| {
        event.check()?;
        if event.seq != first.saturating_add(offset) {
            return Err(StoreError::gap(first.saturating_add(offset), event.seq));
        }
        let body = event.to_json().map_err(unwritable)?.into_owned();
        bytes += body.len();
        check_size(bytes).map(|()| body)
    };
    events.iter().map(AsRef::as_ref).zip(0..).map(encode).collect()
}

/// Tells whether this version can read all the events. Only an import appends any that it can't.
pub(crate) fn are_readable(events: &[impl AsRef<Event>]) -> bool {
    !events.iter().any(|event| matches!(event.as_ref().kind, EventKind::Unreadable(_)))
}

/// Returns the stored form of a session's imported idempotency keys.
pub(crate) fn keys_column(keys: &BTreeMap<String, String>) -> Result<Option<String>, StoreError> {
    (!keys.is_empty()).then(|| serde_json::to_string(keys)).transpose().map_err(unwritable)
}

/// Reads what [`keys_column`] wrote.
pub(crate) fn imported_keys(column: Option<&str>) -> serde_json::Result<BTreeMap<String, String>> {
    column.map_or(Ok(BTreeMap::new()), serde_json::from_str)
}

/// The columns that hold a session's outline: all of it, and the parts that are indexed.
pub(crate) struct OutlineColumns {
    pub(crate) json: String,
    pub(crate) status: Option<String>,
    pub(crate) due_ms: Option<i64>,
    pub(crate) holds_queue: bool,
    pub(crate) needs_person: bool,
}

impl OutlineColumns {
    pub(crate) fn of(outline: &Outline) -> Result<Self, StoreError> {
        Ok(Self {
            json: serde_json::to_string(outline).map_err(unwritable)?,
            status: outline.standing().map(|standing| standing.to_string()),
            due_ms: outline.due_ms().map(integer),
            holds_queue: outline.holds_queue(),
            needs_person: outline.needs_person(),
        })
    }
}

/// Reads a stored outline. One that is missing or unreadable is as one of no events, and so is
/// made again from the log.
pub(crate) fn outline(column: Option<&str>) -> Outline {
    column.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// Returns the conditions of a page within one app. Their parameters are the user, the id, the
/// status and the text that a name contains. `find` is the function that looks for text in text.
pub(crate) fn page_conditions(request: &PageRequest, user_column: &str, find: &str) -> String {
    let PageRequest { filter, standing, containing, .. } = request;
    // Only this wording lets a database use the index that leaves out the two common statuses.
    let rare = match standing {
        Some(Standing::Unfinished | Standing::Ended(Status::Completed)) => "",
        _ => " AND status <> 'completed' AND status <> 'unfinished'",
    };
    let conditions = [
        filter.user.as_ref().map(|_| format!("{user_column} = $1")),
        filter.id.as_ref().map(|_| "name = $2".into()),
        standing.map(|_| format!("status = $3{rare}")),
        containing
            .as_ref()
            .map(|_| format!("({find}(name, $4) > 0 OR {find}({user_column}, $4) > 0)")),
    ];
    let each = conditions.into_iter().zip(1..).map(|(condition, number)| {
        condition.unwrap_or_else(|| format!("CAST(${number} AS text) IS NULL"))
    });
    let each = each.chain(request.needs_person.then(|| "needs_person".into()));
    each.collect::<Vec<_>>().join(" AND ")
}

/// Tells whether the table of counts has the total of a page, so that no rows need counting.
pub(crate) fn is_counted(request: &PageRequest) -> bool {
    request.filter.id.is_none()
        && request.standing.is_none()
        && request.containing.is_none()
        && !request.needs_person
}

/// Returns the time and the key after which a page begins.
pub(crate) fn page_start(request: &PageRequest) -> (i64, SessionKey) {
    match &request.after {
        Some((updated_ms, key)) => (integer(*updated_ms), key.clone()),
        None => (i64::MAX, SessionKey::new("", "", "")),
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<(), StoreError> {
    if bytes > MAX_WRITE_BYTES {
        let limit = MAX_WRITE_BYTES >> 20;
        return Err(StoreError::Invalid(format!("one write may have at most {limit} MiB")));
    }
    Ok(())
}

/// Returns the stored form of a signal.
pub(crate) fn signal(signal: &Signal) -> Result<String, StoreError> {
    let body = serde_json::to_string(signal).map_err(unwritable)?;
    if body.len() > MAX_SIGNAL_BYTES {
        return Err(StoreError::Invalid("a signal may have at most 1 MiB".into()));
    }
    Ok(body)
}

/// Converts a position or a limit to SQL's integer, in which all that are too large act alike.
pub(crate) fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn unwritable(why: impl std::fmt::Display) -> StoreError {
    StoreError::Invalid(format!("a value cannot be stored: {why}"))
}

/// Says that a row cannot be read, as the rest of a sentence about its database.
pub(crate) fn unreadable(error: &serde_json::Error) -> String {
    format!(
        "holds an entry that this version cannot read ({error}); it is damaged, or needs a newer \
         version"
    )
}

/// Says that a format is too new, as the rest of a sentence about its file or database.
pub(crate) fn too_new(version: impl std::fmt::Display, newest: usize) -> String {
    format!(
        "has format version {version}, and this program reads up to version {newest}; it was left \
         as it is, so use a newer release"
    )
}

/// Returns the conditions of a listing, whose parameters are the app, the user and the id. A part
/// that is set is a plain comparison, which an index can serve.
pub(crate) fn conditions(filter: &SessionFilter, user_column: &str) -> String {
    let parts = [("app", &filter.app), (user_column, &filter.user), ("name", &filter.id)];
    let each = parts.iter().zip(1..).map(|((column, wanted), number)| match wanted {
        Some(_) => format!("{column} = ${number}"),
        None => format!("CAST(${number} AS text) IS NULL"),
    });
    each.collect::<Vec<_>>().join(" AND ")
}

/// Puts a signal in the inbox of a writer in this process.
pub(crate) fn hand_over(
    inbox: &Sender<Signal>,
    key: &SessionKey,
    signal: Signal,
) -> Result<(), StoreError> {
    inbox.try_send(signal).map_err(|error| match error {
        TrySendError::Full(_) => StoreError::inbox_full(key),
        TrySendError::Closed(_) => StoreError::Idle(key.clone()),
    })
}
