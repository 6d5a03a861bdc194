//! What the model sees when no window is set.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use adk_core::{
    Image, ModelError, Part,
    model::{Admission, Counting},
};
use adk_runner::Window;

use crate::fixture::*;

/// Makes `steps` calls to `send`, each with about `bytes` of arguments, and then answers.
fn worker(steps: u32, bytes: usize) -> ScriptedModel {
    let taken = AtomicU32::new(0);
    ScriptedModel::from_fn(move |request| {
        if is_for_a_summary(request) {
            return Ok(ModelResponse::text("The work goes on. ".repeat(500)));
        }
        Ok(match taken.fetch_add(1, Relaxed) {
            step if step < steps => {
                calls(&[("send", &format!("{step} {}", "word ".repeat(bytes / 5)))])
            }
            _ => ModelResponse::text("Done."),
        })
    })
}

/// Returns how many requests do not begin with the whole of the one before.
fn cache_misses(model: &ScriptedModel) -> usize {
    let mut requests = model.requests();
    requests.retain(|request| !is_for_a_summary(request));
    requests.windows(2).filter(|pair| !pair[1].messages.starts_with(&pair[0].messages)).count()
}

#[tokio::test]
async fn everything_is_kept_while_it_fits() {
    let (world, model) = (World::new(), agreeable().say("ok").call("echo", to("1,2\n")));
    let session = world.agent(&model).tool(echo(4_000)).build().unwrap().session("s");
    let table = "north,12.50\n".repeat(2_000);
    session.run(&table).await.unwrap();
    for number in 0..100 {
        session.run(number.to_string()).await.unwrap();
    }

    assert_eq!((&texts(&model)[0], results(&model)), (&table, vec!["1,2\n".repeat(4_000)]));
    assert_eq!((cache_misses(&model), model.requests().pop().unwrap().tools.len()), (0, 1));
}

#[tokio::test]
async fn without_a_window_earlier_results_are_cut_only_on_request() {
    let (world, model) = (World::new(), agreeable().call("echo", to("ab")));
    let agent = || world.agent(&model).tool(echo(5_000)).window(None);
    turn(agent(), "one").await;
    turn(agent(), "two").await;
    assert_eq!(results(&model), ["ab".repeat(5_000)]);

    turn(agent().earlier_result_chars(4), "three").await;
    assert_eq!(results(&model), ["abab\n[9996 more characters are not shown]"]);
}

#[tokio::test]
async fn a_huge_result_never_costs_the_users_words() {
    for (limit, is_stated) in [(8_000, true), (8_000, false), (1_000_000, false)] {
        let world = World::new();
        let model = agreeable().say("ok").say("ok").call("echo", to("1,2,3\n"));
        let small = Small { is_stated, ..Small::new(&model, limit) };
        let rule = format!("Always answer in French. {}", "Really. ".repeat(1_000));
        for input in [&*rule, "Two", "Print the table", "Four", "Five"] {
            turn(small.agent(&world).tool(echo(100_000)), input).await;
        }

        for request in &model.requests()[1..] {
            assert_eq!((&request.messages[0].text(), &*request.messages[2].text()), (&rule, "Two"));
            assert!(request.estimated_tokens() <= limit.min(64_000));
        }
        assert_has(&results(&model)[0], "characters are not shown; entry ");
    }
}

#[tokio::test]
async fn old_results_arguments_and_pictures_go_before_any_turn() {
    let (world, long) = (World::new(), "word ".repeat(400));
    let model =
        (0..8).fold(agreeable().say("ok"), |model, _| model.call("echo", to(&long)).say("ok"));
    let session =
        Small::new(&model, 8_000).agent(&world).tool(echo(1)).build().unwrap().session("s");
    session.run(Input::new("Look").image(Image::new("image/png", "iVBORw0KGgo="))).await.unwrap();
    for number in 0..8 {
        session.run(number.to_string()).await.unwrap();
    }

    let messages = model.requests().pop().unwrap().messages;
    assert_eq!(messages.len(), 2 + 8 * 4 - 1);
    assert!(!messages[0].parts().iter().any(|part| matches!(part, Part::Image(_))));
    assert_eq!(messages[0].text(), "Look\n[A picture is no longer shown; entry 1]\n");
    let first_call = messages[3].calls().next().unwrap().parsed_arguments().unwrap();
    assert_has(first_call["not_shown"].as_str().unwrap(), "to; entry ");
    let results = results(&model);
    assert!(results[0].len() < 300 && results[7] == long, "{results:?}");
}

