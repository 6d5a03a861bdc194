//! Each provider accepts every request of any session, however its window moves.

use std::sync::{Arc, Mutex};

use adk_core::{
    Image, MemoryStore, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait,
    model::Finish,
};
use adk_model::Preset;
use adk_runner::{Agent, Input, Task, Window};
use adk_tests::server::{Provider, Reply, Server};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

const PROVIDERS: [(Provider, Option<Preset>, &str); 11] = [
    (Provider::OpenAi, Some(Preset::OpenAi), "gpt-5.6"),
    (Provider::Azure, Some(Preset::Azure), "mine"),
    (Provider::Opus, Some(Preset::Anthropic), "claude-opus-5-5"),
    (Provider::Sonnet, Some(Preset::Anthropic), "claude-sonnet-5-5"),
    (Provider::OlderClaude, Some(Preset::Anthropic), "claude-haiku-4-5"),
    (Provider::OpenRouter, Some(Preset::OpenRouter), "anthropic/claude-opus-5.5"),
    (Provider::Gemini, Some(Preset::Gemini), "gemini-3-pro"),
    (Provider::DeepSeek, Some(Preset::DeepSeek), "deepseek-v4-pro"),
    (Provider::Mistral, Some(Preset::Mistral), "mistral-large"),
    (Provider::Groq, Some(Preset::Groq), "qwen"),
    (Provider::LlamaServer, None, "ministral"),
];

/// Returns as many characters as it is asked for, and perhaps a picture.
struct Print(ToolSpec);

#[async_trait]
impl Tool for Print {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let chars = arguments["chars"].as_u64().unwrap_or(0) as usize;
        let mut output = ToolOutput::new(json!("x".repeat(chars)));
        output.images.extend((arguments["draw"] == true).then(picture));
        Ok(output)
    }
}

fn picture() -> Image {
    Image::new("image/png", "AAAA")
}

fn print(chars: u32, draw: bool) -> Reply {
    Reply::call("print", json!({"chars": chars, "draw": draw}))
}

fn any_reply() -> impl Strategy<Value = Reply> {
    let said = vec![
        print(10, false),
        print(10, true),
        print(2000, false),
        print(9000, false).and_call("print", json!({})),
        Reply::text("One moment.").and_call("print", json!({"chars": 3000})),
        Reply::call("unknown", json!({})),
        Reply::call("helper", json!({"request": "Help."})),
        Reply::call("task_complete", json!({"status": "completed", "summary": "Helped."})),
        Reply::text("<tool_call>{}</tool_call>"),
        Reply::text("Done."),
        Reply::text(""),
        Reply::text("").finish(Finish::Length),
        print(10, false).finish(Finish::Length),
    ];
    let said = (select(said), any::<bool>())
        .prop_map(|(reply, thinks)| if thinks { reply.reasoning("Hm.") } else { reply });
    let failed = select(vec![Reply::error(503, "Busy"), Reply::error(400, "prompt is too long")]);
    prop_oneof![6 => said, 1 => failed]
}

#[derive(Debug)]
struct Play {
    replies: Vec<Reply>,
    /// For each turn, whether it has a picture, and whether another process runs it.
    turns: Vec<(bool, bool)>,
    window: Window,
}

/// Plays a session, and returns the words of each refusal.
async fn refusals(
    play: &Play,
    (provider, preset, name): (Provider, Option<Preset>, &str),
) -> Vec<String> {
    let script = Arc::new(Mutex::new(play.replies.clone()));
    let left = script.clone();
    let server =
        Server::answering(move |_| left.lock().unwrap().pop().unwrap_or(Reply::text("Done.")));
    let server = server.playing(provider);
    let route = match preset {
        Some(preset) => preset.route(name).base_url(server.url()).api_key("hush"),
        None => adk_model::Route::local(server.url(), name),
    };
    let (route, store) = (route.build().unwrap(), MemoryStore::new());
    let start = || {
        let base = || {
            let print = Print(ToolSpec::new("print", "Prints.", json!({"type": "object"})));
            Agent::builder(route.clone()).instruction("Be brief.").tool(print)
        };
        let helper =
            base().name("helper").task(Task::new()).budget(adk_runner::Budget::default().steps(3));
        base()
            .delegate(helper.build().unwrap())
            .window(play.window)
            .store(store.clone())
            .build()
            .unwrap()
    };
    let mut agent = start();
    for &(has_picture, restarts) in &play.turns {
        if restarts {
            agent = start();
        }
        let input =
            if has_picture { Input::new("See.").image(picture()) } else { Input::new("Go.") };
        // The script may fail a turn. The judge must not.
        if let Err(error) = agent.session("s").run(input).await {
            let error = error.to_string();
            assert!(
                error.contains("Busy") || error.contains("input limit"),
                "{provider:?}: {error}"
            );
        }
    }
    script.lock().unwrap().clear();
    assert_eq!(agent.session("s").run("Last.").await.unwrap().text, "Done.", "{provider:?}");
    server.take_rejections()
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        max_shrink_iters: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_history_is_accepted_after_any_move_of_the_window(
        replies in vec(any_reply(), 0..24),
        turns in vec((prop::bool::weighted(0.2), any::<bool>()), 1..7),
        exchanges in 1..5usize,
        tokens in 200..8000u64,
    ) {
        let window = Window::default().exchanges(exchanges, exchanges / 2).tokens(tokens, tokens / 2);
        let play = Play { replies, turns, window };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for provider in PROVIDERS {
            let mut refusals = runtime.block_on(refusals(&play, provider));
            // These cannot be known beforehand: that a model is blind, and what a template needs.
            if matches!(provider.0, Provider::DeepSeek | Provider::LlamaServer) {
                refusals.retain(|words| !words.contains("image") && !words.contains("alternate"));
            }
            prop_assert!(refusals.is_empty(), "{:?}: {refusals:?}", provider.0);
        }
    }
}
