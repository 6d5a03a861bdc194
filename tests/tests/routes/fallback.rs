//! The next model answers when one fails.

use adk_core::{
    Model, ModelError,
    model::{Counting, Delta, ModelEvent, Settings},
};
use adk_model::{Fallback, RouteBuilder};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use futures_util::TryStreamExt;

use crate::hello;

fn named(name: &str, server: &Server) -> RouteBuilder {
    Kind::Local.builder(&server.url(), name)
}

fn pair(first: &Server, second: &Server) -> Fallback {
    Fallback::new(named("first", first).build().unwrap())
        .or(named("second", second).build().unwrap())
}

#[tokio::test]
async fn the_response_names_the_model_that_answered_and_the_first_is_asked_again() {
    for failure in [Reply::error(503, ""), Reply::error(400, "No credit"), Reply::disconnect()] {
        let first = Server::start([failure, Reply::text("One")]);
        let second = Server::start([Reply::text("Two")]);
        let model = pair(&first, &second);
        for (text, name) in [("Two", "second"), ("One", "first")] {
            let response = model.respond(hello()).await.unwrap();
            assert_eq!((&*response.message.text(), response.model.as_deref()), (text, Some(name)));
        }
    }
}

#[tokio::test]
async fn a_reply_that_breaks_off_is_retracted() {
    let first = Server::start([Reply::text("Half").then_disconnect()]);
    let second = Server::start([Reply::text("Whole")]);
    let events: Vec<_> = pair(&first, &second).stream(hello()).try_collect().await.unwrap();
    let text = |text: &str| ModelEvent::Delta(Delta::Text(text.into()));
    assert_eq!(events[..3], [text("Half"), ModelEvent::Retracted, text("Whole")]);
}

#[tokio::test]
async fn each_model_has_its_own_admission_and_settings() {
    let (first, second) = (Server::start([]), Server::start([Reply::text("Hi")]));
    first.on("/props", Reply::error(503, "Loading model"));
    let mut own = Settings::default();
    own.seed = Some(7);
    let with_limit = |limit| {
        let backup = named("second", &second).input_token_limit(limit).build().unwrap();
        Fallback::new(named("first", &first).build().unwrap()).or_with(backup, own.clone())
    };
    let mut request = hello();
    request.settings.temperature = Some(0.4);

    let refused = with_limit(5).respond(request.clone()).await;
    assert!(matches!(refused, Err(ModelError::ContextOverflow { limit: Some(5), .. })));
    let response = with_limit(500).respond(request).await.unwrap();
    assert_eq!(response.admitted.unwrap().counting, Counting::Estimated);
    let [sent] = &second.requests()[..] else { panic!() };
    assert_eq!((sent.body.get("temperature"), sent.body["seed"].as_i64()), (None, Some(7)));
}

#[tokio::test]
async fn an_overflow_is_left_to_the_runner() {
    let first = Server::start([Reply::error(400, "prompt is too long")]);
    let second = Server::start([]);
    let result = pair(&first, &second).respond(hello()).await;
    assert!(matches!(result, Err(ModelError::ContextOverflow { .. })), "{result:?}");
    assert_eq!(second.connections(), 0);
}

#[tokio::test]
async fn when_all_fail_a_refusal_is_reported_before_the_last_error() {
    for (status, reported) in [(400, 400), (503, 502)] {
        let first = Server::start([Reply::error(status, "")]);
        let second = Server::start([Reply::error(502, "")]);
        let result = pair(&first, &second).respond(hello()).await;
        assert!(matches!(result, Err(ModelError::Status { status, .. }) if status == reported));
    }
}
