//! Answers as servers really write them, on each transport.

use adk_core::{ToolError, ToolOutput, json::parse_json, tool::ToolErrorKind};
use serde_json::{Value, json};

use crate::fixture::*;

/// Has the server send each text in answer to a call: as a child, as JSON, and as an event.
async fn each_way(texts: &[String], check: impl Fn(usize, Result<ToolOutput, ToolError>)) {
    for way in ["child", "json", "events"] {
        let script = Script::new(json!({"pages": [[declare("a")]], "events": way == "events"}));
        let (_server, port) = script.listen(0).await;
        let tool = first_tool(if way == "child" { script.stdio() } else { at(port) }).await;
        for (index, text) in texts.iter().enumerate() {
            println!("{way}: {text:.200}");
            check(index, call(&tool, json!({"do": "raw", "text": text})).await);
        }
        assert_eq!(call(&tool, json!({})).await.unwrap().content, "a");
        assert_eq!(script.received("initialize").len(), 1);
    }
}

async fn assert_read(cases: &[(String, Value)]) {
    let texts: Vec<_> = cases.iter().map(|(text, _)| text.clone()).collect();
    each_way(&texts, |index, result| assert_eq!(result.unwrap().content, cases[index].1)).await;
}

fn answer(result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{result}}}"#)
}

