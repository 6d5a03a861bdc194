//! Turns that go on waiting while the conversation goes on.

use std::collections::HashSet;

use adk_core::{Role, StoreError, summary::Standing};
use adk_runner::{Window, policy::ask_user};

use crate::fixture::*;

fn keeper(world: &World, model: &ScriptedModel) -> AgentBuilder {
    world.payer(model).tool(script()).keep_waiting(true)
}

/// Checks each request as a provider would: every call has its own id, and its result next.
fn assert_well_formed(model: &ScriptedModel) {
    for request in model.requests() {
        let mut ids = HashSet::new();
        for pair in request.messages.windows(2) {
            assert_ne!(pair[0].role(), pair[1].role());
            let calls: Vec<_> = pair[0].calls().map(|call| &call.id).collect();
            assert_eq!(calls, pair[1].results().map(|it| &it.call).collect::<Vec<_>>());
            assert!(calls.into_iter().all(|id| id.len() == 9 && ids.insert(id.clone())));
        }
    }
}

#[tokio::test]
async fn a_late_approval_runs_the_call_and_brings_its_result() {
    let world = World::new();
    let model = ScriptedModel::new()
        .then(calls(&[("send", "a"), ("pay", "b"), ("send", "c")]))
        .say("Not yet.")
        .say("Still not.")
        .say("It is paid.");
    let asked = turn(keeper(&world, &model), "Refund me").await;

    let chat = turn(keeper(&world, &model), "Thanks, any news?").await;
    assert_eq!((chat.status, &chat.pending), (Status::Completed, &asked.waiting));
    assert_eq!(results(&model)[0], r#"{"sent":"a"}"#);
    assert_has(&results(&model)[1], "pending");
    turn(keeper(&world, &model), "And now?").await;
    assert_has(&texts(&model).pop().unwrap(), r#"pay {"to":"b"} waits for approval"#);
    let outcome = resume(keeper(&world, &model), Resume::new().approve(waiting(&asked))).await;

    assert_eq!((&*outcome.text, outcome.pending.len()), ("It is paid.", 0));
    assert_eq!(world.effects.all(), ["a", "b", "c"]);
    assert_eq!(results(&model)[3..], [r#"{"sent":"b"}"#, r#"{"sent":"c"}"#]);
    assert_eq!(model.requests().pop().unwrap().messages.last().unwrap().role(), Role::Tool);
    assert_well_formed(&model);
}

#[tokio::test]
async fn a_message_can_choose_for_itself() {
    for (usually, chosen) in [(false, true), (true, false)] {
        let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
        turn(world.payer(&model), "Pay").await;

        let input = Input::new("Hello").keep_waiting(chosen);
        let outcome = turn(world.payer(&model).keep_waiting(usually), input).await;

        assert_eq!(outcome.pending.len(), usize::from(chosen));
    }
}

#[tokio::test]
async fn a_message_is_taken_for_the_answer_to_a_question_for_the_user() {
    let world = World::new();
    let model = ScriptedModel::new().call("ask_user", json!({"question": "Which?"})).say(".");
    turn(keeper(&world, &model).tool(ask_user()), "Paint").await;

    assert!(turn(keeper(&world, &model).tool(ask_user()), "Blue").await.pending.is_empty());
}

#[tokio::test]
async fn a_model_that_asks_again_does_not_get_the_effect_twice() {
    let world = World::new();
    let model = ScriptedModel::new().call("pay", to("a")).call("pay", to("a")).say(".").say(".");
    turn(keeper(&world, &model), "Refund me").await;

    let chat = turn(keeper(&world, &model), "Any news?").await;
    assert_has(&results(&model)[1], "still pending");
    resume(keeper(&world, &model), Resume::new().approve_all()).await;

    assert_eq!((chat.pending.len(), world.effects.all().len()), (1, 1));
}

#[tokio::test]
async fn what_a_kept_script_has_done_or_will_do_is_not_repeated_unasked() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("script", to("a $b c"))
        .then(calls(&[("send", "c"), ("send", "a")]))
        .say(".")
        .say(".");
    let payment = waiting(&turn(keeper(&world, &model), "Go").await);

    let chat = turn(keeper(&world, &model), "Do the rest").await;
    assert_has(&chat.waiting[0].reason, "took effect in another turn");
    resume(keeper(&world, &model), Resume::new().deny(waiting(&chat))).await;
    let script = resume(keeper(&world, &model), Resume::new().approve(payment)).await;
    assert_eq!(script.waiting[0].call.arguments, r#"{"to":"c"}"#);
    resume(keeper(&world, &model), Resume::new().deny_all()).await;

    assert_eq!(world.effects.all(), ["a", "c", "$b"]);
    assert_well_formed(&model);
}

#[tokio::test]
async fn several_turns_are_decided_in_any_order_and_one_can_wait_again() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("script", to("$a $b"))
        .call("pay", to("c"))
        .say("Hello.")
        .say("c is denied.")
        .say("a and b are paid.");
    let first = waiting(&turn(keeper(&world, &model), "One").await);
    let second = waiting(&turn(keeper(&world, &model), "Two").await);

    // The turn that waits is kept for the older one, even by an agent that would not keep it.
    let agent = || keeper(&world, &model).keep_waiting(false);
    let again = resume(agent(), Resume::new().approve(first)).await;
    assert_eq!((again.status, &again.pending[0].call.id), (Status::Waiting, &second));
    assert_eq!(turn(agent(), "Hello").await.pending.len(), 2);
    let outcome = resume(agent(), Resume::new().deny(second).approve_all()).await;

    assert_eq!((&*outcome.text, outcome.pending.len()), ("a and b are paid.", 0));
    assert_eq!(world.effects.all(), ["$a", "$b"]);
    assert_well_formed(&model);
}

#[tokio::test]
async fn a_kept_turn_outlasts_the_window_and_a_new_process_sees_what_the_old_one_would() {
    let requests = async |restarts: bool| {
        let world = World::new();
        let model = (0..9).fold(ScriptedModel::new().call("pay", to("a")), |it, _| it.say("."));
        let build =
            || keeper(&world, &model).window(Window::default().exchanges(3, 1)).build().unwrap();
        let agent = build();
        let session = || if restarts { build() } else { agent.clone() }.session("s");
        for number in 0..8 {
            session().run(number.to_string()).await.unwrap();
        }
        session().resume(Resume::new().approve_all()).await.unwrap();
        assert_eq!(
            (world.effects.all(), results(&model)),
            (vec!["a".into()], vec![r#"{"sent":"a"}"#.into()])
        );
        session().run("Bye").await.unwrap();
        assert_well_formed(&model);
        let texts = |request: &ModelRequest| {
            request.messages.iter().map(|it| it.text()).collect::<Vec<_>>()
        };
        model.requests().iter().map(texts).collect::<Vec<_>>()
    };

    assert_eq!(requests(true).await, requests(false).await);
}

#[tokio::test]
async fn a_pending_calls_deadline_makes_the_session_due_and_the_model_is_told() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("pay", to("a")).say(".").say("."));
    let agent = || keeper(&world, &model).pause_timeout(DAY);
    let due_ms = turn(agent(), "Pay").await.due_ms;

    assert_eq!(turn(agent(), "News?").await.due_ms, due_ms);
    world.pass_deadlines().await;
    let outcome = resume(agent(), Resume::new()).await;

    assert_eq!((outcome.due_ms, outcome.pending.len()), (None, 0));
    assert_has(&results(&model)[1], "before its deadline");
}

#[tokio::test]
async fn a_decision_during_a_later_turn_is_stored_and_acted_on_after_it() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("pay", to("a"))
        .call("send", to("slow"))
        .say("Sent.")
        .say("Paid.");
    let session = || keeper(&world, &model).build().unwrap().session("s");
    let call = waiting(&session().run("Pay").await.unwrap());
    let chat = tokio::spawn(session().run("Send").outcome());
    world.entered().await;

    session().record(Resume::new().approve(call)).await.unwrap();
    world.release(1);

    let chat = chat.await.unwrap().unwrap();
    assert_eq!((&*chat.text, chat.due_ms.is_some()), ("Sent.", true));
    assert_eq!(session().resume(Resume::new()).await.unwrap().text, "Paid.");
    assert_eq!(world.effects.all(), ["slow", "a"]);
}

#[tokio::test]
async fn a_late_decision_does_not_revive_a_turn_that_was_cancelled() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("pay", to("a"))
        .then(calls(&[("send", "slow"), ("send", "never")]))
        .say("Paid.");
    let session = keeper(&world, &model).build().unwrap().session("s");
    let call = waiting(&session.run("Pay").await.unwrap());
    let run = session.run("Send");
    let (handle, chat) = (run.handle(), tokio::spawn(run.outcome()));
    world.entered().await;
    handle.cancel();
    world.release(1);
    assert_eq!(chat.await.unwrap().unwrap().status, Status::Cancelled);

    session.resume(Resume::new().approve(call)).await.unwrap();

    assert_eq!(world.effects.all(), ["slow", "a"]);
    assert_well_formed(&model);
}

#[tokio::test]
async fn a_task_is_kept_with_its_own_conversation() {
    let world = World::new();
    let inner = ScriptedModel::new().call("pay", to("a")).then(complete("Paid."));
    let model = ScriptedModel::new().call("clerk", json!({"request": "Pay"})).say(".").say(".");
    let agent = || {
        let clerk = Agent::builder(inner.clone()).name("clerk").task(Task::new());
        let clerk = clerk.tool(world.tool("pay").needs_approval()).build().unwrap();
        world.agent(&model).delegate(clerk).keep_waiting(true)
    };
    turn(agent(), "Go").await;
    turn(agent(), "News?").await;

    resume(agent(), Resume::new().approve_all()).await;

    assert_eq!((world.effects.all().len(), inner.requests().len()), (1, 2));
    assert_has(&results(&model)[1], "Paid.");
}

#[tokio::test]
async fn a_fork_cannot_run_what_its_source_still_waits_for() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("pay", to("a")).say(".").say("."));
    let session = keeper(&world, &model).build().unwrap().session("s");
    session.run("Pay").await.unwrap();
    session.run("News?").await.unwrap();

    let fork = session.fork("t", None).await.unwrap();

    assert!(fork.run("Hello").await.unwrap().pending.is_empty());
    assert_has(&results(&model)[1], "was not run");
    assert_eq!(world.ending().await.pending.len(), 1);
    assert_well_formed(&model);
}

