//! After an interruption: which calls are answered from the log, which run, and which wait.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use adk_core::{ModelError, ToolContext};

use crate::fixture::*;

fn busy() -> ModelError {
    ModelError::status(429, "busy", None)
}

/// Plays `before`, a model error and `after`, and returns how the resumed run ended.
async fn interrupted(
    world: &World,
    tools: impl Fn(AgentBuilder) -> AgentBuilder,
    before: Vec<ModelResponse>,
    after: Vec<ModelResponse>,
) -> (adk_runner::Session, Outcome) {
    let mut model = ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Done.")));
    for response in before {
        model = model.then(response);
    }
    model = model.fail(busy());
    for response in after {
        model = model.then(response);
    }
    let session = tools(world.agent(&model)).build().unwrap().session("s");
    assert_eq!(session.run("Go").await, Err(RunError::Model(busy())));
    let outcome = session.resume(Resume::new()).await.unwrap();
    (session, outcome)
}

fn sends(responses: &str) -> Vec<ModelResponse> {
    let response = |names: &str| calls(&names.split(' ').map(|n| ("send", n)).collect::<Vec<_>>());
    responses.split(", ").map(response).collect()
}

fn scripts(responses: &str) -> Vec<ModelResponse> {
    responses.split(", ").map(|names| calls(&[("script", names)])).collect()
}

fn with_scripts(world: &World) -> impl Fn(AgentBuilder) -> AgentBuilder {
    |agent| agent.tool(script()).tool(world.send()).tool(world.tool("pay"))
}

#[tokio::test]
async fn the_log_answers_only_what_is_surely_a_retry() {
    use Status::{Completed, Waiting};
    for (before, after, status, effects) in [
        (sends("on"), sends("on"), Completed, "on"),
        (sends("on, off"), sends("off"), Completed, "on off"),
        (sends("on off"), sends("on off"), Completed, "on off"),
        (sends("on off"), sends("on off new"), Completed, "on off new"),
        (sends("on, off"), sends("on"), Waiting, "on off"),
        (sends("on off"), sends("off on"), Waiting, "on off"),
        (sends("on off"), sends("on new off"), Waiting, "on off"),
        (sends("on, off"), sends("on off"), Waiting, "on off"),
        (sends("on"), sends("off, on"), Waiting, "on off"),
        (sends("add, add"), sends("add"), Waiting, "add add"),
        (sends("add"), sends("add add"), Waiting, "add"),
        (sends("add"), sends("add, add"), Waiting, "add"),
        (sends("a"), sends("b, b"), Completed, "a b b"),
        (scripts("a b"), scripts("a b"), Completed, "a b"),
        (scripts("add add"), scripts("add add"), Completed, "add add"),
        (scripts("a b"), scripts("a b c"), Waiting, "a b"),
        (scripts("on, off"), scripts("on"), Waiting, "on off"),
        (scripts("add, add"), scripts("add"), Waiting, "add add"),
        (scripts("a"), sends("a"), Waiting, "a"),
        (sends("a"), scripts("a"), Waiting, "a"),
    ] {
        let (world, case) = (World::new(), format!("{before:?}, then {after:?}"));

        let (_, outcome) = interrupted(&world, with_scripts(&world), before, after).await;

        assert_eq!((outcome.status, &*world.effects.all().join(" ")), (status, effects), "{case}");
    }
}

#[tokio::test]
async fn an_unclear_repeat_runs_if_approved_and_gets_the_stored_result_if_denied() {
    for (answer, effects) in
        [(Resume::new().approve_all(), "a a b"), (Resume::new().deny_all(), "a b")]
    {
        let world = World::new();
        let (session, waiting) =
            interrupted(&world, with_scripts(&world), scripts("a"), scripts("a b")).await;
        let first = world.receipts().await.remove(0).result.call;
        assert_eq!(waiting.waiting[0].repeats, Some(first));

        let outcome = session.resume(answer).await.unwrap();

        assert_eq!((outcome.status, &*world.effects.all().join(" ")), (Status::Completed, effects));
    }
}

#[tokio::test]
async fn once_a_repeat_is_approved_the_model_may_go_on_repeating_it() {
    let world = World::new();
    let (session, _) =
        interrupted(&world, with_scripts(&world), sends("add, add"), sends("add, add, add")).await;

    let outcome = session.resume(Resume::new().approve_all()).await.unwrap();

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 5));
}

#[tokio::test]
async fn an_idempotent_call_after_another_effect_does_not_get_the_old_key() {
    let (world, keys) = (World::new(), Notes::default());
    let tools = |agent: AgentBuilder| {
        let keys = keys.clone();
        let put = FnTool::new("send", "", move |_: To, context: ToolContext| {
            keys.add(context.idempotency_key());
            async { Ok("stored") }
        });
        agent.tool(put.idempotent())
    };
    let (session, waiting) = interrupted(&world, tools, sends("on, off"), sends("on")).await;
    assert_eq!(waiting.status, Status::Waiting);

    session.resume(Resume::new().approve_all()).await.unwrap();

    assert_ne!(keys.all()[0], keys.all()[2]);
}