fn text(text: &str) -> String {
    answer(&format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#))
}

fn structured(value: &str) -> String {
    answer(&format!(r#"{{"content":[],"structuredContent":{value}}}"#))
}

#[tokio::test]
async fn what_is_not_quite_json_is_read() {
    let deep = format!(r#"{{"content":"kept","_meta":{}{}}}"#, "[".repeat(500), "]".repeat(500));
    assert_read(&[
        (text(r"top story \ud83d"), json!("top story \u{fffd}")),
        (text(r"\ude00 \ud83d\ude00 \ud83d\ud83d\ude00 \\ud83d"), json!("\u{fffd} 😀 \u{fffd}😀 \\ud83d")),
        (text("caf¿ NaN"), json!("caf\u{fffd} NaN")),
        (text("a\tb\nc\u{1b}"), json!("a\tb\nc\u{1b}")),
        (text(r"C:\Users\u"), json!(r"C:\Users\u")),
        (
            structured(r#"{"mean":NaN,"range":[-Infinity,Infinity,1e999,-1.5e3],"ok":true}"#),
            json!({"mean": "NaN", "range": ["-Infinity", "Infinity", "1e999", -1500.0], "ok": true}),
        ),
        (answer(&deep), json!("kept")),
        (
            structured(r#"{"n":[18446744073709551615,18446744073709551617,-9223372036854775809,1e30]}"#),
            json!({"n": [u64::MAX, "18446744073709551617", "-9223372036854775809", 1e30]}),
        ),
    ])
    .await;
}

#[tokio::test]
async fn an_answer_is_found_amid_noise() {
    let good = text("good");
    let request = r#"{"jsonrpc":"2.0","id":$ID,"method":"tools/call"}"#;
    let texts = [
        format!("Loading model...{good}"),
        format!("{good} done {{"),
        format!("\u{feff}\u{1b}[32m50% {{'a': \"b}} \r{good}\r"),
        format!(r#"{{"level":"info"}}{good}"#),
        format!("got {request} {good}"),
        format!("sending {}…\n{good}", &good[..50]),
        format!("[{good}]"),
        good.replace("$ID", "\"$ID\""),
        good.replace(r#""jsonrpc":"2.0""#, r#""error":null"#),
        good.replace(',', ",\n  "),
        good.replace("$ID", "$ID.0"),
        good.replace("$ID", r#"$ID,"method":null,"params":null,"error":null"#),
        good.replace("$ID", r#"$ID,"method":"tools/call""#),
        format!("ok {}", good.replace("$ID", r#"$ID,"method":"tools/call""#)),
    ];
    assert_read(&texts.map(|text| (text, json!("good")))).await;
}

#[tokio::test]
async fn one_odd_field_does_not_cost_the_rest() {
    let block =
        |more: &str| answer(&format!(r#"{{"content":[{{"type":"text","text":"good",{more}}}]}}"#));
    assert_read(&[
        (block(r#""annotations":{"audience":["system"]}"#), json!("good")),
        (block(r#""annotations":{"priority":"high","lastModified":3},"_meta":[]"#), json!("good")),
        (answer(r#"{"content":"good","isError":null,"_meta":7}"#), json!("good")),
        (answer(r#"{"content":{"text":"good"},"isError":"false"}"#), json!("good")),
        (answer(r#"{"content":["a",{"type":"text","text":{"n":1}}]}"#), json!("a\n{\"n\":1}")),
        (
            answer(r#"{"content":[{"type":"json","json":1},"b"]}"#),
            json!("{\"type\":\"json\",\"json\":1}\nb"),
        ),
        (answer(r#"{"content":null,"structuredContent":[1]}"#), json!([1])),
        (answer(r#"{"toolResult":"old"}"#), json!({"toolResult": "old"})),
        (answer(r#""bare""#), json!("bare")),
    ])
    .await;
}

#[tokio::test]
async fn keys_that_the_json_library_reserves_are_plain_data() {
    let values = [
        r#"{"$serde_json::private::RawValue":"not json"}"#,
        r#"{"a":[{"$serde_json::private::RawValue":"[1]"}]}"#,
        r#"{"\u0024serde_json::private::RawValue":"2"}"#,
    ];
    assert_read(&values.map(|value| (structured(value), parse_json(value).unwrap()))).await;

    let script = Script::offering(&["a"]);
    let odd = parse_json(values[1]).unwrap();
    let mut arguments = json!({"do": "return", "result": {}});
    arguments["result"]["structuredContent"] = odd.clone();
    assert_eq!(call(&first_tool(script.stdio()).await, arguments).await.unwrap().content, odd);
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_fails_without_waiting_for_the_deadline() {
    let texts = [
        text("cut")[..60].to_owned(),
        answer("{'content': None}"),
        r#"{"result":{"content":[{"type"DEBUG:"text"}]},"jsonrpc":"2.0","id":$ID}"#.into(),
        "{\"result\":{\"content\":[WARN slow\n]}, \"jsonrpc\": \"2.0\", \"id\": $ID}".into(),
        r#"{"result":{"content":[{"type":"te"#.into(),
        "{'jsonrpc': '2.0', 'id': $ID, 'result': None}".into(),
        answer("null"),
        r#"{"jsonrpc":"2.0","id":$ID}"#.into(),
        r#"{"jsonrpc":"2.0","id":$ID,"error":"it broke"}"#.into(),
        r#"{"jsonrpc":"2.0","id":$ID,"error":{"code":"E_DB"}}"#.into(),
    ];
    each_way(&texts, |_, result| {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ToolErrorKind::Uncertain, "{error}");
        assert!(!error.message().contains("did not answer within"), "{error}");
    })
    .await;
}

#[tokio::test]
async fn an_answer_without_an_id_ends_a_call_unless_it_may_be_to_a_notification() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio()).await;
    let error =
        |code| format!(r#"{{"jsonrpc":"2.0","id":null,"error":{{"code":{code},"message":"?"}}}}"#);
    let result = |result| format!(r#"{{"jsonrpc":"2.0","result":{result}}}"#);
    let then_good = [error(-32601), result("{}"), text("good")].join("\n");
    assert_eq!(call(&tool, json!({"do": "raw", "text": then_good})).await.unwrap().content, "good");

    for (text, why) in [
        (error(-32700), "it could not parse a message"),
        (error(-32603), "an error without an id: ?"),
        (result(r#"{"content":[]}"#), "its answer has no id"),
    ] {
        let error = call(&tool, json!({"do": "raw", "text": text})).await.unwrap_err();
        assert_eq!(error.kind(), ToolErrorKind::Uncertain);
        assert!(error.message().ends_with(why), "{error}");
    }
}
