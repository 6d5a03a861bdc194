//! Retries happen only when asked for, and only while nothing has been shown.

use std::{sync::Mutex, time::Duration};

use adk_core::{
    Model, ModelError, ModelRequest, ModelResponse,
    model::{ModelEvent, ModelStream},
};
use adk_model::Retry;
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::Instant;

use crate::{hello, read, route};

fn retrying(server: &Server, retries: u32) -> Retry {
    Retry::new(route(Kind::Local, server), retries).first_wait(Duration::ZERO)
}

#[tokio::test]
async fn passing_failures_are_retried_as_often_as_allowed() {
    for (retries, succeeds) in [(0, false), (3, false), (4, true)] {
        let mute = Reply::text("").then_disconnect();
        let failures = [Reply::error(429, ""), Reply::error(500, ""), Reply::disconnect(), mute];
        let server = Server::start(failures.into_iter().chain([Reply::text("Hi")]));
        assert_eq!(retrying(&server, retries).respond(hello()).await.is_ok(), succeeds);
        assert_eq!(server.requests().len(), retries as usize + 1);
    }
}

#[tokio::test]
async fn nothing_else_is_retried() {
    let replies = [
        Reply::error(400, ""),
        Reply::error(401, ""),
        Reply::error(500, "prompt is too long"),
        Reply::error(429, "").header("retry-after", 3600),
        Reply::text("Half").then_disconnect(),
        Reply::call("f", json!({})).then_disconnect(),
    ];
    for reply in replies {
        let server = Server::start([reply, Reply::text("Hi")]);
        retrying(&server, 3).respond(hello()).await.unwrap_err();
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn asking_about_admission_is_retried_too() {
    let server = Server::start([]);
    server.on("/props", Reply::error(503, "Loading model"));
    retrying(&server, 2).admission().await.unwrap_err();
    assert_eq!(server.probes().len(), 3);
}

#[tokio::test]
async fn the_wait_is_read_in_each_of_its_forms() {
    let busy = |name, value| Reply::error(429, "").header(name, value);
    let cases = [
        (busy("retry-after", "7"), Some(7000)),
        (busy("retry-after-ms", "250"), Some(250)),
        (busy("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(0)),
        (busy("retry-after", "-1"), None),
        (Reply::json(429, json!({"error": {"details": [{"retryDelay": "1.5s"}]}})), Some(1500)),
    ];
    for (reply, millis) in cases {
        let Err(ModelError::Status { retry_after, .. }) = read(Kind::Local, reply).await else {
            panic!()
        };
        assert_eq!(retry_after, millis.map(Duration::from_millis));
    }
}

/// Fails with a 503 for each wait in its list. It needs no socket, so the clock can be paused.
struct Busy(Mutex<Vec<Option<Duration>>>);

impl Model for Busy {
    fn name(&self) -> &str {
        "busy"
    }

    fn stream(&self, _: ModelRequest) -> ModelStream {
        let event = match self.0.lock().unwrap().pop() {
            Some(retry_after) => Err(ModelError::status(503, "", retry_after)),
            None => Ok(ModelEvent::Done(ModelResponse::text("Hi"))),
        };
        stream::iter([event]).boxed()
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_is_the_servers_or_else_doubles() {
    let asked = vec![Some(Duration::from_secs(30))];
    for (waits, total) in [(asked, 30.0..30.1), (vec![None; 3], 2.6..3.5)] {
        let start = Instant::now();
        Retry::new(Busy(Mutex::new(waits)), 3).respond(hello()).await.unwrap();
        assert!(total.contains(&start.elapsed().as_secs_f64()), "{:?}", start.elapsed());
    }
}