#[tokio::test]
async fn an_approved_retry_of_an_idempotent_call_keeps_its_key() {
    let (world, keys) = (World::new(), Notes::default());
    let put = FnTool::new("put", "", {
        let keys = keys.clone();
        move |_: To, context: ToolContext| {
            keys.add(context.idempotency_key());
            async { Ok("stored") }
        }
    });
    let model =
        ScriptedModel::new().call("put", to("a")).fail(busy()).call("put", to("a")).say(".");
    let session = world.agent(&model).tool(put.idempotent().needs_approval());
    let session = session.build().unwrap().session("s");
    session.run("Go").await.unwrap();

    session.resume(Resume::new().approve_all()).await.unwrap_err();
    session.resume(Resume::new()).await.unwrap();
    session.resume(Resume::new().approve_all()).await.unwrap();

    assert_eq!(keys.all(), [keys.all()[0].clone(), keys.all()[0].clone()]);
}

#[tokio::test]
async fn a_script_that_reads_something_else_this_time_is_no_sure_retry() {
    let world = World::new();
    let tools = |agent: AgentBuilder| {
        let reads = Arc::new(AtomicUsize::new(0));
        let count = FnTool::new("count", "", move |(): (), _| {
            std::future::ready(Ok(reads.fetch_add(1, SeqCst)))
        });
        let script = FnTool::new("script", "", |_: To, context: ToolContext| async move {
            context.call_tool("1", "count", json!({})).await?;
            Ok(context.call_tool("2", "send", to("add")).await?.content)
        });
        agent
            .tool(script.read_only().calls(["count", "send"]))
            .tool(count.read_only())
            .tool(world.send())
    };

    let (_, outcome) = interrupted(&world, tools, scripts("x"), scripts("x")).await;

    assert_eq!(outcome.status, Status::Waiting);
}

#[tokio::test]
async fn calls_from_before_a_kill_are_no_retries() {
    let world = World::new();
    let response = calls(&[("send", "add"), ("look", "slow"), ("send", "add"), ("send", "add")]);
    let model = ScriptedModel::new().then(response).say(".");
    let agent = || world.agent(&model).tool(world.send()).tool(world.tool("look").read_only());
    world.crash(agent(), "Go");
    world.release(1);

    assert_eq!(resume(agent(), Resume::new()).await.status, Status::Completed);

    assert_eq!(world.effects.all().iter().filter(|name| *name == "add").count(), 3);
}

#[tokio::test]
async fn settling_the_first_of_two_identical_calls_does_not_drop_the_second() {
    let world = World::new();
    let model = ScriptedModel::new().then(calls(&[("send", "slow"); 2])).say(".");
    let agent = || world.agent(&model).tool(world.send());
    world.crash(agent(), "Go");
    world.release(1);
    let doubt = resume(agent(), Resume::new()).await.uncertain.remove(0);

    let outcome = resume(agent(), Resume::new().settle(doubt, true)).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 2));
}

#[tokio::test]
async fn a_settled_call_returns_to_the_script_that_is_run_again() {
    for rerun in ["a slow c", "slow c"] {
        let world = World::new();
        let model = ScriptedModel::new().call("script", to("a slow c")).call("script", to(rerun));
        let model = model.say(".");
        let agent = || with_scripts(&world)(world.agent(&model));
        world.crash(agent(), "Go");
        let doubt = resume(agent(), Resume::new()).await.uncertain.remove(0);

        let outcome = resume(agent(), Resume::new().settle(doubt, true)).await;

        assert_eq!(
            (outcome.status, world.effects.all().join(" ")),
            (Status::Completed, "a slow c".into())
        );
        assert_has(&results(&model)[1], "finished");
    }
}

#[tokio::test]
async fn a_task_that_takes_over_from_a_failed_one_does_not_repeat_its_effect_unasked() {
    let world = World::new();
    let failed = json!({"status": "failed", "summary": "No luck."});
    let clerk = ScriptedModel::new().call("send", to("a")).call("task_complete", failed);
    let clerk = Agent::builder(clerk.call("send", to("a"))).name("clerk").task(Task::new());
    let boss =
        ScriptedModel::from_fn(|_| Ok(ModelResponse::calls([("clerk", json!({"request": "Go"}))])));

    let outcome =
        turn(world.agent(&boss).delegate(clerk.tool(world.send()).build().unwrap()), "Go").await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Waiting, 1));
}

#[tokio::test]
async fn a_script_that_takes_another_path_this_time_is_no_sure_retry() {
    let world = World::new();
    let tools = |agent: AgentBuilder| {
        let runs = Arc::new(AtomicUsize::new(0));
        let script = FnTool::new("script", "", move |_: To, context: ToolContext| {
            let item = runs.fetch_add(1, SeqCst).to_string();
            async move {
                context.call_tool("1", "send", to(&item)).await?;
                Ok(context.call_tool("2", "send", to("commit")).await?.content)
            }
        });
        agent.tool(script.read_only().calls(["send"])).tool(world.send())
    };

    let (_, outcome) = interrupted(&world, tools, scripts("x"), scripts("x")).await;

    assert_eq!((outcome.status, &*world.effects.all().join(" ")), (Status::Waiting, "0 commit 1"));
}

#[tokio::test]
async fn a_script_that_was_cut_short_repeats_nothing_when_it_is_run_again() {
    let world = World::new();
    let model =
        ScriptedModel::new().call("script", to("a refused")).call("script", to("a refused"));
    let model = model.say(".");

    turn(with_scripts(&world)(world.agent(&model)), "Go").await;

    assert_eq!(world.effects.all(), ["a", "refused", "refused"]);
    assert_has(&results(&model)[1], r#"a\"}","outcome":"had happened before"#);
}
