//! A turn that uses what was parsed, as the targets of tools and files run it.

use adk_core::{
    Event, MemoryStore, ModelResponse, Role, ScriptedModel, SessionStore, store::Query,
};
use adk_runner::{Agent, AgentBuilder, Input};
use anyhow::{Result, ensure};
use serde_json::Value;

const MAX_CALLS: usize = 4;

/// Starts an agent whose model calls the first tools that it is offered, and then answers.
pub(crate) fn agent(arguments: Value) -> AgentBuilder {
    Agent::builder(ScriptedModel::from_fn(move |request| {
        let has_called = request.messages.iter().any(|message| message.role() == Role::Tool);
        if has_called || request.tools.is_empty() {
            return Ok(ModelResponse::text("Done."));
        }
        let tools = request.tools.iter().take(MAX_CALLS);
        Ok(ModelResponse::calls(tools.map(|tool| (tool.name.clone(), arguments.clone()))))
    }))
}

/// Fails unless the turn gets an ending, and leaves events that can be stored and read again.
pub(crate) async fn run(agent: AgentBuilder, input: impl Into<Input>) -> Result<()> {
    let store = MemoryStore::new();
    let session = agent.store(store.clone()).build()?.session("fuzz");
    session.run(input).await?;
    for event in store.read(session.key(), Query::all()).await? {
        let stored = serde_json::to_vec(&*event)?;
        let again = serde_json::to_vec(&Event::from_stored(event.seq, &stored))?;
        ensure!(again == stored, "storing changes {event:?}");
    }
    Ok(())
}

/// Reads the first line as a call's arguments, and returns them with the rest.
pub(crate) fn split_arguments(input: &[u8]) -> (Value, &[u8]) {
    let mut lines = input.splitn(2, |byte| *byte == b'\n');
    let [first, rest] = [(); 2].map(|()| lines.next().unwrap_or_default());
    (serde_json::from_slice(first).unwrap_or_else(|_| serde_json::json!({})), rest)
}
