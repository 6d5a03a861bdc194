//! Each provider gets requests that it accepts, from its preset or by learning from its refusals.

use adk_core::{
    Message, Model, ModelError, ModelRequest,
    model::{Refused, ToolChoice},
};
use adk_model::{Preset, Route};
use adk_tests::{
    routes::Kind,
    server::{Provider, Reply, Server},
};
use serde_json::{Value, json};

use crate::{builder, continue_after, hello, logs, route, with_tool};

fn preset(preset: Preset, model: &str, server: &Server) -> Route {
    preset.route(model).base_url(server.url()).api_key("hush").build().unwrap()
}

fn playing(provider: Provider) -> Server {
    let replies = [
        Reply::call("look_up", json!({})).reasoning("Hm."),
        Reply::call("look_up", json!({})),
        Reply::text("Done").reasoning("Ah."),
        Reply::text("Again"),
    ];
    Server::start(replies).playing(provider)
}

/// Takes four steps that must call a tool, with a user who cuts in after the second.
async fn converse(route: &Route) {
    let mut history = hello().messages.to_vec();
    for step in 0..4 {
        let mut request = with_tool(ModelRequest::new(history.clone()), json!({}));
        request.instruction = "Be brief.".into();
        request.tool_choice = ToolChoice::Required;
        request.settings.seed = Some(1);
        request.settings.reasoning_effort = Some("minimal".into());
        continue_after(&mut history, route.respond(request).await.unwrap());
        history.extend((step == 1).then(|| Message::user("Hurry")));
    }
}

#[tokio::test]
async fn a_preset_is_never_refused() {
    let cases = [
        (Preset::OpenAi, "gpt-5.6", Provider::OpenAi),
        (Preset::Azure, "mine", Provider::Azure),
        (Preset::Anthropic, "claude-opus-5-5", Provider::Opus),
        (Preset::Anthropic, "claude-sonnet-5-5", Provider::Sonnet),
        (Preset::Anthropic, "claude-haiku-4-5-20251001", Provider::OlderClaude),
        (Preset::OpenRouter, "anthropic/claude-opus-5.5", Provider::OpenRouter),
        (Preset::Gemini, "gemini-3-pro", Provider::Gemini),
        (Preset::DeepSeek, "deepseek-flash", Provider::DeepSeek),
        (Preset::Mistral, "mistral-large", Provider::Mistral),
        (Preset::Groq, "qwen", Provider::Groq),
    ];
    for (name, model, provider) in cases {
        let server = playing(provider);
        converse(&preset(name, model, &server)).await;
        assert_eq!(server.requests().len(), 4, "{name:?}");
    }
}

#[tokio::test]
async fn a_server_that_is_not_known_teaches_each_of_its_rules_once() {
    let cases = [
        (Kind::Anthropic, Provider::Opus, 1),
        (Kind::Local, Provider::DeepSeek, 2),
        (Kind::Local, Provider::Groq, 1),
        (Kind::Local, Provider::LlamaServer, 1),
    ];
    for (kind, provider, lessons) in cases {
        let server = playing(provider);
        converse(&route(kind, &server)).await;
        assert_eq!(server.take_rejections().len(), lessons, "{provider:?}");
    }
}

#[tokio::test]
async fn a_refused_temperature_is_left_out_with_a_warning() {
    let server = playing(Provider::OpenAi);
    let mut request = hello();
    request.settings.temperature = Some(0.4);
    let log = logs::of(route(Kind::Local, &server).respond(request)).await;
    assert!(log.contains("takes no temperature"), "{log}");
    assert_eq!((server.take_rejections().len(), server.requests().len()), (1, 2));
}

#[tokio::test]
async fn a_concession_that_did_not_help_is_not_kept() {
    let refusal = Reply::error(400, "Unsupported temperature");
    let server = Server::start([refusal.clone(), refusal, Reply::text("Hi")]);
    let (route, mut request) = (route(Kind::Local, &server), hello());
    request.settings.temperature = Some(0.4);
    route.respond(request.clone()).await.unwrap_err();
    route.respond(request).await.unwrap();
    assert_eq!(server.requests()[2].body["temperature"], 0.4);
}

