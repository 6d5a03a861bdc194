//! OpenAPI files as toolsets, against a scripted server.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bodies;
mod effects;
mod files;
mod parameters;
mod results;
mod schemas;
mod secrets;

use std::sync::Arc;

use adk_core::{Tool, ToolContext, ToolError, ToolOutput};
use adk_openapi::{OpenApiToolset, OpenApiToolsetBuilder};
use adk_tests::server::{Reply, Request, Server};
use serde_json::{Value, json};

/// Describes the API `api`, whose file is `rest` after its version, on a new server.
fn api(rest: &str) -> (Server, OpenApiToolsetBuilder) {
    let server = Server::start([]);
    let file = format!("openapi: 3.0.3\n{rest}");
    let builder = OpenApiToolset::text("api", file).base_url(server.origin());
    (server, builder)
}

/// Loads an API, and returns the tool of one operation.
async fn tool(api: OpenApiToolsetBuilder, id: &str) -> Arc<dyn Tool> {
    let tools = api.load().await.unwrap().list();
    tools.into_iter().find(|tool| tool.spec().name == format!("api_{id}")).unwrap()
}

async fn call(tool: &Arc<dyn Tool>, arguments: Value) -> Result<ToolOutput, ToolError> {
    tool.call(arguments, ToolContext::detached()).await
}

/// Makes a call, and returns the one request that it sent.
async fn sent(server: &Server, tool: &Arc<dyn Tool>, arguments: Value) -> Request {
    let before = server.probes().len();
    let result = call(tool, arguments).await;
    assert_eq!(server.probes().len(), before + 1, "{result:?}");
    server.probes().pop().unwrap()
}

async fn refusal(api: OpenApiToolsetBuilder) -> String {
    api.load().await.unwrap_err().to_string()
}

fn arguments(tool: &Arc<dyn Tool>) -> Vec<&str> {
    tool.spec().schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
