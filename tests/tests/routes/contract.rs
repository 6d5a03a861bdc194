//! What every route must do.

use std::{io::Write, time::Duration};

use adk_core::{
    Model, ModelError, ModelRequest, Part,
    model::{Delta, Finish, ModelEvent, Usage},
};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::json;

use crate::{builder, calls, continue_after, delta, finish, hello, read, route};

#[tokio::test]
async fn deltas_come_first_and_then_one_response_with_usage() {
    for kind in Kind::ALL {
        let server = Server::start([Reply::text("Two words").reasoning("Hm.").usage(9, 4)]);
        let mut events: Vec<_> = route(kind, &server).stream(hello()).try_collect().await.unwrap();
        let Some(ModelEvent::Done(response)) = events.pop() else { panic!("{kind:?}") };
        let text = |text: &str| Delta::Text(text.into());
        let deltas = [Delta::Reasoning("Hm.".into()), text("Two "), text("words")];
        assert_eq!(events, deltas.map(ModelEvent::Delta), "{kind:?}");
        assert_eq!(response.message.text(), "Two words");
        assert_eq!(response.message.parts()[0], Part::Reasoning("Hm.".into()));
        assert_eq!((response.finish, response.usage), (Finish::Stop, Some(Usage::new(9, 4))));
    }
}

#[tokio::test]
async fn parallel_calls_keep_their_order() {
    for kind in Kind::ALL {
        let reply = Reply::calls([("b", json!({"x": "é"})), ("a", json!({})), ("a", json!({}))]);
        let response = read(kind, reply).await.unwrap();
        assert_eq!(calls(&response), json!([["b", {"x": "é"}], ["a", {}], ["a", {}]]), "{kind:?}");
    }
}

#[tokio::test]
async fn a_call_is_announced_as_it_begins_and_a_drop_hangs_up() {
    for kind in Kind::ALL {
        let server = Server::start([Reply::call("a", json!({})).then_hang()]);
        let route = route(kind, &server);
        let mut stream = route.stream(hello());
        let begun = ModelEvent::Delta(Delta::Call(String::new()));
        assert_eq!(stream.next().await, Some(Ok(begun)), "{kind:?}");
        assert_eq!(server.hangups(), 0);
        drop(stream);
        server.until(|server| server.hangups() == 1).await;
    }
}

#[tokio::test]
async fn a_drop_before_the_headers_hangs_up() {
    let server = Server::start([Reply::hang()]);
    let route = route(Kind::Local, &server);
    tokio::select! {
        result = route.respond(hello()) => panic!("{result:?}"),
        () = server.until(|server| server.requests().len() == 1) => {}
    }
    server.until(|server| server.hangups() == 1).await;
}

#[tokio::test]
async fn a_stream_without_a_finish_reason_fails_closed() {
    for kind in Kind::ALL {
        let reply = Reply::text("Half").and_call("a", json!({}));
        assert_eq!(read(kind, reply.clone().unfinished()).await, Err(ModelError::Unfinished));
        assert_eq!(read(kind, Reply::reads([""])).await, Err(ModelError::Unfinished));
        let error = read(kind, reply.then_disconnect()).await.unwrap_err();
        assert!(matches!(error, ModelError::Connection(_)), "{kind:?}: {error}");
        assert!(error.to_string().starts_with("unfinished stream"), "{error}");
    }
}

#[tokio::test]
async fn only_a_plain_stop_has_calls() {
    let cases = [
        (Kind::Local, Finish::Refusal),
        (Kind::Local, Finish::ContentFilter),
        (Kind::Responses, Finish::Refusal),
        (Kind::Responses, Finish::ContentFilter),
        (Kind::Anthropic, Finish::Refusal),
        (Kind::Gemini, Finish::ContentFilter),
    ];
    for (kind, finish) in cases.into_iter().chain(Kind::ALL.map(|kind| (kind, Finish::Length))) {
        let reply = Reply::text("No").reasoning("Hm.").and_call("a", json!({})).finish(finish);
        let response = read(kind, reply).await.unwrap();
        assert_eq!((response.finish, calls(&response)), (finish, json!([])), "{kind:?}");
        assert_eq!(response.message.text(), "No");
        assert!(!format!("{response:?}").contains("gemini-signature"));
    }
}

