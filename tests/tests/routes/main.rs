//! The model routes, against the scripted server.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod admission;
mod chat_streams;
mod contract;
mod cost;
mod errors;
mod fallback;
mod files;
mod histories;
mod limits;
mod logs;
mod native_streams;
mod opaque;
mod providers;
mod read_boundaries;
mod requests;
mod responses;
mod retry;
mod schemas;
mod secrets;
mod server;
mod slips;

use std::sync::Arc;

use adk_core::{
    Message, Model, ModelError, ModelRequest, ModelResponse, Part, Role, ToolCall, ToolResult,
    ToolSpec,
};
use adk_model::{Route, RouteBuilder};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::{Value, json};

fn builder(kind: Kind, server: &Server) -> RouteBuilder {
    kind.builder(&server.url(), "m")
}

fn route(kind: Kind, server: &Server) -> Route {
    builder(kind, server).build().unwrap()
}

fn hello() -> ModelRequest {
    ModelRequest::new([Message::user("Hello")])
}

fn with_tool(mut request: ModelRequest, schema: Value) -> ModelRequest {
    request.tools = Arc::new(vec![Arc::new(ToolSpec::new("look.up", "Finds a word.", schema))]);
    request
}

/// Returns what a route makes of one reply.
async fn read(kind: Kind, reply: Reply) -> Result<ModelResponse, ModelError> {
    route(kind, &Server::start([reply])).respond(hello()).await
}

/// Returns the body that a route sends for one request.
async fn sent(kind: Kind, request: ModelRequest) -> Value {
    let server = Server::start([Reply::text("Hi")]);
    route(kind, &server).respond(request).await.unwrap();
    server.requests().remove(0).body
}

/// Returns a chat event.
fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn calls(response: &ModelResponse) -> Value {
    let calls = response.message.calls();
    calls.map(|call| json!([call.name, call.parsed_arguments().unwrap()])).collect()
}

/// Does what a run does: gives the calls new ids, stores the message, reads it back, and answers.
fn continue_after(history: &mut Vec<Message>, response: ModelResponse) {
    let mut parts = response.message.parts().to_vec();
    for (index, part) in parts.iter_mut().enumerate() {
        if let Part::Call(call) = part {
            call.id = format!("id{:03}{index:04}", history.len());
        }
    }
    let stored = serde_json::to_string(&Message::new(Role::Assistant, parts)).unwrap();
    let message: Message = serde_json::from_str(&stored).unwrap();
    let answer = |call: &ToolCall| Part::Result(ToolResult::new(call, json!("found")));
    let results: Vec<_> = message.calls().map(answer).collect();
    let next =
        if results.is_empty() { Message::user("Go on") } else { Message::new(Role::Tool, results) };
    history.extend([message, next]);
}
