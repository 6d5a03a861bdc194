use std::time::Duration;

use adk_core::tool::ReadBack;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_timeout_a_panic_and_a_lost_connection_leave_an_effect_uncertain() {
    for (name, status, cause) in [
        ("slow", CallStatus::Interrupted, "deadline of 300s"),
        ("panic", CallStatus::Interrupted, "crashed"),
        ("lost", CallStatus::Error, "connection reset"),
    ] {
        let (world, model) = (World::new(), ScriptedModel::new().call("send", to(name)).say("Hm."));

        let outcome = turn(world.agent(&model).tool(world.send()), "Send").await;

        let receipt = world.receipts().await.remove(0);
        assert_eq!((receipt.status, receipt.uncertain), (status, true));
        assert_eq!(
            (outcome.status, outcome.uncertain),
            (Status::Uncertain, vec![receipt.result.call])
        );
        assert_has(&results(&model)[0], "not known whether it took effect");
        assert_has(&results(&model)[0], cause);
        assert!(!results(&model)[0].contains("secret detail"));
    }
}

#[tokio::test(start_paused = true)]
async fn ordinary_failures_leave_nothing_uncertain() {
    let world = World::new();
    let failing = [("look", "slow"), ("look", "panic"), ("look", "lost"), ("send", "refused")];
    let model = ScriptedModel::new().then(calls(&failing)).call("send", to("a")).say("Done.");
    let look = world.tool("look").read_only().timeout(Duration::from_secs(1));

    let outcome = turn(world.agent(&model).tool(look).tool(world.send()), "Go").await;

    assert_eq!(outcome.status, Status::Completed);
    assert_eq!(world.effects.all().last().unwrap(), "a");
    assert!(world.receipts().await.iter().all(|receipt| !receipt.in_doubt()));
}

#[tokio::test]
async fn repeating_an_uncertain_call_waits_for_a_person_in_this_turn_and_in_later_ones() {
    let world = World::new();
    let model = ScriptedModel::from_fn(|_| Ok(calls(&[("send", "lost")])));
    let agent = || world.agent(&model).tool(world.send());

    let first = turn(agent(), "Send").await;
    let later = turn(agent(), "Again").await;

    for outcome in [&first, &later] {
        assert_eq!(outcome.status, Status::Waiting);
        assert_has(&outcome.waiting[0].reason, &first.uncertain[0]);
    }
    assert_eq!(world.effects.all(), ["lost"]);
    assert_eq!(resume(agent(), Resume::new().approve_all()).await.status, Status::Waiting);
    assert_eq!(world.effects.all(), ["lost", "lost"]);
}

#[tokio::test]
async fn a_doubt_outlives_the_window() {
    let world = World::new();
    let model = ScriptedModel::new().call("send", to("lost")).say("Hm.");
    let model = (0..30).fold(model, |model, _| model.say("Yes.")).call("send", to("lost"));
    let agent = || world.agent(&model).tool(world.send()).window(adk_runner::Window::default());
    for _ in 0..31 {
        turn(agent(), "Go on").await;
    }

    assert_eq!(turn(agent(), "Send").await.status, Status::Waiting);
    assert_eq!((results(&model).len(), world.effects.all().len()), (0, 1));
}

