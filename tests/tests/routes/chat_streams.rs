//! The ways in which chat servers bend their protocol.

use adk_core::{ModelError, Part, model::Finish};
use adk_tests::{routes::Kind, server::Reply};
use serde_json::{Value, json};

use crate::{calls, delta, finish, read};

const HI: &str = r#"{"choices":[{"delta":{"content":"Hi"}}]}"#;
const STOP: &str = r#"{"choices":[{"finish_reason":"stop"}]}"#;

fn piece(index: impl Into<Value>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    delta(json!({"tool_calls": [{"index": index.into(), "id": id, "function": function}]}))
}

#[tokio::test]
async fn any_framing_of_events_is_read() {
    let bodies = [
        format!("\u{feff}data: {HI}\n\ndata: {STOP}\n\n"),
        format!("data:{HI}\r\n\r\ndata:{STOP}\r\n\r\ndata:[DONE]\r\n\r\n"),
        format!("data: {HI}\r\rdata: {STOP}\r\r"),
        format!("data: {HI}\ndata: {STOP}\ndata: [DONE]"),
        format!("data: {HI}\n\ndata: {STOP}"),
        format!(": hi\n\nid: 1\nretry: 5\nevent: message\ndata: {HI}\n\ndata:\n\ndata: {STOP}\n\n"),
        format!("event: ping\ndata: ping\n\ndata: {HI}\n\ndata: null\n\ndata: {STOP}\n\n"),
        format!("data: {{\"choices\":\r\ndata: {}\r\n\r\ndata: {STOP}\n\n", &HI[11..]),
        format!("data: {HI}\n\ndata: {STOP}\n\ndata: [DONE]\n\ndata: {HI}\n\ndata: junk\n\n"),
        format!("data: {HI}\n\ndata: {STOP}\n\ndata: {{\"usage\":{{\"prompt_"),
        format!("data: {{\"choices\":null,\"error\":null}}\n\ndata: {HI}\n\ndata: {STOP}\n\n"),
    ];
    for body in bodies {
        let response = read(Kind::Local, Reply::reads([body.clone()])).await;
        assert_eq!(response.map(|response| response.message.text()), Ok("Hi".into()), "{body:?}");
    }
}

