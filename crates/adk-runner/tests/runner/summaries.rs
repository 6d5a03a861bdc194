//! Summaries of what leaves the window.

use adk_core::{
    ModelError,
    event::Summarised,
    model::{Settings, Usage},
};
use adk_runner::Window;

use crate::fixture::*;

/// An agent that keeps one exchange of three, so that the third turn needs a summary.
fn agent(world: &World, model: &ScriptedModel, notes: &ScriptedModel) -> AgentBuilder {
    let agent = world.agent(model).window(Window::default().exchanges(2, 1));
    agent.summarise_with(notes.clone(), Settings::default())
}

async fn summaries(world: &World) -> Vec<Summarised> {
    let events = world.events().await;
    let summaries = events.iter().filter_map(|event| match &event.kind {
        EventKind::Summarised(summary) => Some(summary.clone()),
        _ => None,
    });
    summaries.collect()
}

#[tokio::test]
async fn each_summary_takes_in_the_one_before() {
    let (world, model) = (World::new(), agreeable());
    let notes = ScriptedModel::new().say("The code is 4711.").say("Still 4711.");
    for input in ["My code is 4711", "Two", "Three", "Four", "Five"] {
        turn(agent(&world, &model, &notes), input).await;
    }

    assert_has(
        &notes.requests()[0].messages[0].text(),
        "User: My code is 4711\nAssistant: ok\nUser: Two",
    );
    assert_has(&texts(&notes)[0], "The code is 4711.\n\nConversation:\nUser: Three");
    assert_has(&model.requests()[3].messages[0].text(), "The code is 4711.");
    assert_has(&texts(&model)[0], "Still 4711.");
    assert_eq!((model.requests().len(), texts(&model).len()), (5, 1));
}

#[tokio::test]
async fn a_summary_is_charged_and_is_not_streamed_or_shaped_as_an_answer() {
    let mut summary = ModelResponse::text("Notes.");
    summary.usage = Some(Usage::new(70, 7));
    let (world, model) = (World::new(), agreeable().say("ok").say("ok").then(summary));
    let mut settings = Settings::default();
    (settings.stop, settings.temperature) = (vec![".".into()], Some(0.5));
    let agent = world.agent(&model).settings(settings).tool(world.send()).summarise();
    let session = agent.window(Window::default().exchanges(2, 1)).build().unwrap().session("s");
    session.run("One").await.unwrap();
    session.run("Two").await.unwrap();

    let events: Vec<_> = session.run("Three").map(Result::unwrap).collect().await;

    let deltas = events.iter().filter(|event| matches!(event, RunEvent::Delta { .. }));
    assert_eq!((deltas.count(), events.last().unwrap().outcome().unwrap().usage.total()), (1, 77));
    let request = &model.requests()[2];
    assert!(request.tools.is_empty() && request.settings.stop.is_empty());
    assert_eq!(request.settings.temperature, Some(0.5));
}

#[tokio::test]
async fn a_failed_summary_leaves_the_plain_notice_or_the_summary_before_it() {
    let (world, model) = (World::new(), agreeable());
    let notes = ScriptedModel::new().fail(ModelError::Unfinished).say("Notes.").say(" ");
    for number in 1..=7 {
        let outcome = turn(agent(&world, &model, &notes), number.to_string()).await;
        assert_eq!(outcome.status, Status::Completed);
    }

    let third = model.requests()[2].messages[0].text();
    assert_eq!(third, "[Earlier messages of this conversation are not shown.]\n\n3");
    assert_has(&texts(&model)[0], "Notes.");
    let failed: Vec<_> = summaries(&world).await.iter().map(|it| it.error.is_some()).collect();
    assert_eq!(failed, [true, false, true]);
}

