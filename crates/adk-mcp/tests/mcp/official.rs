//! Servers that others wrote: the official ones from npm.

use std::{fs, path::PathBuf, process::Stdio, sync::Arc};

use adk_core::{Effect, Tool, Toolset, tool::ToolErrorKind};
use adk_mcp::McpToolset;
use serde_json::json;
use tokio::{
    net::{TcpListener, UnixStream},
    process::Command,
};

use crate::fixture::*;

fn program(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} must name the server; `cargo xtask ci` sets it"))
        .into()
}

fn find<'a>(tools: &'a [Arc<dyn Tool>], name: &str) -> &'a Arc<dyn Tool> {
    let found = tools.iter().find(|tool| tool.spec().name == name);
    found.unwrap_or_else(|| panic!("{name} is not among {:?}", names(tools)))
}

#[tokio::test]
#[ignore = "needs Node and the official filesystem server"]
async fn the_filesystem_server_reads_writes_and_refuses() {
    let root = tempfile::tempdir().unwrap();
    let (open, outside) = (root.path().join("open"), root.path().join("canary.txt"));
    fs::create_dir(&open).unwrap();
    fs::write(&outside, "canary").unwrap();
    fs::write(open.join("dot.png"), b"\x89PNG\r\n").unwrap();
    let command = [program("ADK_TEST_MCP_FILESYSTEM"), open.clone()];
    let tools = McpToolset::stdio("fs", command).trust_hints().build().unwrap();
    let tools = tools.list().await.unwrap();

    let (read, write) = (find(&tools, "fs_read_text_file"), find(&tools, "fs_write_file"));
    assert_eq!((read.spec().effect, write.spec().effect), (Effect::ReadOnly, Effect::Idempotent));
    call(write, json!({"path": open.join("a.txt"), "content": "grüß"})).await.unwrap();
    assert_eq!(fs::read_to_string(open.join("a.txt")).unwrap(), "grüß");
    assert_eq!(call(read, json!({"path": open.join("a.txt")})).await.unwrap().content, "grüß");
    let refusal = call(read, json!({"path": outside})).await.unwrap_err();
    assert_eq!(refusal.kind(), ToolErrorKind::Failed);

    let media = find(&tools, "fs_read_media_file");
    let picture = call(media, json!({"path": open.join("dot.png")})).await.unwrap();
    assert_eq!((picture.content, &*picture.images[0].base64), (json!(""), "iVBORw0K"));
}

async fn exercise_everything(toolset: McpToolset) {
    let tools = toolset.list().await.unwrap();
    let harmless = tools.iter().filter(|tool| tool.spec().effect != Effect::Mutating);
    assert_eq!(
        names(&harmless.cloned().collect::<Vec<_>>()),
        ["all_list_resources", "all_read_resource"]
    );
    assert!(toolset.instructions().unwrap().contains("Everything Server"));
    let run = async |name, arguments| call(find(&tools, name), arguments).await;

    assert_eq!(run("all_echo", json!({"message": "hi"})).await.unwrap().content, "Echo: hi");
    let picture = run("all_get-tiny-image", json!({})).await.unwrap();
    assert_eq!(picture.images[0].media_type, "image/png");
    let weather = run("all_get-structured-content", json!({"location": "Chicago"})).await.unwrap();
    assert!(weather.content["temperature"].is_number(), "{weather:?}");
    let links = run("all_get-resource-links", json!({"count": 2})).await.unwrap();
    assert_eq!(links.content.as_str().unwrap().matches("[link: ").count(), 2);
    let slow = run("all_trigger-long-running-operation", json!({"duration": 0.2, "steps": 2}));
    assert!(slow.await.unwrap().content.as_str().unwrap().contains("completed"));
    let listed = run("all_list_resources", json!({})).await.unwrap().content;
    assert!(listed["templates"][0]["uriTemplate"].is_string(), "{listed}");
    let uri = listed["resources"][0]["uri"].as_str().unwrap();
    let read = run("all_read_resource", json!({"uri": uri})).await.unwrap().content;
    assert!(read.as_str().unwrap().starts_with(&format!("[resource: {uri}")), "{read}");
    let invalid = run("all_get-sum", json!({"a": "one"})).await.unwrap_err();
    assert_eq!(invalid.kind(), ToolErrorKind::Failed);
}

#[tokio::test]
#[ignore = "needs Node and the official everything server"]
async fn the_everything_server_works_over_stdio() {
    let toolset = McpToolset::stdio("all", [program("ADK_TEST_MCP_EVERYTHING")]);
    exercise_everything(toolset.build().unwrap()).await;
}

#[tokio::test]
#[ignore = "needs Node and the official everything server"]
async fn the_everything_server_works_over_http() {
    exercise_over_http("streamableHttp", "mcp").await;
}

#[tokio::test]
#[ignore = "needs Node and the official everything server"]
async fn the_everything_server_works_over_the_older_transport() {
    exercise_over_http("sse", "sse").await;
}

async fn exercise_over_http(transport: &str, path: &str) {
    // Given a port, the server would listen on every interface, and one of its tools prints its
    // environment. So it gets a socket file, which a loopback port is joined to.
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("socket");
    let mut server = Command::new(program("ADK_TEST_MCP_EVERYTHING"));
    server.arg(transport).env_clear().env("PORT", &socket);
    server.env("PATH", std::env::var_os("PATH").unwrap());
    let _server =
        server.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    eventually("it listened", async || UnixStream::connect(&socket).await.is_ok()).await;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/{path}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = UnixStream::connect(&socket).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    exercise_everything(McpToolset::http("all", url).build().unwrap()).await;
}
