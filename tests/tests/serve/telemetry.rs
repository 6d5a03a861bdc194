//! The spans that `adk` exports to a collector on loopback.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use adk_tests::{
    server::{Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};

use crate::{
    command::command,
    fixture::{Calls, go, until},
};

/// Starts a collector, and returns its URL and the bodies that it gets.
fn collector() -> (String, mpsc::Receiver<Vec<u8>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, bodies) = mpsc::channel();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten().map(BufReader::new) {
            let lines = socket.by_ref().lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!(head[0], "POST /v1/traces HTTP/1.1");
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            socket.read_exact(&mut body).unwrap();
            sender.send(body).unwrap();
            let answer = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
            socket.get_mut().write_all(answer).unwrap();
        }
    });
    (url, bodies)
}

fn varint(bytes: &mut &[u8]) -> usize {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1;
    let digits = bytes.split_off(..length).unwrap().iter().rev();
    digits.fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f))
}

/// Returns the values at a path of field numbers in a protobuf message.
fn at<'a>(mut message: &'a [u8], path: &[usize]) -> Vec<&'a [u8]> {
    let [number, rest @ ..] = path else { return vec![message] };
    let mut found = Vec::new();
    while !message.is_empty() {
        let tag = varint(&mut message);
        let length = match tag & 7 {
            0 => message.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1,
            1 => 8,
            2 => varint(&mut message),
            _ => 4,
        };
        let value = message.split_off(..length).unwrap();
        if tag >> 3 == *number {
            found.extend(at(value, rest));
        }
    }
    found
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap()
}

/// Reads a span's name, ids, kind, status and its attributes of text, integers and lists.
fn span(span: &[u8]) -> BTreeMap<String, Value> {
    let attributes = at(span, &[9]).into_iter().map(|pair| {
        let plain = at(pair, &[2, 1]).pop().map(|value| json!(text(value)));
        let integer = at(pair, &[2, 3]).pop().map(|mut value| json!(varint(&mut value)));
        let list = || at(pair, &[2, 5, 1, 1]).into_iter().map(text).collect();
        (text(at(pair, &[1])[0]), plain.or(integer).unwrap_or_else(list))
    });
    let own =
        [("trace", &[1][..]), ("id", &[2]), ("parent", &[4]), ("kind", &[6]), ("status", &[15, 3])];
    let own = own.map(|(name, path)| (name.into(), json!(at(span, path).concat())));
    attributes.chain(own).chain([("name".into(), text(at(span, &[5])[0]).into())]).collect()
}

/// Runs a turn that calls a tool and then fails, and returns the spans in the order of their ends.
async fn exported(variables: &[(&str, &str)]) -> Vec<BTreeMap<String, Value>> {
    exported_under("", variables).await
}

