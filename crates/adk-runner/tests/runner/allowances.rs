//! Standing approvals.

use adk_core::event::Coverage;
use adk_runner::Window;

use crate::fixture::*;

fn allow(covers: Coverage) -> Resume {
    Resume::new().allow("pay", covers)
}

#[tokio::test]
async fn one_for_a_turn_covers_what_waits_and_what_follows_until_the_next_message() {
    let world = World::new();
    let model = ScriptedModel::new().call("script", to("$a $b $c")).say(".").call("pay", to("d"));
    let agent = || world.payer(&model).tool(script());
    turn(agent(), "Go").await;

    let outcome = resume(agent(), allow(Coverage::Turn).by("desk 4")).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 3));
    let events = world.events().await;
    let allowed = events.iter().find(|event| matches!(event.kind, EventKind::Allowed(_))).unwrap();
    let covered = |event: &&std::sync::Arc<Event>| matches!(&event.kind, EventKind::Started(started) if started.approved_by == Some(allowed.seq));
    assert_eq!(events.iter().filter(covered).count(), 2);
    assert_eq!(turn(agent(), "More").await.status, Status::Waiting);
}

#[tokio::test]
async fn one_for_a_session_outlasts_the_window_until_it_is_withdrawn() {
    let world = World::new();
    let model = ScriptedModel::from_fn(|request| {
        let last = request.messages.last().unwrap();
        Ok(match last.results().next() {
            Some(_) => ModelResponse::text("Paid."),
            None => calls(&[("pay", last.text().lines().last().unwrap())]),
        })
    });
    let agent = || world.payer(&model).window(Window::default().exchanges(2, 1));
    turn(agent(), "0").await;
    resume(agent(), allow(Coverage::Session)).await;

    for number in 1..6 {
        assert_eq!(turn(agent(), number.to_string()).await.status, Status::Completed);
    }
    assert!(!windows(&world.events().await).is_empty());
    resume(agent(), allow(Coverage::Nothing)).await;

    assert_eq!((turn(agent(), "6").await.status, world.effects.all().len()), (Status::Waiting, 6));
}

#[tokio::test]
async fn it_never_covers_a_repeat_or_a_call_after_an_uncertain_one() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("pay", to("lost"))
        .call("pay", to("b"))
        .say(".")
        .call("pay", to("lost"));
    turn(world.payer(&model), "Go").await;

    let after_a_doubt = resume(world.payer(&model), allow(Coverage::Session)).await;
    assert_eq!(after_a_doubt.waiting[0].call.arguments, r#"{"to":"b"}"#);
    resume(world.payer(&model), Resume::new().deny_all()).await;
    let repeat = turn(world.payer(&model), "Again").await;

    assert!(repeat.waiting[0].repeats.is_some());
    assert_eq!(resume(world.payer(&model), allow(Coverage::Session)).await.waiting, repeat.waiting);
    assert_eq!(world.effects.all(), ["lost"]);
}

#[tokio::test]
async fn it_does_not_cover_an_idempotent_call_that_an_earlier_turn_left_uncertain() {
    let world = World::new();
    let model = ScriptedModel::new().call("pay", to("lost")).say(".").call("pay", to("lost"));
    let agent = || world.agent(&model).tool(world.tool("pay").idempotent().needs_approval());
    turn(agent(), "Go").await;
    resume(agent(), allow(Coverage::Session)).await;

    assert_eq!(turn(agent(), "Again").await.status, Status::Waiting);
    assert_eq!(world.effects.all(), ["lost"]);
}

#[tokio::test]
async fn it_does_not_answer_for_a_plugin() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")));
    let agent = || world.payer(&model).plugin(Guard("pay", CallDecision::Ask("too much".into())));
    turn(agent(), "Go").await;

    assert_eq!(resume(agent(), allow(Coverage::Session)).await.waiting[0].reason, "too much");
}

#[tokio::test]
async fn a_withdrawal_reaches_a_script_that_is_running() {
    let world = World::new();
    let model = ScriptedModel::new().call("script", to("$a slow $b"));
    let session = || world.payer(&model).tool(script()).build().unwrap().session("s");
    session().run("Go").await.unwrap();
    let run = tokio::spawn(session().resume(allow(Coverage::Turn)).outcome());
    world.entered().await;

    session().record(allow(Coverage::Nothing)).await.unwrap();
    world.release(1);

    assert_eq!(run.await.unwrap().unwrap().waiting[0].call.arguments, r#"{"to":"$b"}"#);
}

#[tokio::test]
async fn a_misspelt_tool_is_refused_and_a_fork_starts_without_any() {
    let (world, model) = (World::new(), ScriptedModel::new().say(".").call("pay", to("a")));
    turn(world.payer(&model), "Hello").await;
    resume(world.payer(&model), allow(Coverage::Session)).await;

    let misspelt = |covers| refusal(world.payer(&model), Resume::new().allow("pey", covers));
    assert_has(&misspelt(Coverage::Turn).await, "no tool \"pey\"");
    assert_has(&misspelt(Coverage::Nothing).await, "these have: [\"pay\"]");
    let fork = world.payer(&model).build().unwrap().session("s").fork("t", None).await.unwrap();
    assert_eq!(fork.run("Pay").await.unwrap().status, Status::Waiting);
}
