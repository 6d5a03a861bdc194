//! What a model is asked.

use std::sync::Arc;

use super::estimate;
use crate::{Message, Role, ToolSpec};

/// One request to a model. A clone shares the messages and the tools.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The system instruction. It may be empty.
    pub instruction: Arc<str>,
    /// The conversation so far.
    pub messages: Arc<Vec<Message>>,
    /// How many of the first messages were written before the conversation was last shortened.
    /// A route leaves out their reasoning where the provider binds it to the exact words before it.
    pub stale_messages: usize,
    /// The tools that the model is told about.
    pub tools: Arc<Vec<Arc<ToolSpec>>>,
    /// Whether it must call one.
    pub tool_choice: ToolChoice,
    /// How to sample.
    pub settings: Settings,
    /// The limit that the server must acknowledge, when admission is by acknowledgement.
    pub input_token_limit: Option<u64>,
    /// Whether someone is waiting for the answer.
    pub priority: Priority,
}

impl ModelRequest {
    /// Makes a request with no instruction and no tools.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self { messages: Arc::new(messages.into_iter().collect()), ..Self::default() }
    }

    /// Returns a cautious estimate of the request's input tokens.
    pub fn estimated_tokens(&self) -> u64 {
        estimate::template(!self.tools.is_empty())
            + adk_internal::estimated_tokens(&self.instruction)
            + self.tools.iter().map(|spec| spec.estimated_tokens()).sum::<u64>()
            + self.messages.iter().map(Message::estimated_tokens).sum::<u64>()
    }

    /// Checks that call ids are unique, and that each call is followed by its one result, in order.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), String> {
        let mut seen = std::collections::HashSet::new();
        let mut open: Vec<&str> = Vec::new();
        for (index, message) in self.messages.iter().enumerate() {
            let answered: Vec<&str> = message.results().map(|result| &*result.call).collect();
            if answered != open || (message.role() == Role::Tool) == answered.is_empty() {
                return Err(format!("message {index} answers {answered:?}, but {open:?} are open"));
            }
            open = message.calls().map(|call| &*call.id).collect();
            if let Some(id) = open.iter().find(|id| !seen.insert(**id)) {
                return Err(format!("the call id {id:?} is used twice"));
            }
        }
        if open.is_empty() { Ok(()) } else { Err(format!("the calls {open:?} have no result")) }
    }
}

/// Whether the model must call a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// It decides.
    #[default]
    Auto,
    /// It must call one. Servers do not always honour this.
    Required,
    /// It must not.
    None,
}

/// Sampling settings. Whatever is unset is left to the server.
///
/// ```
/// let settings = adk_core::model::Settings::new().temperature(0.2).max_output_tokens(500);
/// assert_eq!((settings.temperature, settings.top_p), (Some(0.2), None));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The probability mass to sample from.
    pub top_p: Option<f64>,
    /// The most tokens that one response may have.
    pub max_output_tokens: Option<u64>,
    /// Texts that end the response.
    pub stop: Vec<String>,
    /// The seed of the sampler.
    pub seed: Option<i64>,
    /// How hard a reasoning model thinks, in the provider's words, such as `low` or `high`.
    pub reasoning_effort: Option<String>,
    /// A JSON Schema that the text of the reply must match.
    pub response_schema: Option<Arc<serde_json::Value>>,
}

impl Settings {
    /// Makes settings that leave everything to the server.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the sampling temperature.
    #[must_use]
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Sets the probability mass to sample from.
    #[must_use]
    pub fn top_p(self, top_p: f64) -> Self {
        Self { top_p: Some(top_p), ..self }
    }

    /// Sets the most tokens that one response may have.
    #[must_use]
    pub fn max_output_tokens(self, tokens: u64) -> Self {
        Self { max_output_tokens: Some(tokens), ..self }
    }

    /// Sets the texts that end the response.
    #[must_use]
    pub fn stop(self, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { stop: texts.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the seed of the sampler.
    #[must_use]
    pub fn seed(self, seed: i64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Sets how hard a reasoning model thinks, in the provider's words.
    #[must_use]
    pub fn reasoning_effort(self, effort: impl Into<String>) -> Self {
        Self { reasoning_effort: Some(effort.into()), ..self }
    }

    /// Sets a JSON Schema that the text of the reply must match.
    #[must_use]
    pub fn response_schema(self, schema: serde_json::Value) -> Self {
        Self { response_schema: Some(Arc::new(schema)), ..self }
    }
}

/// Who goes first when runs share a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// Someone is waiting.
    #[default]
    Foreground,
    /// The work can wait, and gives way to foreground requests.
    Background,
}
