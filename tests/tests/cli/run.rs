use adk_core::model::Finish;

use crate::*;

#[test]
fn a_turn_runs_python_and_a_pipe_gets_only_the_reply() {
    let working = Reply::text("Let me see.").and_call("execute_code", json!({"code": "6 * 7"}));
    let server = Server::start([working, Reply::text("It is 42.").reasoning("Hm.")]);
    let flags = ["--base-url", &server.url(), "--model", "m", "--temperature", "0"];

    let finished = Home::default().adk(&[&["run", "Sum?"], &flags[..]].concat()).exits(0);

    assert_eq!(finished.stdout, "It is 42.\n");
    assert_has(&finished.stderr, "code: 6 * 7");
    assert_has(&told(&server), r#""result":42"#);
    let request = &server.requests()[0];
    assert_eq!((&request.body["model"], &request.body["temperature"]), (&json!("m"), &json!(0.0)));
    assert_eq!(request.tool_names(), ["execute_code"]);
}

#[test]
fn a_second_process_continues_the_session_and_its_python_state() {
    let done = || Reply::text("Done.");
    let (server, home) =
        setup([python("x = 41"), done(), python("x + 1"), done(), python("x"), done()], "");

    home.adk(&["run", "--session", "demo", "Set x"]).exits(0);
    home.adk(&["run", "--session", "demo", "Add one"]).exits(0);

    assert_has(&told(&server), r#""result":42"#);
    assert_eq!(server.requests()[2].messages()[1]["content"], "Set x");
    let shown = home.adk(&["sessions", "show", "demo"]).exits(0).stdout;
    ["Turn 1", "user: Set x", "Turn 2", "user: Add one", "result: 42"]
        .iter()
        .for_each(|p| assert_has(&shown, p));
    home.adk(&["run", "--session", "demo", "--user", "guest", "Read x"]).exits(0);
    assert_has(&told(&server), "NameError");
}

#[test]
fn json_is_one_event_a_line_and_matches_what_is_stored() {
    let (_server, home) = setup([python("1"), Reply::text("One it is.")], "");

    let lines = home.adk(&["run", "--json", "--session", "s", "Go"]).exits(0).lines();

    let (deltas, stored): (Vec<_>, Vec<_>) =
        lines.into_iter().partition(|line| line["type"] == "delta");
    assert_eq!(
        deltas.iter().filter_map(|d| d["delta"]["text"].as_str()).collect::<String>(),
        "One it is."
    );
    assert_eq!(stored, home.events("s"));
    assert_eq!(stored.last().unwrap()["status"], "completed");
}

#[test]
fn a_prompt_from_standard_input_may_be_in_any_usual_encoding() {
    let utf16: Vec<u8> = "\u{feff}Café\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in ["Café\n".as_bytes(), "\u{feff}Café".as_bytes(), &utf16, b"Caf\xe9\r\n"] {
        let (server, home) = setup([Reply::text("Oui.")], "");
        home.adk_with(&["run", "-"], &[], input).exits(0);
        assert_eq!(told(&server), "Café");
    }
}

#[test]
fn a_byte_that_is_not_utf8_is_reported_and_garbles_nothing_else() {
    let input = ["Grüße 日本 caf".as_bytes(), b"\xe9", " à 5 €\r\n".as_bytes()].concat();
    for words in [&["run", "-"][..], &["chat"]] {
        let (server, home) = setup([Reply::text("Oui.")], "");
        assert_has(
            &home.adk_with(words, &[], &input).exits(0).stderr,
            "not UTF-8, first in line 1",
        );
        assert_eq!(told(&server), "Grüße 日本 café à 5 €");
    }
}

#[test]
fn a_first_or_last_dash_among_words_stands_for_standard_input() {
    for (words, prompt) in [
        (&["run", "Review this", "-"][..], "Review this\n\nA diff"),
        (&["run", "-", "Review", "that"], "A diff\n\nReview that"),
        (&["run", "5", "-", "3"], "5 - 3"),
    ] {
        let (server, home) = setup([Reply::text("Fine.")], "");
        home.adk_with(words, &[], b"A diff\n").exits(0);
        assert_eq!(told(&server), prompt);
    }
}

#[test]
fn control_characters_never_reach_the_terminal_and_json_keeps_them() {
    let nasty = "a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}b";
    let printing = python(&format!("print({})", json!(nasty)));
    let (_server, home) =
        setup([printing, Reply::call(nasty, json!({nasty: nasty})), Reply::text(nasty)], "");

    let run = home.adk(&["run", "--session", "s", nasty]).exits(0);
    let shown = home.adk(&["sessions", "show", "s"]).exits(0);
    let as_json = home.adk(&["sessions", "show", "s", "--json"]).exits(0);

    assert_eq!(run.stdout, "a\\u{1b}]0;title\\u{7}\\u{9b}2J\\u{202e}b\n");
    for text in [&run.stderr, &shown.stdout, &as_json.stdout] {
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    assert_eq!(as_json.lines().last().unwrap()["text"], nasty);
}

#[test]
fn a_truncated_reply_is_shown_and_fails_the_turn() {
    let (_server, home) = setup([Reply::text("Half of").finish(Finish::Length)], "");
    let finished = home.adk(&["run", "Go"]).exits(1);
    assert_eq!(finished.stdout, "Half of\n");
    assert_has(&finished.stderr, "truncated");
}

#[test]
fn a_closed_pipe_is_no_error_but_lost_output_is() {
    let (_server, home) = setup([Reply::text("Unread."), Reply::text("Lost.")], "");
    let mut adk = home.start(&["run", "--json", "--session", "s", "Go"]);
    drop(adk.stdout.take());

    assert_eq!(Finished::of(adk).exits(0).stderr, "");
    assert_eq!(home.events("s").last().unwrap()["text"], "Unread.");
    if let Ok(full) = std::fs::File::options().write(true).open("/dev/full") {
        let finished = Finished::of(home.command(&["run", "Go"]).stdout(full).spawn().unwrap());
        assert_has(&finished.exits(1).stderr, "cannot write to standard output");
    }
}

#[test]
fn a_task_prints_its_typed_result() {
    let report = json!({"status": "completed", "summary": "Counted.", "result": {"n": 3}});
    let config = "[agent]\nmode = 'task'\nresult_schema = { type = 'object', required = ['n'] }";
    let (server, home) = setup([Reply::call("task_complete", report)], config);

    assert_eq!(home.adk(&["run", "Count"]).exits(0).stdout, "{\"n\":3}\n");
    assert_eq!(server.requests()[0].body["tool_choice"], "required");
}

#[test]
fn retries_are_off_unless_configured() {
    let replies = || [Reply::error(503, "busy").header("Retry-After", 0), Reply::text("Here.")];
    let (_server, home) = setup(replies(), "");
    assert_one_error(home.adk(&["run", "--session", "s", "Go"]), 1, &["503", "busy"]);
    assert_eq!(home.adk(&["resume", "--session", "s"]).exits(0).stdout, "Here.\n");

    let (_server, home) = setup(replies(), "retries = 1");
    assert_eq!(home.adk(&["run", "Go"]).exits(0).stdout, "Here.\n");
}

#[test]
fn a_session_moves_from_one_route_to_another() {
    let (server, home) = setup([], "name = 'm'\nadmission = 'estimated'");
    for client in ["local", "anthropic", "gemini", "litellm"] {
        server.push(python("1"));
        server.push(Reply::text(client));
        let finished = home.adk(&["run", "--session", "s", "--client", client, "Go"]).exits(0);
        assert_eq!(finished.stdout.trim(), client);
    }
    assert_eq!(server.requests()[7].messages().len(), 16);
}
