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

#[tokio::test]
async fn code_that_fails_can_be_corrected_and_keeps_its_finished_steps() {
    let world = World::new();
    let faulty = || {
        let faulty = Workflow::new("each", "", |_: String, flow: Flow| async move {
            flow.call::<()>("send", to("a")).await?;
            Err::<(), _>(ToolError::failed("a typo"))
        });
        running(&world, faulty)
    };
    for failed in [turn(faulty(), "Go.").await, resume(faulty(), Resume::new()).await] {
        assert_eq!((failed.reason, failed.is_resumable()), (Some(Reason::WorkflowFailed), true));
        assert_eq!(failed.detail, "the workflow `each` failed: a typo");
    }

    let outcome = resume(running(&world, version("a b")), Resume::new()).await;

    assert_eq!((outcome.status, &*world.effects.all().join(" ")), (Status::Completed, "a b"));
}

#[tokio::test]
async fn a_failure_ends_the_steps_that_wait_and_a_later_model_reads_of_it() {
    for other in ["pay", "send"] {
        let (world, model) = (World::new(), agreeable());
        let agent = || {
            let both = Workflow::new("both", "", move |_: String, flow: Flow| async move {
                let fails = async {
                    flow.call::<()>("send", to("a")).await?;
                    flow.call::<()>("send", to("refused")).await
                };
                tokio::try_join!(flow.call::<()>(other, to("b")), fails)
            });
            world.agent(&model).workflow(equipped(&world, both, clerk_model()))
        };
        turn(agent(), Input::new("Go.").workflow("both")).await;
        let effects = world.effects.all();

        let again = resume(agent(), Resume::new()).await;
        assert_eq!((again.reason, again.waiting.len()), (Some(Reason::WorkflowFailed), 0));
        turn(agent(), "What happened?").await;

        assert_has(&results(&model)[0], "no such address");
        assert_eq!(world.effects.all(), effects);
    }
}

#[tokio::test]
async fn a_workflow_that_was_cut_off_is_not_resumed_without_its_code() {
    let world = World::new();
    world.crash(running(&world, version("slow b")), "Go.");

    let why = refusal(world.agent(&agreeable()), Resume::new()).await;

    assert_has(&why, r#"the tool "each", which this agent does not have"#);
}

#[tokio::test]
async fn an_approved_call_of_a_task_whose_tool_is_gone_keeps_its_approval() {
    let world = World::new();
    let ask = || {
        Workflow::new("ask", "", |name: String, flow: Flow| async move {
            flow.agent::<String>("clerk", name).await
        })
    };
    turn(running(&world, ask()), "$a").await;
    let bare = Agent::builder(clerk_model()).name("clerk").task(Task::new()).build().unwrap();
    let bare = Agent::from_workflow(ask().agent(bare)).name("assistant").store(world.store.clone());

    assert_eq!(resume(bare, Resume::new().approve_all()).await.reason, Some(Reason::Mismatch));

    assert_eq!(resume(running(&world, ask()), Resume::new()).await.text, "$a");
    assert_eq!(world.effects.all(), ["$a"]);
}

#[tokio::test]
async fn a_read_that_fails_while_the_run_is_cancelled_is_made_again() {
    let world = World::new();
    let agent = |is_stopping: bool| {
        let slow = world.clone();
        let look = FnTool::new("look", "", move |(), context| {
            let slow = slow.send();
            async move {
                if is_stopping {
                    adk_core::Tool::call(&slow, to("slow"), context).await?;
                    return Err(ToolError::failed("the server has gone"));
                }
                Ok("seen")
            }
        });
        let read = Workflow::new("read", "", |_: String, flow: Flow| async move {
            flow.call::<String>("look", ()).await
        });
        running(&world, read.tool(look.read_only()))
    };
    let run = agent(true).build().unwrap().session("s").run("Go.");
    let (handle, outcome) = (run.handle(), tokio::spawn(run.outcome()));
    world.entered().await;
    handle.cancel();
    world.release(1);
    assert_eq!(outcome.await.unwrap().unwrap().status, Status::Cancelled);

    assert_eq!(resume(agent(false), Resume::new()).await.text, "seen");
}

#[tokio::test]
async fn two_kept_runs_of_a_workflow_each_go_on_as_workflows() {
    let (world, model) = (World::new(), ScriptedModel::new());
    let agent = || {
        let order = Workflow::new("order", "", |name: String, flow: Flow| async move {
            flow.call::<()>("pay", to("the fee")).await?;
            flow.call::<()>("send", to(&name)).await?;
            Ok([name])
        });
        world.agent(&model).workflow(equipped(&world, order, clerk_model()).unlisted())
    };
    let order = |name| Input::new(name).workflow("order").keep_waiting(true);
    let first = waiting(&turn(agent(), order("a")).await);
    let second = waiting(&turn(agent(), order("b")).await);

    let outcome = resume(agent(), Resume::new().approve(first)).await;
    assert_eq!(outcome.result, Some(json!(["a"])));
    let mut outcome = resume(agent(), Resume::new().approve(second)).await;
    // The fee of the other run was paid after this one had been asked about.
    assert_has(&outcome.waiting[0].reason, "in another turn");
    outcome = resume(agent(), Resume::new().approve_all()).await;

    assert_eq!(outcome.result, Some(json!(["b"])));
    assert_eq!(world.effects.all(), ["the fee", "a", "the fee", "b"]);
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_clarification_for_a_model_does_not_end_its_workflow_half_way() {
    let world = World::new();
    let both = Workflow::new("both", "", |_: String, flow: Flow| async move {
        flow.agent::<String>("clerk", "slow").await?;
        flow.agent::<String>("clerk", "b").await
    });
    let model = ScriptedModel::new().then(asks("both", &["Go."])).say("Done.");
    let agent = world.agent(&model).workflow(equipped(&world, both, clerk_model()));
    let run = agent.build().unwrap().session("s").run("Go.");
    let (handle, outcome) = (run.handle(), tokio::spawn(run.outcome()));
    world.entered().await;
    handle.steer("Be brief.").unwrap();
    world.release(1);

    assert_eq!(outcome.await.unwrap().unwrap().text, "Done.");
    assert_eq!(world.effects.all(), ["slow", "b"]);
    assert_has(&texts(&model).concat(), "Be brief.");
}
