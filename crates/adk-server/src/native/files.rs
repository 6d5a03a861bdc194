//! Uploads and downloads, as plain bytes.

use std::io;

use adk_core::File;
use axum::{
    body::Body,
    extract::{Query, State, rejection::QueryRejection},
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use futures_util::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use crate::{
    fields::Fields,
    files::{self, Name},
    refusal::Refusal,
    respond,
    service::Shared,
    target::Target,
};

/// Besides pictures, PDFs and sounds, the types that no browser runs as a page, a script or a style.
const INERT_TYPES: [&str; 3] = ["text/plain", "text/csv", "application/json"];

/// What curl declares of any body unless it is told otherwise.
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Which {
    version: Option<u64>,
    sha256: Option<String>,
}

pub(crate) async fn list(target: Target) -> Result<Response, Refusal> {
    Ok(respond::json(&target.files().await?.list().map(|file| json!(file)).collect()))
}

pub(crate) async fn download(
    target: Target,
    Name { name }: Name,
    which: Result<Query<Which>, QueryRejection>,
) -> Result<Response, Refusal> {
    let (Query(Which { version, sha256 }), files) = (which?, target.files().await?);
    let file = files.versions(&name).iter().rfind(|file| {
        (version.is_none() || file.version == version)
            && sha256.as_ref().is_none_or(|digest| digest == file.blob().digest())
    });
    let file = file.ok_or_else(not_found)?;
    let is_inert = file.is_media() || INERT_TYPES.contains(&file.media_type());
    let is_inert = is_inert && !file.media_type().ends_with("+xml");
    let saved_as = utf8_percent_encode(name.rsplit('/').next().unwrap_or(&name), NON_ALPHANUMERIC);
    let saved_as = saved_as.to_string().replace("%2E", ".");
    let headers = [
        ("content-type", if is_inert { file.media_type() } else { "application/octet-stream" }),
        ("content-length", &file.size().to_string()),
        ("content-disposition", &format!("attachment; filename*=UTF-8''{saved_as}")),
        ("content-security-policy", "sandbox; default-src 'none'"),
        ("cross-origin-resource-policy", "same-origin"),
    ];
    let chunks = target.chunks(file).map_err(io::Error::other);
    Ok((headers, Body::from_stream(chunks)).into_response())
}

pub(crate) async fn upload(
    State(service): Shared,
    target: Target,
    Name { name }: Name,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let declared = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let declared = declared.filter(|declared| !declared.starts_with(FORM)).unwrap_or_default();
    if declared.starts_with("multipart/form-data") {
        return Err(Refusal::invalid("send the file itself as the body, and not a form"));
    }
    // Either would be stored as if it were the file.
    if headers.contains_key(header::CONTENT_RANGE) {
        return Err(Refusal::invalid("send the whole file, without Content-Range"));
    } else if headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err(Refusal::invalid("send the file as it is, without Content-Encoding"));
    }
    let (content, _room) = service.read_body(body, &service.uploads, target.caller()).await?;
    let file = files::make(name.clone(), content, declared).await?;
    let event = target.change_file(&name, Some(file), None).await?;
    Ok(respond::json(&json!(event)["saved"][0]))
}

pub(crate) async fn remove(target: Target, Name { name }: Name) -> Result<Response, Refusal> {
    target.files().await?.get(&name).ok_or_else(not_found)?;
    target.change_file(&name, None, None).await?;
    Ok(respond::json(&json!(null)))
}

/// Reads the `files` of a turn: each has a `name`, and `base64` unless the session has it already.
pub(super) async fn attachments(target: &Target, body: &mut Fields) -> Result<Vec<File>, Refusal> {
    let (mut attached, mut stored) = (Vec::new(), None);
    for mut entry in body.objects("files")? {
        let name: String = entry.required("name")?;
        if entry.has("base64") {
            let media_type: String = entry.optional("mediaType")?.unwrap_or_default();
            attached.push(files::make(name, entry.bytes("base64")?, &media_type).await?);
        } else {
            let files = match &stored {
                Some(files) => files,
                None => stored.insert(target.files().await?),
            };
            let missing = entry
                .refuse_field("name", "The session has no such file; upload it, or send `base64`");
            attached.push(
                files::find(files, &name, entry.optional("version")?).ok_or(missing)?.clone(),
            );
        }
        entry.finish()?;
    }
    Ok(attached)
}

fn not_found() -> Refusal {
    Refusal::not_found("File not found")
}
