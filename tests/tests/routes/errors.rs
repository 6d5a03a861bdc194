//! Each failure gets one line that names the cause and the fix.

use std::time::Duration;

use adk_core::{Model, ModelError, model::Counting};
use adk_model::Route;
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::json;

use crate::{builder, hello, read};

#[track_caller]
fn assert_says(error: &ModelError, phrases: &[&str]) {
    let line = error.to_string();
    assert!(!line.contains(char::is_control), "{line:?}");
    assert!(phrases.iter().all(|phrase| line.contains(phrase)), "{phrases:?} not in {line:?}");
}

#[tokio::test]
async fn an_unreachable_server_is_named() {
    // A port that is bound and not listening refuses connections, and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    for kind in Kind::ALL {
        let route = kind.builder(&url, "m").build().unwrap();
        let errors = [route.admission().await.err(), route.respond(hello()).await.err()];
        for error in errors.map(Option::unwrap) {
            assert!(matches!(error, ModelError::Connection(_)));
            assert_says(&error, &["cannot connect", &url, "check that it is running"]);
        }
    }
}

#[tokio::test]
async fn a_401_says_whether_a_key_was_sent() {
    for kind in Kind::ALL {
        for (key, fix) in [("", "no API key was sent"), ("wrong", "check the API key")] {
            let server = Server::start([Reply::error(401, "Invalid API Key")]);
            let route = builder(kind, &server).api_key(key).build().unwrap();
            assert_says(&route.respond(hello()).await.unwrap_err(), &["401", "Invalid API", fix]);
        }
    }
}

#[tokio::test]
async fn a_base_url_without_v1_gets_the_right_one() {
    let page = Reply::page(200, "text/html", "<!DOCTYPE html>\n<title>Chat</title>\n<p>data: no");
    let note = Reply::json(200, json!({"error": "Unexpected endpoint"}));
    for reply in [Reply::error(404, "Not Found"), Reply::page(405, "text/plain", ""), page, note] {
        let server = Server::start([]);
        server.on("/chat/completions", reply);
        let route = Route::local(server.origin(), "m").build().unwrap();
        let error = route.respond(hello()).await.unwrap_err();
        assert_says(&error, &[&format!("ends in /v1, so try {}", server.url())]);
    }
}

#[tokio::test]
async fn a_base_url_works_as_people_write_it() {
    let server = Server::answering(|_| Reply::text("Hi"));
    server.on("/openai/chat/completions", Reply::text("Hi"));
    let cases = [
        (Kind::Local, "/v1/", "/v1/chat/completions"),
        (Kind::Local, "/v1/chat/completions \r\n", "/v1/chat/completions"),
        (Kind::Local, "/openai", "/v1/chat/completions"),
        (Kind::Anthropic, "", "/v1/messages"),
        (Kind::Anthropic, "/v1/messages", "/v1/messages"),
        (Kind::Gemini, "/", "/v1beta/models/m:streamGenerateContent"),
    ];
    for (kind, written, last_path) in cases {
        let route = kind.builder(&format!(" {}{written}", server.origin()), "m").build().unwrap();
        route.respond(hello()).await.unwrap();
        assert_eq!(server.requests().pop().unwrap().path, last_path);
    }
}

