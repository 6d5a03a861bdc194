use std::sync::Arc;

use adk_core::{
    Message, Model, ModelError, Part, Role, ToolCall,
    model::{Finish, ModelStream},
};
use adk_runner::policy::{Choice, ChoiceLane, EarlySpeech, Speech};

use crate::fixture::*;

struct Chooser(ScriptedModel, Result<usize, ModelError>, Notes);

#[async_trait]
impl Model for Chooser {
    fn name(&self) -> &str {
        "chooser"
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        self.0.stream(request)
    }

    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize, ModelError> {
        self.2.add(format!(
            "{} tools, {}: {}",
            request.tools.len(),
            labels.concat(),
            request.messages[0].text()
        ));
        self.1.clone()
    }
}

/// Returns the effects, and the questions that the lane asked.
async fn choose(
    choices: usize,
    pick: Result<usize, ModelError>,
    guard: CallDecision,
) -> (Vec<String>, Vec<String>) {
    let (world, questions) = (World::new(), Notes::default());
    let model = Chooser(ScriptedModel::new().say("Generated."), pick, questions.clone());
    let lane = ChoiceLane::new(move |_| {
        (0..choices).map(|n| Choice::new(format!("Mail {n}"), "send", to(&n.to_string()))).collect()
    });
    let outcome = turn(
        Agent::builder(model).tool(world.send()).plugin(lane).plugin(Guard("send", guard)),
        "Go",
    )
    .await;
    assert_eq!(outcome.text, "Generated.");
    (world.effects.all(), questions.all())
}

#[tokio::test]
async fn the_choice_lane_picks_a_call_with_one_request_without_tools() {
    let (effects, questions) = choose(2, Ok(1), CallDecision::Allow).await;

    assert_eq!((effects, questions.len()), (vec!["1".into()], 1));
    assert_has(&questions[0], "0 tools, ABC: Go");
    assert_has(&questions[0], "A. Mail 0\nB. Mail 1\nC. None of these");
    assert_eq!(choose(10, Ok(9), CallDecision::Allow).await.0, ["9"]);
    assert_eq!(choose(2, Ok(1), CallDecision::Refuse("no".into())).await.0.len(), 0);
}

#[tokio::test]
async fn the_choice_lane_falls_back_to_generation() {
    for (choices, pick, asks) in [
        (2, Ok(2), 1),
        (2, Ok(99), 1),
        (2, Err(ModelError::Unfinished), 1),
        (0, Ok(0), 0),
        (11, Ok(0), 0),
    ] {
        let (effects, questions) = choose(choices, pick, CallDecision::Allow).await;
        assert_eq!((effects.len(), questions.len()), (0, asks));
    }
}

/// Notes when each response is complete, among the speech.
struct Marks(Notes);

#[async_trait]
impl Plugin for Marks {
    async fn after_model(&self, _: &RunContext, _: &mut ModelResponse) {
        self.0.add("<end>");
    }
}

async fn speech(model: ScriptedModel) -> Vec<String> {
    let (world, heard) = (World::new(), Notes::default());
    let sink = heard.clone();
    let speech = EarlySpeech::new(move |_, speech| match speech {
        Speech::Sentence(sentence) => sink.add(sentence),
        _ => sink.add("<retract>"),
    });
    turn(
        world
            .agent(&model)
            .tool(world.send())
            .plugin(speech)
            .plugin(Marks(heard.clone()))
            .plugin(Forbid("bad")),
        "Go",
    )
    .await;
    heard.all()
}

#[tokio::test]
async fn finished_sentences_are_released_while_the_reply_streams() {
    let reply = "Pi is 3.14, e.g. roughly. Dr. Who said \"Really?\" Yes!\n1. One 好。 Bye.";
    assert_eq!(
        speech(ScriptedModel::new().say(reply)).await,
        [
            "Pi is 3.14, e.g. roughly.",
            "Dr. Who said \"Really?\"",
            "Yes!",
            "1. One 好。",
            "<end>",
            "Bye."
        ]
    );
}

