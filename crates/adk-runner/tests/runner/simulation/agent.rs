//! The agent that plays a plan on a failing machine.

use adk_core::{ToolContext, model::Settings, tool::ReadBack};
use adk_runner::Window;
use futures_util::future::join_all;

use super::{machine::Machine, model, plan::Wish, scribe::Scribe, story::Story, workflow};
use crate::fixture::*;

/// The input limit of the model whose turn outgrows it.
const SMALL_LIMIT: u64 = 3_000;

fn tool(machine: &Machine, name: &'static str) -> FnTool<To> {
    let machine = machine.clone();
    FnTool::new(name, "", move |To { to }, context: ToolContext| {
        let machine = machine.clone();
        async move {
            machine.tool_point().await?;
            if !matches!(name, "look" | "inspect") {
                machine.state().act(name, to, &context);
            }
            machine.tool_point().await?;
            Ok("done")
        }
    })
}

/// Has its effect in the start of a job.
fn job(machine: &Machine) -> FnTool<To> {
    let machine = machine.clone();
    FnTool::new("render", "", move |To { to }, context: ToolContext| {
        let (machine, own) = (machine.clone(), context.clone());
        let start = move |_token| async move {
            machine.tool_point().await?;
            machine.state().act("render", to, &own);
            machine.tool_point().await
        };
        async move { context.wait_for_job("job", "a film", start).await }
    })
}

/// Makes its calls one after another, or all at once as `asyncio.gather` does.
fn script(name: &'static str) -> FnTool<To> {
    let run = move |To { to: text }, context: ToolContext| async move {
        let parts = Wish::from_text(&text).parts();
        let keys: Vec<String> = (0..parts.len()).map(|index| index.to_string()).collect();
        let calls: Vec<_> = (0..parts.len())
            .map(|i| context.call_tool(&keys[i], &parts[i].tool, to(&parts[i].to)))
            .collect();
        if name == "gather" {
            let errors: Vec<_> =
                join_all(calls).await.into_iter().filter_map(Result::err).collect();
            let pause =
                errors.iter().find(|e| e.kind() == adk_core::tool::ToolErrorKind::Suspended);
            // As in Python, an exception is an ordinary result.
            let raised = errors.first().map(|error| json!({"raised": error.message()}));
            return pause
                .map_or(Ok(raised.unwrap_or("finished".into())), |pause| Err(pause.clone()));
        }
        for call in calls {
            call.await?;
        }
        Ok(json!("finished"))
    };
    FnTool::new(name, "", run).read_only().calls(["send", "pay"])
}

pub(super) fn build(machine: &Machine) -> (AgentBuilder, [ScriptedModel; 2]) {
    let (boss, clerk) = (model::boss(machine), model::clerk(machine));
    let shared = |agent: AgentBuilder| {
        let agent = agent.budget(Budget::default().steps(60));
        agent.tool(tool(machine, "send")).tool(tool(machine, "pay").needs_approval())
    };
    let (story, scribe) = (machine.state().story, Scribe(machine.clone()));
    let specialist = shared(Agent::builder(clerk.clone()).window(None)).name("clerk");
    let specialist = if story == Story::Team { specialist.parallel() } else { specialist };
    let specialist = specialist.task(Task::new()).build().unwrap();
    let file = || {
        let world = machine.clone();
        tool(machine, "file").with_read_back(move |_, context| {
            let found = world.state().has_acted(context.call_id());
            std::future::ready(if found {
                ReadBack::Found("done".into())
            } else {
                ReadBack::Absent
            })
        })
    };
    let equipped = |agent: AgentBuilder| {
        shared(agent)
            .tool(tool(machine, "look").read_only().parallel_safe())
            .tool(tool(machine, "post").parallel_safe())
            .tool(tool(machine, "put").idempotent())
            .tool(tool(machine, "inspect").target("to").observes())
            .tool(tool(machine, "close").target("to").needs_witness())
            .tool(file())
            .tool(script("script"))
            .tool(script("gather"))
            .delegate(specialist.clone())
    };
    let plain = || Agent::builder(boss.clone()).window(None);
    let agent = match story {
        Story::Whole | Story::Forked | Story::Reviewed => plain(),
        Story::Jobs => plain().tool(job(machine)),
        Story::SummarisedTurns => Agent::builder(boss.clone())
            .window(Window::default().exchanges(1, 1))
            .summarise_with(scribe, Settings::default()),
        Story::LongTurn => Agent::builder(Small::new(&boss, SMALL_LIMIT))
            .summarise_with(scribe, Settings::default()),
        Story::Team => {
            let deputy = equipped(plain()).name("deputy").instruction("deputy");
            plain().instruction("assistant").handoff(deputy.build().unwrap())
        }
        Story::Workflow => plain().workflow(
            workflow::build()
                .tool(tool(machine, "post").parallel_safe())
                .tool(tool(machine, "pay").needs_approval())
                .tool(tool(machine, "put").idempotent())
                .tool(file())
                .agent(specialist.clone()),
        ),
    };
    (equipped(agent), [boss.clone(), clerk.clone()])
}