#[tokio::test]
async fn a_model_that_takes_tools_only_in_responses_says_which_route_to_use() {
    let server = playing(Provider::OpenAi);
    let result = route(Kind::Local, &server).respond(with_tool(hello(), json!({}))).await;
    assert!(result.unwrap_err().to_string().ends_with("use the openai or responses route"));
    server.take_rejections();
}

#[tokio::test]
async fn each_claude_gets_an_effort_that_it_knows_and_room_to_think() {
    use Provider::{OlderClaude, Opus, Sonnet};
    let kind = |kind| json!({"type": kind});
    let budget = |tokens| json!({"type": "enabled", "budget_tokens": tokens});
    let cases = [
        (Opus, "claude-opus-5-5", None, None, json!([null, null, 32_768])),
        (Opus, "claude-opus-5-5", Some("max"), None, json!([kind("adaptive"), "max", 64_000])),
        (Opus, "claude-opus-5-5", Some("none"), None, json!([kind("adaptive"), "low", 32_768])),
        (
            Opus,
            "claude-opus-5-5",
            Some("5000"),
            Some(900),
            json!([kind("adaptive"), "medium", 900]),
        ),
        (Opus, "alias", Some("none"), None, json!([kind("adaptive"), "low", 32_768])),
        (Opus, "alias", Some("2000"), None, json!([kind("adaptive"), "low", 32_768])),
        (
            Sonnet,
            "claude-sonnet-5-5",
            Some("none"),
            None,
            json!([kind("between_tools"), null, 8192]),
        ),
        (Sonnet, "alias", Some("none"), None, json!([kind("between_tools"), null, 8192])),
        (
            OlderClaude,
            "claude-haiku-4-5",
            Some("none"),
            None,
            json!([kind("disabled"), null, 8192]),
        ),
        (
            OlderClaude,
            "claude-haiku-4-5",
            Some("9000"),
            Some(4000),
            json!([budget(2000), null, 4000]),
        ),
        (
            OlderClaude,
            "claude-sonnet-4-20250514",
            Some("10"),
            None,
            json!([budget(1024), null, 9216]),
        ),
        (OlderClaude, "claude-3-7-sonnet", Some("low"), Some(1024), json!([null, null, 1024])),
    ];
    for (provider, model, effort, limit, expected) in cases {
        let (server, mut request) = (playing(provider), hello());
        request.settings.reasoning_effort = effort.map(Into::into);
        request.settings.max_output_tokens = limit;
        preset(Preset::Anthropic, model, &server).respond(request).await.unwrap();
        let body = server.requests().pop().unwrap().body;
        let got = json!([body["thinking"], body["output_config"]["effort"], body["max_tokens"]]);
        assert_eq!(got, expected, "{model} at {effort:?}");
        assert_eq!(server.take_rejections().len(), usize::from(model == "alias"));
    }
}

#[tokio::test]
async fn stale_thinking_is_left_out_where_it_is_bound() {
    let cases = [
        (Preset::Anthropic, "claude-opus-5-5", Provider::Opus, false),
        (Preset::OpenRouter, "an-alias", Provider::OpenRouter, false),
        (Preset::Anthropic, "claude-haiku-4-5", Provider::OlderClaude, true),
        (Preset::OpenAi, "gpt-5.6", Provider::OpenAi, true),
        (Preset::DeepSeek, "deepseek-v4-pro", Provider::DeepSeek, true),
    ];
    for (name, model, provider, is_kept) in cases {
        let server = playing(provider);
        let (route, mut history) = (preset(name, model, &server), hello().messages.to_vec());
        continue_after(&mut history, route.respond(hello()).await.unwrap());
        history[0] = Message::user("Hello, cut short");
        let mut request = ModelRequest::new(history);
        if !is_kept {
            let refusal = route.respond(request.clone()).await.unwrap_err();
            assert!(matches!(
                refusal,
                ModelError::Status { refused: Some(Refused::Reasoning), .. }
            ));
            server.take_rejections();
        }
        request.stale_messages = 3;
        route.respond(request).await.unwrap();
        assert_eq!(server.requests().pop().unwrap().raw.contains("Hm."), is_kept, "{model}");
    }
}

