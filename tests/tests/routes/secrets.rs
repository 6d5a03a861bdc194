//! Keys go to their own server, and nowhere else.

use std::process::Command;

use adk_core::{Model, ModelError};
use adk_model::Route;
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::json;

use crate::{builder, hello, read};

#[tokio::test]
async fn each_route_sends_its_key_in_its_own_header() {
    let cases = [
        (Kind::Local, "authorization", "Bearer hush"),
        (Kind::LiteLlm, "authorization", "Bearer hush"),
        (Kind::Anthropic, "x-api-key", "hush"),
        (Kind::Gemini, "x-goog-api-key", "hush"),
    ];
    for (kind, header, value) in cases {
        let server = Server::start([Reply::text("Hi")]);
        let route = builder(kind, &server).api_key("hush\r\n").build().unwrap();
        route.admission().await.unwrap();
        route.respond(hello()).await.unwrap();
        for request in server.probes().into_iter().chain(server.requests()) {
            assert_eq!(request.header(header), Some(value), "{}", request.path);
        }
    }
}

#[tokio::test]
async fn a_login_and_a_query_in_the_url_are_sent() {
    let server = Server::start([Reply::text("Hi")]);
    let url = server.url().replace("//", "//me:p%40ss@") + "?api-version=1";
    Route::local(url, "m").build().unwrap().respond(hello()).await.unwrap();
    let request = server.requests().remove(0);
    assert_eq!(request.header("authorization"), Some("Basic bWU6cEBzcw=="));
    assert_eq!(request.query, "api-version=1");
}

#[tokio::test]
async fn no_error_or_debug_output_has_a_secret() {
    let echo = format!("{} hush-key hush@word hush-query hush-header", "x".repeat(394));
    let replies = [
        Reply::error(401, &echo),
        Reply::error(401, &echo[390..]),
        Reply::events([json!({"error": {"message": echo[390..]}})]),
        Reply::reads([format!("data: {}\n\n", &echo[390..])]),
        Reply::page(200, "text/plain", &echo[390..]),
        Reply::error(302, "").header("location", "/login/hush-key?key=hush-query"),
        Reply::text("Hi").then_disconnect(),
        Reply::disconnect(),
    ];
    for (kind, reply) in Kind::ALL.into_iter().flat_map(|k| replies.clone().map(|r| (k, r))) {
        let server = Server::start([reply]);
        let url = server.url().replace("//", "//me:hush%40word@") + "?key=hush-query";
        let builder = kind.builder(&url, "m").api_key("hush-key").header("x-token", "hush-header");
        let route = builder.clone().build().unwrap();
        let error = route.respond(hello()).await.unwrap_err();
        let shown = format!("{builder:?} {route:?} {error} {error:?}");
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[test]
fn a_url_that_is_refused_is_not_repeated() {
    for url in ["me:hush@127.0.0.1/v1", "http://me:hush/x@127.0.0.1", "http://me:1/hush@127.0.0.1"]
    {
        let error = Route::local(url, "m").build().unwrap_err();
        assert!(!error.to_string().contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_reported_and_not_followed() {
    let elsewhere = Server::start([]);
    for (kind, status) in
        Kind::ALL.into_iter().zip([301, 302, 307, 308]).chain([(Kind::Local, 307)])
    {
        let moved = Reply::error(status, "").header("location", elsewhere.url());
        let error = read(kind, moved).await.unwrap_err();
        assert!(
            error.to_string().contains(&format!("redirects to {}", elsewhere.url())),
            "{error}"
        );
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn a_redirect_within_the_origin_is_followed_but_not_for_ever() {
    let to = |path| Reply::error(307, "").header("location", path);
    let server = Server::start([to("/new"), to("/loop")]);
    server.on("/new", Reply::text("Hi"));
    server.on("/loop", to("/loop"));
    let route = builder(Kind::Local, &server).build().unwrap();
    assert_eq!(route.respond(hello()).await.unwrap().message.text(), "Hi");
    assert!(matches!(route.respond(hello()).await, Err(ModelError::Status { status: 307, .. })));
}

/// The environment belongs to the whole process, so another test is run in a child.
#[test]
fn loopback_needs_neither_the_proxy_nor_the_certificates() {
    let proxy = Server::start([]);
    let nowhere = concat!(env!("CARGO_TARGET_TMPDIR"), "/no-certificates");
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "secrets::a_login_and_a_query_in_the_url_are_sent"])
        .envs(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.origin())))
        .envs([("no_proxy", ""), ("NO_PROXY", "")])
        .envs([("SSL_CERT_FILE", nowhere), ("SSL_CERT_DIR", nowhere)])
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(report.contains("1 passed"), "{report}");
    assert_eq!(proxy.connections(), 0);
}
