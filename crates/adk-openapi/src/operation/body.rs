//! The body of an operation's request.

use serde_json::Value;

use crate::document::{Document, fields};

/// How a body is written. Of those that an operation takes, the first here is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    Json,
    Form,
    Multipart,
    Text,
    /// One of the session's files.
    File,
}

pub(crate) struct Body {
    pub(crate) format: Format,
    /// The type to declare, unless the file gives only a range such as `image/*`.
    pub(crate) media_type: Option<String>,
    pub(crate) is_required: bool,
    pub(crate) description: Option<String>,
    /// As the file has it, with its references.
    pub(crate) schema: Value,
    /// How each field of a form is written.
    pub(crate) encoding: Value,
}

impl Body {
    pub(super) fn read(document: &Document, declared: &Value) -> Result<Option<Self>, String> {
        let declared = document.resolve(declared)?;
        let choices = fields(&declared["content"]);
        let choices = choices.map(|(kind, content)| (format(kind, content), kind, content));
        let best = choices.min_by_key(|(format, kind, _)| (*format, *kind != "application/json"));
        Ok(best.map(|(format, media_type, content)| Self {
            format,
            media_type: Some(media_type.clone()).filter(|kind| !kind.contains('*')),
            is_required: declared["required"] == true,
            description: declared["description"].as_str().map(Into::into),
            schema: content["schema"].clone(),
            encoding: content["encoding"].clone(),
        }))
    }
}

fn format(media_type: &str, content: &Value) -> Format {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let has_ending = |endings: &[&str]| endings.iter().any(|ending| essence.ends_with(ending));
    match essence.as_str() {
        "application/x-www-form-urlencoded" => Format::Form,
        "multipart/form-data" => Format::Multipart,
        _ if content["schema"]["format"] == "binary" => Format::File,
        _ if has_ending(&["/json", "+json", "*/*"]) => Format::Json,
        _ if essence.starts_with("text/") || has_ending(&["xml", "yaml", "ndjson", "graphql"]) => {
            Format::Text
        }
        _ => Format::File,
    }
}
