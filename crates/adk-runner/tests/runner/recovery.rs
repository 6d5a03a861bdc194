use adk_core::{ModelError, StoreError, tool::ReadBack};

use crate::fixture::*;

#[tokio::test]
async fn a_new_turn_tells_the_model_what_the_crash_left() {
    let world = World::new();
    let model = ScriptedModel::new()
        .then(calls(&[("send", "a"), ("send", "slow"), ("send", "c")]))
        .say("Hi.");
    world.crash(world.agent(&model).tool(world.send()), "Send");

    let outcome = turn(world.agent(&model).tool(world.send()), "Hello?").await;

    use CallStatus::*;
    assert_eq!(world.statuses().await, [Returned, Interrupted, Undispatched]);
    assert_eq!(
        (outcome.status, world.effects.all()),
        (Status::Completed, vec!["a".into(), "slow".into()])
    );
    assert_has(&results(&model)[1], "not known whether it took effect");
    assert_has(&results(&model)[2], "was not run");
}

#[tokio::test]
async fn resuming_runs_what_never_started_and_enters_a_safe_call_again() {
    for idempotent in [false, true] {
        let world = World::new();
        let model =
            ScriptedModel::new().then(calls(&[("safe", "slow"), ("send", "b")])).say("Done.");
        let agent = || {
            let safe = world.tool("safe");
            world
                .agent(&model)
                .tool(if idempotent { safe.idempotent() } else { safe.read_only() })
                .tool(world.send())
        };
        world.crash(agent(), "Go");
        world.release(1);

        assert_eq!(resume(agent(), Resume::new()).await.status, Status::Completed);
        assert_eq!(world.effects.all(), ["slow", "slow", "b"]);
        assert_eq!(world.statuses().await, [CallStatus::Returned; 2]);
    }
}

#[tokio::test]
async fn a_resumed_run_gets_the_stored_result_and_a_new_turn_may_repeat_the_call() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("send", to("a"))
        .fail(ModelError::Unfinished)
        .call("send", to("a"))
        .say("Done.")
        .call("send", to("a"))
        .say("Again.");
    let session = world.agent(&model).tool(world.send()).build().unwrap().session("s");
    assert_eq!(session.run("Send").await, Err(RunError::Model(ModelError::Unfinished)));

    session.resume(Resume::new()).await.unwrap();

    assert_eq!(world.effects.all(), ["a"]);
    assert_has(&results(&model)[1], "was not run again");
    assert_has(&results(&model)[1], r#""sent":"a""#);
    session.run("Once more").await.unwrap();
    assert_eq!(world.effects.all(), ["a", "a"]);
}

#[tokio::test]
async fn a_call_settled_as_happened_is_not_run_again_and_one_that_did_not_happen_is() {
    for (happened, effects) in [(true, 1), (false, 2)] {
        let world = World::new();
        let model = ScriptedModel::new().call("send", to("slow")).call("send", to("slow")).say(".");
        world.crash(world.agent(&model).tool(world.send()), "Send");
        let EventKind::Started(started) = world.events().await.pop().unwrap().kind.clone() else {
            panic!()
        };
        world.release(1);

        let settle = Resume::new().settle(started.call.id, happened);
        let outcome = resume(world.agent(&model).tool(world.send()), settle).await;

        assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, effects));
    }
}

#[tokio::test]
async fn a_read_back_settles_what_a_crash_left() {
    let (world, model) = (World::new(), ScriptedModel::new().call("send", to("slow")).say("."));
    let send = || world.send().with_read_back(|To { to }, _| async { ReadBack::Found(to.into()) });
    world.crash(world.agent(&model).tool(send()), "Send");

    let outcome = resume(world.agent(&model).tool(send()), Resume::new()).await;

    assert_eq!((outcome.status, results(&model)), (Status::Completed, vec!["slow".into()]));
    assert_eq!(world.effects.all().len(), 1);
}

#[tokio::test]
async fn an_input_key_resumes_or_returns_its_turn() {
    let world = World::new();
    let model = ScriptedModel::new().call("look", to("slow")).say("First.").say("Second.");
    let agent = || world.agent(&model).tool(world.tool("look").read_only());
    let input = || Input::new("Look").key("order-1");
    world.crash(agent(), input());
    world.release(1);

    let resumed = turn(agent(), input()).await;
    assert_eq!(turn(agent(), input()).await, resumed);
    turn(agent(), "Something else").await;
    let events = world.events().await.len();

    assert_eq!((turn(agent(), input()).await, &*resumed.text), (resumed.clone(), "First."));
    assert_eq!((model.requests().len(), world.events().await.len()), (3, events));
    let other = agent().build().unwrap().session("s").run(Input::new("Other").key("order-1")).await;
    assert_has(&other.unwrap_err().to_string(), "different input");
}

#[tokio::test]
async fn a_second_writer_gets_a_conflict_before_any_effect_or_write() {
    let (world, model) = (World::new(), ScriptedModel::new().call("send", to("slow")).say("."));
    let session = || world.agent(&model).tool(world.send()).build().unwrap().session("s");
    let first = tokio::spawn(session().run("Send").outcome());
    world.entered().await;
    let events = world.events().await.len();

    assert_eq!(session().run("Me too").await, Err(RunError::Store(StoreError::Conflict(key()))));

    assert_eq!((world.events().await.len(), model.requests().len()), (events, 1));
    world.release(1);
    assert_eq!(first.await.unwrap().unwrap().status, Status::Completed);
}

#[tokio::test]
async fn an_agent_notices_turns_that_another_process_added_and_a_session_that_was_made_anew() {
    let (world, model) = (World::new(), ScriptedModel::from_fn(|_| Ok(ModelResponse::text("ok"))));
    let session = world.agent(&model).build().unwrap().session("s");
    session.run("one").await.unwrap();
    turn(world.agent(&model), "two").await;

    session.run("three").await.unwrap();
    assert_eq!(texts(&model), ["one", "ok", "two", "ok", "three"]);

    world.store.delete(&key()).await.unwrap();
    session.run("fresh").await.unwrap();
    assert_eq!(texts(&model), ["fresh"]);
}