async fn exported_under(
    traceparent: &str,
    variables: &[(&str, &str)],
) -> Vec<BTreeMap<String, Value>> {
    let call = Reply::call("execute_code", json!({"code": "'private ' + 'result'"}));
    let model = Server::start([call.usage(70, 9), Reply::error(500, "private complaint")]);
    let (folder, (url, bodies)) = (tempfile::tempdir().unwrap(), collector());
    let mut serve = command(folder.path(), &model);
    serve.args(["--model", "small"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    let mut replica = Replica::start(serve.envs(variables.iter().copied())).await.unwrap();
    let client = replica.client().with("traceparent", traceparent);
    assert_eq!(client.post("turns", json!({"text": "private question"})).await.0, 500);
    replica.terminate().await.unwrap();
    assert!(replica.wait().await.unwrap().success());
    let spans = |body: Vec<u8>| at(&body, &[1, 2, 2]).into_iter().map(span).collect::<Vec<_>>();
    bodies.try_iter().flat_map(spans).collect()
}

#[tokio::test]
#[ignore = "needs adk to be built with its otlp feature"]
async fn spans_follow_the_conventions_and_hold_no_content() {
    let spans = exported(&[]).await;
    let names: Vec<_> = spans.iter().map(|span| &span["name"]).collect();
    assert_eq!(
        names,
        ["chat small", "execute_tool execute_code", "chat small", "invoke_agent assistant"]
    );
    assert!(spans[..3].iter().all(|span| span["parent"] == spans[3]["id"]));
    let (client, error) = (json!([3]), json!([2]));
    for (index, name, value) in [
        (0, "kind", client),
        (0, "gen_ai.operation.name", json!("chat")),
        (0, "gen_ai.provider.name", json!("openai")),
        (3, "gen_ai.provider.name", json!("openai")),
        (0, "gen_ai.request.model", json!("small")),
        (0, "gen_ai.usage.input_tokens", json!(70)),
        (0, "gen_ai.usage.output_tokens", json!(9)),
        (0, "gen_ai.response.finish_reasons", json!(["tool_call"])),
        (1, "gen_ai.tool.name", json!("execute_code")),
        (1, "gen_ai.tool.type", json!("function")),
        (2, "error.type", json!("500")),
        (2, "status", error),
        (3, "gen_ai.conversation.id", json!("s")),
        (3, "error.type", json!("model_error")),
    ] {
        assert_eq!(spans[index].get(name), Some(&value), "{name} in {:?}", spans[index]);
    }
    assert!(!format!("{spans:?}").contains("private"));
}

#[tokio::test]
#[ignore = "needs adk to be built with its otlp feature"]
async fn content_is_exported_on_request() {
    let spans = exported(&[("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")]).await;
    let asked =
        json!([{"role": "user", "parts": [{"type": "text", "content": "private question"}]}]);
    assert_eq!(spans[0]["gen_ai.input.messages"], asked.to_string());
    assert!(spans[1]["gen_ai.tool.call.result"].to_string().contains("private result"));
}

#[tokio::test]
#[ignore = "needs adk to be built with its otlp feature"]
async fn a_collector_that_refuses_is_a_warning() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Server::start([Reply::text("Fine.")]));
    let mut serve = command(folder.path(), &model);
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", model.origin()).env("OTEL_BSP_SCHEDULE_DELAY", "50");
    let replica = Replica::start(&mut serve).await.unwrap();
    assert_eq!(replica.client().post("turns", go()).await.0, 200);
    until(async || replica.log().contains("spans are lost")).await;
}

#[tokio::test]
#[ignore = "needs adk to be built with its otlp feature"]
async fn a_malformed_endpoint_is_a_warning_without_its_password() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Server::start([]));
    let url = model.origin().replace("http://", "http://ada:hunter2 x@");
    let mut serve = command(folder.path(), &model);
    let log = Replica::start(serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", url)).await.unwrap().log();
    assert!(log.contains("OTEL_EXPORTER_OTLP_ENDPOINT") && !log.contains("hunter2"), "{log}");
}

#[tokio::test]
#[ignore = "needs adk to be built with its otlp feature"]
async fn a_requests_trace_is_continued_if_it_is_sampled() {
    let parent = format!("00-{}-{}", "0a".repeat(16), "0b".repeat(8));
    let spans = exported_under(&format!("{parent}-01"), &[]).await;
    let named = |name: &str| spans.iter().find(|span| span["name"] == name).unwrap();
    assert_eq!(spans.len(), 5);
    assert!(spans.iter().all(|span| span["trace"] == json!(vec![10; 16])), "{spans:?}");
    assert_eq!(named("POST")["parent"], json!(vec![11; 8]));
    assert_eq!(named("invoke_agent assistant")["parent"], named("POST")["id"]);

    assert_eq!(exported_under(&format!("{parent}-00"), &[]).await, []);
    let spans = exported_under("00-malformed", &[]).await;
    assert_eq!((spans.len(), &spans[3]["parent"]), (4, &json!([])));
}
