//! Whatever goes on after a kill also goes on after a cancellation, a stop or a model's error.

use std::time::Duration;

use adk_core::{
    ModelError, ToolContext,
    tool::{ReadBack, ToolErrorKind},
};
use adk_runner::{RunHandle, Session};

use crate::fixture::*;

/// Starts a turn, and acts on it while a slow call is running.
async fn during_a_slow_call(
    world: &World,
    session: &Session,
    act: impl FnOnce(&RunHandle),
) -> Outcome {
    let run = session.run("Go");
    let (handle, run) = (run.handle(), tokio::spawn(run.outcome()));
    world.entered().await;
    act(&handle);
    tokio::task::yield_now().await;
    world.release(1);
    run.await.unwrap().unwrap()
}

fn session(agent: AgentBuilder) -> Session {
    agent.build().unwrap().session("s")
}

fn clerk(world: &World, model: &ScriptedModel) -> Agent {
    let clerk = Agent::builder(model.clone()).name("clerk").task(Task::new());
    clerk.tool(world.send()).build().unwrap()
}

#[tokio::test]
async fn a_cancelled_batch_script_or_task_goes_on_where_it_was() {
    let batch = || calls(&[("send", "a"), ("send", "slow"), ("send", "c")]);
    let delegation = ModelResponse::calls([("clerk", json!({"request": "Send"}))]);
    for response in [batch(), calls(&[("script", "a slow c")]), delegation] {
        let (world, model) = (World::new(), ScriptedModel::new().then(response).say("Done."));
        let clerk = clerk(&world, &ScriptedModel::new().then(batch()).then(complete(".")));
        let agent = world.agent(&model).tool(script()).tool(world.send()).tool(world.tool("pay"));
        let session = session(agent.delegate(clerk));

        let cancelled = during_a_slow_call(&world, &session, RunHandle::cancel).await;
        assert_eq!((cancelled.status, world.effects.all().len()), (Status::Cancelled, 2));
        let outcome = session.resume(Resume::new()).await.unwrap();

        assert_eq!(
            (outcome.status, world.effects.all().join(" ")),
            (Status::Completed, "a slow c".into())
        );
    }
}

#[tokio::test]
async fn a_tool_that_swallows_the_cancellation_is_entered_again_all_the_same() {
    let (world, model) = (World::new(), ScriptedModel::new().call("careless", json!({})).say("."));
    let careless = FnTool::new("careless", "", |(): (), context: ToolContext| async move {
        for name in ["slow", "b", "c"] {
            let _ = context.call_tool(name, "send", to(name)).await;
        }
        Ok("finished")
    });
    let session =
        session(world.agent(&model).tool(careless.read_only().calls(["send"])).tool(world.send()));
    during_a_slow_call(&world, &session, RunHandle::cancel).await;

    session.resume(Resume::new()).await.unwrap();

    assert_eq!(world.effects.all(), ["slow", "b", "c"]);
}

#[tokio::test]
async fn a_mutating_caller_without_a_journal_is_entered_again_only_if_a_person_agrees() {
    for (keeps_its_place, status, effects) in
        [(false, Status::Waiting, "own slow"), (true, Status::Completed, "own slow b")]
    {
        let (world, model) = (World::new(), ScriptedModel::new().call("job", json!({})).say("."));
        let own = world.effects.clone();
        let job = FnTool::new("job", "", move |(): (), context: ToolContext| {
            let own = own.clone();
            async move {
                if !keeps_its_place {
                    own.add("own");
                } else if context.journal().read(0, 1).await?.is_empty() {
                    own.add("own");
                    context.journal().append(json!("begun")).await?;
                }
                context.call_tool("1", "send", to("slow")).await?;
                Ok(context.call_tool("2", "send", to("b")).await?.content)
            }
        });
        let session = session(world.agent(&model).tool(job.calls(["send"])).tool(world.send()));
        during_a_slow_call(&world, &session, RunHandle::cancel).await;

        let outcome = session.resume(Resume::new()).await.unwrap();

        assert_eq!((outcome.status, &*world.effects.all().join(" ")), (status, effects));
    }
}

