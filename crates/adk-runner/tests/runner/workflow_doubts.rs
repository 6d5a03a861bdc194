//! An uncertain effect holds a whole workflow, so that no part of it is lost.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use adk_runner::{Flow, Workflow};
use futures_util::future::try_join_all;

use crate::{
    fixture::*,
    workflows::{equipped, one_by_one, running},
};

/// Has a clerk send to each word of its input, all at once, and then sends a receipt.
fn fan_out() -> Workflow {
    Workflow::new("all", "", |names: String, flow: Flow| async move {
        try_join_all(names.split(' ').map(|name| flow.agent::<String>("clerk", name))).await?;
        flow.call::<()>("send", to("receipt")).await
    })
}

/// A clerk that gives up on an error as the notices tell it to, and tries again if a person says so.
fn obedient_clerk() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let (name, last) = (request.messages[0].text(), request.messages.last().unwrap());
        Ok(match request.messages.len() {
            1 => calls(&[("send", &name)]),
            _ if last.text().contains("did not take effect") => calls(&[("send", "again")]),
            _ => complete("I have done what I could."),
        })
    })
}

#[tokio::test(start_paused = true)]
async fn a_doubt_in_one_task_holds_it_and_its_siblings_until_it_is_settled() {
    for (happened, effects) in [(true, "2b lost receipt"), (false, "2b again lost receipt")] {
        let world = World::new();
        let agent = || {
            let workflow = equipped(&world, fan_out(), Slow(obedient_clerk()));
            Agent::from_workflow(workflow).name("assistant").store(world.store.clone())
        };
        turn(agent(), "lost 2b").await;
        let held = resume(agent(), Resume::new()).await;
        assert_eq!((held.status, held.waiting.len()), (Status::Waiting, 0));
        assert_eq!(held.detail, "a workflow waits until the uncertain calls are settled");
        assert_eq!(world.effects.all(), ["lost"]);

        let outcome = resume(agent(), Resume::new().settle(&held.uncertain[0], happened)).await;

        let mut done = world.effects.all();
        assert_eq!((outcome.status, &**done.last().unwrap()), (Status::Completed, "receipt"));
        done.sort();
        assert_eq!(done.join(" "), effects);
    }
}

#[tokio::test]
async fn a_script_that_is_a_step_goes_on_after_its_uncertain_call() {
    let world = World::new();
    let agent = || {
        let scripted = Workflow::new("scripted", "", |names: String, flow: Flow| async move {
            flow.call::<String>("script", to(&names)).await
        });
        running(&world, scripted.tool(script()))
    };
    let held = turn(agent(), "a lost b").await;

    let outcome = resume(agent(), Resume::new().settle(&held.uncertain[0], true)).await;

    assert_eq!((&*outcome.text, &*world.effects.all().join(" ")), ("finished", "a lost b"));
}

#[tokio::test]
async fn a_kept_workflow_goes_on_when_its_doubt_is_settled() {
    let (world, model) = (World::new(), agreeable());
    let agent = || world.agent(&model).workflow(equipped(&world, fan_out(), obedient_clerk()));
    let held = turn(agent(), Input::new("lost").workflow("all")).await;
    turn(agent(), Input::new("Any news?").keep_waiting(true)).await;

    resume(agent(), Resume::new().settle(&held.uncertain[0], true)).await;

    assert_eq!(world.effects.all(), ["lost", "receipt"]);
}

#[tokio::test]
async fn an_effect_is_not_made_again_if_any_earlier_attempt_happened() {
    let world = World::new();
    let agent = || running(&world, one_by_one());
    turn(agent(), "lost b").await;
    let twice = resume(agent(), Resume::new().approve_all()).await.uncertain;

    let known = Resume::new().settle(&twice[0], true).settle(&twice[1], false);

    assert_eq!(resume(agent(), known).await.status, Status::Completed);
    assert_eq!(world.effects.all(), ["lost", "lost", "b"]);
}

#[tokio::test]
async fn to_deny_the_repeat_leaves_the_workflow_waiting_for_the_settlement() {
    let world = World::new();
    let agent = || running(&world, one_by_one());
    let asked = turn(agent(), "lost b").await;

    let denied = resume(agent(), Resume::new().deny(waiting(&asked))).await;
    assert_eq!((denied.status, denied.waiting.len()), (Status::Waiting, 0));

    let outcome = resume(agent(), Resume::new().settle(&denied.uncertain[0], true)).await;
    assert_eq!((outcome.status, &*world.effects.all().join(" ")), (Status::Completed, "lost b"));
}

#[tokio::test(start_paused = true)]
async fn steps_that_a_doubt_held_go_on_when_a_retry_ends_it() {
    let world = World::new();
    let has_failed = AtomicBool::new(false);
    let label = FnTool::new("label", "", move |(), _| {
        let is_first = !has_failed.swap(true, Ordering::Relaxed);
        async move {
            if is_first {
                return Err(ToolError::uncertain("it timed out"));
            }
            tokio::time::sleep(Duration::from_secs(5)).await;
            Ok(())
        }
    });
    let all = Workflow::new("all", "", |_: String, flow: Flow| async move {
        let (label, send) = (flow.call::<()>("label", ()), flow.call::<()>("send", to("a")));
        tokio::try_join!(label, send, flow.agent::<String>("clerk", "b"))
    });

    let outcome = turn(running(&world, all.tool(label.idempotent())), "Go.").await;

    assert_eq!((outcome.status, &*world.effects.all().join(" ")), (Status::Completed, "a b"));
}
