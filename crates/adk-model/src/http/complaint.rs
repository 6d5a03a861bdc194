//! What a server says went wrong, in whichever shape it says it.

use std::time::Duration;

use adk_core::model::Refused;
use serde_json::Value;

const ABOUT_PICTURES: [&str; 8] =
    ["image", "picture", "multimodal", "multi-modal", " vision", "mime", "audio", "pdf"];
const ABOUT_REASONING: [&str; 4] = ["signature", "thinking` block", "encrypted content", "'rs_"];
const ABOUT_A_TEMPLATE: [&str; 4] =
    ["jinja", "template", "must alternate", "failed to parse messages"];

/// It may hold secrets that the server echoed, until the transport has quoted it.
pub(crate) struct Complaint {
    pub(super) message: String,
    /// The error's fields, or null if it was not JSON.
    pub(super) fields: Value,
}

impl Complaint {
    pub(crate) fn parse(body: &str) -> Self {
        let Ok(json) = serde_json::from_str::<Value>(body) else {
            return Self { message: plain(body.trim()), fields: Value::Null };
        };
        // Gemini wraps its error in a list.
        let outer = json.get(0).unwrap_or(&json);
        let fields = outer.get("error").filter(|error| error.is_object()).unwrap_or(outer);
        let mut words = ["message", "error", "detail"].iter().map(|key| &fields[key]);
        let mut message = match words.find(|words| !words.is_null()).unwrap_or(fields) {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        // OpenRouter's own message only says that the provider behind it failed.
        if let Some(raw) = fields["metadata"]["raw"].as_str() {
            message = format!("{message}: {}", Self::parse(raw).message);
        }
        Self { message, fields: fields.clone() }
    }

    /// Tells whether the error's code, type or status is one of `kinds`.
    pub(super) fn is(&self, kinds: &[&str]) -> bool {
        let mut own = ["code", "type", "status"].iter().filter_map(|key| self.fields[key].as_str());
        own.any(|kind| kinds.contains(&kind))
    }

    pub(crate) fn is_content_filter(&self) -> bool {
        self.is(&["content_filter", "content_policy_violation"])
    }

    /// Tells whether the server could not read a call that its model wrote, as Groq reports.
    pub(crate) fn is_bad_call(&self) -> bool {
        self.is(&["tool_use_failed", "output_parse_failed"])
            || self.message.contains("error parsing tool call")
    }

    /// Returns the message and the name of the field at fault, in lower case.
    pub(crate) fn words(&self) -> String {
        let field = self.fields["param"].as_str().unwrap_or_default();
        format!("{} {field}", self.message).to_lowercase()
    }

    /// Returns what in the conversation the words blame, if anything.
    pub(super) fn blames(&self) -> Option<Refused> {
        let words = self.words();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        if mentions(&ABOUT_REASONING) {
            Some(Refused::Reasoning)
        } else if mentions(&ABOUT_PICTURES) {
            Some(Refused::Pictures)
        } else {
            mentions(&ABOUT_A_TEMPLATE).then_some(Refused::Unknown)
        }
    }

    /// Returns the wait that Gemini asks for in its body instead of a header.
    pub(super) fn retry_delay(&self) -> Option<Duration> {
        let mut details = self.fields["details"].as_array()?.iter();
        let delay = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'))?;
        Duration::try_from_secs_f64(delay.parse().ok()?).ok()
    }
}

/// Of a web page, only the title is worth a reader's time.
fn plain(body: &str) -> String {
    if !body.starts_with('<') {
        return body.into();
    }
    let start = body.to_ascii_lowercase().find("<title>").map(|at| at + "<title>".len());
    match start.and_then(|start| body[start..].split('<').next()) {
        Some(title) => format!("an HTML page titled \"{}\"", title.trim()),
        None => "an HTML page".into(),
    }
}
