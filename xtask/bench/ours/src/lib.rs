//! The agent and the text that this project's contestants share.

pub mod prose;

use adk_core::{
    Event, EventKind, FnTool, Message, Model,
    event::{Input, Reply},
    model::{Delta, Finish},
};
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

/// Returns the two messages of a turn, counted from 0, for a log that has nothing else.
pub fn exchange(turn: u64, question: String, answer: String) -> [Event; 2] {
    let reply = Reply::new(Message::assistant(answer), Finish::Stop);
    [
        Event::new(2 * turn + 1, EventKind::Input(Input::new(Message::user(question)))),
        Event::new(2 * turn + 2, EventKind::Reply(reply)),
    ]
}
