use adk_core::{Effect, tool::ToolErrorKind};
use serde_json::{Value, json};

use crate::fixture::*;

fn script(capabilities: Value, resources: Value) -> Value {
    let contents = json!([
        {"uri": "docs://a", "text": "Read me."},
        {"uri": "docs://a/b.pdf", "mimeType": "application/pdf", "blob": "JVBERi0="},
    ]);
    json!({"results": {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": capabilities},
        "resources/list": {"resources": resources},
        "resources/read": {"contents": contents},
    }})
}

#[tokio::test]
async fn a_server_with_only_resources_is_read_through_two_harmless_tools() {
    let resources = json!([{"uri": "docs://a", "name": "A", "icons": [{"src": "data:"}]}]);
    let script = Script::new(script(json!({"resources": {}}), resources));
    let tools = script.stdio().effects_need_approval().build().unwrap().list().await.unwrap();
    assert_eq!(names(&tools), ["s_list_resources", "s_read_resource"]);
    assert!(
        tools.iter().all(|it| it.spec().effect == Effect::ReadOnly && !it.spec().needs_approval)
    );

    let listed = call(&tools[0], json!({})).await.unwrap().content;
    assert_eq!(listed, json!({"resources": [{"uri": "docs://a", "name": "A"}]}));
    let read = call(&tools[1], json!({"uri": "docs://a"})).await.unwrap();
    assert_eq!(read.content, "[resource: docs://a]\nRead me.\n[file: b.pdf]");
    assert_eq!(read.files[0].content().unwrap(), "%PDF-");

    script.set(json!({}));
    let error = call(&tools[1], json!({"uri": "docs://a"})).await.unwrap_err();
    assert_eq!(error.kind(), ToolErrorKind::Failed);
}

#[tokio::test]
async fn they_are_offered_beside_tools_only_if_there_is_something_to_read() {
    let offered = async |resources, tools: &[&str], except: &[&str]| {
        let mut script = script(json!({"resources": {}, "tools": {}}), resources);
        script["pages"] = json!([tools.iter().map(|name| declare(name)).collect::<Value>()]);
        let script = Script::new(script);
        let tools = script.stdio().except(except.to_vec()).build().unwrap().list().await.unwrap();
        tools
            .iter()
            .map(|it| format!("{} {:?}", it.spec().name, it.spec().effect))
            .collect::<Vec<_>>()
    };
    let some = || json!([{"uri": "docs://a"}]);
    assert_eq!(offered(json!([]), &["a"], &["read_resource"]).await, ["s_a Mutating"]);
    assert_eq!(
        offered(some(), &["a"], &["read_resource"]).await,
        ["s_a Mutating", "s_list_resources ReadOnly"]
    );
    assert_eq!(
        offered(some(), &["read_resource"], &[]).await,
        ["s_read_resource Mutating", "s_list_resources ReadOnly"]
    );
}

#[tokio::test]
async fn a_server_with_nothing_that_we_use_offers_nothing() {
    for capabilities in [json!({"prompts": {}}), json!({})] {
        let script = Script::new(script(capabilities, json!([])));
        assert!(script.stdio().build().unwrap().list().await.unwrap().is_empty());
    }
}
