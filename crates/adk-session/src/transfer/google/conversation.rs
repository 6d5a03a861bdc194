//! Rewrites a google-adk session as the log that our runner would have written.
//!
//! The result depends on nothing but the source, which is how a repeated import recognises it.

use std::{collections::HashMap, sync::Arc};

use adk_core::{Event, EventKind, Outcome, State, Status, event::Record};
use serde_json::Value;

use super::{
    content::{text, unanswered_requests},
    turns::Log,
};

/// The name under which each original event is kept as a private record. No tool can have it.
const ARCHIVE: &str = "import:google-adk";

/// One row of google-adk's events.
pub(super) struct Original {
    text: String,
    time_ms: u64,
    /// The event, or null if it is not a part of the conversation.
    pub(super) event: Value,
}

impl Original {
    pub(super) fn new(text: String, time_ms: u64) -> Self {
        let event =
            adk_core::json::parse_json(&text).ok().filter(Value::is_object).unwrap_or_default();
        Self { text, time_ms, event }
    }
}

/// Returns the log, which leaves the session's own state at `state`, and notes for a person.
pub(super) fn convert(
    mut originals: Vec<Original>,
    mut state: State,
    updated_ms: u64,
) -> (Vec<Arc<Event>>, Vec<String>) {
    let unreadable = originals.iter().filter(|original| original.event.is_null()).count();
    let changes: Vec<State> = originals.iter().map(|original| change(&original.event)).collect();
    let rewound = drop_rewound(&mut originals);

    let mut log = Log::default();
    for (index, (original, change)) in originals.iter().zip(changes).enumerate() {
        log.time_ms = original.time_ms;
        let before = log.events.len();
        log.add(&originals, index);
        log.set_state(change, before);
        let id = text(&original.event["id"]);
        log.push(EventKind::Record(Record::new(ARCHIVE, id, original.text.as_str().into())));
    }
    log.time_ms = log.time_ms.max(updated_ms);
    log.end_turn(&[], Outcome::new(Status::Cancelled));
    // The state with which a session was made is in none of its events.
    let replayed: HashMap<_, _> = log.events.iter().flat_map(Event::state).collect();
    state.retain(|key, value| replayed.get(key) != Some(&&*value));
    log.set_state(state, log.events.len());

    let requests = unanswered_requests(originals.iter().map(|original| &original.event));
    let notes = [
        (requests, "requests for a confirmation or an input, which cannot be answered here"),
        (log.doubts, "calls without a result, which are now uncertain"),
        (log.omitted, "attachments and other parts that only an export shows"),
        (rewound, "events undone by a rewind, which only an export shows"),
        (unreadable, "unreadable events, which only an export shows"),
    ];
    let notes = notes.iter().filter(|(count, _)| *count > 0);
    let notes = notes.map(|(count, what)| format!("{what}: {count}")).collect();
    (log.events.into_iter().map(Arc::new).collect(), notes)
}

fn change(event: &Value) -> State {
    event["actions"]["state_delta"].as_object().cloned().into_iter().flatten().collect()
}

/// A rewind takes itself, and everything from the start of the invocation that it names, out of the
/// conversation. Returns how many events that makes.
fn drop_rewound(originals: &mut [Original]) -> usize {
    let (mut end, mut count) = (originals.len(), 0);
    let target =
        |original: &Original| original.event["actions"]["rewind_before_invocation_id"].clone();
    while let Some(last) = originals[..end].iter().rposition(|event| target(event).is_string()) {
        let named = target(&originals[last]);
        let start = originals[..last].iter().position(|o| o.event["invocation_id"] == named);
        end = start.unwrap_or(last);
        originals[end..=last].iter_mut().for_each(|original| original.event = Value::Null);
        count += last + 1 - end;
    }
    count
}
