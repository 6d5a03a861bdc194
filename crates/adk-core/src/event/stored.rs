//! An event as text. What this version does not understand is kept, and written back as it came.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer, ser::Error as _};
use serde_json::{json, value::RawValue};

use super::{Event, EventKind};
use crate::{SessionKey, State, StoreError, json::parse_json};

/// The type of the event that stands for a row which is no event at all.
const DAMAGED: &str = "damaged";

const MAX_REASON_CHARS: usize = 200;

/// An event whose type, or a part or a value in it, is unknown. [`Event::to_json`] has all of it.
///
/// Its session can be read, exported and deleted, but not continued.
///
/// It is kept byte for byte, except that line breaks become spaces, and that the command escapes
/// characters which could drive a terminal. A database remembers how far each log has been checked
/// for such events, and by which build of the kit. So a whole log is read only once after an
/// upgrade, or after its rows were changed by SQL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// The event's `type`.
    pub type_name: String,
    /// What could not be read, for a person.
    pub reason: String,
}

/// What an event of any version has.
#[derive(Deserialize)]
struct Envelope {
    seq: u64,
    #[serde(default)]
    time_ms: u64,
    branch: Option<String>,
    #[serde(rename = "type")]
    type_name: String,
    #[serde(default, deserialize_with = "crate::json::exact_state")]
    state: State,
}

/// What this version knows of an event.
#[derive(PartialEq, Serialize)]
struct Fields<'a> {
    seq: u64,
    time_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: &'a Option<String>,
    #[serde(flatten)]
    kind: &'a EventKind,
    #[serde(skip_serializing_if = "State::is_empty")]
    state: &'a State,
}

impl Event {
    /// Reads an event of any version. One that has only its `seq` and a `type` in common with those
    /// of this version is [`EventKind::Unreadable`]. Unknown fields are no obstacle.
    pub fn from_json(text: &str) -> Result<Self, serde_json::Error> {
        let mut event = serde_json::from_str(text).or_else(|error| unreadable(text, &error))?;
        event.source = Some(text.into());
        Ok(event)
    }

    /// Reads what a store has at position `seq`. Bytes that are not an event of that position
    /// become the `text` of an unreadable event of the type `damaged`.
    pub fn from_stored(seq: u64, bytes: &[u8]) -> Self {
        let text = str::from_utf8(bytes).ok();
        match text.map(Self::from_json) {
            Some(Ok(event)) if event.seq == seq => event,
            _ => {
                let text = text.map_or_else(|| bytes.escape_ascii().to_string(), Into::into);
                let source = json!({"seq": seq, "time_ms": 0, "type": DAMAGED, "text": text});
                let source = Some(source.to_string().into());
                Self { time_ms: 0, source, ..Self::new(seq, damaged()) }
            }
        }
    }

    /// Returns the stored form. For an event that was read and not changed since, that is the very
    /// text from which it was read. Serializing the event gives the same.
    pub fn to_json(&self) -> Result<Cow<'_, str>, serde_json::Error> {
        let known = serde_json::to_string(&self.fields())?;
        if self.source.as_deref() == Some(&known) {
            return Ok(known.into());
        }
        Ok(self.unchanged_source().map_or(known.into(), Cow::Borrowed))
    }

    /// Refuses an unreadable event. A store calls this for a session's events before it lets anyone
    /// write: such an event may record an effect, which a run would then repeat.
    pub fn check_readable(&self, session: &SessionKey) -> Result<(), StoreError> {
        let EventKind::Unreadable(Unreadable { type_name, reason }) = &self.kind else {
            return Ok(());
        };
        let fix = match &**type_name {
            DAMAGED => "restore it from a backup",
            _ => "use a newer version",
        };
        Err(StoreError::unreadable_session(session, self.seq, reason, fix))
    }

    pub(super) fn unchanged_source(&self) -> Option<&str> {
        self.source.as_deref().filter(|text| Self::from_json(text).is_ok_and(|read| read == *self))
    }

    fn fields(&self) -> Fields<'_> {
        let Self { seq, time_ms, branch, agent, kind, state, source: _ } = self;
        Fields { seq: *seq, time_ms: *time_ms, branch, agent, kind, state }
    }
}

fn unreadable(text: &str, error: &serde_json::Error) -> Result<Event, serde_json::Error> {
    let Envelope { seq, time_ms, branch, type_name, state } = serde_json::from_str(text)?;
    if !text.trim_start().starts_with('{') || type_name.contains(char::is_control) {
        return Err(serde::de::Error::custom("it is not an event"));
    }
    let kind = match &*type_name {
        DAMAGED => damaged(),
        _ => EventKind::Unreadable(Unreadable { type_name, reason: reason(error) }),
    };
    Ok(Event { time_ms, branch, ..Event::new(seq, kind) }.with_state(state))
}

fn damaged() -> EventKind {
    EventKind::Unreadable(Unreadable { type_name: DAMAGED.into(), reason: "it is damaged".into() })
}

/// The parser's complaint quotes the event, and goes on to list all that it would have taken.
fn reason(error: &serde_json::Error) -> String {
    let complaint = error.to_string();
    let first = complaint.split(", expected").next().unwrap_or_default();
    first.chars().filter(|c| !c.is_control()).take(MAX_REASON_CHARS).collect()
}

/// Two readable events are equal if all that this version knows of them is.
impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.fields() == other.fields()
            && (!matches!(self.kind, EventKind::Unreadable(_)) || self.source == other.source)
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.source.is_some()
            && let Cow::Borrowed(source) = self.to_json().map_err(S::Error::custom)?
        {
            // Readers expect an event on one line, and in JSON a line break is only ever a space.
            let line = source.replace(['\n', '\r'], " ");
            return match RawValue::from_string(line) {
                Ok(raw) => raw.serialize(serializer),
                Err(_) => parse_json(source).map_err(S::Error::custom)?.serialize(serializer),
            };
        }
        self.fields().serialize(serializer)
    }
}
