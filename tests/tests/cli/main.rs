//! The `adk` command, run as a user runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod analysis;
mod approvals;
mod chat;
mod commands;
mod configuration;
mod context;
mod effects;
mod errors;
mod eval;
mod examples;
mod files;
mod flags;
mod forks;
mod mcp;
mod mcp_config;
mod memory;
mod models;
mod openapi;
mod pauses;
mod retries;
mod run;
mod screen;
mod sessions;
mod settings;
mod skills;
mod teams;
mod terminal;
mod tools;
mod workflows;

use adk_tests::{
    home::{Finished, Home},
    server::{Reply, Server},
};
use serde_json::json;

/// A mail server that has its effect at once, and does not answer while a test lasts.
const NEVER_MS: u32 = 600_000;

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Asserts that a command printed nothing but one line of error, which has all of `parts`.
#[track_caller]
fn assert_one_error(finished: Finished, code: i32, parts: &[&str]) {
    let Finished { stdout, stderr, .. } = finished.exits(code);
    assert!(stdout.is_empty() && stderr.starts_with("error: "), "{stdout}{stderr}");
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    parts.iter().for_each(|part| assert_has(&stderr, part));
}

fn python(code: &str) -> Reply {
    Reply::call("execute_code", json!({ "code": code }))
}

fn send(to: &str) -> Reply {
    Reply::call("mail_send", json!({ "to": to }))
}

/// Starts a server that plays `replies`, and a home whose configuration names it.
fn setup(replies: impl IntoIterator<Item = Reply>, config: &str) -> (Server, Home) {
    let server = Server::start(replies);
    let home = Home::with_model(&server.url(), config);
    (server, home)
}

/// Returns the last message of the latest request.
fn told(server: &Server) -> String {
    server.requests().last().unwrap().last_text().into()
}

fn signal(adk: &std::process::Child, signal: i32) {
    // SAFETY: `kill` takes no pointers, and the id is that of a child that has not been waited for.
    assert_eq!(unsafe { libc::kill(adk.id() as i32, signal) }, 0);
}