#[tokio::test]
async fn the_model_is_told_of_a_doubt_that_the_window_leaves_behind() {
    let world = World::new();
    let model = ScriptedModel::new().call("send", to("slow")).say("One.").say("Two.");
    let window = adk_runner::Window::default().exchanges(2, 1).tokens(1_000, 500);
    let agent = || world.agent(&model).tool(world.send()).window(window);
    world.crash(agent(), "Send it. ".repeat(1_000));

    turn(agent(), "Well?").await;
    let live = texts(&model).remove(0);
    turn(agent(), "And?").await;

    assert_has(&live, "not known whether these earlier calls took effect: send call");
    assert_has(&live, r#"{"to":"slow"}"#);
    assert_eq!((results(&model).len(), &texts(&model)[0]), (0, &live));
}

#[tokio::test]
async fn an_uncertain_call_affects_only_its_own_turn() {
    let world = World::new();
    let model =
        ScriptedModel::new().call("send", to("lost")).say("Hm.").call("send", to("b")).say("Ok.");
    let agent = || world.agent(&model).tool(world.send());

    assert_eq!(turn(agent(), "Send").await.status, Status::Uncertain);
    assert_eq!(turn(agent(), "Another").await.status, Status::Completed);
    assert_eq!(world.effects.all(), ["lost", "b"]);
}

#[tokio::test]
async fn settling_a_call_corrects_the_outcome_tells_the_model_and_frees_the_signature() {
    let world = World::new();
    let model =
        ScriptedModel::new().call("send", to("lost")).say("Hm.").call("send", to("lost")).say(".");
    let agent = || world.agent(&model).tool(world.send());
    let call = turn(agent(), "Send").await.uncertain.remove(0);

    let settled = resume(agent(), Resume::new().settle(&call, true)).await;
    turn(agent(), "Once more").await;

    assert_eq!((settled.status, &*settled.text), (Status::Completed, "Hm."));
    assert_has(&texts(&model).concat(), &format!("call {call} did take effect"));
    assert_eq!(world.effects.all(), ["lost", "lost"]);
    let twice =
        agent().build().unwrap().session("s").resume(Resume::new().settle(&call, false)).await;
    assert_has(&twice.unwrap_err().to_string(), "is not uncertain");
}

#[tokio::test]
async fn dispatch_narrows_after_an_uncertain_effect_or_a_fatal_failure() {
    for first in ["lost", "fatal"] {
        let world = World::new();
        let model = ScriptedModel::new()
            .then(calls(&[("put", "old"), ("send", first)]))
            .then(calls(&[
                ("send", "new"),
                ("put", "new"),
                ("put", "old"),
                ("look", "x"),
                ("pay", "p"),
            ]))
            .say("Done.");
        let agent = || {
            let agent = world.agent(&model).tool(world.send()).tool(world.tool("put").idempotent());
            agent.tool(world.tool("look").read_only()).tool(world.tool("pay").needs_approval())
        };

        assert_eq!(turn(agent(), "Go").await.status, Status::Waiting);
        resume(agent(), Resume::new().approve_all()).await;

        assert_eq!(world.effects.all(), ["old", first, "old", "x", "p"]);
        assert_has(&results(&model)[2], "no new effect is allowed");
        assert!(model.requests().iter().all(|request| request.tools == model.requests()[0].tools));
    }
}

#[tokio::test]
async fn an_idempotent_retry_keeps_its_key_and_settles_the_attempt_before() {
    let (world, keys) = (World::new(), Notes::default());
    let put = FnTool::new("put", "", {
        let keys = keys.clone();
        move |_: To, context| {
            keys.add(context.idempotency_key());
            let attempt = keys.all().len();
            async move { if attempt < 3 { Err(ToolError::uncertain("lost")) } else { Ok("stored") } }
        }
    });
    let model = (0..4).fold(ScriptedModel::new(), |model, _| model.call("put", to("a"))).say(".");

    let outcome = turn(world.agent(&model).tool(put.idempotent()), "Put").await;

    let keys = keys.all();
    assert_eq!(outcome.status, Status::Completed);
    assert!(keys[0] == keys[1] && keys[1] == keys[2], "{keys:?}");
    assert_ne!(keys[2], keys[3], "a call after a success is a new effect");
}

#[tokio::test]
async fn a_read_back_verifies_a_success_and_settles_an_interruption() {
    let found = || ReadBack::Found("seen".into());
    for (name, answer, status, verified, told) in [
        ("a", found(), Status::Completed, Some(true), "sent"),
        ("a", ReadBack::Absent, Status::Uncertain, Some(false), "could not find the effect"),
        ("a", ReadBack::Unknown, Status::Uncertain, Some(false), "could not find the effect"),
        ("lost", found(), Status::Completed, Some(true), "seen"),
        ("lost", ReadBack::Absent, Status::Completed, None, "did not take effect"),
        ("lost", ReadBack::Unknown, Status::Uncertain, None, "not known whether"),
    ] {
        let (world, model) = (World::new(), ScriptedModel::new().call("send", to(name)).say("."));
        let send = world.send().with_read_back(move |_, _| std::future::ready(answer.clone()));

        let outcome = turn(world.agent(&model).tool(send), "Send").await;

        assert_eq!((outcome.status, world.receipts().await[0].verified), (status, verified));
        assert_has(&results(&model)[0], told);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_tool_that_blocks_its_thread_stays_uncertain_whatever_its_read_back_says() {
    let (release, blocked) = std::sync::mpsc::channel::<()>();
    let blocked = std::sync::Arc::new(std::sync::Mutex::new(blocked));
    let stuck = FnTool::new("stuck", "", move |_: To, _| {
        let blocked = blocked.clone();
        async move { Ok(tokio::task::block_in_place(|| blocked.lock().unwrap().recv().is_ok())) }
    });
    let stuck =
        stuck.timeout(Duration::from_millis(500)).with_read_back(|_, _| async { ReadBack::Absent });
    let model = ScriptedModel::new().call("stuck", to("a")).say(".");

    let outcome = turn(World::new().agent(&model).tool(stuck), "Go").await;
    drop(release);

    assert_eq!(outcome.status, Status::Uncertain);
    assert_has(&results(&model)[0], "still running");
}
