use adk_core::{event::Decision, store::Signal};

use crate::fixture::*;

#[tokio::test]
async fn a_run_waits_and_another_process_continues_it_in_order() {
    let world = World::new();
    let response = calls(&[("send", "a"), ("pay", "b"), ("send", "c"), ("pay", "d")]);
    let model = ScriptedModel::new().then(response).say("Done.");

    let waiting = turn(world.payer(&model), "Go").await;

    assert_eq!((waiting.status, world.effects.all()), (Status::Waiting, vec!["a".into()]));
    let asked: Vec<_> = waiting.waiting.iter().map(|request| &*request.call.arguments).collect();
    assert_eq!(asked, [r#"{"to":"b"}"#, r#"{"to":"d"}"#]);
    assert_eq!(resume(world.payer(&model), Resume::new()).await, waiting);

    let decisions = Resume::new().deny(&waiting.waiting[1].call.id).approve_all();
    assert_eq!(resume(world.payer(&model), decisions).await.status, Status::Completed);
    assert_eq!(world.effects.all(), ["a", "b", "c"]);
    assert_has(&results(&model)[3], "A person denied this call");
}

#[tokio::test]
async fn an_approved_call_does_not_overtake_one_that_still_waits() {
    let world = World::new();
    let model = ScriptedModel::new().then(calls(&[("pay", "a"), ("pay", "b")])).say(".");
    let waiting = turn(world.payer(&model), "Go").await.waiting;

    let outcome = resume(world.payer(&model), Resume::new().approve(&waiting[1].call.id)).await;

    assert_eq!((&outcome.waiting[..], world.effects.all().len()), (&waiting[..1], 0));
    resume(world.payer(&model), Resume::new().approve_all()).await;
    assert_eq!(world.effects.all(), ["a", "b"]);
}

#[tokio::test]
async fn an_approval_covers_one_call_once() {
    let world = World::new();
    let model = ScriptedModel::new().call("pay", to("a")).call("pay", to("a"));
    let first = turn(world.payer(&model), "Go").await.waiting.remove(0).call.id;

    let outcome = resume(world.payer(&model), Resume::new().approve(&first)).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Waiting, 1));
    let session = world.payer(&model).build().unwrap().session("s");
    let again = session.resume(Resume::new().approve(&first)).await.unwrap_err().to_string();
    assert_has(&again, "is not waiting");
    assert_has(&again, &outcome.waiting[0].call.id);
}

#[tokio::test]
async fn a_plugin_can_require_approval() {
    let (world, model) = (World::new(), ScriptedModel::new().call("send", to("a")).say("."));
    let guarded =
        || world.payer(&model).plugin(Guard("send", CallDecision::Ask("it is late".into())));

    assert_eq!(turn(guarded(), "Go").await.waiting[0].reason, "it is late");
    // The question stands even for an agent that would not have asked it.
    assert_eq!(resume(world.payer(&model), Resume::new()).await.status, Status::Waiting);
    resume(guarded(), Resume::new().approve_all()).await;
    assert_eq!(world.effects.all(), ["a"]);
}

#[tokio::test]
async fn a_new_turn_withdraws_the_question() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("Fine."));
    turn(world.payer(&model), "Pay").await;

    turn(world.payer(&model), "Never mind").await;
    resume(world.payer(&model), Resume::new().approve_all()).await;

    assert_eq!(
        (world.statuses().await, world.effects.all().len()),
        (vec![CallStatus::Undispatched], 0)
    );
}

#[tokio::test]
async fn resuming_without_the_tool_keeps_the_call_waiting() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
    turn(world.payer(&model), "Pay").await;

    let bare = world.agent(&model).build().unwrap().session("s");
    assert_has(&bare.resume(Resume::new().approve_all()).await.unwrap_err().to_string(), "\"pay\"");

    resume(world.payer(&model), Resume::new().approve_all()).await;
    assert_eq!(world.effects.all(), ["a"]);
}

#[tokio::test]
async fn a_decision_reaches_a_live_run_through_the_inbox() {
    let world = World::new();
    let model = ScriptedModel::new().then(calls(&[("send", "slow"), ("pay", "b")])).say(".");
    let tools = [world.send(), world.tool("pay").needs_approval()].map(FnTool::parallel_safe);
    let agent = tools.into_iter().fold(world.agent(&model), AgentBuilder::tool).build().unwrap();

    let (mut run, mut status) = (agent.session("s").run("Go"), None);
    while let Some(event) = run.next().await.transpose().unwrap() {
        if let RunEvent::Event(stored) = &event
            && let EventKind::ApprovalRequested(request) = &stored.kind
        {
            let approve = Signal::Decide(Decision::new(&*request.call.id, true));
            world.store.post(&key(), approve).await.unwrap();
            world.release(1);
        }
        status = event.outcome().map(|outcome| outcome.status);
    }

    assert_eq!((status, world.effects.all().len()), (Some(Status::Completed), 2));
}

#[tokio::test]
async fn a_call_behind_one_that_waits_is_judged_when_its_time_comes() {
    struct PaidFirst;
    #[async_trait]
    impl Plugin for PaidFirst {
        async fn before_tool(&self, run: &RunContext, call: &CallContext<'_>) -> CallDecision {
            match call.spec.name == "send" && run.receipts.is_empty() {
                true => CallDecision::Refuse("pay first".into()),
                false => CallDecision::Allow,
            }
        }
    }
    let world = World::new();
    let model = ScriptedModel::new().then(calls(&[("pay", "a"), ("send", "b")])).say(".");
    turn(world.payer(&model).plugin(PaidFirst), "Go").await;

    resume(world.payer(&model).plugin(PaidFirst), Resume::new().approve_all()).await;

    assert_eq!(world.effects.all(), ["a", "b"]);
}

#[tokio::test]
async fn a_run_in_a_new_session_can_be_resumed() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
    let run = world.payer(&model).build().unwrap().run("Pay");
    let session = run.session().clone();
    run.await.unwrap();

    session.resume(Resume::new().approve_all()).await.unwrap();

    assert_eq!(world.effects.all(), ["a"]);
}
