//! What a response tells the model, and what it shows about the effect.

use adk_core::{
    File, ToolError, ToolOutput,
    file::{Blob, safe_name},
    json::{parse_json, too_deep},
};
use adk_http::{Secrets, read_body};
use encoding_rs::{Encoding, UTF_8};
use reqwest::{Response, header::HeaderMap};
use serde_json::{Map, Value, json};

use crate::{operation::Operation, service::Service};

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const ERROR_CHARS: usize = 2_000;

pub(crate) fn lost(error: reqwest::Error) -> ToolError {
    ToolError::uncertain(format!("The answer was lost: {}.", adk_http::cause(error)))
}

pub(crate) async fn read(
    mut response: Response,
    service: &Service,
    operation: &Operation,
) -> Result<ToolOutput, ToolError> {
    let (status, mut bytes) = (response.status(), Vec::new());
    // "See other" is how a server points at what a write has made.
    let has_succeeded = status.is_success() || (status == 303 && !operation.method.is_safe());
    if !has_succeeded {
        // The status says enough, even if the rest is lost.
        let _ = read_body(&mut response, &mut bytes, MAX_ERROR_BYTES).await;
        return Err(refusal(&response, &bytes, &service.secrets));
    }
    let is_whole = read_body(&mut response, &mut bytes, MAX_BODY_BYTES).await.map_err(lost)?;

    let (headers, mut files) = (response.headers(), Vec::new());
    let mut body = match text(headers, &bytes) {
        _ if !is_whole => json!({
            "status": status.as_u16(),
            "notice": "The request succeeded, but its answer was over 16 MiB, and was left out.",
        }),
        _ if bytes.is_empty() => match header(headers, "location") {
            Some(location) => json!({"status": status.as_u16(), "location": location}),
            None => json!({"status": status.as_u16()}),
        },
        Some(text) => value(headers, text),
        None => {
            let file = file(headers, bytes, operation)?;
            let content = json!({"status": status.as_u16(), "file": file.name()});
            files.push(file);
            content
        }
    };
    if !service.result_headers.is_empty() {
        let wanted = service.result_headers.iter();
        let wanted = wanted.filter_map(|name| Some((name.clone(), header(headers, name)?.into())));
        let wanted: Map<String, Value> = wanted.collect();
        body = json!({"status": status.as_u16(), "headers": wanted, "body": body});
    }
    hide(&mut body, &service.secrets);
    let mut output = ToolOutput::new(body);
    output.files = files;
    Ok(output)
}

fn refusal(response: &Response, bytes: &[u8], secrets: &Secrets) -> ToolError {
    let (status, headers) = (response.status(), response.headers());
    let mut message = format!("HTTP {status}");
    if let Some(location) = header(headers, "location").filter(|_| status.is_redirection()) {
        message += &format!(", to {location}, which is not followed");
    }
    if let Some(wait) = header(headers, "retry-after") {
        message += &format!(" (Retry-After: {wait})");
    }
    if let Some(text) = text(headers, bytes).filter(|text| !text.trim().is_empty()) {
        let mut said = value(headers, text);
        hide(&mut said, secrets);
        message += &format!(": {}", said.as_str().map_or(said.to_string(), Into::into));
    }
    let message = secrets.quote(&message, ERROR_CHARS);
    match status.as_u16() {
        // A proxy reports its own timeout with these.
        408 | 499 => ToolError::uncertain(message),
        301 | 304 | 308 | 400..=498 => ToolError::failed(message),
        _ => ToolError::uncertain(message),
    }
}

fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    let values = headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    Some(values.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

/// Returns what follows `name=` in a header such as `text/plain; charset=utf-8`.
fn attribute(headers: &HeaderMap, of: &str, name: &str) -> Option<String> {
    let whole = header(headers, of)?;
    let mut pairs = whole.split(';').filter_map(|pair| pair.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches('"').into())
}

fn media_type(headers: &HeaderMap) -> String {
    let whole = header(headers, "content-type").unwrap_or_default();
    whole.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Returns the body as text, unless it is a file.
fn text(headers: &HeaderMap, bytes: &[u8]) -> Option<String> {
    let charset = attribute(headers, "content-type", "charset");
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_bytes()));
    let (text, _, is_malformed) = encoding.unwrap_or(UTF_8).decode(bytes);
    let kind = media_type(headers);
    let is_text = match kind.as_str() {
        "" | "application/octet-stream" => !is_malformed && !text.contains('\0'),
        _ => {
            let endings =
                ["json", "jsonl", "csv", "/xml", "+xml", "yaml", "urlencoded", "javascript"];
            kind.starts_with("text/") || endings.iter().any(|ending| kind.ends_with(ending))
        }
    };
    is_text.then(|| text.into_owned())
}

/// Returns JSON as its value, and anything else as it is.
fn value(headers: &HeaderMap, text: String) -> Value {
    let is_json = media_type(headers).ends_with("json") || text.starts_with(['{', '[']);
    let parsed = is_json.then(|| parse_json(&text).ok()).flatten();
    parsed.filter(|value| !too_deep(value)).unwrap_or_else(|| text.into())
}

fn file(headers: &HeaderMap, bytes: Vec<u8>, operation: &Operation) -> Result<File, ToolError> {
    let name = attribute(headers, "content-disposition", "filename");
    let name = name.unwrap_or_else(|| format!("{}-{:.8}", operation.id, Blob::of(&bytes).digest()));
    let kind = media_type(headers);
    Ok(File::new(safe_name(&name, &kind), bytes)?.with_media_type(&kind))
}

/// Some servers repeat what they were sent.
fn hide(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.hide(text),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secrets)),
        Value::Object(fields) => {
            let hidden = std::mem::take(fields).into_iter().map(|(key, mut value)| {
                hide(&mut value, secrets);
                (secrets.hide(&key), value)
            });
            *fields = hidden.collect();
        }
        _ => {}
    }
}
