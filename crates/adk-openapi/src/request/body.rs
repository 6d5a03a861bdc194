//! Writes a request's body.

use adk_core::{
    File,
    file::{Bytes, Files},
};
use reqwest::{
    RequestBuilder,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
    multipart::{Form, Part},
};
use serde_json::{Map, Value};

use super::style;
use crate::{
    document::Document,
    offer::OperationTool,
    operation::{Body, Format, Place, Style},
    schema::{is_file, parts, property},
};

/// A file is held in memory while it is sent.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub(super) async fn add(
    request: RequestBuilder,
    tool: &OperationTool,
    value: Option<&Value>,
    files: &Files,
) -> Result<RequestBuilder, String> {
    let operation = tool.operation();
    let given = operation.body.as_ref().zip(value);
    let Some((body, value)) = given.filter(|(body, value)| body.is_required || !value.is_null())
    else {
        // Some proxies refuse a write that does not state its length.
        let is_read = operation.method.is_safe();
        return Ok(if is_read { request } else { request.header(CONTENT_LENGTH, 0) });
    };
    let with = |request: RequestBuilder, usual: &str, bytes: Bytes| {
        request.header(CONTENT_TYPE, body.media_type.as_deref().unwrap_or(usual)).body(bytes)
    };
    let fields = || value.as_object().ok_or("`body` must be an object");
    Ok(match body.format {
        Format::Json => with(request, "application/json", value.to_string().into()),
        Format::Text => with(request, "text/plain", style::text(value).into()),
        Format::Form => with(request, "", form(body, fields()?).into()),
        Format::Multipart => {
            request.multipart(multipart(&tool.api.document, body, fields()?, files).await?)
        }
        Format::File => {
            let (file, bytes) = read(value, files).await?;
            with(request, file.media_type(), bytes)
        }
    })
}

fn form(body: &Body, fields: &Map<String, Value>) -> String {
    let pairs = fields.iter().flat_map(|(name, value)| {
        let encoding = &body.encoding[name];
        let has_style = encoding.get("style").or(encoding.get("explode")).is_some();
        let style = match value.is_object() && !has_style {
            true => Style::Json,
            false => Style::of(encoding, Place::Query),
        };
        style::pairs(name, value, style)
    });
    pairs.collect::<Vec<_>>().join("&")
}

async fn multipart(
    document: &Document,
    body: &Body,
    fields: &Map<String, Value>,
    files: &Files,
) -> Result<Form, String> {
    let mut form = Form::new();
    for (name, value) in fields {
        let declared = property(document, &body.schema, name).flat_map(|it| parts(document, it));
        let declared: Vec<&Value> = declared.collect();
        let items = declared.iter().flat_map(|schema| parts(document, &schema["items"]));
        let takes_files = declared.iter().copied().chain(items).any(is_file);
        let media_type = body.encoding[name]["contentType"].as_str();
        let media_type = media_type.filter(|kind| !kind.contains(['*', ',']));

        let is_json = media_type.is_some_and(|kind| kind.ends_with("json")) && !takes_files;
        let values = match value {
            Value::Array(items) if !is_json => &items[..],
            one => std::slice::from_ref(one),
        };
        for value in values.iter().filter(|value| !value.is_null()) {
            let part = if takes_files {
                let (file, bytes) = read(value, files).await?;
                let file_name = file.name().rsplit('/').next().unwrap_or_default().to_owned();
                let part = Part::stream(bytes).file_name(file_name);
                part.mime_str(media_type.unwrap_or(file.media_type()))
            } else {
                let part = Part::text(style::text(value));
                match media_type.or(value.is_object().then_some("application/json")) {
                    Some(media_type) => part.mime_str(media_type),
                    None => Ok(part),
                }
            };
            form = form.part(name.clone(), part.map_err(adk_http::cause)?);
        }
    }
    Ok(form)
}

/// Reads one of the session's files. No other file can be sent.
async fn read(name: &Value, files: &Files) -> Result<(File, Bytes), String> {
    let all = files.list().await.map_err(|error| error.to_string())?;
    let Some(file) = all.iter().find(|file| name == file.name()) else {
        let some: Vec<&str> = all.iter().take(20).map(File::name).collect();
        return Err(format!("the session has no file {:.80}; it has {some:?}", name.to_string()));
    };
    if file.size() > MAX_FILE_BYTES {
        return Err(format!("{file} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    let bytes = files.read_blob(file.blob()).await.map_err(|error| error.to_string())?;
    Ok((file.clone(), bytes))
}
