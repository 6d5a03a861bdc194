//! The examples that need a model server.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use adk_tests::{home::program, server::Request, serving::Client};
use serde_json::Value;

use crate::*;

fn example(name: &str, home: &Home) -> Command {
    let mut command = Command::new(program(&format!("examples/{name}")));
    command.current_dir(home.path("")).env_clear().stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Plays every agent of the research pipeline. The critic likes the second draft.
fn researching(request: &Request) -> Reply {
    let (job, asked) = (request.messages()[0]["content"].as_str().unwrap(), request.last_text());
    if job.starts_with("Give") {
        return Reply::text(format!("Notes on [{asked}]"));
    }
    if job.starts_with("Write") {
        assert_eq!(asked.matches("Notes on").count(), 3);
        return Reply::text(if asked.contains("Shorter") {
            "Second draft."
        } else {
            "First draft."
        });
    }
    let review = json!({"is_good": asked == "Second draft.", "advice": "Shorter"});
    match request.tool_names().is_empty() {
        true => Reply::text(review.to_string()),
        false => Reply::call(
            "task_complete",
            json!({"status": "completed", "summary": "s", "result": review}),
        ),
    }
}

#[test]
fn the_research_pipeline_runs_in_rust_and_in_python() {
    let (server, home) = (Server::answering(researching), Home::default());
    for _ in 0..2 {
        let run = example("research", &home).args([&server.url(), "m", "Tea"]).spawn().unwrap();
        assert_eq!(Finished::of(run).exits(0).stdout, "Second draft.\n");
        assert_eq!(server.requests().len(), 7);
    }

    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/research.toml");
    let url = server.url();
    let words = ["run", "--config", config, "--base-url", &url, "--workflow", "research", "Tea"];
    assert_eq!(home.adk(&words).exits(0).stdout, "Second draft.\n");
    assert_eq!(server.requests().len(), 14);
}

struct Service(Child, Client);

impl Service {
    fn start(server: &Server, home: &Home) -> Self {
        let mut command = example("support_service", home);
        command.args([&server.url(), "m", "127.0.0.1:0"]).env("OPENAI_API_KEY", "key");
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().rsplit(' ').next().unwrap().parse().unwrap();
        Self(child, Client::new(address))
    }

    async fn chat(&self, text: &str, invoice: &[u8]) -> Value {
        let path = format!("/chat/ada?text={text}");
        self.1.send_bytes("POST", &path, invoice).await.unwrap().json().await.unwrap()
    }

    fn kill(mut self) -> String {
        self.0.kill().unwrap();
        Finished::of(self.0).stdout
    }
}

#[tokio::test]
async fn the_support_service_hands_over_waits_through_a_restart_and_refunds_what_the_reviewer_said()
{
    let home = Home::default();
    let server = Server::start([
        Reply::call("transfer_to_agent", json!({"agent_name": "billing"})),
        Reply::call("refund", json!({"order": "A-17", "dollars": 250})),
        Reply::text("It is being reviewed."),
        Reply::text("You get 120 dollars."),
    ]);
    let service = Service::start(&server, &home);
    let waits = service.chat("Refund", b"%PDF-1.4 an invoice").await;
    assert_eq!(service.chat("News", b"").await["text"], "It is being reviewed.");
    assert_eq!(service.kill(), "");

    let service = Service::start(&server, &home);
    let path = format!("/review/ada/{}", waits["waiting"][0]["call"]["id"].as_str().unwrap());
    let reviewer = service.1.with("content-type", "application/json");
    let outcome = reviewer.fetch("POST", &path, &json!({"order": "A-17", "dollars": 120})).await;

    assert_eq!(outcome.unwrap()["text"], "You get 120 dollars.");
    assert_eq!(service.kill(), "refunded 120 dollars of A-17 to ada\n");
    let to_billing = server.requests()[1].body.to_string();
    for part in ["the bills of ada", "data:application/pdf;base64,"] {
        assert_has(&to_billing, part);
    }
}