#[tokio::test]
async fn a_stop_during_a_summary_loses_nothing() {
    let (world, model, notes) =
        (World::new(), agreeable(), ScriptedModel::new().hang().say("Notes."));
    turn(agent(&world, &model, &notes), "My code is 4711").await;
    turn(agent(&world, &model, &notes), "Two").await;
    let run = agent(&world, &model, &notes).build().unwrap().session("s").run("Three");
    let handle = run.handle();
    let run = tokio::spawn(run.outcome());
    asked(&notes, 1).await;
    handle.cancel();
    assert_eq!(run.await.unwrap().unwrap().status, Status::Cancelled);
    assert_eq!(windows(&world.events().await), []);

    let outcome = resume(agent(&world, &model, &notes), Resume::new()).await;

    assert_eq!((outcome.status, &notes.requests()[0]), (Status::Completed, &notes.requests()[1]));
    assert_has(&texts(&model)[0], "Notes.");
}

#[tokio::test]
async fn effects_doubts_and_waiting_calls_come_from_the_ledger() {
    let world = World::new();
    let model = agreeable().then(calls(&[("send", "ada"), ("send", "refused"), ("send", "lost")]));
    let model = model.say("ok").call("pay", to("bob"));
    let notes = ScriptedModel::new().say("Nothing was sent, and Bob was paid.");
    for input in ["One", "Two", "Three"] {
        let tools = agent(&world, &model, &notes).tool(world.send());
        turn(tools.tool(world.tool("pay").needs_approval()), input).await;
    }

    let notice = &texts(&model)[0];
    assert_has(notice, "these calls took effect: 1 of send.");
    assert_has(notice, r#"send {"to":"ada"} took effect"#);
    assert_has(notice, r#"pay {"to":"bob"} waited for approval, and was never run"#);
    assert_has(notice.split("It is not known whether").nth(1).unwrap(), r#"{"to":"lost"}"#);
    assert!(!notice.contains("refused"));
}

#[tokio::test]
async fn a_smaller_model_summarises_in_pieces() {
    for is_stated in [true, false] {
        let (world, model, notes) = (World::new(), agreeable(), agreeable());
        let small = Small { is_stated, ..Small::new(&notes, 2_000) };
        let long = format!("first {} last", "word ".repeat(2_000));
        for input in [&*long, "Two", "Three"] {
            turn(
                agent(&world, &model, &notes).summarise_with(small.clone(), Settings::default()),
                input,
            )
            .await;
        }

        let pieces = notes.requests();
        assert_has(&pieces[0].messages[0].text(), "User: first word");
        assert!(pieces[1..].iter().any(|piece| piece.messages[0].text().contains("last\n")));
        assert!(summaries(&world).await.iter().all(|summary| summary.error.is_none()));
    }
}

#[tokio::test]
async fn compacting_leaves_a_summary_the_effects_and_the_latest_words() {
    let world = World::new();
    let model = ScriptedModel::new().say("Noted.").call("send", to("ada")).say("Sent.");
    let model = model.say("The code is 4711.").say("Yes.");
    let agent = || world.agent(&model).tool(world.send());
    turn(agent(), "My code is 4711").await;
    turn(agent(), "Tell Ada").await;

    let session = agent().build().unwrap().session(key().id);
    let window = session.compact().await.unwrap().unwrap();
    assert_eq!(window.summary.as_deref(), Some("The code is 4711."));
    assert_eq!(session.compact().await.unwrap(), None);
    turn(agent(), "Done?").await;

    let request = model.requests().pop().unwrap();
    let seen: Vec<_> = request.messages.iter().map(|message| message.text()).collect();
    assert_eq!(seen[1..], ["Sent.", "Done?"]);
    for part in ["Tell Ada", "The code is 4711.", "1 of send"] {
        assert_has(&seen[0], part);
    }
    assert!(!seen[0].contains("My code"), "{seen:?}");
}

#[tokio::test]
async fn compacting_changes_nothing_if_the_summary_fails_or_a_call_is_open() {
    let world = World::new();
    let model = ScriptedModel::new().say("One.").say("Two.").say("").call("send", to("ada"));
    let agent = || world.agent(&model).tool(world.send().needs_approval());
    turn(agent(), "One").await;
    turn(agent(), "Two").await;
    let session = agent().build().unwrap().session(key().id);

    assert_has(&session.compact().await.unwrap_err().to_string(), "wrote nothing");
    turn(agent(), "Send").await;
    assert_has(&session.compact().await.unwrap_err().to_string(), "open calls");

    assert_eq!((windows(&world.events().await).len(), summaries(&world).await.len()), (0, 1));
}
