//! How routes keep a provider's own fields in a message. These shapes are stored.
//!
//! | Data | Holds |
//! |---|---|
//! | `{"message": {…}}` | Fields of the whole message. |
//! | `{"part": {…}}` | A whole part that only the provider understands. |
//! | `{"text": {…}}` | Fields of the text that comes next. |
//! | `{"call": {…}, "id": …}` | Fields of the call that comes next, and its id if that matters. |

use adk_core::{Message, Opaque, Part, ToolCall};
use serde_json::{Map, Value, json};

use super::{Wire, hash};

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

    /// Returns each message's encoding. `encode` also gets the pinned ids of the message before.
    pub(super) fn history<'a>(
        &'a self,
        messages: &'a [Message],
        encode: fn(&Self, &Message, &Pinned<'_>) -> Vec<u8>,
    ) -> impl Iterator<Item = &'a [u8]> {
        messages.iter().scan(Pinned::default(), move |pinned, message| {
            let format =
                if pinned.0.is_empty() { self.format } else { hash((self.format, &pinned.0)) };
            let bytes = message.encoded(format, |message| encode(self, message, pinned));
            pinned.0.clear();
            if message.parts().len() > 1 {
                pinned.0.extend(self.annotated(message).filter_map(|(part, note)| match part {
                    Part::Call(call) => Some((call.id.as_str(), note["id"].as_str()?)),
                    _ => None,
                }));
            }
            Some(bytes)
        })
    }
}

/// The provider's own ids of calls, by their ids in the session.
#[derive(Default)]
pub(super) struct Pinned<'a>(Vec<(&'a str, &'a str)>);

impl Pinned<'_> {
    pub(super) fn get(&self, id: &str) -> Option<&str> {
        self.0.iter().find(|(ours, _)| *ours == id).map(|(_, theirs)| *theirs)
    }
}

/// Adds kept `fields` to a wire object.
pub(super) fn restore(mut object: Value, fields: &Value) -> Value {
    if let (Some(object), Some(fields)) = (object.as_object_mut(), fields.as_object()) {
        object.extend(fields.clone());
    }
    object
}
