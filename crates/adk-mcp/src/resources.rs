//! A server's resources, offered through two read-only tools.

use std::sync::Arc;

use rmcp::ServiceError;
use serde_json::{Map, Value, json};

use crate::connection::Connection;

pub(crate) const LIST: &str = "list_resources";
pub(crate) const READ: &str = "read_resource";
/// Marks the declarations that are ours.
const MARK: &str = "adk/resources";

const KINDS: [(&str, &str); 2] =
    [("resources/list", "resources"), ("resources/templates/list", "resourceTemplates")];

/// How a tool is served.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Call,
    List,
    Read,
}

impl Method {
    pub(crate) fn of(declared: &Value) -> Self {
        match declared[MARK].as_str() {
            Some(LIST) => Self::List,
            Some(READ) => Self::Read,
            _ => Self::Call,
        }
    }
}

/// Adds the two tools, unless the server has its own under their names.
pub(crate) fn declare(tools: &mut Vec<Value>) {
    let list = json!({
        "description": "Lists this server's resources, and the templates of further addresses.",
        "inputSchema": {"properties": {
            "cursor": {"type": "string", "description": "The nextCursor of the page before."},
        }},
    });
    let read = json!({
        "description": "Reads one of this server's resources.",
        "inputSchema": {
            "properties": {"uri": {"type": "string", "description": "The resource's address."}},
            "required": ["uri"],
        },
    });
    for (name, mut tool) in [(LIST, list), (READ, read)] {
        if tools.iter().all(|tool| tool["name"] != name) {
            (tool["name"], tool[MARK]) = (name.into(), name.into());
            tools.push(tool);
        }
    }
}

pub(crate) async fn exist(connection: &Arc<Connection>) -> bool {
    for (method, key) in KINDS {
        let page = connection.ask(method, json!({})).await.unwrap_or_default();
        if page[key].get(0).is_some() || page["nextCursor"].is_string() {
            return true;
        }
    }
    false
}

/// Returns a page of resources, as a tool's result. The first page also has the templates.
pub(crate) async fn list(
    connection: &Arc<Connection>,
    cursor: Option<&str>,
) -> Result<Value, ServiceError> {
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    let params = cursor.map_or(json!({}), |cursor| json!({"cursor": cursor}));
    let page = connection.ask(KINDS[0].0, params).await?;
    let mut listing = json!({"resources": briefly(&page[KINDS[0].1])});
    if let Some(next) = page["nextCursor"].as_str().filter(|next| Some(*next) != cursor) {
        listing["nextCursor"] = next.into();
    }
    if cursor.is_none() {
        let page = connection.ask(KINDS[1].0, json!({})).await.unwrap_or_default();
        if page[KINDS[1].1].get(0).is_some() {
            listing["templates"] = briefly(&page[KINDS[1].1]);
        }
    }
    Ok(json!({"structuredContent": listing}))
}

/// Leaves out icons and whatever else is no use to a model.
fn briefly(resources: &Value) -> Value {
    let keys = ["uri", "uriTemplate", "name", "description", "mimeType", "size"];
    let brief = |resource: &Value| -> Map<String, Value> {
        let known = keys.into_iter().filter(|key| !resource[key].is_null());
        known.map(|key| (key.into(), resource[key].clone())).collect()
    };
    resources.as_array().into_iter().flatten().map(brief).collect()
}

/// Returns what reading a resource gave, as a tool's result.
pub(crate) fn as_result(read: Value) -> Value {
    let Some(contents) = read["contents"].as_array() else { return read };
    let block = |resource| json!({"type": "resource", "resource": resource});
    json!({"content": contents.iter().map(block).collect::<Value>()})
}