/// The route does not parse an event again if only its text, and fields that nobody reads, have changed.
#[tokio::test]
async fn events_that_look_alike_mean_what_they_would_apart() {
    let shapes = [
        r#""choices":[{"delta":{"content":@}}]}"#,
        r#""choices":[{"delta":{"content":null,"reasoning_content":@}}]}"#,
        r#""choices":[{"index":1,"delta":{"content":@}}]}"#,
        r#""choices":[{"delta":{"content":@}},{"delta":{"content":"!"}}]}"#,
        r#""choices":[{"delta":{"content":@,"reasoning_content":"!"}}]}"#,
        r#""choices":[{"delta":{"reasoning_content":@,"reasoning":"!"}}]}"#,
        r#""choices":[{"delta":{"content":@,"reasoning_details":[{"text":"!"}]}}]}"#,
        r#""choices":[{"delta":{"x":@,"content":"a"}}]}"#,
        r#""choices":[{"delta":{"content":"a","x":@}}]}"#,
        r#""choices":[{"delta":{"x":@,"content":"\u0061"}}]}"#,
        r#""choices":[{"delta":{"x":@,"content":5}}]}"#,
    ];
    let fillings = [
        r#""a""#,
        r#""""#,
        r#"":""#,
        r#""5""#,
        r#""content""#,
        r#""é\n\"""#,
        r#""\ud83d""#,
        r#""\ude00""#,
        r#""b","refusal":"c""#,
        "null",
    ];
    for shape in shapes {
        let pairs = fillings.iter().flat_map(|a| fillings.iter().flat_map(move |b| [a, b]));
        let read_with = async |field: fn(usize) -> String| {
            let event = |(n, filling): (usize, &&str)| {
                format!("data: {{{},{}\n\n", field(n), shape.replace('@', filling))
            };
            let events: String = pairs.clone().enumerate().map(event).collect();
            let body = Reply::reads([format!("{events}data: {STOP}\n\n")]);
            let response = read(Kind::Local, body).await.unwrap();
            (response.message, response.finish)
        };

        // An event with this field is always parsed in full.
        let apart = read_with(|_| r#""x_groq":{}"#.into()).await;

        assert_eq!(read_with(|_| r#""n":0"#.into()).await, apart, "{shape}");
        assert_eq!(read_with(|n| format!(r#""n":{n}"#)).await, apart, "{shape}");
        assert_eq!(
            read_with(|n| format!(r#""n":"\"{n}","m":[{}]"#, n / 7)).await,
            apart,
            "{shape}"
        );
    }
}

#[tokio::test]
async fn an_error_or_a_usage_among_padded_events_is_not_taken_for_padding() {
    let read_after = async |last: &str| {
        let event = |rest: &str| format!("data: {},\"usage\":{rest}}}\n\n", &HI[..HI.len() - 1]);
        let padded: String = (0..5).map(|n| event(&format!(r#"null,"pad":"{n}""#))).collect();
        read(Kind::Local, Reply::reads([format!("{padded}{}data: {STOP}\n\n", event(last))])).await
    };

    let counted = read_after(r#"{"completion_tokens":6},"pad":"""#).await.unwrap();
    assert_eq!((counted.message.text(), counted.usage.unwrap().output_tokens), ("Hi".repeat(6), 6));
    let failed = read_after(r#"null,"pad":"","error":"it broke""#).await.unwrap_err();
    assert!(failed.to_string().contains("it broke"), "{failed}");
}

#[tokio::test]
async fn a_finished_reply_survives_the_end_of_its_connection() {
    let finished = format!("data: {HI}\n\ndata: {STOP}\n\n");
    let closed = Reply::reads([finished.clone() + "data: [DONE]\n\n"]);
    for reply in [Reply::reads([finished]).then_disconnect(), closed.then_hang()] {
        assert_eq!(read(Kind::Local, reply).await.unwrap().message.text(), "Hi");
    }
}

#[tokio::test]
async fn calls_are_assembled_however_they_are_labelled() {
    let (a, b, none) = (r#"{"k":1}"#, r#"{"k":2}"#, || Value::Null);
    let (head, one, two) = (r#"{"k":"#, "1}", "2}");
    let single = [
        vec![piece(0, "", "f", a)],
        vec![piece(1, "x", "f", json!({"k": 1}))],
        vec![piece(-1, "x", "f", none()), piece(-1, "", "", a)],
        vec![piece(none(), "x", "f", head), piece(none(), "", "", one)],
        vec![piece(0, "x", "f", head), piece(0, "x", "f", one)],
        vec![piece(0, "x", "f", head), piece(0, "y", "", one)],
        vec![piece(0, "x", "f", head), piece(0, "y", "f", one)],
        vec![piece(0, "x", "f", head), piece(1, "", "", one)],
        vec![piece(0, "x", "", head), piece(0, "", "f", one)],
        vec![piece(0, "x", "f", "{}"), piece(0, "", "", a)],
        vec![piece(0, "x", "f", head), piece(0, "", "", one), piece(0, "x", "f", a)],
        vec![piece(0, "x", "f", a), piece(0, "", "f", ""), piece(1, "", "", "")],
    ];
    let double = [
        vec![piece(none(), "x", "f", a), piece(none(), "y", "f", b)],
        vec![piece(none(), "", "f", a), piece(none(), "", "f", b)],
        vec![piece(0, "x", "f", a), piece(0, "x", "f", b)],
        vec![piece(0, "x", "f", a), piece(1, "x", "f", b)],
        vec![piece(0, "x", "f", a), piece(0, "y", "f", head), piece(0, "", "", two)],
        vec![piece(0, "", "f", a), piece(0, "", "f", ""), piece(0, "", "", b)],
        vec![piece(0, "x", "f", head), piece(1, "y", "f", b), piece(0, "", "", one)],
        vec![piece(0, "x", "f", head), piece(0, "y", "f", b), piece(0, "x", "", one)],
        vec![piece(1, "y", "f", b), piece(0, "x", "f", a)],
    ];
    let expected = [json!([["f", {"k": 1}]]), json!([["f", {"k": 1}], ["f", {"k": 2}]])];
    for (cases, expected) in [&single[..], &double].into_iter().zip(expected) {
        for pieces in cases {
            let events = pieces.iter().cloned().chain([finish("stop")]);
            let response = read(Kind::Local, Reply::events(events)).await;
            assert_eq!(response.map(|r| calls(&r)), Ok(expected.clone()), "{}", json!(pieces));
        }
    }
}

#[tokio::test]
async fn a_name_may_come_in_pieces_and_arguments_may_be_missing() {
    let events = [piece(0, "x", "look", ""), piece(0, "", "_up", ""), finish("tool_calls")];
    let response = read(Kind::Local, Reply::events(events)).await.unwrap();
    let call = response.message.calls().next().unwrap();
    assert_eq!((&*call.name, &*call.arguments), ("look_up", "{}"));
}

#[tokio::test]
async fn malformed_arguments_are_kept_for_the_gate_to_judge() {
    let response = read(Kind::Local, Reply::call("f", json!("{'k': 1"))).await.unwrap();
    assert_eq!(response.message.calls().next().unwrap().arguments, "{'k': 1");
}

#[tokio::test]
async fn reasoning_stays_apart_under_any_name() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let changes = [
        json!({"reasoning": "Hm.", "content": "Hi"}),
        json!({"reasoning_content": "Hm.", "reasoning": "Hm.", "content": "Hi"}),
        json!({"reasoning_content": "", "reasoning": "Hm.", "content": "Hi"}),
        json!({"content": [thinking, {"type": "text", "text": "Hi"}]}),
    ];
    for change in changes {
        let response = read(Kind::Local, Reply::events([delta(change), finish("stop")])).await;
        let parts = [Part::Reasoning("Hm.".into()), Part::Text("Hi".into())];
        assert_eq!(response.unwrap().message.parts(), parts);
    }
}

#[tokio::test]
async fn broken_characters_are_mended() {
    let text =
        |text: &[u8]| [br#"data: {"choices":[{"delta":{"content":""#, text, b"\"}}]}\n\n"].concat();
    let pieces: [&[u8]; 4] = [br"a\ud83d", br"\ude00b\\ud83d", br"\udc00\ud83d\ude00", b"\xff"];
    let reads = pieces.map(text).into_iter().chain([format!("data: {STOP}\n\n").into()]);
    let response = read(Kind::Local, Reply::reads(reads)).await.unwrap();
    assert_eq!(response.message.text(), "a😀b\\ud83d\u{fffd}😀\u{fffd}");
}

#[tokio::test]
async fn the_first_real_finish_reason_counts() {
    let cases = [(["", "stop"], Finish::Stop), (["length", "stop"], Finish::Length)];
    for (reasons, expected) in cases {
        let response = read(Kind::Local, Reply::events(reasons.map(finish))).await;
        assert_eq!(response.unwrap().finish, expected);
    }
    assert_eq!(read(Kind::Local, Reply::events([finish("")])).await, Err(ModelError::Unfinished));
}

#[tokio::test]
async fn usage_is_found_wherever_it_is_put() {
    let details = json!({"cached_tokens": 3});
    let usage =
        json!({"prompt_tokens": 9.0, "completion_tokens": 2, "prompt_tokens_details": details});
    let events = [
        json!({"usage": usage}),
        json!({"choices": [{"delta": {}, "usage": usage}]}),
        json!({"x_groq": {"usage": usage}}),
    ];
    for event in events {
        let events = [finish("stop"), event, json!({"usage": {"prompt_tokens": null}})];
        let usage = read(Kind::Local, Reply::events(events)).await.unwrap().usage.unwrap();
        assert_eq!((usage.input_tokens, usage.output_tokens, usage.cached_tokens), (9, 2, 3));
    }
}

#[tokio::test]
async fn an_error_inside_a_stream_fails_it() {
    let errors = [
        r#"data: {"error":{"code":500,"message":"gpu melted"}}"#,
        r#"data: {"error":"gpu melted"}"#,
        r#"data: {"object":"error","message":"gpu melted"}"#,
        r#"data: {"choices":[{"finish_reason":"error","error":{"message":"gpu melted"}}]}"#,
        r#"data: {"choices":[{"finish_reason":"gpu melted"}]}"#,
        r#"error: {"message":"gpu melted"}"#,
        "event: error\ndata: gpu melted",
        "{\n  \"error\": {\"message\": \"gpu melted\"}\n}",
    ];
    for error in errors {
        for body in [
            format!("data: {HI}\n\n{error}"),
            format!("data: {STOP}\n\n{error}\n\ndata: [DONE]\n\n"),
        ] {
            let result = read(Kind::Local, Reply::reads([body])).await;
            let reported = matches!(&result, Err(ModelError::Provider(e)) if e.contains("melted"));
            assert!(reported, "{error}: {result:?}");
        }
    }
}

#[tokio::test]
async fn an_unreadable_event_is_never_skipped() {
    let nameless = piece(0, "x", "", "{}").to_string();
    for event in ["not json", r#"{"choices":[{"delta":"#, r#"{"choices":7}"#, &nameless] {
        let body = format!("data: {event}\n\ndata: {STOP}\n\n");
        let result = read(Kind::Local, Reply::reads([body])).await;
        assert!(matches!(result, Err(ModelError::Protocol(_))), "{event}: {result:?}");
    }
}
