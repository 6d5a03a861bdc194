//! The program of `docs/guide.md`: refunds that survive a kill. It needs no model server.
//!
//! `cargo run -p adk-tests --example refunds ada "Refund 40 dollars."`

use std::{env, error::Error, fs::OpenOptions, io::Write, process::Command};

use adk_core::{
    FnTool, ModelRequest, ModelResponse, Plugin, ScriptedModel, SessionStore, ToolContext,
    ToolError, async_trait,
    plugin::{CallContext, CallDecision, RunContext},
    store::Query,
};
use adk_runner::{Agent, Resume};
use adk_session::SqliteStore;
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    /// The amount to pay back.
    dollars: u32,
}

async fn refund(refund: Refund, context: ToolContext) -> Result<String, ToolError> {
    let mut bank = OpenOptions::new().create(true).append(true).open("bank.txt")?;
    writeln!(bank, "paid {} dollars to {}", refund.dollars, context.session().id)?;
    if env::var_os("CRASH").is_some() {
        Command::new("sh").args(["-c", "kill -9 $PPID"]).status()?;
    }
    Ok("paid".into())
}

struct LargeRefunds;

#[async_trait]
impl Plugin for LargeRefunds {
    async fn before_tool(&self, _: &RunContext, call: &CallContext<'_>) -> CallDecision {
        match call.arguments["dollars"].as_u64() {
            Some(101..) => CallDecision::Ask("it is over 100 dollars".into()),
            _ => CallDecision::Allow,
        }
    }
}

/// Plays a model that refunds the latest amount that was named, and tries again after an error.
fn stand_in(request: &ModelRequest) -> ModelResponse {
    let mut results = Vec::new();
    for message in request.messages.iter().rev() {
        results.extend(message.results());
        let amount = message.text().split(' ').find_map(|word| word.parse::<u32>().ok());
        let Some(dollars) = amount else { continue };
        return match results.first() {
            Some(result) if !result.is_error => ModelResponse::text("The refund is paid."),
            Some(result) if result.text().contains("denied") => ModelResponse::text("I may not."),
            _ => ModelResponse::calls([("refund", json!({"dollars": dollars}))]),
        };
    }
    ModelResponse::text("How many dollars?")
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = env::args().skip(1).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let [customer, command @ ..] = words.as_slice() else {
        println!("Usage: refunds CUSTOMER MESSAGE | resume | approve | deny | happened CALL | log");
        return Ok(());
    };

    let model = ScriptedModel::from_fn(|request| Ok(stand_in(request)));
    let store = SqliteStore::open("refunds.sqlite3").await?;
    let agent = Agent::builder(model)
        .tool(FnTool::new("refund", "Pays money back.", refund))
        .plugin(LargeRefunds)
        .store(store.clone())
        .build()?;
    let session = agent.session(*customer);

    let run = match command {
        ["resume"] => session.resume(Resume::new()),
        ["approve"] => session.resume(Resume::new().approve_all()),
        ["deny"] => session.resume(Resume::new().deny_all()),
        ["happened", call] => session.resume(Resume::new().settle(*call, true)),
        ["log"] => {
            for event in store.read(session.key(), Query::public()).await? {
                println!("{} {}", event.seq, json!(event)["type"].as_str().unwrap_or_default());
            }
            return Ok(());
        }
        message => session.run(message.join(" ")),
    };

    let outcome = run.await?;
    match outcome.waiting.first() {
        Some(wait) => {
            println!("waiting: {} {}: {}", wait.call.name, wait.call.arguments, wait.reason)
        }
        None => println!("{}: {}", outcome.status, outcome.text),
    }
    Ok(())
}
