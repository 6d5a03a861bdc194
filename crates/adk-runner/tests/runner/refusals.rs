//! Whatever a server refuses, the session goes on, and the log says what was left out.

use adk_core::{
    Image, Message, ModelError, Opaque, Part, Role, Tool, ToolContext, ToolOutput, ToolSpec,
    event::Omission::{self, *},
    model::Finish,
};

use crate::fixture::*;

/// A server that refuses any request that has `poison`, without saying why.
fn refusing(poison: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| match sent(request).contains(poison) {
        true => Err(ModelError::status(400, "no", None)),
        false => Ok(ModelResponse::text("Fine.")),
    })
}

fn sent(request: &ModelRequest) -> String {
    json!(*request.messages).to_string()
}

fn last_sent(model: &ScriptedModel) -> String {
    sent(&model.requests().pop().unwrap())
}

fn picture(bytes: &str) -> Input {
    Input::new("See").image(Image::new("image/png", bytes))
}

async fn left_out(world: &World) -> Vec<Vec<Omission>> {
    let omissions = |event: &Event| match &event.kind {
        EventKind::Reply(reply) => Some(reply.left_out.clone()?.what),
        _ => None,
    };
    world.events().await.iter().filter_map(|event| omissions(event)).collect()
}

/// Runs a turn in which the model has to fail.
async fn fails(agent: AgentBuilder, input: impl Into<Input>) {
    let result = agent.build().unwrap().session("s").run(input).await;
    assert!(matches!(result, Err(RunError::Model(_))), "{result:?}");
}

/// Returns a picture of these bytes.
struct Camera(ToolSpec, &'static str);

fn camera(bytes: &'static str) -> Camera {
    Camera(ToolSpec::new("camera", "Takes a picture.", json!({"type": "object"})), bytes)
}

#[async_trait]
impl Tool for Camera {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, _: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let mut output = ToolOutput::new(json!("taken"));
        output.images.push(Image::new("image/png", self.1));
        Ok(output)
    }
}

#[tokio::test]
async fn a_refused_picture_becomes_a_line_and_stays_out_while_others_stay_in() {
    let (world, model) = (World::new(), refusing("HUGE"));
    for input in [picture("TINY"), picture("HUGE"), "And now?".into()] {
        assert_eq!(turn(world.agent(&model), input).await.status, Status::Completed);
    }
    // The server gave no reason, so the whole request is tried once more to be sure.
    assert_eq!((model.requests().len(), left_out(&world).await), (5, vec![vec![NewPictures]]));
    assert_has(&last_sent(&model), "TINY");
    assert_has(&texts(&model)[2], "A picture is not shown");
}

#[tokio::test]
async fn a_model_for_text_alone_takes_over_a_session_with_pictures() {
    let world = World::new();
    let sighted = ScriptedModel::new().call("camera", json!({})).say("A cat.");
    turn(world.agent(&sighted).tool(camera("AAAA")), picture("AAAA")).await;

    let model = refusing("AAAA");
    for input in ["Go on", "And on"] {
        assert_eq!(turn(world.agent(&model), input).await.status, Status::Completed);
    }
    assert_eq!(left_out(&world).await, [[Pictures]]);
    assert_has(&results(&model)[0], "A picture is not shown");
}

#[tokio::test]
async fn refused_reasoning_is_left_out_and_the_words_stay() {
    let world = World::new();
    let parts = [Part::Opaque(Opaque::new("p", json!("SEALED"))), Part::Text("Hello.".into())];
    let signed = ModelResponse::new(Message::new(Role::Assistant, parts), Finish::Stop);
    let model = refusing("SEALED").then(signed);
    for input in [picture("AAAA"), "Again".into()] {
        turn(world.agent(&model), input).await;
    }
    assert_eq!(left_out(&world).await, [[SignedReasoning]]);
    assert!(last_sent(&model).contains("Hello.") && last_sent(&model).contains("AAAA"));
}

#[tokio::test]
async fn a_refused_result_fails_its_own_turn_and_the_next_is_told_of_the_call() {
    for window in [Some(adk_runner::Window::default()), None] {
        let world = World::new();
        let model = refusing("POISON").say("Noted.").call("send", to("POISON"));
        let agent = || world.agent(&model).tool(world.send()).window(window);
        turn(agent(), "Remember this").await;
        fails(agent(), "Send it").await;
        for input in ["Next", "And next"] {
            assert_eq!(turn(agent(), input).await.status, Status::Completed);
        }
        assert_eq!(left_out(&world).await, [[UnansweredTurns]]);
        assert_eq!(texts(&model)[0], "Remember this");
        assert_has(&texts(&model)[3], "may have taken effect: 1 of send");
    }
}

