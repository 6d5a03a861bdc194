//! What a route learns of its server, and how it holds the server to a limit.

use adk_core::{
    Image, Message, Model, ModelError, ModelRequest, Part, Role,
    model::{Admission, Counting},
};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::{builder, hello, logs, route, with_tool};

fn server(endpoints: &[(&str, Value)]) -> Server {
    let server = Server::start([]);
    endpoints.iter().for_each(|(path, body)| server.on(path, Reply::json(200, body.clone())));
    server
}

fn props(patched: bool) -> (&'static str, Value) {
    let settings = json!({"n_ctx": 4096});
    (
        "/props",
        json!({"default_generation_settings": settings, "supports_input_token_limit": patched}),
    )
}

fn stock_llama() -> Server {
    let tokens = ("/tokenize", json!({"tokens": [1, 2, 3]}));
    server(&[props(false), ("/apply-template", json!({"prompt": "<s>Hello"})), tokens])
}

#[tokio::test]
async fn auto_picks_the_strongest_that_is_offered_once_and_says_so() {
    use Counting::{Acknowledged, Counted, Estimated};
    let three = json!({"input_tokens": 3});
    let counts = ("/v1/chat/completions/input_tokens", three.clone());
    let vllm =
        json!({"data": [{"id": "other"}, {"id": "m", "owned_by": "vllm", "max_model_len": 4096}]});
    let proxy = json!({"data": [{"model_name": "m", "model_info": {"max_input_tokens": 4096}}]});
    let ollama = json!({"models": [{"name": "m:latest", "context_length": 4096}]});
    let gemini = ("/v1/models/m", json!({"inputTokenLimit": 3072}));
    let cases = [
        (Kind::Local, server(&[props(true), counts.clone()]), Acknowledged),
        (Kind::Local, server(&[props(false), counts]), Counted),
        (Kind::Local, stock_llama(), Counted),
        (Kind::Local, server(&[("/v1/models", vllm), ("/tokenize", json!({"count": 3}))]), Counted),
        (Kind::Local, server(&[props(false)]), Estimated),
        (Kind::Local, server(&[("/api/ps", ollama)]), Estimated),
        (
            Kind::Responses,
            server(&[props(true), ("/v1/responses/input_tokens", three.clone())]),
            Counted,
        ),
        (Kind::LiteLlm, server(&[("/v1/model/info", proxy)]), Estimated),
        (Kind::Anthropic, server(&[props(true), ("/v1/messages/count_tokens", three)]), Counted),
        (
            Kind::Gemini,
            server(&[gemini, ("/v1/models/m:countTokens", json!({"totalTokens": 3}))]),
            Counted,
        ),
    ];
    for (kind, server, counting) in cases {
        let route = route(kind, &server);
        let log = logs::of(route.admission()).await;
        assert!(log.contains(&format!("is {counting}, with a limit of 3072")), "{kind:?}: {log}");
        let probes = server.probes().len();
        assert_eq!(route.clone().admission().await, Ok(Admission::new(counting, Some(3072))));
        assert_eq!(server.probes().len(), probes);
        assert_eq!(route.count_tokens(&hello()).await.ok(), (counting == Counted).then_some(3));
        assert!(server.requests().is_empty());
    }
}

#[tokio::test]
async fn a_server_that_tells_nothing_is_estimated_without_a_limit() {
    let page = Reply::page(200, "text/html", "<html>");
    for answer in [Reply::error(404, ""), Reply::error(403, ""), Reply::error(501, ""), page] {
        let server = Server::start([]);
        for path in ["/props", "/v1/models", "/apply-template", "/tokenize"] {
            server.on(path, answer.clone());
        }
        let admission = route(Kind::Local, &server).admission().await;
        assert_eq!(admission, Ok(Admission::new(Counting::Estimated, None)));
    }
}

#[tokio::test]
async fn a_server_that_is_not_ready_is_asked_again() {
    for failure in [Reply::error(503, "Loading model"), Reply::disconnect()] {
        let server = stock_llama();
        server.on("/props", failure);
        let route = route(Kind::Local, &server);
        route.admission().await.unwrap_err();
        server.on("/props", Reply::json(200, props(false).1));
        assert_eq!(route.admission().await.unwrap().counting, Counting::Counted);
    }
}

#[tokio::test]
async fn a_mode_chosen_by_name_never_degrades() {
    for counting in [Counting::Counted, Counting::Acknowledged] {
        let server = server(&[]);
        let route = builder(Kind::Local, &server).admission(counting).build().unwrap();
        assert!(matches!(route.admission().await, Err(ModelError::Admission(_))));
        server.on("/props", Reply::error(401, "Invalid API Key"));
        assert!(matches!(route.admission().await, Err(ModelError::Status { status: 401, .. })));
    }
}

#[tokio::test]
async fn a_count_that_stops_working_is_an_error() {
    let server = stock_llama();
    let route = route(Kind::Local, &server);
    route.admission().await.unwrap();
    server.on("/tokenize", Reply::json(200, json!({})));
    assert!(matches!(route.count_tokens(&hello()).await, Err(ModelError::Admission(_))));
}