#[tokio::test]
async fn any_error_body_becomes_one_line() {
    let html = "<html>\n<head><TITLE>Upstream is down</TITLE></head><script>x()</script></html>";
    let raw = json!({"error": {"message": "bad tool"}}).to_string();
    let relayed = json!({"error": {"message": "Provider failed", "metadata": {"raw": raw}}});
    let cases = [
        (Reply::page(502, "text/html", html), "an HTML page titled \"Upstream is down\"; try"),
        (Reply::error(500, "two\r\nlines \u{1b}[31mred"), "two lines [31mred; see"),
        (Reply::json(422, json!({"detail": [{"msg": "bad"}]})), r#"[{"msg":"bad"}]"#),
        (Reply::json(400, json!([{"error": {"message": "listed"}}])), ": listed;"),
        (Reply::json(400, relayed), "Provider failed: bad tool"),
        (Reply::error(404, "model 'm' not found"), "check the model's name"),
        (Reply::json(200, json!({"choices": []})), "use a server that can stream"),
    ];
    for (reply, phrase) in cases {
        assert_says(&read(Kind::Local, reply).await.unwrap_err(), &[phrase]);
    }
}

#[tokio::test]
async fn an_overflow_has_its_counts_whoever_words_it() {
    let wordings = [
        "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "This model's maximum context length is 4096 tokens. However, your messages resulted in 5000 tokens.",
        "This model's maximum context length is 4,096 tokens. However, you requested about 5,000 tokens (4900 of text input).",
        "This model's maximum context length is 4096 tokens. However, you requested 9000 output tokens and your prompt contains at least 5000 input tokens",
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
        "Input tokens exceed the configured limit of 4096 tokens. Your messages resulted in 5000 tokens.",
        "prompt is too long: 5000 tokens > 4096 maximum",
        "input length and `max_tokens` exceed context limit: 5000 + 100 > 4096, decrease either",
        "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
        "Prompt contains 5000 tokens, too large for model with 4096 maximum context length",
        "This model's maximum prompt length is 4096 but the request contains 5000 tokens.",
        "The input (5000 tokens) is longer than the model's context length (4096 tokens).",
        "Trying to keep the first 5000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens, which is not enough.",
        "The number of tokens to keep from the initial prompt is greater than the context length (n_keep: 5000>= n_ctx: 4096).",
        "Request too large for model `llama-3.1-8b` in organization `org_01` on tokens per minute (TPM): Limit 4096, Requested 5000, please reduce your message size",
        "prompt token count of 5000 exceeds the limit of 4096",
        "Your request exceeded model token limit: 4096 (requested: 5000)",
    ];
    let llama =
        json!({"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096});
    for error in wordings.map(|words| json!({"message": words})).into_iter().chain([llama]) {
        let body = json!({"error": error});
        for reply in [Reply::json(400, body.clone()), Reply::events([body])] {
            let counts = ModelError::ContextOverflow { tokens: Some(5000), limit: Some(4096) };
            assert_eq!(read(Kind::Local, reply).await, Err(counts), "{error}");
        }
    }
    let bare = Reply::json(400, json!({"error": {"code": "context_length_exceeded"}}));
    let unknown = ModelError::ContextOverflow { tokens: None, limit: None };
    assert_eq!(read(Kind::Local, bare).await, Err(unknown.clone()));
    let overflows = [
        Reply::error(500, "Context size has been exceeded."),
        Reply::error(400, "Your input exceeds the context window of this model."),
        Reply::error(400, "Input is too long for requested model."),
        Reply::error(400, "Range of input length should be [1, 30720]"),
        Reply::error(400, "Prompt exceeds max length"),
        Reply::error(400, "total number of tokens in the prompt cannot exceed the model's"),
        Reply::page(413, "text/html", "<title>413 Request Entity Too Large</title>"),
    ];
    for reply in overflows {
        assert_eq!(read(Kind::Local, reply).await, Err(unknown.clone()));
    }
    let late = read(Kind::Local, Reply::error(500, "the context deadline exceeded")).await;
    assert!(matches!(late, Err(ModelError::Status { status: 500, .. })), "{late:?}");
    let quota = read(Kind::Local, Reply::error(429, "input token count per minute is 9")).await;
    assert!(matches!(quota, Err(ModelError::Status { status: 429, .. })), "{quota:?}");
}

#[tokio::test]
async fn credit_and_the_output_limit_are_no_overflow_and_moderation_is_a_refusal() {
    for (status, words, is_refusal) in [
        (402, "Prompt tokens limit exceeded: 1500 > 900. Add more credits", false),
        (400, "max_tokens must not exceed the context window of this model", true),
        (403, "This model requires moderation. Your input was flagged", true),
        (403, "This key may not use the model", false),
        (451, "Unavailable", true),
    ] {
        let error = read(Kind::Local, Reply::error(status, words)).await.unwrap_err();
        let ModelError::Status { message, refused, .. } = &error else { panic!("{error:?}") };
        assert_eq!((message.contains(words), refused.is_some()), (true, is_refusal), "{message}");
    }
    let in_stream = Reply::events([json!({"error": {"code": 400, "message": "Inappropriate."}})]);
    let error = read(Kind::Local, in_stream).await;
    assert!(matches!(error, Err(ModelError::Status { refused: Some(_), .. })), "{error:?}");
}

#[test]
fn settings_that_cannot_work_are_refused_when_building() {
    let url = "http://127.0.0.1:8080/v1";
    let local = || Route::local(url, "m");
    let cases = [
        (Route::local("localhost:8080/v1", "m"), "http://"),
        (Route::local("", "m"), "http://"),
        (Route::local("http://127.0.0.1:port/v1", "m"), "port"),
        (Route::litellm(url, " "), "name of a model"),
        (local().api_key("two\nlines"), "API key"),
        (local().header("x: y", "z"), "header's name"),
        (local().header("x", "y\r\nz: 1"), "control character"),
        (local().extra_body("messages", 1), "\"messages\""),
        (local().input_token_limit(0), "limit of 0"),
        (local().idle_timeout(Duration::ZERO), "timeout of 0"),
        (Kind::Gemini.builder(url, "m").admission(Counting::Acknowledged), "acknowledgement"),
    ];
    for (builder, phrase) in cases {
        let error = builder.build().unwrap_err();
        assert!(matches!(error, ModelError::Config(_)));
        assert_says(&error, &[phrase]);
    }
}
