use std::time::Duration;

use adk_core::model::Usage;

use crate::fixture::*;

fn forever() -> ScriptedModel {
    ScriptedModel::from_fn(|_| {
        let mut response = calls(&[("send", "a")]);
        response.usage = Some(Usage::new(90, 10));
        Ok(response)
    })
}

#[tokio::test]
async fn each_budget_ends_the_run_with_its_own_reason() {
    let budget = Budget::default();
    for (budget, reason, effects) in [
        (budget, Reason::StepBudget, 24),
        (budget.steps(2), Reason::StepBudget, 2),
        (budget.tool_calls(3), Reason::CallBudget, 3),
        (budget.tokens(450), Reason::TokenBudget, 5),
    ] {
        let world = World::new();
        let outcome = turn(world.agent(&forever()).tool(world.send()).budget(budget), "Go").await;
        assert_eq!((outcome.reason, world.effects.all().len()), (Some(reason), effects));
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_budget_ends_inference() {
    let budget = Budget::default().time(Duration::from_secs(5));
    let outcome = turn(World::new().agent(&ScriptedModel::new().hang()).budget(budget), "Go").await;
    assert_eq!((outcome.status, outcome.reason), (Status::Failed, Some(Reason::TimeBudget)));
}

#[tokio::test]
async fn steps_count_across_a_resume() {
    let (world, model) = (World::new(), forever());
    let agent = || {
        world.agent(&model).tool(world.send().needs_approval()).budget(Budget::default().steps(2))
    };
    turn(agent(), "Go").await;
    resume(agent(), Resume::new().approve_all()).await;

    let outcome = resume(agent(), Resume::new().approve_all()).await;

    assert_eq!((outcome.reason, outcome.usage), (Some(Reason::StepBudget), Usage::new(180, 20)));
}

#[tokio::test]
async fn three_invalid_responses_in_a_row_fail_and_an_admitted_call_resets_the_count() {
    let (bad, worse, good) = (("nope", "a"), ("nope", "b"), ("send", "a"));
    for (responses, reason) in [
        (vec![vec![bad]; 3], Some(Reason::InvalidCalls)),
        (vec![vec![bad, worse, bad], vec![bad]], None),
        (vec![vec![bad], vec![bad], vec![good], vec![bad], vec![bad]], None),
        (vec![vec![bad], vec![bad], vec![bad, good], vec![bad]], None),
    ] {
        let world = World::new();
        let model = responses.iter().fold(ScriptedModel::new(), |m, r| m.then(calls(r))).say(".");
        let outcome = turn(world.agent(&model).tool(world.send()), "Go").await;
        assert_eq!(outcome.reason, reason, "{responses:?}");
    }
}

#[tokio::test]
async fn three_rejected_completions_or_two_empty_replies_fail() {
    for (replies, reason) in [
        (&["bad", "bad", "ok"][..], None),
        (&["bad", "bad", "bad", "ok"], Some(Reason::RejectedCompletions)),
        (&[" ", "ok"], None),
        (&["", "\n", "ok"], Some(Reason::EmptyReplies)),
    ] {
        let model = replies.iter().fold(ScriptedModel::new(), |model, reply| model.say(*reply));
        let outcome = turn(World::new().agent(&model).plugin(Forbid("bad")), "Go").await;
        assert_eq!(outcome.reason, reason, "{replies:?}");
    }
}

#[tokio::test]
async fn money_is_a_budget_that_fails_closed() {
    use adk_core::model::{Cost, Usage};
    for (each, sends, detail) in
        [(Some(0.2), 3, "cost $0.60 of its $0.50"), (None, 1, "set its prices")]
    {
        let model = ScriptedModel::from_fn(move |request| {
            let mut response = calls(&[("send", &request.messages.len().to_string())]);
            response.usage.insert(Usage::new(9, 1)).cost = each.map(Cost::from_dollars);
            Ok(response)
        });
        let (world, budget) = (World::new(), Budget::default().cost(Cost::from_dollars(0.5)));

        let outcome = turn(world.agent(&model).tool(world.send()).budget(budget), "Go").await;

        assert_eq!((outcome.reason, world.effects.all().len()), (Some(Reason::CostBudget), sends));
        assert_has(&outcome.detail, detail);
    }
}