#[tokio::test]
async fn a_route_never_retries() {
    for kind in Kind::ALL {
        for failure in [Reply::error(503, "busy"), Reply::error(429, "slow"), Reply::disconnect()] {
            let server = Server::start([Reply::text("Hi"), failure, Reply::text("Hi")]);
            let route = route(kind, &server);
            route.respond(hello()).await.unwrap();
            route.respond(hello()).await.unwrap_err();
            assert_eq!(server.requests().len(), 2, "{kind:?}");
        }
    }
}

#[tokio::test]
async fn steps_share_connections() {
    for kind in Kind::ALL {
        let server = Server::answering(|_| Reply::text("Hi"));
        let route = route(kind, &server);
        for _ in 0..20 {
            route.respond(hello()).await.unwrap();
        }
        assert!(server.connections() < 10, "{kind:?} opened {}", server.connections());
    }
}

#[tokio::test]
async fn a_connection_that_llama_server_streamed_on_is_not_used_again() {
    let server = Server::answering(|_| Reply::text("Hi").header("server", "llama.cpp"));
    let route = route(Kind::Local, &server);
    for _ in 0..5 {
        route.respond(hello()).await.unwrap();
    }
    assert_eq!(server.connections(), 5);
}

#[tokio::test]
async fn a_silent_server_times_out() {
    for reply in [Reply::hang(), Reply::text("Half").then_hang()] {
        let server = Server::start([reply]);
        let route = builder(Kind::Local, &server).idle_timeout(Duration::from_millis(50));
        let result = route.build().unwrap().respond(hello()).await;
        assert!(matches!(result, Err(ModelError::Timeout(_))), "{result:?}");
    }
}

#[tokio::test]
async fn keep_alives_stretch_the_idle_timeout_but_not_for_ever() {
    for ping in [": wait\n\n", "event: ping\ndata: {}\n\n", "data: {\"choices\":[]}\n\n"] {
        let server =
            Server::start([Reply::reads(vec![ping; 60_000]).paced(Duration::from_millis(1))]);
        let route = builder(Kind::Local, &server).idle_timeout(Duration::from_millis(300));
        let result = route.build().unwrap().respond(hello()).await;
        assert!(matches!(result, Err(ModelError::Timeout(_))), "{result:?}");
    }
}

#[tokio::test]
async fn the_idle_timeout_is_five_minutes_since_the_last_read() {
    let server = Server::start([Reply::text("Half").then_hang()]);
    let mut stream = route(Kind::Local, &server).stream(hello());
    stream.next().await.unwrap().unwrap();
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(200)).await;
    let start = tokio::time::Instant::now();
    assert!(matches!(stream.next().await, Some(Err(ModelError::Timeout(_)))));
    assert_eq!(start.elapsed().as_secs(), 300);
}

#[tokio::test]
async fn a_session_moves_between_any_two_routes() {
    for (first, second) in Kind::ALL.into_iter().flat_map(|a| Kind::ALL.map(|b| (a, b))) {
        let both = Reply::calls([("look_up", json!({"a": 1})), ("look_up", json!({}))]);
        let cut_short = Reply::text("").reasoning("Hm.").finish(Finish::Length);
        let replies = [both.reasoning("Hm."), cut_short, Reply::text(" "), Reply::text("Done")];
        let server = Server::start(replies.iter().cycle().take(12).cloned());
        let mut history = hello().messages.to_vec();
        for kind in [first, second, first] {
            for _ in &replies {
                let request = ModelRequest::new(history.clone());
                continue_after(&mut history, route(kind, &server).respond(request).await.unwrap());
            }
        }
        let signed = [
            (Kind::Anthropic, "anthropic-signature"),
            (Kind::Gemini, "gemini-signature"),
            (Kind::Responses, "responses-signature"),
        ];
        for (owner, signature) in signed {
            let requests = server.requests();
            assert_eq!(
                requests[7].raw.contains(signature),
                second == owner,
                "{first:?} {second:?}"
            );
            assert_eq!(requests[8].raw.contains(signature), first == owner, "{first:?} {second:?}");
        }
    }
}

#[tokio::test]
async fn a_reply_that_was_compressed_unasked_is_read() {
    let events = [delta(json!({"content": "Hi"})), finish("stop")];
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    events.iter().for_each(|event| write!(packed, "data: {event}\n\n").unwrap());
    let reply = Reply::reads(packed.finish().unwrap().chunks(7)).header("content-encoding", "gzip");
    let server = Server::start([reply]);
    let response = route(Kind::Local, &server).respond(hello()).await.unwrap();
    assert_eq!(response.message.text(), "Hi");
    assert_eq!(server.requests()[0].header("accept-encoding"), Some("identity"));
}
