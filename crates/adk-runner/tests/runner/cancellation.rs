use adk_core::{StoreError, store::Signal};

use crate::fixture::*;

#[tokio::test]
async fn cancelling_drops_inference_and_the_turn_can_be_resumed() {
    let (world, model) = (World::new(), ScriptedModel::new().hang().say("Here."));
    let session = world.agent(&model).build().unwrap().session("s");
    let run = session.run("Think");
    let (handle, run) = (run.handle(), tokio::spawn(run.outcome()));
    asked(&model, 1).await;

    handle.cancel();

    assert_eq!(run.await.unwrap().unwrap().status, Status::Cancelled);
    assert_eq!(session.resume(Resume::new()).await.unwrap().text, "Here.");
}

#[tokio::test]
async fn cancelling_lets_a_tool_finish_and_stopping_leaves_it_uncertain() {
    for (signal, status) in
        [(Signal::Cancel, CallStatus::Returned), (Signal::Stop, CallStatus::Interrupted)]
    {
        let world = World::new();
        let model = ScriptedModel::new().then(calls(&[("send", "slow"), ("send", "next")]));
        let session = world.agent(&model).tool(world.send()).build().unwrap().session("s");
        let run = tokio::spawn(session.run("Send").outcome());
        world.entered().await;

        world.store.post(&key(), signal.clone()).await.unwrap();
        world.release(usize::from(signal == Signal::Cancel));

        let outcome = run.await.unwrap().unwrap();
        assert_eq!(outcome.status, Status::Cancelled);
        assert_eq!(outcome.uncertain.len(), usize::from(signal == Signal::Stop));
        assert_eq!((world.statuses().await, world.effects.all().len()), (vec![status], 1));
        assert_eq!(world.store.post(&key(), signal).await, Err(StoreError::Idle(key())));
    }
}

#[tokio::test]
async fn dropping_the_stream_records_the_running_call_and_leaves_the_session_usable() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("send", to("slow")).say("Hello."));
    let session = world.agent(&model).tool(world.send()).build().unwrap().session("s");
    let mut run = session.run("Send");
    run.next().await;
    world.entered().await;

    drop(run);
    let next = tokio::spawn(session.run("Hello?").outcome());
    tokio::task::yield_now().await;
    world.release(1);

    assert_eq!(next.await.unwrap().unwrap().text, "Hello.");
    assert_eq!(results(&model), [r#"{"sent":"slow"}"#]);
}

#[tokio::test]
async fn a_panicking_plugin_ends_the_stream_and_frees_the_session() {
    struct Panics;

    #[async_trait]
    impl Plugin for Panics {
        async fn after_model(&self, _: &RunContext, _: &mut ModelResponse) {
            std::panic::resume_unwind(Box::new(()))
        }
    }

    let model = ScriptedModel::new().say("one").say("two");
    let session = World::new().agent(&model).build().unwrap().session("s");
    assert_eq!(session.clone().plugin(Panics).run("Go").await, Err(RunError::Aborted));
    assert_eq!(session.resume(Resume::new()).await.unwrap().text, "two");
}