#[tokio::test]
async fn a_chat_of_300_turns_fits_in_8000_tokens_and_seldom_moves() {
    for (is_stated, summarises) in [(true, true), (true, false), (false, true)] {
        let (world, model) = (World::new(), agreeable());
        let agent = Small { is_stated, ..Small::new(&model, 8_000) }.agent(&world);
        let session =
            if summarises { agent.summarise() } else { agent }.build().unwrap().session("s");
        for number in 0..300 {
            let outcome = session.run(format!("{number} {}", "word ".repeat(60))).await.unwrap();
            assert_eq!(outcome.status, Status::Completed);
        }

        assert!((5..=15).contains(&cache_misses(&model)), "{}", cache_misses(&model));
        assert_eq!(model.requests().iter().any(is_for_a_summary), summarises);
        assert!(texts(&model).len() > 30);
    }
}

#[tokio::test]
async fn a_turn_of_2000_steps_fits_in_8000_tokens_and_its_effects_are_counted() {
    let (world, model) = (World::new(), worker(2_000, 20));
    let agent = Small::new(&model, 8_000).agent(&world).tool(world.send()).summarise();

    let outcome = turn(agent.budget(Budget::default().steps(2_001)), "Send them all").await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 2_000));
    assert!(cache_misses(&model) < 2_000 / 15, "{}", cache_misses(&model));
    let (input, left_out) = (&texts(&model)[0], 2_000 - results(&model).len());
    assert!(input.starts_with("Send them all"));
    assert_has(input, &format!("these calls took effect: {left_out} of send."));
    assert_has(input, &format!(r#"send {{"to":"{} word"#, left_out - 1));
}

#[tokio::test]
async fn calls_with_long_arguments_fit_under_every_kind_of_window() {
    let kinds: [fn(AgentBuilder) -> AgentBuilder; 3] =
        [|agent| agent, |agent| agent.window(Window::default()), |agent| agent.window(None)];
    for (kind, is_stated) in kinds.into_iter().flat_map(|kind| [(kind, true), (kind, false)]) {
        for (steps, bytes) in [(20, 3_000), (3, 60_000)] {
            let (world, model) = (World::new(), worker(steps, bytes));
            let agent = Small { is_stated, ..Small::new(&model, 8_000) }.agent(&world);

            let outcome = turn(kind(agent).tool(world.send()), "Go").await;

            assert_eq!((&*outcome.text, world.effects.all().len()), ("Done.", steps as usize));
        }
    }
}

#[tokio::test]
async fn a_process_that_reads_the_log_sends_what_one_that_remembers_it_sends() {
    let mut sent = Vec::new();
    for remembers in [true, false] {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(7));
        let mut model = ScriptedModel::new();
        for _ in 0..60 {
            for _ in 0..random.usize(..12) {
                model = model.call("send", to(&"a".repeat(random.usize(1..2_000))));
            }
            model = model.say("word ".repeat(random.usize(1..150)));
        }
        let notes =
            ScriptedModel::from_fn(|r| Ok(ModelResponse::text(r.estimated_tokens().to_string())));
        let agent = || {
            let agent = Small::new(&model, 4_000).agent(&world).tool(world.send());
            agent.summarise_with(notes.clone(), Default::default()).build().unwrap()
        };
        let kept = agent();
        for number in 0..60 {
            let agent = if remembers { kept.clone() } else { agent() };
            assert_eq!(
                agent.session("s").run(number.to_string()).await.unwrap().status,
                Status::Completed
            );
        }
        let last = windows(&world.events().await).pop().unwrap();
        assert!(last.anchor > 0 && last.calls_before > 0 && last.summary.is_some());
        let shape = |m: &adk_core::Message| (m.text(), m.estimated_tokens());
        let requests = model.requests();
        sent.push(requests.iter().flat_map(|r| r.messages.iter().map(shape)).collect::<Vec<_>>());
    }
    assert!(sent[0] == sent[1]);
}

#[tokio::test]
async fn a_paste_larger_than_the_assumed_limit_stays() {
    let (world, model, paste) = (World::new(), agreeable(), "7".repeat(100_000));
    for input in [&*paste, "Two", "Three"] {
        turn(world.agent(&model), input).await;
    }
    assert!(texts(&model)[0] == paste);
}

#[tokio::test]
async fn an_input_that_cannot_fit_costs_no_history() {
    let (world, model) = (World::new(), agreeable());
    let session = Small::new(&model, 2_000).agent(&world).summarise().build().unwrap().session("s");
    session.run("word ".repeat(500)).await.unwrap();
    session.run("7".repeat(20_000)).await.unwrap_err();
    session.run("Short").await.unwrap();

    assert_eq!((&texts(&model)[0], model.requests().len()), (&"word ".repeat(500), 2));
}

