use std::time::Duration;

use crate::fixture::*;

/// `look` sees the number of effects so far.
fn agent(world: &World, model: &ScriptedModel, approval: bool) -> AgentBuilder {
    let effects = world.effects.clone();
    let look = FnTool::new("look", "", move |_: To, _| std::future::ready(Ok(effects.all().len())));
    let close = world.tool("close").target("to").needs_witness();
    let close = if approval { close.needs_approval() } else { close };
    world.agent(model).tool(look.target("/to").observes()).tool(close).tool(world.send())
}

#[tokio::test]
async fn a_bound_run_refuses_any_other_target() {
    let world = World::new();
    let model =
        ScriptedModel::new().then(calls(&[("aim", "b"), ("aim", "a"), ("send", "free")])).say(".");
    let agent = world.agent(&model).tool(world.tool("aim").target("to")).tool(world.send());

    turn(agent, Input::new("Go").target("a")).await;

    assert_eq!(world.effects.all(), ["a", "free"]);
    assert_has(&results(&model)[0], r#"only on the target \"a\""#);
}

#[tokio::test]
async fn a_witness_is_for_one_target_one_call_and_the_next_response() {
    let (look, close) = (("look", "a"), ("close", "a"));
    for (responses, closed) in [
        (vec![vec![look], vec![close]], 1),
        (vec![vec![close]], 0),
        (vec![vec![("look", "b")], vec![close]], 0),
        (vec![vec![look, close]], 0),
        (vec![vec![look], vec![("look", "b")], vec![close]], 0),
        (vec![vec![look], vec![close, close]], 1),
        (vec![vec![look], vec![close], vec![look], vec![close]], 2),
    ] {
        let world = World::new();
        let model = responses.iter().fold(ScriptedModel::new(), |m, r| m.then(calls(r))).say(".");

        turn(agent(&world, &model, false), "Go").await;

        assert_eq!(world.effects.all().len(), closed, "{responses:?}");
    }
}

#[tokio::test]
async fn a_witness_expires() {
    let world = World::new();
    let model = ScriptedModel::new().call("look", to("a")).call("close", to("a")).say(".");

    turn(agent(&world, &model, false).witness_lifetime(Duration::ZERO), "Go").await;

    assert_has(&results(&model)[1], "observed too long ago");
    assert!(
        agent(&world, &model, false).witness_lifetime(Duration::from_secs(11)).build().is_err()
    );
}

#[tokio::test]
async fn after_a_slow_approval_the_target_is_observed_again_and_must_be_unchanged() {
    for changed in [false, true] {
        let world = World::new();
        let model = ScriptedModel::new().call("look", to("a")).call("close", to("a")).say(".");
        assert_eq!(turn(agent(&world, &model, true), "Go").await.status, Status::Waiting);
        if changed {
            world.effects.add("meanwhile");
        }

        let late = agent(&world, &model, true).witness_lifetime(Duration::ZERO);
        resume(late, Resume::new().approve_all()).await;

        let looks = world.receipts().await.iter().filter(|r| r.witness.is_some()).count();
        assert_eq!((looks, world.effects.all().contains(&"a".into())), (2, !changed));
        assert_eq!(results(&model)[1].contains("has changed"), changed);
    }
}

#[tokio::test]
async fn the_gates_second_look_is_no_repeat_of_the_models() {
    let world = World::new();
    let model = ScriptedModel::new().call("look", to("a")).call("look", to("a"));
    let model = model.call("close", to("a")).then(complete("."));
    let task = || agent(&world, &model, true).task(Task::new());
    turn(task(), "Go").await;

    resume(task().witness_lifetime(Duration::ZERO), Resume::new().approve_all()).await;

    assert_eq!(world.effects.all(), ["a"]);
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_not_entered_again_on_its_old_witness() {
    let world = World::new();
    let model = ScriptedModel::new().call("look", to("slow")).call("set", to("slow")).say(".");
    let set = || world.tool("set").idempotent().target("to").needs_witness();
    world.crash(agent(&world, &model, false).tool(set()), "Go");
    world.release(1);

    let outcome = resume(agent(&world, &model, false).tool(set()), Resume::new()).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Uncertain, 1));
}
