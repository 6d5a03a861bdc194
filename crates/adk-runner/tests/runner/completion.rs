use adk_core::{Message, Part, Role, ToolCall, model::Finish};

use crate::fixture::*;

#[tokio::test]
async fn a_rejection_is_feedback_and_the_draft_is_left_out() {
    let (world, model) = (World::new(), ScriptedModel::new().say("a bad draft").say("Fine."));

    let outcome = turn(world.agent(&model).plugin(Forbid("bad")), "Speak").await;

    assert_eq!((outcome.status, &*outcome.text), (Status::Completed, "Fine."));
    assert_eq!(texts(&model), ["Speak\n\n[Your answer was not accepted: mind your words]"]);
    assert_has(&serde_json::to_string(&world.events().await).unwrap(), "a bad draft");
}

#[tokio::test]
async fn a_check_sees_the_receipts() {
    struct MustSend;

    #[async_trait]
    impl Plugin for MustSend {
        async fn check_completion(&self, run: &RunContext, _: &Completion<'_>) -> Verdict {
            let sent = run.receipts.iter().any(|receipt| receipt.status == CallStatus::Returned);
            if sent { Verdict::Accept } else { Verdict::Reject("nothing was sent".into()) }
        }
    }

    let world = World::new();
    let model = ScriptedModel::new().say("Sent.").call("send", to("a")).say("Now it is sent.");
    let outcome = turn(world.agent(&model).tool(world.send()).plugin(MustSend), "Send").await;
    assert_eq!(outcome.text, "Now it is sent.");
}

#[tokio::test]
async fn a_reply_that_did_not_finish_fails_the_turn_and_dispatches_nothing() {
    for (finish, reason) in [
        (Finish::Length, Reason::Truncated),
        (Finish::Refusal, Reason::Refused),
        (Finish::ContentFilter, Reason::Filtered),
    ] {
        let world = World::new();
        let parts = [Part::Text("Half".into()), Part::Call(ToolCall::new("", "send", to("a")))];
        let response = ModelResponse::new(Message::new(Role::Assistant, parts), finish);
        let model = ScriptedModel::new().then(response).say("Next.");

        let outcome = turn(world.agent(&model).tool(world.send()), "Go").await;

        assert_eq!(
            (outcome.status, outcome.reason, &*outcome.text),
            (Status::Failed, Some(reason), "Half")
        );
        assert_eq!(world.effects.all().len(), 0);
        assert_eq!(turn(world.agent(&model), "And?").await.text, "Next.");
    }
}

#[tokio::test]
async fn a_run_streams_deltas_then_stored_events_and_ends_with_its_outcome() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("send", to("a")).say("It is sent."));
    let session = world.agent(&model).tool(world.send()).build().unwrap().session("s");

    let seen: Vec<RunEvent> = session.run("Send").map(Result::unwrap).collect().await;

    let name = |event: &RunEvent| match event {
        RunEvent::Event(event) => json!(event)["type"].as_str().unwrap().to_owned(),
        _ => "~".into(),
    };
    let names: Vec<_> = seen.iter().map(name).collect();
    assert_eq!(names.join(" "), "input ~ reply started receipt ~ ~ ~ reply ended");
    assert_eq!(seen.last().unwrap().outcome().unwrap().text, "It is sent.");
}

#[tokio::test]
async fn a_slow_reader_gets_joined_deltas_and_loses_no_text() {
    let text = "word ".repeat(5_000);
    let agent = Agent::builder(ScriptedModel::new().say(&text)).build().unwrap();
    let mut run = agent.run("Talk");
    run.next().await;
    run.handle().finished().await;

    let pieces: Vec<String> = run
        .filter_map(|event| async {
            match event.unwrap() {
                RunEvent::Delta { delta: adk_core::model::Delta::Text(text), .. } => Some(text),
                _ => None,
            }
        })
        .collect()
        .await;

    assert!(pieces.len() <= 257, "{} deltas were queued", pieces.len());
    assert_eq!(pieces.concat(), text);
}