#[tokio::test]
async fn the_limit_is_the_users_or_the_context_less_the_reserve() {
    let server = stock_llama();
    let local = || builder(Kind::Local, &server);
    let fixed = local().admission(Counting::Estimated).input_token_limit(99).build().unwrap();
    assert_eq!(fixed.admission().await, Ok(Admission::new(Counting::Estimated, Some(99))));
    assert_eq!(server.connections(), 0);
    let reserving = async |tokens| local().output_reserve(tokens).build()?.admission().await;
    assert_eq!(reserving(96).await.unwrap().limit, Some(4000));
    assert!(matches!(reserving(4096).await, Err(ModelError::Config(_))));
}

#[tokio::test]
async fn the_request_that_is_counted_is_the_one_that_is_sent() {
    let server = stock_llama();
    server.push(Reply::text("Hi"));
    let kwargs = json!({"enable_thinking": false});
    let route = builder(Kind::Local, &server).extra_body("chat_template_kwargs", kwargs);
    let (route, request) = (route.build().unwrap(), with_tool(hello(), json!({})));
    route.count_tokens(&request).await.unwrap();
    route.respond(request).await.unwrap();
    let [.., template, tokenize] = &server.probes()[..] else { panic!() };
    for field in ["model", "messages", "tools", "chat_template_kwargs"] {
        assert_eq!(template.body.get(field).unwrap(), &server.requests()[0].body[field]);
    }
    assert_eq!(
        (&tokenize.body["content"], &tokenize.body["add_special"]),
        (&json!("<s>Hello"), &json!(true))
    );
}

#[tokio::test]
async fn pictures_are_counted_though_a_template_leaves_them_out() {
    let server = stock_llama();
    server.push(Reply::text("A").usage(777, 1));
    let picture = Message::new(Role::User, [Part::Image(Image::new("image/png", "AAAA"))]);
    let count = route(Kind::Local, &server).count_tokens(&ModelRequest::new([picture])).await;
    assert_eq!((count, &server.requests()[0].body["max_tokens"]), (Ok(777), &json!(1)));
}

fn limited() -> ModelRequest {
    let mut request = hello();
    request.input_token_limit = Some(100);
    request
}

fn acknowledging(reply: Reply, limit: &str, count: &str) -> Reply {
    let headers = [("X-LLAMA-Input-Token-Limit", limit), ("X-LLAMA-Input-Tokens", count)];
    let given = headers.into_iter().filter(|(_, value)| !value.is_empty());
    given.fold(reply, |reply, (name, value)| reply.header(name, value))
}

#[tokio::test]
async fn an_acknowledged_count_is_recorded() {
    let server = Server::start([acknowledging(Reply::text("Hi"), "100", "100")]);
    let response = route(Kind::Local, &server).respond(limited()).await.unwrap();
    assert_eq!(response.acknowledged_tokens, Some(100));
    assert_eq!(server.requests()[0].body["input_token_limit"], 100);
}

#[tokio::test]
async fn a_bad_acknowledgement_fails_before_any_token_and_hangs_up() {
    for (limit, count) in
        [("", ""), ("", "9"), ("99", "9"), ("100", ""), ("100", "101"), ("100", "-1")]
    {
        let server = Server::start([acknowledging(Reply::text("Hi").then_hang(), limit, count)]);
        let mut stream = route(Kind::Local, &server).stream(limited());
        assert!(
            matches!(stream.next().await, Some(Err(ModelError::Admission(_)))),
            "{limit} {count}"
        );
        server.until(|server| server.hangups() == 1).await;
        assert_eq!(stream.next().await, None);
    }
}

#[tokio::test]
async fn a_refused_limit_is_an_overflow() {
    let refusal = Reply::json(400, json!({"error": {"message": "too long", "input_tokens": 140}}));
    let result = route(Kind::Local, &Server::start([refusal])).respond(limited()).await;
    assert_eq!(result, Err(ModelError::ContextOverflow { tokens: Some(140), limit: Some(100) }));
}

#[tokio::test]
async fn a_silently_cut_prompt_is_warned_of_and_a_dense_one_is_not() {
    let cases = [
        ("the quick fox ".repeat(2000), 4096, true),
        ("今天天气很好".repeat(5000), 4096, true),
        ("the quick fox ".repeat(2000), 6010, false),
        ("достопримечательность ".repeat(500), 2000, false),
        (format!("{} \n", "=".repeat(80)).repeat(500), 1000, false),
        ("the quick fox ".repeat(2000), 0, false),
    ];
    for (prompt, reported, cut) in cases {
        let server = Server::start([Reply::text("Hi").usage(reported, 1)]);
        let request = ModelRequest::new([Message::user(prompt)]);
        let log = logs::of(route(Kind::Local, &server).respond(request)).await;
        assert_eq!(log.contains("cut the prompt"), cut, "{reported}: {log}");
    }
}

#[tokio::test]
async fn the_context_that_an_overflow_reveals_is_remembered() {
    for (own_limit, then) in [(None, 3072), (Some(9000), 3072), (Some(2000), 2000)] {
        let server = Server::start([Reply::error(400, "prompt is too long: 5000 tokens > 4096")]);
        let mut builder = builder(Kind::Local, &server);
        if let Some(limit) = own_limit {
            builder = builder.input_token_limit(limit);
        }
        let route = builder.build().unwrap();
        assert_eq!(route.admission().await.unwrap().limit, own_limit);
        route.respond(hello()).await.unwrap_err();
        assert_eq!(route.admission().await.unwrap().limit, Some(then));
    }
}