#[tokio::test]
async fn a_new_turn_or_a_clarification_closes_what_a_cancellation_left_open() {
    for steers in [false, true] {
        let world = World::new();
        let model =
            ScriptedModel::new().then(calls(&[("script", "slow b"), ("send", "c")])).say(".");
        let session =
            session(world.agent(&model).tool(script()).tool(world.send()).tool(world.tool("pay")));
        let stop = |run: &RunHandle| {
            if steers {
                run.steer("Never mind").unwrap();
            }
            run.cancel();
        };
        during_a_slow_call(&world, &session, stop).await;

        if steers { session.resume(Resume::new()) } else { session.run("Never mind") }
            .await
            .unwrap();

        assert_eq!(world.effects.all(), ["slow"]);
        assert_has(&results(&model)[0], r#""outcome":"happened""#);
        assert_has(&results(&model)[1], "was not run");
    }
}

#[tokio::test]
async fn after_a_hard_stop_a_call_is_tried_again_or_read_back_as_after_a_kill() {
    type Declaration = fn(FnTool<To>) -> FnTool<To>;
    let absent: Declaration = |tool| tool.with_read_back(|_, _| async { ReadBack::Absent });
    let declarations: [(Declaration, usize, &str); 3] = [
        (FnTool::read_only, 0, "sent"),
        (FnTool::idempotent, 1, "sent"),
        (absent, 1, "did not take effect"),
    ];
    for (declare, uncertain, told) in declarations {
        let (world, model) = (World::new(), ScriptedModel::new().call("send", to("slow")).say("."));
        let session = session(world.agent(&model).tool(declare(world.send())));
        let run = session.run("Go");
        let (handle, run) = (run.handle(), tokio::spawn(run.outcome()));
        world.entered().await;
        handle.stop();
        assert_eq!(run.await.unwrap().unwrap().uncertain.len(), uncertain);
        world.release(1);

        assert_eq!(session.resume(Resume::new()).await.unwrap().status, Status::Completed);

        assert_has(&results(&model)[0], told);
    }
}

#[tokio::test]
async fn an_error_of_a_tasks_model_leaves_the_whole_turn_resumable() {
    let overflow = ModelError::ContextOverflow { tokens: None, limit: None };
    for error in [ModelError::status(429, "busy", None), overflow] {
        let world = World::new();
        let model =
            ScriptedModel::new().call("send", to("a")).fail(error.clone()).then(complete("."));
        let both = [("clerk", json!({"request": "Send"})), ("send", to("b"))];
        let boss = ScriptedModel::new().then(ModelResponse::calls(both)).say("Done.");
        let session =
            session(world.agent(&boss).tool(world.send()).delegate(clerk(&world, &model)));

        assert_eq!(session.run("Go").await, Err(RunError::Model(error)));
        assert_eq!((boss.requests().len(), world.effects.all().len()), (1, 1));
        let outcome = session.resume(Resume::new()).await.unwrap();

        assert_eq!(
            (outcome.status, world.effects.all().concat()),
            (Status::Completed, "ab".into())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_the_time_budget_cannot_be_caught_and_retried() {
    let (world, model) = (World::new(), ScriptedModel::new().call("stubborn", json!({})));
    let seen = Notes::default();
    let stubborn = FnTool::new("stubborn", "", {
        let seen = seen.clone();
        move |(): (), context: ToolContext| {
            let seen = seen.clone();
            async move {
                tokio::time::sleep(Duration::from_secs(9)).await;
                let error = context.call_tool("1", "send", to("a")).await.unwrap_err();
                seen.add((error.kind() == ToolErrorKind::Suspended).to_string());
                Err::<(), _>(error)
            }
        }
    });
    let agent = world.agent(&model).tool(stubborn.read_only().calls(["send"])).tool(world.send());

    let outcome = turn(agent.budget(Budget::default().time(Duration::from_secs(5))), "Go").await;

    assert_eq!((outcome.reason, seen.all()), (Some(Reason::TimeBudget), vec!["true".into()]));
    assert_eq!(world.statuses().await, [CallStatus::Interrupted]);
}

/// Waits in its first completion check, as a slow call does.
struct SlowCheck(World);

#[async_trait]
impl Plugin for SlowCheck {
    async fn check_completion(&self, _: &RunContext, _: &Completion<'_>) -> Verdict {
        if self.0.effects.all().is_empty() {
            let _ = adk_core::Tool::call(&self.0.send(), to("slow"), ToolContext::detached()).await;
        }
        Verdict::Accept
    }
}

#[tokio::test]
async fn a_cancellation_during_a_completion_check_is_no_rejection() {
    for is_task in [false, true] {
        let answer =
            move |_: &_| Ok(if is_task { complete("Done.") } else { ModelResponse::text("Done.") });
        let (world, model) = (World::new(), ScriptedModel::from_fn(answer));
        let agent = world.agent(&model).plugin(SlowCheck(world.clone()));
        let session = session(if is_task { agent.task(Task::new()) } else { agent });
        let run = session.run("Go");
        let (handle, run) = (run.handle(), tokio::spawn(run.outcome()));
        world.entered().await;

        handle.cancel();

        assert_eq!(run.await.unwrap().unwrap().status, Status::Cancelled);
        assert_eq!(session.resume(Resume::new()).await.unwrap().text, "Done.");
        assert!(!format!("{:?}", world.events().await).contains("not accepted"));
    }
}

#[tokio::test]
async fn a_mutating_call_that_is_given_up_while_suspended_is_uncertain() {
    let (world, model) = (World::new(), ScriptedModel::from_fn(|_| Ok(calls(&[("job", "a")]))));
    let agent = || {
        let jobs = world.effects.clone();
        let job = FnTool::new("job", "", move |To { to }, context: ToolContext| {
            jobs.add(to);
            async move { context.confirm("keep", "Keep the job?").await }
        });
        world.agent(&model).tool(job)
    };
    turn(agent(), "Start a job").await;

    let outcome = turn(agent(), "Any news?").await;

    assert_eq!(world.effects.all().len(), 1);
    assert_has(&outcome.waiting[0].reason, "may already have taken effect");
}

#[tokio::test]
async fn a_task_whose_request_is_refused_twice_fails_and_a_busy_one_pauses_again() {
    for (status, goes_on) in [(400, true), (429, false)] {
        let (world, error) = (World::new(), ModelError::status(status, "no", None));
        let model = ScriptedModel::new().fail(error.clone()).fail(error);
        let boss = ScriptedModel::new().call("clerk", json!({"request": "Send"})).say("It failed.");
        let session = session(world.agent(&boss).delegate(clerk(&world, &model)));
        session.run("Go").await.unwrap_err();

        assert_eq!(session.resume(Resume::new()).await.is_ok(), goes_on);
    }
}