/// Takes 60% of the estimate for each request, as tokenizers do for prose.
#[derive(Clone)]
struct Counted(ScriptedModel, u64);

#[async_trait]
impl adk_core::Model for Counted {
    fn name(&self) -> &str {
        "counted"
    }

    fn stream(&self, request: ModelRequest) -> adk_core::model::ModelStream {
        self.0.stream(request)
    }

    async fn admission(&self) -> Result<Admission, ModelError> {
        Ok(Admission::new(Counting::Counted, Some(self.1)))
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError> {
        Ok(request.estimated_tokens() * 6 / 10)
    }
}

/// Returns words whose estimate is about this many tokens.
fn prose(tokens: u64) -> String {
    let hundred = adk_core::Message::user("word ".repeat(100)).estimated_tokens();
    "word ".repeat((tokens * 100 / hundred) as usize)
}

#[tokio::test]
async fn the_window_goes_by_what_the_server_counts() {
    let (world, model) = (World::new(), agreeable());
    let agent = || Agent::builder(Counted(model.clone(), 6_000)).store(world.store.clone());
    for _ in 0..100 {
        turn(agent(), &*prose(200)).await;
    }

    let counts = model.requests().into_iter().map(|request| request.estimated_tokens() * 6 / 10);
    assert!((4_300..=4_500).contains(&counts.max().unwrap()));
    assert!((2..=4).contains(&cache_misses(&model)), "{}", cache_misses(&model));
}

#[tokio::test]
async fn a_long_text_stays_until_a_request_is_too_large() {
    for earlier_turns in [1, 20] {
        let (world, model, paste) = (World::new(), agreeable(), prose(6_400));
        let agent = || Small::new(&model, 8_000).agent(&world);
        for _ in 0..earlier_turns {
            turn(agent(), &*prose(20)).await;
        }
        for input in [&*paste, "Sum it up", "Shorter", "In French"] {
            turn(agent(), input).await;
        }
        assert!(texts(&model).iter().any(|text| text.ends_with(&paste)));

        assert_eq!(turn(agent(), &*prose(3_000)).await.status, Status::Completed);
        assert!(!texts(&model).iter().any(|text| text.ends_with(&paste)));
    }
}

#[tokio::test]
async fn an_input_near_the_limit_never_costs_the_summary() {
    for tokens in (4_500..6_600).step_by(150) {
        let (world, model) = (World::new(), agreeable());
        let notes = ScriptedModel::from_fn(|request| {
            let has_rule = request.messages[0].text().contains("RULE");
            Ok(ModelResponse::text(format!(
                "{} {}",
                if has_rule { "RULE" } else { "" },
                prose(600)
            )))
        });
        let agent = Small::new(&model, 6_000).agent(&world);
        let session = agent.summarise_with(notes, Default::default()).build().unwrap().session("s");
        session.run("RULE").await.unwrap();
        for _ in 0..12 {
            session.run(prose(500)).await.unwrap();
        }
        let (input, moves) = (prose(tokens), windows(&world.events().await).len());
        let alone = ModelRequest::new([adk_core::Message::user(&*input)]).estimated_tokens();

        let fitted = session.run(input).await.is_ok();

        assert!(fitted || alone > 5_950, "{alone}");
        assert!(alone <= 6_000 || windows(&world.events().await).len() == moves, "{alone}");
        session.run("Next").await.unwrap();
        session.run("And next").await.unwrap();
        assert_has(&texts(&model)[0], "RULE");
    }
}

#[tokio::test]
async fn a_step_with_too_many_calls_costs_no_history() {
    for (count, shown) in [(35, 35), (400, 0)] {
        let world = World::new();
        let many = (0..count).map(|number| ("echo", to(&format!("row {number},5\n"))));
        let model = agreeable().say("ok").then(ModelResponse::calls(many));
        let agent = || Small::new(&model, 6_000).agent(&world).tool(echo(100));
        turn(agent(), "The rule").await;

        assert_eq!(turn(agent(), "Go").await.status, Status::Completed);

        assert_eq!((&*texts(&model)[0], results(&model).len()), ("The rule", shown));
        assert!(results(&model).iter().all(|result| result.contains("not shown; entry ")));
        assert_eq!(texts(&model)[2].contains("are not shown: 400."), shown == 0);
    }
}
