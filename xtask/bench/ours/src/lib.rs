//! The agent that this project's contestants share.

use adk_core::{FnTool, Model, model::Delta};
use adk_runner::{Agent, AgentBuilder, RunEvent, Session};
use anyhow::Result;
use futures_util::StreamExt;
use workload::chat;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    /// The order's number.
    order: u64,
    /// A note for the carrier.
    #[expect(dead_code, reason = "it is there to be validated")]
    note: String,
}

/// Starts an agent whose tools are all mutating, so that every call is synced before it runs.
pub fn agent(model: impl Model + 'static) -> AgentBuilder {
    let agent = Agent::builder(model).instruction(chat::INSTRUCTION);
    chat::TOOLS.into_iter().fold(agent, |agent, name| {
        agent.tool(FnTool::new(name, chat::DESCRIPTION, |order: Order, _| async move {
            Ok(chat::result(order.order))
        }))
    })
}

/// Reads every event of one turn, and returns the text of its deltas.
pub async fn turn(session: &Session, number: usize) -> Result<String> {
    let (mut run, mut reply) = (session.run(chat::question(number)), String::new());
    while let Some(event) = run.next().await {
        if let RunEvent::Delta { delta: Delta::Text(text), .. } = event? {
            reply.push_str(&text);
        }
    }
    Ok(reply)
}
