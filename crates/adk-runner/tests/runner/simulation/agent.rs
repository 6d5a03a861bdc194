//! Generates turns, and builds the agent that plays them on a failing machine.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use adk_core::{ToolContext, tool::ReadBack};

use super::machine::Machine;
use crate::fixture::*;

/// The responses that the model has yet to give in this turn.
pub(super) type Plan = Arc<Mutex<VecDeque<ModelResponse>>>;

/// Generates the responses of one turn. Every effect has a name of its own.
pub(super) fn generate(random: &mut fastrand::Rng, turn: usize) -> VecDeque<ModelResponse> {
    let mut count = 0;
    let mut name = || {
        count += 1;
        format!("{turn}-{count}")
    };
    let mut call = |random: &mut fastrand::Rng| match random.usize(..9) {
        0 => ("script", to(&format!("{} ${} {}", name(), name(), name()))),
        1 => ("clerk", json!({"request": format!("{} ${}", name(), name())})),
        2 => ("send", json!({"to": 5})),
        kind => (["look", "send", "post", "pay", "put", "file"][kind - 3], to(&name())),
    };
    let mut response = |random: &mut fastrand::Rng| {
        ModelResponse::calls((0..random.usize(2..=3)).map(|_| call(random)).collect::<Vec<_>>())
    };
    (0..2).map(|_| response(random)).collect()
}

fn tool(machine: &Machine, name: &'static str) -> FnTool<To> {
    let machine = machine.clone();
    FnTool::new(name, "", move |To { to }, context: ToolContext| {
        let machine = machine.clone();
        async move {
            // A failing store is no concern of the tool's.
            let _ = machine.point().await;
            {
                let (mut state, key) = (machine.state(), context.idempotency_key().to_owned());
                let repeat = name == "put" && state.idempotency_keys.contains(&key);
                if name != "look" && !repeat {
                    state.effects.push((name.into(), to));
                    state.idempotency_keys.push(key);
                }
            }
            let _ = machine.point().await;
            Ok("done")
        }
    })
}

pub(super) fn build(machine: &Machine, plan: &Plan) -> (AgentBuilder, [ScriptedModel; 2]) {
    let (plan, world) = (plan.clone(), machine.clone());
    let boss = ScriptedModel::from_fn(move |_| {
        Ok(plan.lock().unwrap().pop_front().unwrap_or_else(|| ModelResponse::text("Finished.")))
    });
    let clerk = ScriptedModel::from_fn(|request| {
        let done = request.messages.iter().flat_map(|message| message.results()).count();
        let text = request.messages[0].text();
        Ok(match text.lines().next().unwrap().split(' ').nth(done) {
            Some(name) => calls(&[(if name.starts_with('$') { "pay" } else { "send" }, name)]),
            None => complete("Finished."),
        })
    });
    let shared = |agent: AgentBuilder| {
        agent.tool(tool(machine, "send")).tool(tool(machine, "pay").needs_approval())
    };
    let specialist = shared(Agent::builder(clerk.clone())).name("clerk").task(Task::new());
    let file = tool(machine, "file").with_read_back(move |To { to }, _| {
        let found = world.state().effects.contains(&("file".into(), to));
        std::future::ready(if found { ReadBack::Found("done".into()) } else { ReadBack::Absent })
    });
    let agent = shared(Agent::builder(boss.clone()))
        .tool(tool(machine, "look").read_only().parallel_safe())
        .tool(tool(machine, "post").parallel_safe())
        .tool(tool(machine, "put").idempotent())
        .tool(file)
        .tool(script())
        .delegate(specialist.build().unwrap());
    (agent, [boss, clerk])
}
