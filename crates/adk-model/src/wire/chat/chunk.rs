//! The shape of one event in a chat stream.

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::calls::{Fragment, Function};

/// Only text that is kept is copied out of an event. Rare fields are boxed to keep the rest small.
#[derive(Deserialize)]
pub(super) struct Chunk {
    pub(super) choices: Option<Vec<Choice>>,
    pub(super) usage: Option<Box<Value>>,
    pub(super) x_groq: Option<Box<Value>>,
    pub(super) error: Option<Box<Value>>,
    /// Older vLLM puts an error's fields at the top.
    pub(super) message: Option<Box<Value>>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    pub(super) index: Option<i64>,
    pub(super) delta: Option<Change>,
    pub(super) finish_reason: Option<String>,
    pub(super) usage: Option<Box<Value>>,
    pub(super) error: Option<Box<Value>>,
}

#[derive(Deserialize)]
pub(super) struct Change {
    pub(super) content: Option<Value>,
    pub(super) refusal: Option<String>,
    pub(super) reasoning_content: Option<String>,
    pub(super) reasoning: Option<Box<Value>>,
    pub(super) tool_calls: Option<Vec<Fragment>>,
    pub(super) function_call: Option<Box<Function>>,
    /// OpenRouter's signed or encrypted reasoning.
    pub(super) reasoning_details: Option<Vec<Map<String, Value>>>,
    /// Anthropic's, through LiteLLM.
    pub(super) thinking_blocks: Option<Vec<Map<String, Value>>>,
    /// Gemini's, at its own chat endpoint.
    pub(super) extra_content: Option<Box<Value>>,
}

#[derive(Clone, Copy)]
pub(super) enum Channel {
    Text,
    Reasoning,
}

impl Channel {
    /// Finds this channel's piece in the JSON of an event that has only that.
    pub(super) fn piece_in(self, json: &str) -> Option<&RawValue> {
        #[derive(Deserialize)]
        struct Event<'a> {
            #[serde(borrow)]
            choices: [Only<'a>; 1],
        }

        #[derive(Deserialize)]
        struct Only<'a> {
            #[serde(borrow)]
            delta: Pieces<'a>,
        }

        #[derive(Deserialize)]
        struct Pieces<'a> {
            #[serde(borrow)]
            content: Option<&'a RawValue>,
            reasoning_content: Option<&'a RawValue>,
        }

        let Event { choices: [Only { delta }] } = serde_json::from_str(json).ok()?;
        match self {
            Self::Text => delta.content,
            Self::Reasoning => delta.reasoning_content,
        }
    }
}

impl Chunk {
    /// The names of its fields. An event's other fields are not read.
    pub(super) const FIELDS: [&str; 5] = ["choices", "usage", "x_groq", "error", "message"];

    /// Returns the channel of a piece of text, if that is all that the event says.
    pub(super) fn sole_channel(&self) -> Option<Channel> {
        let Self { choices: Some(choices), usage: None, x_groq: None, error: None, message: None } =
            self
        else {
            return None;
        };
        match &choices[..] {
            [
                Choice {
                    index: None | Some(0),
                    delta,
                    finish_reason: None,
                    usage: None,
                    error: None,
                },
            ] => delta.as_ref()?.sole_channel(),
            _ => None,
        }
    }
}

impl Change {
    fn sole_channel(&self) -> Option<Channel> {
        let Self {
            content,
            reasoning_content,
            refusal: None,
            reasoning: None,
            tool_calls: None,
            function_call: None,
            reasoning_details: None,
            thinking_blocks: None,
            extra_content: None,
        } = self
        else {
            return None;
        };
        match (content, reasoning_content) {
            (Some(Value::String(_)), None) => Some(Channel::Text),
            (None, Some(_)) => Some(Channel::Reasoning),
            _ => None,
        }
    }
}

#[test]
fn the_listed_fields_are_those_that_are_read() {
    use serde::de::{Deserializer, Error as _, Visitor, value::Error};

    /// Fails with the names of a struct's fields.
    struct Names;

    impl<'de> Deserializer<'de> for Names {
        type Error = Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            Err(Error::custom("not a struct"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            names: &[&str],
            _: V,
        ) -> Result<V::Value, Error> {
            Err(Error::custom(names.join(" ")))
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    assert_eq!(Chunk::deserialize(Names).err().unwrap().to_string(), Chunk::FIELDS.join(" "));
}