#[tokio::test]
async fn a_rejection_a_call_and_a_cut_retract_what_was_said() {
    let rejected = ScriptedModel::new().say("Good. Now bad. More. End.").say("Better.");
    assert_eq!(speech(rejected).await, ["Good.", "<retract>", "<end>", "<end>", "Better."]);

    let parts =
        [Part::Text("One moment. I".into()), Part::Call(ToolCall::new("", "send", to("a")))];
    let calling = ScriptedModel::new()
        .then(ModelResponse::new(Message::new(Role::Assistant, parts), Finish::Stop));
    assert_eq!(
        speech(calling.say("Sent.")).await,
        ["One moment.", "<retract>", "<end>", "<end>", "Sent."]
    );

    let cut = ScriptedModel::new()
        .then(ModelResponse::new(Message::assistant("So. And"), Finish::Length));
    assert_eq!(speech(cut).await, ["So.", "<end>", "<retract>"]);
}

#[tokio::test]
async fn a_provisional_step_logs_and_dispatches_nothing_until_it_is_adopted_once() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("send", to("a")).say("Sent.").say("Fresh."));
    let session = world.agent(&model).tool(world.send()).build().unwrap().session("s");

    let early = session.provisional("Send it").await.unwrap();
    tokio::task::yield_now().await;
    assert_eq!((model.requests().len(), world.effects.all().len()), (1, 0));
    assert_eq!(world.store.list(&Default::default()).await.unwrap(), []);

    let session = session.plugin(early);
    assert_eq!(session.run("Send it").await.unwrap().text, "Sent.");
    assert_eq!((model.requests().len(), world.effects.all().len()), (2, 1));
    assert_eq!(session.run("Send it").await.unwrap().text, "Fresh.");
}

#[tokio::test]
async fn a_provisional_step_is_dropped_if_the_text_the_history_or_the_tools_changed() {
    for change in ["text", "history", "tools", "nothing"] {
        let (world, model) =
            (World::new(), ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Fresh."))));
        let model = model.say("Hello.").say("Early.");
        turn(world.agent(&model), "Hi").await;
        let early =
            world.agent(&model).build().unwrap().session("s").provisional("Go").await.unwrap();
        if change == "history" {
            turn(world.agent(&model), "Meanwhile").await;
        }
        let agent = if change == "tools" {
            world.agent(&model).tool(world.send())
        } else {
            world.agent(&model)
        };

        let outcome =
            turn(agent.plugin(early), if change == "text" { "Go on" } else { "Go" }).await;

        assert_eq!(outcome.text, if change == "nothing" { "Early." } else { "Fresh." }, "{change}");
    }
}

#[tokio::test]
async fn dropping_a_provisional_step_stops_its_inference() {
    struct Endless(Arc<()>);

    impl Model for Endless {
        fn name(&self) -> &str {
            "endless"
        }

        fn stream(&self, _: ModelRequest) -> ModelStream {
            let open = self.0.clone();
            futures_util::stream::pending().inspect(move |_| drop(open.clone())).boxed()
        }
    }

    let open = Arc::new(());
    let agent = Agent::builder(Endless(open.clone())).build().unwrap();
    let early = agent.session("s").provisional("Go").await.unwrap();
    assert_eq!(Arc::strong_count(&open), 3);

    drop(early);
    tokio::task::yield_now().await;

    assert_eq!(Arc::strong_count(&open), 2);
}

#[tokio::test]
async fn nothing_is_begun_for_an_input_that_a_plugin_would_stop_or_while_a_turn_runs() {
    struct Closed;
    #[async_trait]
    impl Plugin for Closed {
        async fn before_run(&self, _: &RunContext) -> RunDecision {
            RunDecision::Stop("closed".into())
        }
    }
    let model = ScriptedModel::new().hang().hang();
    let session = World::new().agent(&model).build().unwrap().session("s");

    let _stopped = session.clone().plugin(Closed).provisional("A secret").await.unwrap();
    let _running = tokio::spawn(session.run("Go").outcome());
    asked(&model, 1).await;
    let _early = session.provisional("And then").await.unwrap();

    assert_eq!((model.requests().len(), texts(&model)), (1, vec!["Go".into()]));
}
