//! What the server was sent.

use serde_json::Value;

/// The wire protocol of a model request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Chat completions.
    Chat,
    /// Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini.
    Gemini,
}

/// One HTTP request.
#[derive(Clone, Debug)]
pub struct Request {
    /// The method, such as `POST`.
    pub method: String,
    /// The path, without the query.
    pub path: String,
    /// The query, without the `?`.
    pub query: String,
    /// The headers, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body as it was sent.
    pub raw: String,
    /// The body as JSON, or null.
    pub body: Value,
}

impl Request {
    /// Returns the protocol, if this is a request for a model's response.
    pub fn protocol(&self) -> Option<Protocol> {
        match self.path.as_str() {
            "/v1/chat/completions" => Some(Protocol::Chat),
            "/v1/responses" | "/openai/v1/responses" => Some(Protocol::Responses),
            "/v1/messages" => Some(Protocol::Anthropic),
            path => path.ends_with(":streamGenerateContent").then_some(Protocol::Gemini),
        }
    }

    /// Returns the value of a header, given its name in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the messages, as they are on the wire.
    pub fn messages(&self) -> &[Value] {
        messages(&self.body)
    }

    /// Returns the role of the last message, such as `user` or `tool`.
    pub fn last_role(&self) -> &str {
        self.messages().last().and_then(|message| message["role"].as_str()).unwrap_or_default()
    }

    /// Returns the content of the last chat message, if it is plain text.
    pub fn last_text(&self) -> &str {
        self.messages().last().and_then(|message| message["content"].as_str()).unwrap_or_default()
    }

    /// Returns the names of the tools that a chat request advertises.
    pub fn tool_names(&self) -> Vec<&str> {
        let tools = items(&self.body["tools"]).iter();
        tools.filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn messages(body: &Value) -> &[Value] {
    items(body.get("contents").or(body.get("input")).unwrap_or(&body["messages"]))
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
