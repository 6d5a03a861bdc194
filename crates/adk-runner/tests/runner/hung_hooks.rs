//! A plugin that never returns cannot hold a run, or its session, for ever.

use std::time::Duration;

use adk_core::ToolResult;

use crate::fixture::*;

struct Hangs(&'static str);

impl Hangs {
    async fn at(&self, hook: &str) {
        if self.0 == hook {
            std::future::pending::<()>().await;
        }
    }
}

#[async_trait]
impl Plugin for Hangs {
    async fn recall(&self, _: &RunContext) -> Option<String> {
        self.at("recall").await;
        None
    }

    async fn before_run(&self, _: &RunContext) -> RunDecision {
        self.at("before_run").await;
        RunDecision::Continue
    }

    async fn before_tool(&self, _: &RunContext, _: &CallContext<'_>) -> CallDecision {
        self.at("before_tool").await;
        CallDecision::Allow
    }

    async fn after_tool(&self, _: &RunContext, _: &CallContext<'_>, _: &mut ToolResult) {
        self.at("after_tool").await;
    }

    async fn check_completion(&self, _: &RunContext, _: &Completion<'_>) -> Verdict {
        self.at("check_completion").await;
        Verdict::Accept
    }

    async fn after_run(&self, _: &RunContext, _: &Outcome) {
        self.at("after_run").await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_budget_ends_a_hook_that_decides_and_nothing_passes_unchecked() {
    for (hook, effects) in
        [("recall", 0), ("before_run", 0), ("before_tool", 0), ("check_completion", 1)]
    {
        let (world, model) = (World::new(), ScriptedModel::new().call("send", to("a")).say("."));
        let budget = Budget::default().time(Duration::from_secs(5));

        let outcome =
            turn(world.agent(&model).tool(world.send()).plugin(Hangs(hook)).budget(budget), "Go")
                .await;

        assert_eq!(
            (outcome.reason, world.effects.all().len()),
            (Some(Reason::TimeBudget), effects),
            "{hook}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_follows_an_effect_gets_the_time_of_a_tool_and_the_result_is_withheld() {
    for (hook, told) in [("after_tool", "withheld"), ("after_run", "sent")] {
        let (world, model) = (World::new(), ScriptedModel::new().call("send", to("a")).say("."));

        let outcome = turn(world.agent(&model).tool(world.send()).plugin(Hangs(hook)), "Go").await;

        assert_eq!(
            (outcome.status, world.statuses().await),
            (Status::Completed, vec![CallStatus::Returned])
        );
        assert_has(&results(&model)[0], told);
    }
}

#[tokio::test(start_paused = true)]
async fn an_input_that_before_run_never_judged_is_kept_from_later_turns() {
    let (world, model) = (World::new(), ScriptedModel::new().say("."));
    let budget = Budget::default().time(Duration::from_secs(5));
    turn(world.agent(&model).plugin(Hangs("before_run")).budget(budget), "Unchecked").await;

    turn(world.agent(&model), "Hi").await;

    assert!(!texts(&model).concat().contains("Unchecked"));
}
