//! A session's files as ADK's artifacts.

use std::io;

use adk_core::{Event, EventKind, File, event::Topic, file::Bytes, store};
use axum::{
    body::Body,
    extract::{Query, State, rejection::QueryRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::seconds;
use crate::{
    body,
    fields::Fields,
    files::{self, Name},
    refusal::Refusal,
    respond,
    service::Shared,
    target::Target,
};

#[derive(Deserialize)]
pub(crate) struct Which {
    version: Option<u64>,
}

pub(crate) async fn list(target: Target) -> Result<Response, Refusal> {
    Ok(respond::json(&target.files().await?.list().map(File::name).collect()))
}

pub(crate) async fn save(
    State(service): Shared,
    target: Target,
    body: Body,
) -> Result<Response, Refusal> {
    let (bytes, _room) = service.read_body(body, &service.uploads, target.caller()).await?;
    let mut body = Fields::body(body::parse(&bytes)?)?;
    drop(bytes);
    body.require(&["filename", "artifact"])?;
    let name: String = body.required("filename")?;
    let bad = |why: &str| Refusal::new(StatusCode::BAD_REQUEST, why);
    if name.starts_with("user:") {
        return Err(bad(
            "a file belongs to one session here, so its name cannot start with `user:`",
        ));
    }
    let custom: serde_json::Map<String, Value> =
        body.optional("customMetadata")?.unwrap_or_default();
    let unfit = body.refuse_field("artifact", "An artifact should have `text` or `inlineData`");
    let Some(mut part) = body.object("artifact")? else { return Err(unfit) };
    // A client gets back the kind of part, and the type, that it sent.
    let (content, media_type) = match (part.object("inlineData")?, part.optional::<String>("text")?)
    {
        (Some(mut blob), _) => {
            let media_type = blob.optional("mimeType")?;
            (
                blob.bytes("data")?,
                Some(media_type.unwrap_or_else(|| "application/octet-stream".to_owned())),
            )
        }
        (None, Some(text)) => (text.into_bytes(), None),
        (None, None) => return Err(unfit),
    };
    let file = files::make(name.clone(), content, media_type.as_deref().unwrap_or_default()).await;
    let file = file.map_err(|refusal| Refusal { status: StatusCode::BAD_REQUEST, ..refusal })?;
    target.info().await?;
    let metadata = json!({"custom": custom, "mime_type": media_type});
    let event = target.change_file(&name, Some(file), Some(metadata)).await?;
    let saved =
        Version::of(&event, &name).ok_or_else(|| Refusal::not_found("Artifact not found"))?;
    Ok(respond::json(&saved.describe(&target)))
}

pub(crate) async fn delete(target: Target, Name { name }: Name) -> Result<Response, Refusal> {
    if target.files().await?.get(&name).is_some() {
        target.change_file(&name, None, None).await?;
    }
    Ok(respond::json(&Value::Null))
}

/// Serves all that is read of one artifact. A name may have slashes, so a route goes by its end.
pub(crate) async fn read(
    target: Target,
    Name { name: path }: Name,
    which: Result<Query<Which>, QueryRejection>,
) -> Result<Response, Refusal> {
    let segments: Vec<&str> = path.split('/').collect();
    let (name, number, is_metadata) = match segments.as_slice() {
        [name @ .., "versions", number, "metadata"] if !name.is_empty() => {
            (name, parse(number)?, true)
        }
        [name @ .., "versions", "metadata"] if !name.is_empty() => {
            let all = versions(&target, &name.join("/")).await?;
            return Ok(respond::json(
                &all.iter().map(|version| version.describe(&target)).collect(),
            ));
        }
        [name @ .., "versions", number] if !name.is_empty() => (name, parse(number)?, false),
        [name @ .., "versions"] if !name.is_empty() => {
            let all = versions(&target, &name.join("/")).await?;
            return Ok(respond::json(
                &all.iter().filter_map(|version| version.file.version).collect(),
            ));
        }
        name => (name, which?.version, false),
    };
    let all = versions(&target, &name.join("/")).await?;
    let found = all.into_iter().rfind(|version| number.is_none() || version.file.version == number);
    match (found, is_metadata) {
        (Some(version), true) => Ok(respond::json(&version.describe(&target))),
        (Some(version), false) => version.load(&target).await,
        (None, true) => Err(Refusal::not_found("Artifact version not found")),
        (None, false) => Err(Refusal::not_found("Artifact not found")),
    }
}

fn parse(version: &str) -> Result<Option<u64>, Refusal> {
    match version {
        "latest" => Ok(None),
        number => number.parse().map(Some).map_err(|_| Refusal::invalid("Invalid version ID")),
    }
}

/// Returns the versions of a file since it was last removed, oldest first.
async fn versions(target: &Target, name: &str) -> Result<Vec<Version>, Refusal> {
    let mut versions = Vec::new();
    for event in target.read(store::Query::topic(Topic::files())).await? {
        if matches!(&event.kind, EventKind::Files(it) if it.removed.iter().any(|gone| gone == name))
        {
            versions.clear();
        }
        versions.extend(Version::of(&event, name));
    }
    Ok(versions)
}

struct Version {
    file: File,
    time_ms: u64,
    /// What [`save`] was told, or null if the file came another way.
    metadata: Value,
}

impl Version {
    fn of(event: &Event, name: &str) -> Option<Self> {
        let EventKind::Files(changes) = &event.kind else { return None };
        let file = changes.saved.iter().find(|file| file.name() == name)?.clone();
        Some(Self {
            file,
            time_ms: event.time_ms,
            metadata: changes.metadata.clone().unwrap_or_default(),
        })
    }

    /// Returns nothing for an artifact that was saved as text.
    fn mime_type(&self) -> Option<&str> {
        self.metadata.get("mime_type").map_or(Some(self.file.media_type()), Value::as_str)
    }

    fn describe(&self, target: &Target) -> Value {
        let (key, name, version) = (target.key(), self.file.name(), self.file.version.unwrap_or(0));
        let session = format!("apps/{}/users/{}/sessions/{}", key.app, key.user, key.id);
        let mut described = json!({
            "version": version,
            "canonicalUri": format!("artifact://{session}/artifacts/{name}/versions/{version}"),
            "customMetadata": self.metadata.get("custom").unwrap_or(&json!({})),
            "createTime": seconds(self.time_ms),
        });
        if let Some(mime_type) = self.mime_type() {
            described["mimeType"] = mime_type.into();
        }
        described
    }

    async fn load(self, target: &Target) -> Result<Response, Refusal> {
        let Some(mime_type) = self.mime_type() else {
            let bytes = self.file.blob().read(target.store(), target.key()).await?;
            return Ok(respond::json(&json!({"text": String::from_utf8_lossy(&bytes)})));
        };
        let head = format!(r#"{{"inlineData":{{"mimeType":{},"data":""#, json!(mime_type));
        // Base64 goes by three bytes, so what is over waits for the next chunk.
        let (mut waiting, mut left) = (Vec::new(), self.file.size());
        let encoded =
            target.chunks(&self.file).map_err(io::Error::other).map_ok(move |chunk: Bytes| {
                left -= chunk.len() as u64;
                waiting.extend_from_slice(&chunk);
                let over = if left == 0 { 0 } else { waiting.len() % 3 };
                STANDARD.encode(waiting.drain(..waiting.len() - over))
            });
        let text = |text: String| stream::iter([Ok(text)]);
        let body = Body::from_stream(text(head).chain(encoded).chain(text(r#""}}"#.into())));
        Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
    }
}

/// Puts the pictures that were attached to an input back in its event, as the client sent them.
pub(super) async fn show_pictures(target: &Target, event: &Event, shown: &mut Value) {
    /// A larger one is only named, like any other file.
    const MAX_BYTES: u64 = 32 << 20;
    let EventKind::Input(input) = &event.kind else { return };
    let mut room = MAX_BYTES;
    for file in
        input.message.files().filter(|it| it.is_media() && it.media_type().starts_with("image/"))
    {
        let parts = shown.pointer_mut("/content/parts").and_then(Value::as_array_mut);
        if let Some(part) = parts.into_iter().flatten().find(|part| **part == placeholder(file))
            && file.size() <= room
            && let Ok(bytes) = file.blob().read(target.store(), target.key()).await
        {
            room -= file.size();
            let (kind, data) = (file.media_type(), STANDARD.encode(bytes));
            *part =
                json!({"inlineData": {"mimeType": kind, "data": data, "displayName": file.name()}});
        }
    }
}

/// What ADK puts in a message in place of a file that it has saved.
pub(super) fn placeholder(file: &File) -> Value {
    json!({"text": format!("[Uploaded Artifact: \"{}\"]", file.name())})
}