#[tokio::test]
async fn earlier_turns_go_only_when_nothing_less_will_do() {
    let (world, model) = (World::new(), refusing("POISON").say("POISON"));
    turn(world.agent(&model), "One").await;
    fails(world.agent(&model), "Two").await;
    assert_eq!(turn(world.agent(&model), "Three").await.status, Status::Completed);
    assert_eq!(left_out(&world).await, [[EarlierTurns]]);
}

#[tokio::test]
async fn a_refusal_that_no_omission_helps_loses_nothing() {
    let (world, working) = (World::new(), refusing("nothing"));
    turn(world.agent(&working), picture("AAAA")).await;
    for input in ["Two", "Three"] {
        fails(world.agent(&refusing("")), input).await;
    }
    turn(world.agent(&working), "Four").await;
    assert!(left_out(&world).await.is_empty());
    assert!(["AAAA", "Two", "Three"].iter().all(|kept| last_sent(&working).contains(kept)));
}

#[tokio::test]
async fn a_blocked_prompt_is_reported_and_does_not_block_the_next() {
    let blocked = ModelResponse::new(Message::new(Role::Assistant, []), Finish::ContentFilter);
    let model = ScriptedModel::from_fn(move |request| {
        Ok(if sent(request).contains("RUDE") {
            blocked.clone()
        } else {
            ModelResponse::text("Hi.")
        })
    });
    let world = World::new();
    for input in [picture("RUDE"), "RUDE again".into()] {
        assert_eq!(turn(world.agent(&model), input).await.reason, Some(Reason::Filtered));
    }
    assert_eq!(turn(world.agent(&model), "Sorry").await.text, "Hi.");
    assert_eq!(left_out(&world).await, [[UnansweredTurns]]);
}

#[tokio::test]
async fn a_picture_is_checked_on_the_way_in() {
    const PDF: &str = "JVBERi0xLjcK";
    let world = World::new();
    let model = ScriptedModel::new().call("camera", json!({})).say("Hm.");
    let agent = || world.agent(&model).tool(camera(PDF));
    for image in [Image::new("application/pdf", PDF), Image::new("image/png", PDF)] {
        let result =
            agent().build().unwrap().session("s").run(Input::new("See").image(image)).await;
        assert!(matches!(result, Err(RunError::Input(_))), "{result:?}");
    }

    turn(agent(), picture("/9j/4AAQ")).await;

    assert_has(&last_sent(&model), "image/jpeg");
    assert_has(&results(&model)[0], "was not a picture");
    assert!(!last_sent(&model).contains(PDF));
}

#[tokio::test]
async fn a_refusal_that_passes_by_itself_loses_nothing() {
    let (world, bad) = (World::new(), || ModelError::status(400, "provider error", None));
    let model = refusing("nothing").say("Hi, Ada.").fail(bad()).fail(bad()).fail(bad());
    turn(world.agent(&model), "I am Ada").await;
    fails(world.agent(&model), "Two").await;

    assert_eq!(turn(world.agent(&model), "Three").await.status, Status::Completed);

    assert!(left_out(&world).await.is_empty());
    assert_has(&last_sent(&model), "I am Ada");
}

#[tokio::test]
async fn a_session_gets_past_a_repeated_500_and_a_filter_that_cuts_the_reply() {
    let cut = ModelResponse::new(Message::assistant("I"), Finish::ContentFilter);
    for refusal in [Err(ModelError::status(500, "cannot tokenize", None)), Ok(cut)] {
        let model = ScriptedModel::from_fn(move |request| match sent(request).contains("POISON") {
            true => refusal.clone(),
            false => Ok(ModelResponse::text("Fine.")),
        });
        let world = World::new();
        turn(world.agent(&model), "I am Ada").await;
        let _ = world.agent(&model).build().unwrap().session("s").run("POISON").await;

        assert_eq!(turn(world.agent(&model), "Next").await.text, "Fine.");

        assert_eq!(left_out(&world).await, [[UnansweredTurns]]);
    }
}

#[tokio::test]
async fn an_input_that_can_never_fit_costs_neither_the_history_nor_the_next_turn() {
    for window in [Some(adk_runner::Window::default()), None] {
        let model = ScriptedModel::from_fn(|request| match request.estimated_tokens() {
            tokens @ 1_000.. => {
                Err(ModelError::ContextOverflow { tokens: Some(tokens), limit: Some(999) })
            }
            _ => Ok(ModelResponse::text("Fine.")),
        });
        let world = World::new();
        turn(world.agent(&model).window(window), "I am Ada").await;
        fails(world.agent(&model).window(window), "word ".repeat(3_000)).await;

        assert_eq!(turn(world.agent(&model).window(window), "Next").await.text, "Fine.");

        assert_eq!(texts(&model)[0], "I am Ada");
    }
}