/// Returns the second request of a conversation through a preset.
async fn second_request(name: Preset, model: &str) -> Value {
    let server = playing(Provider::Gemini);
    converse(&preset(name, model, &server)).await;
    server.requests().remove(1).body
}

#[tokio::test]
async fn fields_that_a_provider_would_ignore_get_its_own_names() {
    assert_eq!(second_request(Preset::Mistral, "m").await["random_seed"], 1);
    assert_eq!(second_request(Preset::Ollama, "m").await["messages"][2]["reasoning"], "Hm.");
    let (claude, mark) = (
        second_request(Preset::OpenRouter, "anthropic/claude-opus-5.5").await,
        json!({"type": "ephemeral"}),
    );
    assert_eq!(
        [&claude["cache_control"], &claude["messages"][0]["content"][0]["cache_control"]],
        [&mark; 2]
    );
    assert!(
        !second_request(Preset::OpenRouter, "qwen/qwen3")
            .await
            .to_string()
            .contains("cache_control")
    );
}

#[tokio::test]
async fn ollama_is_shown_what_references_stand_for() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}});
    let field = json!({"$ref": "#/$defs/Node", "description": "The first."});
    let schema = json!({"properties": {"head": field}, "$defs": {"Node": node}});
    let server = Server::start([Reply::text("Hi")]);
    preset(Preset::Ollama, "m", &server).respond(with_tool(hello(), schema)).await.unwrap();
    let head = json!({"description": "The first.", "type": "object", "properties": {"next": {"type": "object"}}});
    let expected = json!({"type": "object", "properties": {"head": head}});
    assert_eq!(server.requests()[0].body["tools"][0]["function"]["parameters"], expected);
}

#[tokio::test]
async fn ollama_tells_its_context_once_the_model_is_loaded() {
    let server = Server::start([]);
    let other = json!({"name": "other:latest", "context_length": 99_999});
    server.on("/api/ps", Reply::json(200, json!({"models": [other]})));
    let route = Preset::Ollama.route("qwen3").base_url(server.origin()).build().unwrap();
    assert_eq!(route.admission().await.unwrap().limit, None);
    let paths: Vec<_> = server.probes().into_iter().map(|probe| probe.path).collect();
    assert_eq!(paths, ["/api/ps", "/api/generate", "/api/ps"]);

    let loaded = json!({"name": "qwen3:latest", "context_length": 4096});
    server.on("/api/ps", Reply::json(200, json!({"models": [other, loaded]})));
    assert_eq!(route.admission().await.unwrap().limit, Some(3072));
}

#[tokio::test]
async fn azure_is_reached_at_any_of_its_addresses() {
    let older = "/openai/deployments/mine/chat/completions";
    let server = playing(Provider::Azure);
    server.on(older, Reply::text("Hi"));
    for path in ["/", "/openai/v1/", "/openai/deployments/mine?api-version=1"] {
        let route = Preset::Azure.route("mine").base_url(server.origin() + path).api_key("hush");
        route.build().unwrap().respond(hello()).await.unwrap();
    }
    assert_eq!((server.requests().len(), server.probes()[0].header("api-key")), (2, Some("hush")));
}

#[test]
fn the_responses_route_keeps_the_conversation_to_itself() {
    let builder = builder(Kind::Responses, &Server::start([]));
    assert!(builder.extra_body("previous_response_id", "resp_1").build().is_err());
}

#[test]
fn a_route_names_its_provider_through_any_wrapper() {
    use adk_core::Model;
    use adk_model::{Fallback, Preset, Retry, Route};

    let url = "http://127.0.0.1:1/v1";
    for (route, name) in [
        (Preset::Azure.route("m"), "azure.ai.openai"),
        (Preset::Mistral.route("m"), "mistral_ai"),
        (Preset::Ollama.route("m"), "ollama"),
        (Route::anthropic("m"), "anthropic"),
        (Route::gemini("m"), "gcp.gemini"),
        (Route::litellm(url, "m"), "litellm"),
        (Route::local(url, "m"), "openai"),
    ] {
        let model = Fallback::new(Retry::new(route.base_url(url).build().unwrap(), 1));
        assert_eq!(model.provider(), Some(name));
    }
}
