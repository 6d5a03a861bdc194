//! The fields of a JSON object in a request. Faults are reported in the shape that clients of
//! Google ADK know: a list of `type`, `loc` and `msg`.

use adk_core::State;
use axum::http::StatusCode;
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::refusal::Refusal;

/// Each object of a list costs about a kilobyte, however short its text is.
const MAX_OBJECTS: usize = 10_000;

/// Each field is asked for in camel case, and is found in snake case too. Null counts as absent.
pub(crate) struct Fields {
    fields: Map<String, Value>,
    location: Vec<Value>,
}

impl Fields {
    pub(crate) fn body(value: Value) -> Result<Self, Refusal> {
        Self::at(vec!["body".into()], value)
    }

    fn at(location: Vec<Value>, value: Value) -> Result<Self, Refusal> {
        match value {
            Value::Object(fields) => Ok(Self { fields, location }),
            Value::Null => Ok(Self { fields: Map::new(), location }),
            _ => Err(refuse([fault("dict_type", location, "Input should be an object")])),
        }
    }

    pub(crate) fn optional<T: DeserializeOwned>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>, Refusal> {
        let value = self.key(name).and_then(|key| self.fields.shift_remove(&key));
        let wrong = |error: serde_json::Error| {
            // The reader quotes the value, which may be huge, before it says what it expected.
            let message = error.to_string();
            let expected = message.rsplit_once("expected ").map_or("valid", |(_, rest)| rest);
            self.refuse_field(name, &format!("Input should be {expected}"))
        };
        value.map(serde_json::from_value).transpose().map_err(wrong)
    }

    pub(crate) fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Refusal> {
        self.optional(name)?.ok_or_else(|| refuse([self.missing(name)]))
    }

    /// Reads a boolean, which is false if it is absent.
    pub(crate) fn flag(&mut self, name: &str) -> Result<bool, Refusal> {
        Ok(self.optional(name)?.unwrap_or(false))
    }

    /// Reads Base64. Google's own clients use the URL-safe alphabet, and `base64` wraps its lines.
    pub(crate) fn bytes(&mut self, name: &str) -> Result<Vec<u8>, Refusal> {
        let mut text = self.required::<String>(name)?.into_bytes();
        text.retain_mut(|letter| {
            *letter = match *letter {
                b'-' => b'+',
                b'_' => b'/',
                other => other,
            };
            *letter != b'=' && !letter.is_ascii_whitespace()
        });
        STANDARD_NO_PAD.decode(text).map_err(|_| self.refuse_field(name, "Input should be Base64"))
    }

    /// Reports all of `names` that are absent at once.
    pub(crate) fn require(&self, names: &[&str]) -> Result<(), Refusal> {
        let mut absent = names.iter().filter(|name| !self.has(name)).peekable();
        match absent.peek() {
            Some(_) => Err(refuse(absent.map(|name| self.missing(name)))),
            None => Ok(()),
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.key(name).is_some()
    }

    pub(crate) fn object(&mut self, name: &str) -> Result<Option<Self>, Refusal> {
        self.optional(name)?.map(|value| self.inside(name, value)).transpose()
    }

    /// Returns the fields of a value that was found in the field `name`.
    pub(crate) fn inside(&self, name: &str, value: Value) -> Result<Self, Refusal> {
        Self::at(self.locate(name), value)
    }

    pub(crate) fn objects(&mut self, name: &str) -> Result<Vec<Self>, Refusal> {
        let values = self.optional(name)?.unwrap_or_default();
        self.list(name, values)
    }

    /// Reads a list in which a string stands for an object that has only the field `short`.
    pub(crate) fn objects_or_strings(
        &mut self,
        name: &str,
        short: &str,
    ) -> Result<Vec<Self>, Refusal> {
        let mut values: Vec<Value> = self.optional(name)?.unwrap_or_default();
        for value in values.iter_mut().filter(|value| value.is_string()) {
            *value = json!({ short: value.take() });
        }
        self.list(name, values)
    }

    fn list(&self, name: &str, values: Vec<Value>) -> Result<Vec<Self>, Refusal> {
        if values.len() > MAX_OBJECTS {
            return Err(
                self.refuse_field(name, &format!("List should have at most {MAX_OBJECTS} items"))
            );
        }
        let at = |(index, value)| Self::at([self.locate(name), vec![json!(index)]].concat(), value);
        values.into_iter().enumerate().map(at).collect()
    }

    /// Refuses any field that has not been read, since it is likely to be misspelt.
    pub(crate) fn finish(self) -> Result<(), Refusal> {
        match self.fields.iter().find(|(_, value)| !value.is_null()) {
            Some((name, _)) => {
                Err(refuse([fault("extra_forbidden", self.locate(name), "Unknown field")]))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn into_state(self) -> State {
        self.fields.into_iter().collect()
    }

    /// Refuses one field.
    pub(crate) fn refuse_field(&self, name: &str, why: &str) -> Refusal {
        refuse([fault("value_error", self.locate(name), why)])
    }

    /// Refuses the object as a whole.
    pub(crate) fn refuse_whole(&self, why: &str) -> Refusal {
        refuse([fault("value_error", self.location.clone(), why)])
    }

    fn missing(&self, name: &str) -> Value {
        let mut fault = fault("missing", self.locate(name), "Field required");
        fault["input"] = json!({});
        fault
    }

    fn key(&self, name: &str) -> Option<String> {
        let snake = name.chars().flat_map(|letter| {
            letter.is_ascii_uppercase().then_some('_').into_iter().chain(letter.to_lowercase())
        });
        let present = |key: &String| self.fields.get(key).is_some_and(|value| !value.is_null());
        [name.to_owned(), snake.collect()].into_iter().find(present)
    }

    fn locate(&self, name: &str) -> Vec<Value> {
        self.location.iter().cloned().chain([name.into()]).collect()
    }
}

fn fault(kind: &str, location: Vec<Value>, message: &str) -> Value {
    json!({"type": kind, "loc": location, "msg": message})
}

fn refuse(faults: impl IntoIterator<Item = Value>) -> Refusal {
    Refusal { status: StatusCode::UNPROCESSABLE_ENTITY, detail: faults.into_iter().collect() }
}
