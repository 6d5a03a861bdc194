//! How routes keep a provider's own fields in a message. These shapes are stored.
//!
//! | Data | Holds |
//! |---|---|
//! | `{"message": {…}}` | Fields of the whole message. |
//! | `{"part": {…}}` | A whole part that only the provider understands. |
//! | `{"text": {…}}` | Fields of the text that comes next. |
//! | `{"call": {…}, "id": …}` | Fields of the call that comes next, and its id if that matters. |

use std::collections::HashSet;

use adk_core::{Message, ModelRequest, Opaque, Part, Role, ToolCall};
use serde_json::{Map, Value, json};

use super::{Concessions, Wire, claude, hash};

pub(super) fn keep(provider: &str, kind: &str, value: impl Into<Value>) -> Part {
    Part::Opaque(Opaque::new(provider, json!({kind: value.into()})))
}

/// Returns a call, after whatever must go back with it. `pinned` says that the provider's own
/// data refers to the call's id, so the id has to go back too, though the runner replaces it.
pub(super) fn keep_call(
    provider: &str,
    mut call: ToolCall,
    fields: Map<String, Value>,
    pinned: bool,
) -> impl Iterator<Item = Part> {
    let id = pinned.then_some(&call.id);
    let data = (pinned || !fields.is_empty()).then(|| json!({"call": fields, "id": id}));
    if matches!(call.arguments.trim(), "" | "null") {
        call.arguments = "{}".into();
    }
    data.map(|data| Part::Opaque(Opaque::new(provider, data))).into_iter().chain([Part::Call(call)])
}

pub(super) fn belongs_to_call(part: &Part) -> bool {
    matches!(part, Part::Opaque(opaque) if opaque.data.get("call").is_some())
}

impl Wire {
    /// Returns the data of `part`, if it is this route's.
    pub(super) fn own<'a>(&self, part: &'a Part) -> Option<&'a Value> {
        match part {
            Part::Opaque(opaque) if opaque.provider == self.provider => Some(&opaque.data),
            _ => None,
        }
    }

    /// Returns each part with this route's data from just before it, or null.
    pub(super) fn annotated<'a>(
        &self,
        message: &'a Message,
    ) -> impl Iterator<Item = (&'a Part, &'a Value)> {
        let notes = message.parts().iter().map(|part| self.own(part).unwrap_or(&Value::Null));
        message.parts().iter().zip([&Value::Null].into_iter().chain(notes))
    }

    /// Returns the encoding of each of the request's messages.
    pub(super) fn history<'a>(
        &'a self,
        request: &'a ModelRequest,
        conceded: Concessions,
        encode: fn(&Self, &Message, &Place<'_>) -> Vec<u8>,
    ) -> impl Iterator<Item = &'a [u8]> {
        let plain = hash((self.format, conceded));
        let stale = if claude::needs_budget(&self.model) { 0 } else { request.stale_messages };
        let mut place = Place { conceded, pinned: Vec::new(), is_stale: false };
        let mut used = HashSet::new();
        request.messages.iter().enumerate().map(move |(index, message)| {
            let has_data = message.parts().iter().any(|part| self.own(part).is_some());
            place.is_stale = has_data && index < stale;
            if message.role() != Role::Tool {
                place.pinned.clear();
            }
            if has_data {
                for (part, note) in self.annotated(message) {
                    // Some servers give the same ids in every response, and then refuse them.
                    if let (Part::Call(call), Some(theirs)) = (part, note["id"].as_str())
                        && used.insert(theirs)
                    {
                        place.pinned.push((&call.id, theirs));
                    }
                }
            }
            let is_plain = place.pinned.is_empty() && !place.is_stale;
            let format =
                if is_plain { plain } else { hash((plain, &place.pinned, place.is_stale)) };
            message.encoded(format, |message| encode(self, message, &place))
        })
    }
}

/// What a message's encoding depends on, besides the message and the route.
pub(super) struct Place<'a> {
    pub(super) conceded: Concessions,
    /// Whether the conversation before the message has changed since it was written. Recent Claude
    /// models then refuse its thinking.
    pub(super) is_stale: bool,
    /// The ids in the session and the provider's own, of the calls that it makes or answers.
    pinned: Vec<(&'a str, &'a str)>,
}

impl Place<'_> {
    /// Returns the provider's own id of a call, if that has to go back.
    pub(super) fn pinned(&self, id: &str) -> Option<&str> {
        self.pinned.iter().find(|(ours, _)| *ours == id).map(|(_, theirs)| *theirs)
    }
}

/// Adds kept `fields` to a wire object.
pub(super) fn restore(mut object: Value, fields: &Value) -> Value {
    if let (Some(object), Some(fields)) = (object.as_object_mut(), fields.as_object()) {
        object.extend(fields.clone());
    }
    object
}
