//! Questions, sleeps and deadlines.

use std::time::{Duration, SystemTime};

use adk_core::{ToolContext, event::Wait};
use adk_runner::policy::{ask_user, sleep};

use crate::fixture::*;

fn asking(options: Value) -> ScriptedModel {
    ScriptedModel::new()
        .call("ask_user", json!({"question": "Which?", "options": options}))
        .say(".")
}

#[tokio::test]
async fn an_answer_is_checked_and_becomes_the_result() {
    let (world, model) = (World::new(), asking(json!(["red", "blue"])));
    let agent = || world.agent(&model).tool(ask_user());
    let asked = turn(agent(), "Paint").await;
    let (request, call) = (&asked.waiting[0], waiting(&asked));
    assert_eq!((request.waits_for, &*request.reason), (Wait::Answer, "Which?"));

    assert_has(&refusal(agent(), Resume::new().answer(&call, "green")).await, r#"["red","blue"]"#);
    assert_has(&refusal(agent(), Resume::new().answer(&call, Value::Null)).await, "null");
    assert_has(&refusal(agent(), Resume::new().approve(&call)).await, "not for approval");
    assert_eq!(resume(agent(), Resume::new().approve_all()).await, asked);
    resume(agent(), Resume::new().answer(&call, "blue")).await;

    assert_eq!(results(&model), ["blue"]);
}

#[tokio::test]
async fn a_declined_question_fails_with_its_reason() {
    let (world, model) = (World::new(), asking(Value::Null));
    let call = waiting(&turn(world.agent(&model).tool(ask_user()), "Paint").await);

    let decline = Resume::new().deny_because(call, "You choose.");
    resume(world.agent(&model).tool(ask_user()), decline).await;

    assert_has(&results(&model)[0], "declined to answer. Their reason: You choose.");
}

#[tokio::test]
async fn a_tool_keeps_its_earlier_answers_across_processes() {
    let (world, model) = (World::new(), ScriptedModel::new().call("form", json!({})).say("."));
    let form = |(), context: ToolContext| async move {
        let name: To = context.ask_for("name", "Who?").await?;
        let count: u32 = context.ask_for("count", "How many?").await?;
        context.call_tool("send", "send", to(&name.to.repeat(count as usize))).await.map(|_| "done")
    };
    let agent = || world.payer(&model).tool(FnTool::new("form", "", form).calls(["send"]));

    let name = waiting(&turn(agent(), "Go").await);
    let count = waiting(&resume(agent(), Resume::new().answer(name, to("a"))).await);
    assert_has(&refusal(agent(), Resume::new().answer(&count, -1)).await, "minimum");
    let outcome = resume(agent(), Resume::new().answer(count, 3)).await;

    assert_eq!((outcome.status, world.effects.all()), (Status::Completed, vec!["aaa".into()]));
}

#[tokio::test]
async fn a_question_whose_schema_is_invalid_fails_at_once() {
    let (world, model) = (World::new(), ScriptedModel::new().call("odd", json!({})).say("."));
    let odd =
        |(), context: ToolContext| async move { context.ask("k", "?", json!({"type": 5})).await };

    let outcome = turn(world.agent(&model).tool(FnTool::new("odd", "", odd)), "Go").await;

    assert_eq!(outcome.status, Status::Completed);
    assert_has(&results(&model)[0], "invalid schema");
}

#[tokio::test]
async fn a_sleeping_turn_is_due_at_its_time_and_wakes_no_sooner() {
    let model = ScriptedModel::new().call("sleep", json!({"seconds": 86_400})).say("Awake.");
    let world = World::new();
    let agent = || world.agent(&model).tool(sleep()).pause_timeout(Duration::ZERO);

    let asleep = turn(agent(), "Wait").await;

    assert_eq!(
        (asleep.waiting[0].waits_for, asleep.due_ms),
        (Wait::Time, asleep.waiting[0].deadline_ms)
    );
    let asked_at = world.events().await[0].time_ms;
    assert!(asleep.due_ms.unwrap() >= asked_at + 86_400_000);
    assert_eq!(resume(agent(), Resume::new().approve_all()).await, asleep);
    world.pass_deadlines().await;
    let awake = resume(agent(), Resume::new()).await;
    assert_eq!((&*awake.text, awake.due_ms), ("Awake.", None));
    assert_eq!(results(&model), ["The time is up."]);
}

#[tokio::test]
async fn a_time_that_has_passed_is_not_waited_for_and_one_too_far_off_is_refused() {
    let world = World::new();
    let past = |(), context: ToolContext| async move {
        context.sleep_until("t", SystemTime::UNIX_EPOCH).await
    };
    let model = ScriptedModel::new()
        .call("sleep", json!({"seconds": 0}))
        .call("past", json!({}))
        .call("sleep", json!({"seconds": 1e300}))
        .say(".");
    let agent = world.agent(&model).tool(sleep()).tool(FnTool::new("past", "", past));

    assert_eq!(turn(agent, "Go").await.status, Status::Completed);
    assert_has(&results(&model)[2], "at most ten years");
}

#[tokio::test]
async fn a_person_can_wake_a_sleeper() {
    let model = ScriptedModel::new().call("sleep", json!({"seconds": 86_400})).say("Awake.");
    let world = World::new();
    let call = waiting(&turn(world.agent(&model).tool(sleep()), "Wait").await);

    let outcome = resume(world.agent(&model).tool(sleep()), Resume::new().approve(call)).await;

    assert_eq!(outcome.text, "Awake.");
}

#[tokio::test]
async fn an_approval_that_comes_after_its_deadline_runs_nothing() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
    let agent =
        || world.agent(&model).tool(world.tool("pay").needs_approval().approval_timeout(DAY));
    let asked = turn(agent(), "Pay").await;
    assert!(asked.due_ms.is_some());
    world.pass_deadlines().await;

    assert_has(
        &refusal(agent(), Resume::new().approve(waiting(&asked))).await,
        "past its deadline",
    );
    let outcome = resume(agent(), Resume::new().approve_all()).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 0));
    assert_has(&results(&model)[0], "Nobody approved this call before its deadline");
    assert!(world.decisions().await[0].expired);
}