#[tokio::test]
async fn a_kept_turn_whose_doubt_is_settled_is_told_that_it_may_act_again() {
    let world = World::new();
    let model = ScriptedModel::new()
        .then(calls(&[("send", "lost"), ("send", "held back"), ("pay", "a")]))
        .say("Not yet.")
        .say("Paid.");
    let asked = turn(keeper(&world, &model), "Go").await;
    turn(keeper(&world, &model), "Any news?").await;

    let review = Resume::new().settle(&asked.uncertain[0], true).approve_all();
    resume(keeper(&world, &model), review).await;

    assert_has(&texts(&model).pop().unwrap(), "new effects are allowed again");
    assert_eq!(world.effects.all(), ["lost", "a"]);
}

#[tokio::test]
async fn a_session_with_a_kept_call_stands_as_waiting_and_its_latest_turn_cannot_be_cancelled() {
    let world = World::new();
    let model = ScriptedModel::new().call("pay", to("a")).say("Not yet.").say("Paid.");
    let session = keeper(&world, &model).pause_timeout(DAY).build().unwrap().session("s");
    session.run("Pay").await.unwrap();
    session.run("Any news?").await.unwrap();

    assert_eq!(world.outline().await.standing(), Some(Standing::Ended(Status::Waiting)));
    assert!(matches!(session.cancel().await, Err(RunError::Store(StoreError::Idle(_)))));
    session.resume(Resume::new().approve_all()).await.unwrap();
    assert_eq!(world.outline().await.standing(), Some(Standing::Ended(Status::Completed)));
}

#[tokio::test]
async fn a_turn_that_is_kept_after_its_doubt_is_settled_still_hears_that_effects_are_allowed() {
    let world = World::new();
    let model = ScriptedModel::new().call("send", to("lost"));
    let model = model.then(calls(&[("send", "b"), ("send", "lost"), ("pay", "a")]));
    let model = model.say("Not yet.").say("Done.");
    let asked = turn(keeper(&world, &model), "Go.").await;
    let review = Resume::new().settle(&asked.uncertain[0], true);
    assert_eq!(resume(keeper(&world, &model), review).await.status, Status::Waiting);
    turn(keeper(&world, &model), "Any news?").await;

    resume(keeper(&world, &model), Resume::new().approve_all()).await;

    assert_has(&texts(&model).pop().unwrap(), "new effects are allowed again");
}
