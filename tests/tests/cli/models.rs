//! Choosing models: presets, their keys, and fallback.

use adk_tests::server::Provider;

use crate::*;

#[test]
fn each_preset_runs_python_at_the_first_try_and_keeps_its_key_from_other_servers() {
    let cases = [
        ("openai", "gpt-5.6", Provider::OpenAi, "OPENAI_API_KEY"),
        ("responses", "gpt-5.6", Provider::OpenAi, "OPENAI_API_KEY"),
        ("azure", "mine", Provider::OpenAi, "AZURE_OPENAI_API_KEY"),
        ("anthropic", "claude-opus-5-5", Provider::Opus, "ANTHROPIC_API_KEY"),
        ("gemini", "gemini-3-pro", Provider::Gemini, "GEMINI_API_KEY"),
        ("openrouter", "anthropic/claude-opus-5.5", Provider::OpenRouter, "OPENROUTER_API_KEY"),
        ("deepseek", "deepseek-v4-pro", Provider::DeepSeek, "DEEPSEEK_API_KEY"),
        ("mistral", "mistral-large", Provider::Mistral, "MISTRAL_API_KEY"),
        ("groq", "qwen", Provider::Groq, "GROQ_API_KEY"),
    ];
    for (client, model, provider, variable) in cases {
        let replies = [python("6 * 7").reasoning("Hm."), Reply::text("42.")];
        let server = Server::start(replies).playing(provider);
        let words =
            ["run", "--client", client, "--model", model, "--base-url", &server.url(), "Go"];

        let finished = Home::default().adk_with(&words, &[(variable, "hush")], b"").exits(0);

        assert_eq!(finished.stdout, "42.\n");
        let sent = format!("{:?}", [server.requests(), server.probes()]);
        assert!(!sent.contains("hush") && !sent.contains("temperature"), "{client}: {sent}");
    }
}

/// Azure is the one provider whose own address can be on this machine.
#[test]
fn a_client_before_the_name_needs_only_the_providers_variables() {
    let server = Server::start([Reply::text("Hi.")]).playing(Provider::Azure);
    let (home, words) = (Home::default(), ["run", "--model", "azure:mine:v2", "Hi"]);
    let variables =
        [("AZURE_OPENAI_ENDPOINT", &*server.origin()), ("AZURE_OPENAI_API_KEY", "hush")];

    assert_one_error(home.adk(&words), 2, &["set AZURE_OPENAI_ENDPOINT"]);
    assert_one_error(home.adk_with(&words, &variables[..1], b""), 2, &["set AZURE_OPENAI_API_KEY"]);
    home.adk_with(&words, &variables, b"").exits(0);

    let [sent] = &server.requests()[..] else { panic!() };
    assert_eq!((sent.header("api-key"), &sent.body["model"]), (Some("hush"), &json!("mine:v2")));
}

#[test]
fn with_a_server_named_a_colon_is_part_of_the_models_name() {
    let (server, home) = setup([Reply::text("Hi.")], "");
    home.adk(&["run", "--model", "mistral:7b", "Hi"]).exits(0);
    assert_eq!(server.requests()[0].body["model"], "mistral:7b");
}

#[test]
fn only_a_hosted_preset_retries_unasked() {
    for (config, requests) in [
        ("client = 'groq'", 3),
        ("client = 'groq'\nretries = 0", 1),
        ("client = 'ollama'", 1),
        ("", 1),
    ] {
        let server = Server::answering(|_| Reply::error(503, "Busy").header("retry-after", 0));
        Home::with_model(&server.url(), &format!("name = 'm'\n{config}"))
            .adk(&["run", "Hi"])
            .exits(1);
        assert_eq!(server.requests().len(), requests, "{config}");
    }
}

#[test]
fn a_backup_finishes_a_reply_that_broke_off_with_its_own_key_and_settings() {
    let backup = Server::start([Reply::text("Whole.")]).playing(Provider::OpenAi);
    let config = format!(
        "fallback = ['spare']\n[models.spare]\nclient = 'openai'\nname = 'second'\nbase_url = {:?}",
        backup.url()
    );
    let (_server, home) = setup([Reply::text("Half").then_disconnect()], &config);

    let words = ["run", "--json", "--session", "s", "Hi"];
    let finished = home.adk_with(&words, &[("ADK_API_KEY", "hush")], b"").exits(0);

    let kinds: Vec<_> = finished.lines().iter().map(|line| line["type"].clone()).collect();
    assert_eq!(kinds, ["input", "delta", "retracted", "delta", "reply", "ended"]);
    assert_has(&finished.stderr, "asking second instead");
    assert_eq!(home.events("s")[1]["model"], "second");
    assert_eq!(backup.requests()[0].header("authorization"), None);
}

#[test]
fn an_agent_and_a_task_each_name_their_model() {
    let done = json!({"status": "completed", "summary": "Checked."});
    let small = Server::start([Reply::call("task_complete", done)]).playing(Provider::DeepSeek);
    let large =
        Server::start([Reply::call("checker", json!({"request": "Check."})), Reply::text("Done.")]);
    let home = Home::default();
    let config = format!(
        "[agent]\nmodel = 'large'\n[tasks.checker]\nmodel = 'small'\n[models.large]\nbase_url = {:?}\n\
         [models.small]\nclient = 'deepseek'\nname = 'm'\nbase_url = {:?}",
        large.url(),
        small.url()
    );
    home.write(".config/adk/config.toml", config);

    home.adk(&["run", "Go"]).exits(0);

    assert_eq!((large.requests().len(), small.requests().len()), (2, 1));
}

#[test]
fn a_model_that_is_not_there_is_named_with_the_nearest() {
    let (_server, home) = setup([], "fallback = ['bakup']\n[models.backup]\nclient = 'local'");
    assert_one_error(home.adk(&["run", "Hi"]), 2, &["model.fallback", "did you mean `backup`"]);
    let (_server, home) = setup([], "fallback = ['backup']\n[models.backup]\nclient = 'local'");
    assert_one_error(home.adk(&["run", "Hi"]), 2, &["give models.backup.base_url"]);
}
