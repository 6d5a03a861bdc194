//! What an MCP server answers, with `$ID` for the request's id.
//!
//! The first byte picks a listing or a call's result, and JSON or a stream of events.

use std::time::Duration;

use adk_mcp::McpToolset;
use anyhow::Result;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};

use crate::{server::serve, turn};

/// A stream without an answer is waited for.
const PATIENCE: Duration = Duration::from_millis(250);

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let [choice, answer @ ..] = input else { return Ok(()) };
    let method = if choice & 1 == 0 { "tools/call" } else { "tools/list" };
    let media_type = if choice & 2 == 0 { "application/json" } else { "text/event-stream" };
    let answer = String::from_utf8_lossy(answer).into_owned();
    let respond = async move |request: String| {
        let request: Value = serde_json::from_str(&request).unwrap_or_default();
        if request["method"] != method {
            return usual(&request);
        }
        let answer = answer.replace("$ID", &request["id"].to_string());
        ([(CONTENT_TYPE, media_type)], answer).into_response()
    };
    let url = serve(Router::new().route("/", post(respond))).await?;
    let server = McpToolset::http("server", url).optional();
    let server = server.connect_timeout(PATIENCE).timeout(PATIENCE).build()?;
    turn::run(turn::agent(json!({"a": 1})).toolset(server), "Act.").await
}

fn usual(request: &Value) -> Response {
    let result = match request["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
        }
        Some("tools/list") => {
            json!({"tools": [{"name": "act", "inputSchema": {"type": "object"}}]})
        }
        Some("tools/call") => json!({"content": [{"type": "text", "text": "Done."}]}),
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    let answer = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    ([(CONTENT_TYPE, "application/json")], answer.to_string()).into_response()
}
