//! Which calls count as another attempt at an effect, and what an approval of one covers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use adk_core::{ModelError, tool::ReadBack};

use crate::fixture::*;

/// An idempotent tool that notes its keys.
fn put(keys: &Notes) -> FnTool<To> {
    let keys = keys.clone();
    let put = FnTool::new("put", "", move |_: To, context| {
        keys.add(context.idempotency_key());
        async { Ok("stored") }
    });
    put.idempotent()
}

/// A `send` whose read-back says `answer` once the flag is set, and cannot tell before.
fn checked(world: &World, answer: ReadBack) -> (impl Fn() -> FnTool<To>, Arc<AtomicBool>) {
    let (world, knows) = (world.clone(), Arc::new(AtomicBool::new(false)));
    let flag = knows.clone();
    let tool = move || {
        let (answer, knows) = (answer.clone(), knows.clone());
        world.send().with_read_back(move |_, _| {
            std::future::ready(if knows.load(SeqCst) { answer.clone() } else { ReadBack::Unknown })
        })
    };
    (tool, flag)
}

#[tokio::test]
async fn an_idempotent_call_keeps_its_key_after_an_interruption_and_in_a_narrowed_run() {
    for narrowed in [false, true] {
        let (world, keys) = (World::new(), Notes::default());
        let model = ScriptedModel::new().call("put", to("a"));
        let model = match narrowed {
            true => model.call("send", to("lost")),
            false => model.fail(ModelError::Unfinished),
        };
        let model = model.call("put", to("a")).say(".");
        let session =
            world.agent(&model).tool(put(&keys)).tool(world.send()).build().unwrap().session("s");

        if session.run("Go").await.is_err() {
            session.resume(Resume::new()).await.unwrap();
        }

        assert_eq!(keys.all(), [keys.all()[0].clone(), keys.all()[0].clone()]);
    }
}

#[tokio::test]
async fn a_failure_after_a_crash_does_not_deny_the_attempt_before_it() {
    let (world, model) = (World::new(), ScriptedModel::new().call("put", to("slow")).say("."));
    world.crash(world.agent(&model).tool(world.tool("put").idempotent()), "Go");
    let down = FnTool::new("put", "", |_: To, _| async { Err::<(), _>(ToolError::failed("down")) });

    let outcome = resume(world.agent(&model).tool(down.idempotent()), Resume::new()).await;

    assert_eq!(outcome.status, Status::Uncertain);
}

#[tokio::test]
async fn waiting_for_an_approval_does_not_turn_a_later_repeat_into_a_replay() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("send", to("a"))
        .call("pay", to("b"))
        .call("send", to("a"))
        .say(".");
    let agent = || world.agent(&model).tool(world.send()).tool(world.tool("pay").needs_approval());
    turn(agent(), "Go").await;

    resume(agent(), Resume::new().approve_all()).await;

    assert_eq!(world.effects.all(), ["a", "b", "a"]);
}

#[tokio::test]
async fn an_approval_does_not_cover_a_doubt_that_arose_after_it() {
    let (world, model) = (World::new(), ScriptedModel::new().then(calls(&[("pay", "lost"); 2])));
    let agent = || world.agent(&model).tool(world.tool("pay").needs_approval());
    assert_eq!(turn(agent(), "Go").await.waiting.len(), 2);

    let outcome = resume(agent(), Resume::new().approve_all()).await;

    assert_eq!(outcome.waiting[0].repeats.as_ref(), Some(&outcome.uncertain[0]));
    assert_eq!(world.effects.all(), ["lost"]);
}

#[tokio::test]
async fn settling_a_doubt_answers_the_question_about_its_repeat() {
    for (happened, approves, effects) in [(true, false, 1), (false, false, 2), (true, true, 2)] {
        let world = World::new();
        let model = ScriptedModel::new().call("send", to("lost")).call("send", to("lost")).say(".");
        let agent = || world.agent(&model).tool(world.send());
        let doubt = turn(agent(), "Go").await.uncertain.remove(0);

        let said = Resume::new().settle(doubt, happened);
        let outcome = resume(agent(), if approves { said.approve_all() } else { said }).await;

        assert_eq!((outcome.waiting.len(), world.effects.all().len()), (0, effects));
    }
}

#[tokio::test]
async fn an_approved_repeat_is_dropped_if_the_read_back_has_found_the_first_meanwhile() {
    let world = World::new();
    let model = ScriptedModel::new().call("send", to("lost")).call("send", to("lost"));
    let model = model.call("send", to("lost")).say(".");
    let (send, knows) = checked(&world, ReadBack::Found("there".into()));
    turn(world.agent(&model).tool(send()), "Go").await;
    knows.store(true, SeqCst);

    let outcome = resume(world.agent(&model).tool(send()), Resume::new().approve_all()).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 1));
    assert_has(&results(&model)[1], "did take effect");
    assert_has(&results(&model)[2], "was not run again");
}

#[tokio::test]
async fn an_effect_that_is_absent_later_stays_in_doubt() {
    let world = World::new();
    let model = ScriptedModel::new().call("send", to("lost")).say("Hm.").call("send", to("lost"));
    let (send, knows) = checked(&world, ReadBack::Absent);
    turn(world.agent(&model).tool(send()), "Go").await;
    knows.store(true, SeqCst);

    let outcome = turn(world.agent(&model).tool(send()), "Again").await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Waiting, 1));
}
