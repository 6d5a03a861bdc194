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

#[test]
fn cost_is_shown_for_each_turn_and_session_and_has_a_budget() {
    let server = Server::answering(|_| python("1").usage(100_000, 1000));
    server.push(Reply::text("Hi.").usage(1000, 100));
    let config = "prices = { input = 3, output = 15 }\n[agent]\nmax_cost = 0.5";
    let home = Home::with_model(&server.url(), config);

    assert_has(&home.adk(&["run", "--session", "s", "Hi"]).exits(0).stderr, "100 out · $0.0045");
    assert_has(
        &home.adk(&["run", "--session", "s", "Go"]).exits(1).stderr,
        "cost $0.63 of its $0.50",
    );

    let shown = home.adk(&["sessions", "show", "s"]).exits(0).stdout;
    assert_has(&shown, "2000 out · $0.63\n");
    assert_has(&shown, "In all: 201000 tokens in, 2100 out · $0.63");
}

#[test]
fn arguments_are_repaired_unless_that_is_turned_off() {
    for (config, is_repaired) in [("", true), ("[agent]\nrepair_arguments = false", false)] {
        let call = Reply::call("execute_code", json!("{\"code\": \"x = 6\nx * 7\"}"));
        let (server, home) = setup([call, Reply::text("42.")], config);
        let stderr = home.adk(&["run", "Go"]).exits(0).stderr;
        assert_eq!(
            [stderr.contains("were repaired"), told(&server).contains(r#""result":42"#)],
            [is_repaired; 2]
        );
    }
}

#[test]
fn a_person_is_told_what_was_left_out_and_it_stays_out() {
    let refusal = Reply::error(400, "The encrypted content for item rs_1 could not be verified.");
    let replies =
        [Reply::text("One.").reasoning("Hm."), refusal, Reply::text("Two."), Reply::text("Three.")];
    let (server, home) = setup(replies, "client = 'responses'");
    let say = || home.adk(&["run", "--session", "s", "Hi"]).exits(0).stderr;

    let said = [say(), say(), say()]
        .map(|stderr| stderr.contains("goes on without its earlier reasoning"));

    assert_eq!(said, [false, true, false]);
    let sent: Vec<_> =
        server.requests().iter().map(|r| r.raw.contains("responses-signature")).collect();
    assert_eq!(sent, [false, true, false, false]);
    assert_has(&home.adk(&["sessions", "show", "s"]).stdout, "could not be verified");
}

#[test]
fn a_provider_gets_its_own_key_and_not_that_of_another_server() {
    for config in ["", "[model]\nname = 'groq:m'\napi_key_env = 'ADK_API_KEY'"] {
        let (server, home) = (Server::start([]), Home::default());
        server.on("/openai/v1/responses", Reply::error(400, "seen"));
        home.write(".config/adk/config.toml", config);
        let endpoint = server.origin();
        let variables = [
            ("ADK_API_KEY", "other"),
            ("AZURE_OPENAI_API_KEY", "own"),
            ("AZURE_OPENAI_ENDPOINT", &*endpoint),
        ];

        home.adk_with(&["run", "--model", "azure:m", "Hi"], &variables, b"");

        let sent = [server.probes(), server.requests()].concat();
        assert!(
            !sent.is_empty() && sent.iter().all(|request| request.header("api-key") == Some("own"))
        );
    }
}
