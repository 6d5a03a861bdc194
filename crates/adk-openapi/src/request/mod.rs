//! From a call's arguments to its request. Each argument stays in its own place.

mod body;
mod style;

use adk_core::{ToolContext, json::digest};
use percent_encoding::percent_decode_str;
use reqwest::{Request, header::HeaderMap};
use serde_json::Value;

use crate::{
    escape::escape,
    offer::OperationTool,
    operation::{
        Parameter, Place,
        path::{self, Piece},
    },
    service::header,
};

/// Servers refuse much less, and the client can hold no more.
const MAX_URL_BYTES: usize = 65_000;

pub(crate) async fn build(
    tool: &OperationTool,
    arguments: &Value,
    context: &ToolContext,
) -> Result<Request, String> {
    let (service, operation) = (&tool.api.service, tool.operation());
    let fixed = [service.base_url.query().unwrap_or_default(), path::split(&operation.path).1];
    let mut places = Places {
        query: fixed.into_iter().filter(|it| !it.is_empty()).map(Into::into).collect(),
        headers: service.headers.clone(),
        cookies: Vec::new(),
    };
    if let Some(credential) = &tool.credential {
        places.add(credential.place, &credential.name, &credential.value)?;
    }
    if let Some(name) = &tool.key_header {
        places.add(Place::Header, name, &as_uuid(context.idempotency_key()))?;
    }
    let own_query = places.query.join("&");
    for parameter in tool.parameters() {
        let (name, value) = (&parameter.name, &arguments[&parameter.argument]);
        match parameter.place {
            _ if value.is_null() => {}
            Place::Path => {}
            Place::Query => {
                check_keys(tool, parameter, value, &own_query)?;
                places.query.extend(style::pairs(name, value, parameter.style));
            }
            Place::Header => {
                places.add(
                    Place::Header,
                    name,
                    &style::joined(value, parameter.style, str::to_owned),
                )?;
            }
            Place::Cookie => {
                places.add(Place::Cookie, name, &style::joined(value, parameter.style, escape))?;
            }
        }
    }

    // Only the path and the query are set, so the origin is the configured one whatever they hold.
    let mut url = service.base_url.clone();
    let base = service.base_url.path().trim_end_matches('/');
    url.set_path(&format!("{base}/{}", filled_path(tool, arguments)?));
    url.set_query(Some(&*places.query.join("&")).filter(|query| !query.is_empty()));
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(format!("its URL would be longer than {MAX_URL_BYTES} bytes"));
    }
    let request = service.client().request(operation.method.clone(), url);
    let request = body::add(request, tool, arguments.get("body"), context.files()).await?;
    request.headers(places.into_headers()?).build().map_err(adk_http::cause)
}

struct Places {
    query: Vec<String>,
    headers: HeaderMap,
    cookies: Vec<String>,
}

impl Places {
    fn add(&mut self, place: Place, name: &str, value: &str) -> Result<(), String> {
        match place {
            Place::Query => self.query.push(format!("{}={}", escape(name), escape(value))),
            Place::Cookie => self.cookies.push(format!("{name}={value}")),
            Place::Header | Place::Path => self.headers.extend([header(name, value)?]),
        }
        Ok(())
    }

    fn into_headers(mut self) -> Result<HeaderMap, String> {
        if !self.cookies.is_empty() {
            let configured = self.headers.get("cookie").and_then(|value| value.to_str().ok());
            self.cookies.extend(configured.map(String::from));
            let (name, value) = header("cookie", &self.cookies.join("; "))?;
            self.headers.insert(name, value);
        }
        Ok(self.headers)
    }
}

/// The keys of an object may become names in the query, and must not stand for other parameters.
fn check_keys(
    tool: &OperationTool,
    parameter: &Parameter,
    value: &Value,
    own_query: &str,
) -> Result<(), String> {
    let name = |pair: &str| pair.split('=').next().unwrap_or_default().to_ascii_lowercase();
    let others = tool.operation().parameters.iter().filter(|other| other.place == Place::Query);
    let others = others.filter(|other| other.name != parameter.name).map(|it| escape(&it.name));
    let mut taken: Vec<String> = others.map(|other| name(&other)).collect();
    taken.extend(own_query.split('&').chain(["_method"]).map(name));
    let pairs = style::pairs(&parameter.name, value, parameter.style);
    match pairs.iter().map(|pair| name(pair)).find(|key| value.is_object() && taken.contains(key)) {
        Some(key) => Err(format!("`{}` must not have the key {key:?}", parameter.argument)),
        None => Ok(()),
    }
}

/// Returns the path with its values, unless a server could read it as another.
fn filled_path(tool: &OperationTool, arguments: &Value) -> Result<String, String> {
    let operation = tool.operation();
    let mut filled = String::new();
    for piece in path::pieces(path::split(&operation.path).0) {
        match piece {
            Piece::Fixed(text) => filled += text,
            Piece::Variable(name) => {
                let parameter = operation.parameters.iter().find(|it| it.is(Place::Path, name));
                let text = parameter.and_then(|it| style::in_path(it, &arguments[&it.argument]));
                filled +=
                    &text.ok_or_else(|| format!("`{name}` must not be empty, or only slashes"))?;
            }
        }
    }
    // Some servers decode a path before they resolve its dots, and some cut a segment at `;`.
    let decoded = percent_decode_str(&filled).decode_utf8_lossy();
    if decoded.split(['/', '\\']).any(|part| matches!(part.split(';').next(), Some("." | ".."))) {
        return Err("a value in its path must not be `.` or `..`, or have such a part".into());
    }
    let mut others = tool.api.operations.iter().filter(|other| other.method == operation.method);
    match others.find(|other| path::is_taken_for(&decoded, &operation.path, &other.path)) {
        Some(other) => Err(format!("with these values, its path is that of {:?}", other.id)),
        None => Ok(filled),
    }
}

/// Many servers insist that a key looks like a random UUID.
fn as_uuid(key: &str) -> String {
    let hex = digest("idempotency", &key.into());
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
