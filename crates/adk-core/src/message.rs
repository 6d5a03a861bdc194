//! What users, models and tools say to each other. No type here knows a provider.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{File, footprint, json::parse_json, memo::Memo, model::estimate};

/// Who a message is from. A route must honour every case, so none will be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The person, or the program speaking for them.
    User,
    /// The model.
    Assistant,
    /// The results of all the calls in the message before, in the order of the calls.
    Tool,
}

/// One immutable message. A clone shares its contents and its wire encodings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Message(Arc<Contents>);

#[derive(Debug, Serialize, Deserialize)]
struct Contents {
    role: Role,
    parts: Box<[Part]>,
    #[serde(skip)]
    memo: Memo,
    #[serde(skip)]
    tokens: OnceLock<u64>,
    #[serde(skip)]
    fewest_tokens: OnceLock<u64>,
    #[serde(skip)]
    bytes: OnceLock<usize>,
}

impl Message {
    /// Makes a message from its parts.
    pub fn new(role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        // A message lives long and never grows, so it keeps no spare room.
        let mut parts: Box<[Part]> = parts.into_iter().collect();
        for part in &mut parts {
            if let Part::Text(text) | Part::Reasoning(text) = part {
                text.shrink_to_fit();
            }
        }
        let (memo, tokens, fewest_tokens, bytes) = Default::default();
        Self(Arc::new(Contents { role, parts, memo, tokens, fewest_tokens, bytes }))
    }

    /// Makes a user's message of plain text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [Part::Text(text.into())])
    }

    /// Makes a model's message of plain text.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, [Part::Text(text.into())])
    }

    /// Returns who the message is from.
    pub fn role(&self) -> Role {
        self.0.role
    }

    /// Returns the parts, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0.parts
    }

    /// Returns the text parts joined together. Reasoning is not included.
    pub fn text(&self) -> String {
        let texts = self.parts().iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Returns the tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts().iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Returns the tool results, in order.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts().iter().filter_map(|part| match part {
            Part::Result(result) => Some(result),
            _ => None,
        })
    }

    /// Returns the files, those of results too, in order.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.parts().iter().flat_map(|part| match part {
            Part::File(file) => std::slice::from_ref(file),
            Part::Result(result) => &result.files,
            _ => &[],
        })
    }

    /// Returns a cautious estimate of the tokens that the message takes in a request.
    pub fn estimated_tokens(&self) -> u64 {
        *self.0.tokens.get_or_init(|| estimate::parts(self.parts()))
    }

    /// Returns a number of tokens that the message takes at least.
    #[doc(hidden)]
    pub fn fewest_tokens(&self) -> u64 {
        *self.0.fewest_tokens.get_or_init(|| estimate::fewest_in(self.parts()))
    }

    /// Estimates the memory that the message holds, with its wire encodings.
    #[doc(hidden)]
    pub fn held_bytes(&self) -> usize {
        let parts =
            self.0.bytes.get_or_init(|| self.parts().iter().map(footprint::part_bytes).sum());
        size_of::<Contents>() + parts + self.0.memo.bytes()
    }

    /// Returns the message as a route sends it, calling `encode` only the first time.
    ///
    /// `format` must differ between any two routes that would encode a message differently, so
    /// make it a hash of the route's name and of all else that `encode` depends on.
    pub fn encoded(&self, format: u64, encode: impl Fn(&Self) -> Vec<u8>) -> &[u8] {
        self.0.memo.get(format, || encode(self))
    }
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.role() == other.role() && self.parts() == other.parts())
    }
}

/// One piece of a [`Message`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Text for the reader.
    Text(String),
    /// A picture.
    Image(Image),
    /// The model's reasoning, which is never part of its answer.
    Reasoning(String),
    /// A request to run a tool.
    Call(ToolCall),
    /// The answer to a call.
    Result(ToolResult),
    /// Data that only its provider understands.
    Opaque(Opaque),
    /// A file of the session. A model is sent one only if it [accepts](crate::Model::accepts) its
    /// type, and then with its bytes. Pictures reach it as [`Image`](Self::Image).
    File(File),
}

/// A picture, carried inline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// The media type, such as `image/png`.
    pub media_type: String,
    /// The bytes in standard Base64.
    pub base64: String,
}

impl Image {
    /// Makes an image from its media type and its bytes in standard Base64.
    pub fn new(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), base64: base64.into() }
    }
}

/// A provider's own field, such as a thought signature. It is stored whole, goes back unchanged
/// to the provider that sent it, and is left out of requests to any other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Opaque {
    /// The name by which a route recognises its own data.
    pub provider: String,
    /// The data.
    #[serde(deserialize_with = "crate::json::exact_value")]
    pub data: Value,
}

impl Opaque {
    /// Makes an opaque field.
    pub fn new(provider: impl Into<String>, data: Value) -> Self {
        Self { provider: provider.into(), data }
    }
}

/// A request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The call's id. The runner replaces whatever a model sent with nine letters and digits that
    /// are unique in the session.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them, which need not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// Makes a call.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl ToString) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.to_string() }
    }

    /// Parses the arguments. No text at all stands for an empty object.
    pub fn parsed_arguments(&self) -> Result<Value, serde_json::Error> {
        match self.arguments.trim() {
            "" => Ok(Value::Object(Default::default())),
            text => parse_json(text),
        }
    }

    /// Returns the arguments for a history: as written if they are a JSON object, and otherwise
    /// `{}`, because servers refuse a whole request over one malformed call.
    pub fn replayed_arguments(&self) -> &str {
        match parse_json(&self.arguments) {
            Ok(Value::Object(_)) => &self.arguments,
            _ => "{}",
        }
    }
}

/// The answer to a [`ToolCall`], as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call that this answers.
    pub call: String,
    /// The tool's name.
    pub name: String,
    /// The result.
    #[serde(deserialize_with = "crate::json::exact_value")]
    pub content: Value,
    /// Pictures that belong to the result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The files that the call saved in the session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    /// Whether the call failed or was never run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

impl ToolResult {
    /// Makes the result of a call that succeeded.
    pub fn new(call: &ToolCall, content: Value) -> Self {
        let (call, name) = (call.id.clone(), call.name.clone());
        Self { call, name, content, images: Vec::new(), files: Vec::new(), is_error: false }
    }

    /// Makes the result `{"error": message}`.
    pub fn error(call: &ToolCall, message: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(call, serde_json::json!({ "error": message.into() })) }
    }

    /// Estimates the memory that the result holds.
    #[doc(hidden)]
    pub fn held_bytes(&self) -> usize {
        footprint::result_bytes(self)
    }

    /// Returns the content as text: a string as it is, and anything else as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.content {
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        }
    }
}
