use adk_core::{Image, ToolError, tool::ToolErrorKind};
use serde_json::{Value, json};

use crate::fixture::*;

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

#[tokio::test]
async fn text_and_structure_reach_the_model_once_and_whole() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio()).await;
    for (content, structured, expected) in [
        (json!([text("a"), text("b")]), Value::Null, json!("a\nb")),
        (json!([]), json!({"n": 1}), json!({"n": 1})),
        (json!([text(r#"{ "n": 1 }"#)]), json!({"n": 1}), json!({"n": 1})),
        (json!([text("hi")]), json!({"content": "hi"}), json!("hi")),
        (json!([text("42")]), json!({"result": 42}), json!({"result": 42})),
        (
            json!([text("a"), text("7")]),
            json!({"result": ["a", "7"]}),
            json!({"result": ["a", "7"]}),
        ),
        (json!([text("a")]), json!({"result": ["a"]}), json!({"result": ["a"]})),
        (
            json!([text("1"), text("2.0")]),
            json!({"result": [[1], [null, 2]]}),
            json!({"result": [[1], [null, 2]]}),
        ),
        (
            json!([text("{\n \"n\": 1\n}"), text("{}")]),
            json!({"result": [{"n": 1}, {}]}),
            json!({"result": [{"n": 1}, {}]}),
        ),
        (json!([]), json!({"result": []}), json!({"result": []})),
        (json!([text("1"), text("NaN")]), json!({"result": [1, null]}), json!("1\nNaN")),
        (json!([text(r#"{"n":NaN}"#)]), json!({"result": [{"n": null}]}), json!(r#"{"n":NaN}"#)),
        (json!([text("NaN")]), json!({"n": 1}), json!({"text": "NaN", "structured": {"n": 1}})),
        (
            json!([text("a"), text("c")]),
            json!({"result": ["a", "b"]}),
            json!({"text": "a\nc", "structured": {"result": ["a", "b"]}}),
        ),
        (json!([text("Cut.")]), json!({"n": 1}), json!({"text": "Cut.", "structured": {"n": 1}})),
    ] {
        let result = json!({"content": content, "structuredContent": structured});
        let output = call(&tool, json!({"do": "return", "result": result})).await.unwrap();
        assert_eq!(output.content, expected);
    }
}

#[tokio::test]
async fn binary_content_becomes_files_and_pictures_stay_pictures() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio()).await;
    let content = json!([
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
        {"type": "image", "mimeType": "image/png", "data": "not base64"},
        {"type": "image", "mimeType": "image/svg+xml", "data": "AAAA"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "demo://a", "text": "inside"}},
        {"type": "resource_link", "uri": "demo://b", "name": "b"},
        {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="},
        {"type": "resource", "resource": {"uri": "file:///../Q1%20report?v=2", "mimeType": "application/pdf", "blob": "JVBERi0="}},
        {"type": "resource", "resource": {"uri": "demo://b/Q1 report.pdf", "blob": "AAAA"}},
    ]);
    let output =
        call(&tool, json!({"do": "return", "result": {"content": content}})).await.unwrap();
    assert_eq!(output.images, ["AAAA", "iVBORw0KGgo="].map(|data| Image::new("image/png", data)));
    let files: Vec<_> = output.files.iter().map(|file| (file.name(), file.media_type())).collect();
    let expected = [
        ("a-709e80c8.svg", "image/svg+xml"),
        ("a-709e80c8.wav", "audio/wav"),
        ("a-4c4b6a3b.png", "image/png"),
        ("Q1 report.pdf", "application/pdf"),
        ("709e80c8-Q1 report.pdf", "application/octet-stream"),
    ];
    assert_eq!(files, expected);
    assert_eq!(output.files[3].content().unwrap(), "%PDF-");
    let unpadded = json!([{"type": "resource", "resource": {"uri": "demo://c", "blob": "YQ"}}]);
    let other = call(&tool, json!({"do": "return", "result": {"content": unpadded}})).await;
    assert_eq!(other.unwrap().files[0].content().unwrap(), "a");
    let expected = [
        "[image that cannot be shown: image/png]",
        "[file: a-709e80c8.svg]",
        "[file: a-709e80c8.wav]",
        "[resource: demo://a]\ninside",
        "[link: b, demo://b]",
        "[file: Q1 report.pdf]",
        "[file: 709e80c8-Q1 report.pdf]",
    ];
    assert_eq!(output.content, expected.join("\n"));
}

#[tokio::test]
async fn only_a_reported_failure_or_a_rejection_is_a_known_outcome() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio().env("KEY", "canary-key")).await;
    let result = json!({"content": [text("canary-key has expired")], "isError": true});
    let error = call(&tool, json!({"do": "return", "result": result})).await.unwrap_err();
    assert_eq!(error, ToolError::failed("[hidden] has expired"));
    assert!(error.is_partial());

    use ToolErrorKind::{Failed, Uncertain};
    for (code, kind) in [(-32602, Uncertain), (-32601, Failed), (-32603, Uncertain), (1, Uncertain)]
    {
        let error = json!({"code": code, "message": "no luck"});
        let error = call(&tool, json!({"do": "fail", "error": error})).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{code}");
        assert!(error.message().contains("no luck"), "{error}");
    }
    let error = call(&tool, json!({"do": "return", "result": {"content": 3}})).await.unwrap_err();
    assert_eq!(error.kind(), Uncertain);
}

#[tokio::test]
async fn a_server_that_needs_a_page_visited_first_has_run_nothing_and_names_the_page() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio()).await;
    let page = json!({"mode": "url", "url": "https://pay.example/1", "message": "Add a card."});
    let error =
        json!({"code": -32042, "message": "More is needed.", "data": {"elicitations": [page]}});
    let error = call(&tool, json!({"do": "fail", "error": error})).await.unwrap_err();
    assert!(error.kind() == ToolErrorKind::Failed && !error.is_partial());
    assert!(error.message().ends_with("visit https://pay.example/1 Add a card."), "{error}");
}
