//! Starts the scripted server and reads what it was sent.

use std::{fs, path::Path, process::Stdio, sync::Arc, time::Duration};

use adk_core::{Tool, ToolContext, ToolError, ToolOutput};
use adk_mcp::{McpToolset, McpToolsetBuilder};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

pub(crate) const SERVER: &str = env!("CARGO_BIN_EXE_scripted-mcp-server");

pub(crate) struct Script(tempfile::TempDir);

impl Script {
    pub(crate) fn new(script: Value) -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        this.set(script);
        this
    }

    pub(crate) fn offering(names: &[&str]) -> Self {
        Self::new(json!({"pages": [names.iter().map(|name| declare(name)).collect::<Value>()]}))
    }

    pub(crate) fn set(&self, script: Value) {
        fs::write(self.path().join("next"), script.to_string()).unwrap();
        fs::rename(self.path().join("next"), self.path().join("script.json")).unwrap();
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn stdio(&self) -> McpToolsetBuilder {
        McpToolset::stdio("s", [Path::new(SERVER), self.path()])
    }

    /// Starts the server on a loopback port, or on any if `port` is 0.
    pub(crate) async fn listen(&self, port: u16) -> (Child, u16) {
        let mut command = Command::new(SERVER);
        command.arg(self.path()).args(["http", &port.to_string()]);
        let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let port = first_line(&mut child).await.parse().unwrap();
        (child, port)
    }

    /// Returns the id of the process that received each message with this method.
    pub(crate) fn received(&self, method: &str) -> Vec<u64> {
        let log = fs::read_to_string(self.path().join("log")).unwrap_or_default();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries.filter(|e| e["method"] == method).map(|e| e["pid"].as_u64().unwrap()).collect()
    }
}

pub(crate) fn at(port: u16) -> McpToolsetBuilder {
    McpToolset::http("s", format!("http://127.0.0.1:{port}/mcp"))
}

pub(crate) async fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap()
}

pub(crate) fn declare(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

pub(crate) fn names(tools: &[Arc<dyn Tool>]) -> Vec<&str> {
    tools.iter().map(|tool| &*tool.spec().name).collect()
}

pub(crate) async fn first_tool(builder: McpToolsetBuilder) -> Arc<dyn Tool> {
    builder.build().unwrap().list().await.unwrap().remove(0)
}

pub(crate) async fn listing_error(builder: McpToolsetBuilder) -> adk_mcp::McpError {
    builder.build().unwrap().list().await.err().expect("the listing should fail")
}

pub(crate) async fn call(tool: &Arc<dyn Tool>, arguments: Value) -> Result<ToolOutput, ToolError> {
    tool.call(arguments, ToolContext::detached()).await
}

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened that {what}");
}
