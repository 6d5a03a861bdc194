//! A request's body, joined from pieces that were each encoded once.

use std::sync::Arc;

use adk_core::{Image, ToolSpec};
use serde_json::{Map, Value};

use super::Wire;

/// A JSON object under construction. The history is borrowed until its one copy into the body.
pub(super) struct Body<'a>(Vec<&'a [u8]>);

impl<'a> Body<'a> {
    /// Starts the object with `opening`, which ends inside its first list.
    pub(super) fn new(opening: &'a str, items: usize) -> Self {
        let mut pieces = Vec::with_capacity(2 * items + 16);
        pieces.push(opening.as_bytes());
        Self(pieces)
    }

    /// Appends JSON punctuation, or any other bytes, as they are.
    pub(super) fn raw(&mut self, json: &'a (impl AsRef<[u8]> + ?Sized)) {
        self.0.push(json.as_ref());
    }

    /// Appends to the open list. An empty piece adds nothing.
    pub(super) fn item(&mut self, json: &'a [u8]) {
        if json.is_empty() {
            return;
        }
        if self.0.last().is_some_and(|last| !last.ends_with(b"[")) {
            self.raw(",");
        }
        self.raw(json);
    }

    /// Closes the open list and opens that of the tools, if there are any.
    pub(super) fn tools(
        &mut self,
        wire: &Wire,
        tools: &'a [Arc<ToolSpec>],
        encode: fn(&Wire, &ToolSpec) -> Vec<u8>,
    ) {
        if !tools.is_empty() {
            self.raw(r#"],"tools":["#);
        }
        for spec in tools {
            self.item(spec.encoded(wire.format, |spec| encode(wire, spec)));
        }
    }

    /// Adds `fields` to the object that ends the last item.
    pub(super) fn extend_item(&mut self, fields: &'a str) {
        if let Some(open) = self.0.last().and_then(|last| last.strip_suffix(b"}")) {
            self.0.pop();
            self.0.extend([open, b",", fields.as_bytes(), b"}"]);
        }
    }

    /// Closes the object after `fields`, leaving out those that are null.
    pub(super) fn finish(self, mut fields: Map<String, Value>) -> Vec<u8> {
        fields.retain(|_, value| !value.is_null());
        let comma: &[u8] = if fields.is_empty() { b"" } else { b"," };
        let fields = encode(&Value::Object(fields));
        let mut pieces: Vec<&[u8]> = self.0;
        pieces.extend([comma, &fields[1..]]);
        pieces.concat()
    }
}

pub(super) fn encode(value: &Value) -> Vec<u8> {
    // Only a map with keys that are not strings can fail, and a value has none.
    serde_json::to_vec(value).unwrap_or_default()
}

/// Encodes values as the inside of a list.
pub(super) fn encode_all(values: impl IntoIterator<Item = Value>) -> Vec<u8> {
    let mut list = encode(&values.into_iter().collect());
    list.pop();
    list.remove(0);
    list
}

/// Returns the fields of an object that are not null.
pub(super) fn fields(object: Value) -> Map<String, Value> {
    let Value::Object(mut fields) = object else { return Map::new() };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Lays `over` on `fields`, as a JSON merge patch does.
pub(super) fn merge(fields: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (key, value) in over {
        match (fields.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(over)) => merge(inner, over),
            (_, Value::Null) => drop(fields.shift_remove(key)),
            _ => drop(fields.insert(key.clone(), value.clone())),
        }
    }
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}
