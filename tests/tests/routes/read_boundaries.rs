//! Where the reads are cut, or the body ends, never changes what a stream means.

use adk_core::{Model, ModelError, model::ModelEvent};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use futures_util::StreamExt;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{calls, delta, finish, hello, route};

/// Returns a stream that says `words` and then calls `f` with them. Its last event finishes it.
fn body(kind: Kind, words: &[String], line_end: &str) -> Vec<u8> {
    let arguments = json!({"words": words});
    let events: Vec<Value> = match kind {
        Kind::Local | Kind::LiteLlm => {
            let call = json!({"function": {"name": "f", "arguments": arguments.to_string()}});
            let last = [delta(json!({"tool_calls": [call]})), finish("tool_calls")];
            words.iter().map(|word| delta(json!({"content": word}))).chain(last).collect()
        }
        Kind::Anthropic => {
            let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
            let text = |word| json!({"type": "content_block_delta", "delta": {"text": word}});
            let call = start(1, json!({"type": "tool_use", "name": "f", "input": arguments}));
            let stop = json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}});
            let first = [start(0, json!({"type": "text"}))].into_iter();
            first.chain(words.iter().map(text)).chain([call, stop]).collect()
        }
        Kind::Responses => {
            let text = |word| json!({"type": "response.output_text.delta", "delta": word});
            let call =
                json!({"type": "function_call", "name": "f", "arguments": arguments.to_string()});
            let end = json!({"type": "response.completed", "response": {"output": [call]}});
            words.iter().map(text).chain([end]).collect()
        }
        Kind::Gemini => {
            let call = json!({"functionCall": {"name": "f", "args": arguments}});
            let parts = words.iter().map(|word| json!({"text": word})).chain([call]);
            let events = parts.map(|part| json!({"candidates": [{"content": {"parts": [part]}}]}));
            events.chain([json!({"candidates": [{"finishReason": "STOP"}]})]).collect()
        }
    };
    let frames = events.iter().map(|event| {
        let lines = format!("{event:#}").replace('\n', "\ndata: ");
        let data = if lines.len() % 3 == 0 { lines } else { event.to_string() };
        format!(": wait\n\ndata: {data}\n\n").replace('\n', line_end)
    });
    frames.collect::<String>().into_bytes()
}

fn events(kind: Kind, reply: Reply) -> Vec<Result<ModelEvent, ModelError>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server = Server::start([reply]);
    runtime.block_on(route(kind, &server).stream(hello()).collect())
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn cutting_the_reads_changes_nothing(
        kind in select(&Kind::ALL),
        words in vec("[a: é漢😀\"\\\\\r\n\u{2028}\u{feff}]{0,6}", 1..6),
        line_end in select(&["\n", "\r\n", "\r"]),
        cuts in vec(any::<Index>(), 0..200),
    ) {
        let body = body(kind, &words, line_end);
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(body.len())).collect();
        cuts.extend([0, body.len()]);
        cuts.sort_unstable();
        let cut = events(kind, Reply::reads(cuts.windows(2).map(|ends| &body[ends[0]..ends[1]])));
        let Some(Ok(ModelEvent::Done(response))) = cut.last() else { panic!("{cut:?}") };
        prop_assert_eq!(response.message.text(), words.concat());
        prop_assert_eq!(calls(response), json!([["f", {"words": words}]]));
        prop_assert_eq!(cut, events(kind, Reply::reads([body])));
    }

    #[test]
    fn a_body_that_ends_early_is_unfinished(kind in select(&Kind::ALL), end in any::<Index>()) {
        let body = body(kind, &["café".into(), "😀".into()], "\n");
        let end = end.index(body.trim_ascii_end().len());
        let last = events(kind, Reply::reads([&body[..end]])).pop();
        prop_assert_eq!(last, Some(Err(ModelError::Unfinished)));
    }
}
