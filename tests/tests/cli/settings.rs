//! Each guard and limit of the configuration file has its effect.

use crate::*;

#[test]
fn each_way_of_asking_for_approval_makes_the_run_wait() {
    for (reply, config) in [
        (python("1"), "[code]\napprove = true".into()),
        (send("a"), format!("{}approve_effects = true", Home::mail(0))),
    ] {
        let (_server, home) = setup([reply], &config);
        home.adk(&["run", "Go"]).exits(3);
        assert!(home.outbox().is_empty());
    }
}

#[test]
fn each_budget_and_the_limit_on_repeats_stop_a_model_that_loops() {
    for (setting, reason, mails) in [
        ("max_steps = 2", "step_budget", 2),
        ("max_tool_calls = 3", "call_budget", 3),
        ("max_tokens = 400", "token_budget", 4),
        ("refuse_repeats = true\nmax_steps = 5", "step_budget", 2),
    ] {
        let server = Server::answering(|_| send("a").usage(90, 10));
        let home =
            Home::with_model(&server.url(), &format!("[agent]\n{setting}\n{}", Home::mail(0)));

        let ending = home.adk(&["run", "--json", "Go"]).exits(1).lines().pop().unwrap();

        assert_eq!((&ending["reason"], home.outbox().len()), (&json!(reason), mails), "{setting}");
    }
    let server = Server::answering(|_| Reply::hang());
    let home = Home::with_model(&server.url(), "[agent]\ntimeout_ms = 200");
    let ending = home.adk(&["run", "--json", "Go"]).exits(1).lines().pop().unwrap();
    assert_eq!(ending["reason"], "time_budget");
}

#[test]
fn the_window_follows_its_settings() {
    for (setting, moves) in [
        ("", false),
        ("window_exchanges = 2", true),
        ("window_tokens = 10", true),
        ("window_exchanges = 2\nwindow = false", false),
    ] {
        let server = Server::answering(|_| Reply::text("Yes."));
        let home = Home::with_model(&server.url(), &format!("[agent]\n{setting}"));
        for prompt in ["The first", "The second", "The third"] {
            home.adk(&["run", "--session", "s", prompt]).exits(0);
        }
        assert_eq!(
            !server.requests()[2].body.to_string().contains("The first"),
            moves,
            "{setting}"
        );
    }
}

#[test]
fn python_gets_the_memory_that_is_set() {
    for (setting, fits) in [("", true), ("memory_mb = 32", false)] {
        let replies = [python("len('x' * 60_000_000)"), Reply::text(".")];
        let (server, home) = setup(replies, &format!("[code]\n{setting}"));
        home.adk(&["run", "Go"]).exits(0);
        assert_eq!(told(&server).contains(r#""result":60000000"#), fits, "{}", told(&server));
    }
}

#[test]
fn a_providers_key_goes_to_no_other_server() {
    let (server, home) = setup([Reply::text("Hi.")], "client = 'anthropic'\nname = 'm'");

    home.adk_with(&["run", "Hi"], &[("ANTHROPIC_API_KEY", "the-real-key")], b"").exits(0);

    let sent = [server.requests(), server.probes()].concat();
    assert!(sent.iter().all(|request| request.header("x-api-key").is_none()));
}

#[test]
fn acknowledged_admission_needs_the_servers_word() {
    let acknowledged = Reply::text("Hi.")
        .header("X-LLAMA-Input-Token-Limit", 900)
        .header("X-LLAMA-Input-Tokens", 42);
    let (server, home) = setup(
        [acknowledged, Reply::text("Unchecked.")],
        "admission = 'acknowledged'\ninput_token_limit = 900",
    );
    let props =
        json!({"supports_input_token_limit": true, "default_generation_settings": {"n_ctx": 4096}});
    server.on("/props", Reply::json(200, props));

    home.adk(&["run", "--session", "s", "Hi"]).exits(0);

    assert_eq!(home.events("s")[1]["admitted"], json!({"tokens": 42, "counting": "acknowledged"}));
    assert_eq!(home.adk(&["run", "Hi"]).exits(1).stdout, "");
}

#[test]
fn with_no_model_named_the_embedded_one_is_chosen() {
    assert_has(&Home::default().adk(&["run", "Hi"]).stderr, "SmolLM2-1.7B-Instruct");
}

#[test]
#[ignore = "downloads SmolLM2-135M-Instruct (271 MB)"]
fn the_embedded_model_answers_within_the_input_limit_that_is_set() {
    let home = Home::default();
    let model = "client = 'embedded'\nname = 'HuggingFaceTB/SmolLM2-135M-Instruct'";
    let limits = "input_token_limit = 300\nmax_output_tokens = 12";
    home.write("c.toml", format!("[model]\n{model}\n{limits}\n[code]\nexecutor = 'none'"));
    // The user's own environment says where the hub and its cache are.
    let own: Vec<_> = std::env::vars().filter(|(name, _)| !name.starts_with("ADK_")).collect();
    let mut variables = vec![("HF_HUB_OFFLINE", "0")];
    variables.extend(own.iter().map(|(name, value)| (&**name, &**value)));
    let ask = |prompt: &str| {
        home.adk_with(&["run", "--config", "c.toml", "--db", "s.db", prompt], &variables, b"")
    };

    assert_has(&ask("What is the capital of France?").exits(0).stdout, "Paris");
    assert_has(&ask(&"word ".repeat(400)).exits(1).stderr, "input limit of 300");
}