#[tokio::test]
async fn the_agents_deadline_holds_for_a_tasks_question() {
    let (world, inner) = (
        World::new(),
        ScriptedModel::new().call("ask_user", json!({"question": "?"})).then(complete("None.")),
    );
    let model = ScriptedModel::new().call("clerk", json!({"request": "Ask"})).say(".");
    let agent = || {
        let clerk = Agent::builder(inner.clone()).name("clerk").task(Task::new()).tool(ask_user());
        world.agent(&model).delegate(clerk.build().unwrap()).pause_timeout(DAY)
    };
    assert!(turn(agent(), "Go").await.due_ms.is_some());
    world.pass_deadlines().await;

    assert_eq!(resume(agent(), Resume::new()).await.status, Status::Completed);
    assert_has(&results(&inner)[0], "Nobody answered before the deadline");
}

#[tokio::test]
async fn a_recorded_decision_runs_nothing_and_makes_the_session_due() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
    let call = waiting(&turn(world.payer(&model), "Pay").await);
    let session = world.payer(&model).build().unwrap().session("s");

    session.record(Resume::new().approve(&call)).await.unwrap();

    let ending = world.ending().await;
    assert!(ending.due_ms.is_some() && ending.waiting.is_empty() && world.effects.all().is_empty());
    assert!(session.record(Resume::new().deny(&call)).await.is_err());
    assert_eq!(resume(world.payer(&model), Resume::new()).await.status, Status::Completed);
    assert_eq!(world.effects.all(), ["a"]);
}

#[tokio::test]
async fn a_decision_is_stored_while_a_tool_of_the_same_run_is_busy() {
    let world = World::new();
    let model = ScriptedModel::new().then(calls(&[("send", "slow"), ("pay", "b")])).say(".");
    let agent = || {
        let pay = world.tool("pay").needs_approval().parallel_safe();
        world.agent(&model).tool(world.send().parallel_safe()).tool(pay).build().unwrap()
    };
    let mut run = agent().session("s").run("Go");
    let call = loop {
        if let RunEvent::Event(event) = run.next().await.unwrap().unwrap()
            && let EventKind::ApprovalRequested(request) = &event.kind
        {
            break request.call.id.clone();
        }
    };
    let other = agent().session("s");

    let refused = other.record(Resume::new().approve_with(&call, json!({"to": 1}))).await;
    other.record(Resume::new().approve_with(&call, to("c"))).await.unwrap();

    assert_has(&refused.unwrap_err().to_string(), "In `to`");
    assert_eq!(world.decisions().await.len(), 1);
    world.release(1);
    assert_eq!(run.await.unwrap().status, Status::Completed);
    assert_eq!(world.effects.all(), ["slow", "c"]);
}
