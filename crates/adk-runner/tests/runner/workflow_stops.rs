//! A workflow that is stopped, or whose code changes while it waits.

use adk_core::{ModelError, tool::ReadBack};
use adk_runner::{Flow, Workflow};

use crate::{
    fixture::*,
    workflows::{equipped, one_by_one, running},
};

/// One version of a workflow's code, which ignores its input.
fn version(names: &'static str) -> Workflow {
    Workflow::new("each", "", move |_: String, flow: Flow| async move {
        for name in names.split(' ') {
            flow.call::<()>(if name.starts_with('$') { "pay" } else { "send" }, to(name)).await?;
        }
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn code_that_changes_after_the_waiting_step_keeps_the_steps_so_far() {
    let world = World::new();
    turn(running(&world, version("a $b c")), "Go.").await;

    let outcome = resume(running(&world, version("a $b d e")), Resume::new().approve_all()).await;

    assert_eq!(outcome.status, Status::Completed);
    assert_eq!(world.effects.all(), ["a", "$b", "d", "e"]);
}

#[tokio::test(start_paused = true)]
async fn a_mismatch_runs_nothing_and_the_old_code_can_still_finish() {
    let cases = [
        (
            "x $b c",
            r#"took the step send {"to":"a"}, and now takes the step send {"to":"x"} instead"#,
        ),
        (
            "a $x c",
            r#"took the step pay {"to":"$b"}, and now takes the step pay {"to":"$x"} instead"#,
        ),
        ("x a $b c", r#"now takes the step send {"to":"x"} instead"#),
        ("$b c", r#"took the step send {"to":"a"}, and now does not"#),
        ("a", "and now ends without it"),
    ];
    for (edited, says) in cases {
        let world = World::new();
        turn(running(&world, version("a $b c")), "Go.").await;

        let stopped = resume(running(&world, version(edited)), Resume::new().approve_all()).await;
        assert_eq!(
            (stopped.reason, world.effects.all()),
            (Some(Reason::Mismatch), vec!["a".into()])
        );
        assert_has(&stopped.detail, says);

        let outcome = resume(running(&world, version("a $b c")), Resume::new()).await;
        assert_eq!(
            (outcome.status, world.effects.all().join(" ")),
            (Status::Completed, "a $b c".into())
        );
    }
}

#[tokio::test]
async fn a_waiting_step_whose_tool_is_gone_keeps_its_approval() {
    let world = World::new();
    turn(running(&world, version("$b")), "Go.").await;
    let bare = Agent::from_workflow(version("$b")).name("assistant").store(world.store.clone());

    assert_has(
        &resume(bare, Resume::new().approve_all()).await.detail,
        "no longer has the tool `pay`",
    );
    resume(running(&world, version("$b")), Resume::new()).await;
    assert_eq!(world.effects.all(), ["$b"]);
}

#[tokio::test]
async fn an_effect_that_a_crash_cut_off_waits_for_a_person_and_the_workflow_then_goes_on() {
    for (happened, effects) in [(true, "a slow b"), (false, "a slow slow b")] {
        let world = World::new();
        let agent = || running(&world, one_by_one());
        world.crash(agent(), "a slow b");
        world.release(1);

        let asked = resume(agent(), Resume::new()).await;
        assert_has(&asked.waiting[0].reason, "may already have taken effect");
        assert_eq!(world.effects.all(), ["a", "slow"]);

        let outcome = resume(agent(), Resume::new().settle(&asked.uncertain[0], happened)).await;
        assert_eq!((outcome.status, &*world.effects.all().join(" ")), (Status::Completed, effects));
    }
}

#[tokio::test]
async fn a_read_back_or_an_idempotent_tool_needs_no_person() {
    type Declare = fn(FnTool<To>) -> FnTool<To>;
    let cases: [(Declare, &str); 2] = [
        (|tool| tool.with_read_back(|_, _| async { ReadBack::Found(Value::Null) }), "slow b"),
        (FnTool::idempotent, "slow slow b"),
    ];
    for (declare, effects) in cases {
        let world = World::new();
        let agent = || {
            let workflow = one_by_one().tool(declare(world.send()));
            Agent::from_workflow(workflow).name("assistant").store(world.store.clone())
        };
        world.crash(agent(), "slow b");
        world.release(1);

        assert_eq!(resume(agent(), Resume::new()).await.status, Status::Completed);
        assert_eq!(world.effects.all().join(" "), effects);
    }
}

#[tokio::test]
async fn a_doubt_in_a_task_holds_the_next_steps_until_it_is_settled() {
    let world = World::new();
    let agent = || {
        let both = Workflow::new("both", "", |_: String, flow: Flow| async move {
            flow.agent::<String>("clerk", "lost").await?;
            flow.agent::<String>("clerk", "b").await
        });
        running(&world, both)
    };
    let held = turn(agent(), "Go.").await;
    assert_has(&held.waiting[0].reason, "settle that call");

    let outcome =
        resume(agent(), Resume::new().settle(&held.uncertain[0], true).approve_all()).await;

    assert_eq!((&*outcome.text, world.effects.all()), ("b", vec!["lost".into(), "b".into()]));
}

#[tokio::test]
async fn a_task_whose_model_failed_goes_on_while_another_step_still_waits() {
    let (world, clerks) = (World::new(), clerk_model().fail(ModelError::status(503, "busy", None)));
    let both = Workflow::new("both", "", |_: String, flow: Flow| async move {
        tokio::try_join!(flow.agent::<String>("clerk", "a"), flow.call::<()>("pay", to("b")))
    });
    let agent = Agent::from_workflow(equipped(&world, both, clerks)).build().unwrap();
    let session = agent.session("s");
    assert!(matches!(session.run("Go.").await, Err(RunError::Model(_))));

    assert_eq!(session.resume(Resume::new()).await.unwrap().waiting.len(), 1);
    assert_eq!(world.effects.all(), ["a"]);
}

#[tokio::test]
async fn a_cancelled_workflow_goes_on_where_it_was_and_takes_no_clarification() {
    let world = World::new();
    let session = running(&world, one_by_one()).build().unwrap().session("s");
    let run = session.run("slow b");
    let (handle, events) = (run.handle(), tokio::spawn(run.collect::<Vec<_>>()));
    world.entered().await;
    handle.steer("Stop that.").unwrap();
    handle.cancel();
    world.release(1);
    let events = events.await.unwrap();
    assert!(events.iter().any(|event| matches!(event, Ok(RunEvent::SteerRefused { .. }))));
    assert_eq!((world.ending().await.status, world.effects.all().len()), (Status::Cancelled, 1));

    assert_eq!(session.resume(Resume::new()).await.unwrap().text, "2");
    assert_eq!(world.effects.all(), ["slow", "b"]);
}
