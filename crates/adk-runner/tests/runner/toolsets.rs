//! What a toolset adds to the instruction, lists that change within a turn, and progress.

use std::sync::Arc;

use adk_core::{Tool, ToolContext, Toolset};

use crate::fixture::*;

/// Offers `pay` once `send` has been called, and cannot be listed after a call for `broken`.
struct Unlocking(World, Vec<Arc<dyn Tool>>);

impl Unlocking {
    fn new(world: &World) -> Self {
        Self(world.clone(), vec![Arc::new(world.send()), Arc::new(world.tool("pay"))])
    }
}

#[async_trait]
impl Toolset for Unlocking {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        match self.0.effects.all().last().map(String::as_str) {
            None => Ok(self.1[..1].to_vec()),
            Some("broken") => Err(ToolError::failed("the server is gone")),
            Some(_) => Ok(self.1.clone()),
        }
    }

    fn instructions(&self) -> Option<String> {
        Some("Send first.".into())
    }

    fn revision(&self) -> u64 {
        self.0.effects.all().len() as u64
    }
}

fn offered(model: &ScriptedModel) -> Vec<usize> {
    model.requests().iter().map(|request| request.tools.len()).collect()
}

#[tokio::test]
async fn a_tool_that_a_call_unlocks_is_used_in_the_same_turn() {
    let world = World::new();
    let model = ScriptedModel::new()
        .then(calls(&[("send", "ann")]))
        .then(calls(&[("pay", "bob")]))
        .say("Done.");
    turn(world.agent(&model).toolset(Unlocking::new(&world)), "Go.").await;

    assert_eq!(world.effects.all(), ["ann", "bob"]);
    assert_eq!(offered(&model), [1, 2, 2]);
    // Reasoning that is bound to the old list is left out from then on.
    let stale: Vec<_> = model.requests().iter().map(|request| request.stale_messages).collect();
    assert_eq!(stale, [0, 3, 3]);
}

#[tokio::test]
async fn a_listing_that_fails_within_a_turn_leaves_the_tools_as_they_were() {
    let world = World::new();
    let model = ScriptedModel::new().then(calls(&[("send", "broken")])).say("Done.");
    let outcome = turn(world.agent(&model).toolset(Unlocking::new(&world)), "Go.").await;
    assert_eq!((&*outcome.text, offered(&model)), ("Done.", vec![1, 1]));
}

#[tokio::test]
async fn the_instructions_of_a_toolset_that_offers_tools_follow_the_agents_own() {
    struct Empty;

    #[async_trait]
    impl Toolset for Empty {
        async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
            Ok(Vec::new())
        }

        fn instructions(&self) -> Option<String> {
            Some("Use my tools.".into())
        }
    }

    for (own, whole) in [("Be brief.", "Be brief.\n\nSend first."), ("", "Send first.")] {
        let (world, model) = (World::new(), agreeable());
        let agent = world.agent(&model).instruction(own).toolset(Empty);
        turn(agent.toolset(Unlocking::new(&world)), "Go.").await;
        assert_eq!(&*model.requests()[0].instruction, whole);
    }
}

#[tokio::test]
async fn progress_reaches_the_reader_while_the_call_runs_and_is_not_stored() {
    let world = World::new();
    let seen = Arc::new(tokio::sync::Notify::new());
    let wait = seen.clone();
    let index = FnTool::new("index", "", move |_: To, context: ToolContext| {
        let wait = wait.clone();
        async move {
            context.progress("half way");
            wait.notified().await;
            Ok("indexed")
        }
    });
    let model = ScriptedModel::new().then(calls(&[("index", "all")])).say("Done.");
    let mut run = world.agent(&model).tool(index).build().unwrap().session("s").run("Go.");
    let mut reports = Vec::new();
    while let Some(event) = run.next().await {
        if let RunEvent::Progress { call, text, .. } = event.unwrap() {
            reports.push((call, text));
            seen.notify_one();
        }
    }
    assert_eq!(reports, [(world.receipts().await[0].result.call.clone(), "half way".into())]);
    assert!(!json!(world.events().await).to_string().contains("half way"));
}
