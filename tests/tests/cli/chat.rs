use std::io::Write;

use adk_tests::{home::wait_until, server::Latch};

use crate::{terminal::Terminal, *};

#[test]
fn a_reply_streams_and_ctrl_c_keeps_the_session() {
    let (server, home) = setup([Reply::text("Once upon ").then_hang(), Reply::text("Again.")], "");
    let mut terminal = Terminal::open(&home, &[]);

    // The arrow key brings back the line before.
    terminal
        .on("> ", "Tell\r")
        .on("Once upon", "\u{3}")
        .on("cancelled", "")
        .on("> ", "\u{1b}[A more\r");
    let screen = terminal.on("tokens in", "").leave();

    assert_eq!((&*told(&server), screen.matches("Again.").count()), ("Tell more", 1));
    assert_has(&screen, "\u{1b}[2m");
    assert_has(
        &std::fs::read_to_string(home.path(".local/share/adk/history")).unwrap(),
        "Tell more",
    );
}

#[test]
fn a_line_typed_during_a_turn_steers_it_and_an_approval_is_asked_for() {
    let latch = Latch::default();
    let replies = [send("wrong").after(&latch), send("right"), send("extra"), Reply::text("Done.")];
    let (server, home) = setup(replies, &format!("{}approve = ['send']", Home::mail(0)));
    let mut terminal = Terminal::open(&home, &[("NO_COLOR", "1")]);

    terminal.on("> ", "Mail\r");
    server.wait_until(|server| server.requests().len() == 1);
    terminal.on("", "To the right one\r").on("Noted", "");
    latch.open();
    let screen = terminal
        .on("to: right", "")
        .on("[y/n] ", "y\r")
        .on("to: extra", "")
        .on("[y/n] ", "n\r")
        .on("Done.", "")
        .leave();

    assert_eq!(
        (server.requests()[1].last_text(), home.outbox()),
        ("To the right one", vec!["right".into()])
    );
    assert!(!screen.contains("\u{1b}[2m") && !screen.contains("\u{1b}[3"), "{screen:?}");
}

#[test]
fn an_answer_that_is_typed_ahead_does_not_approve_the_next_call() {
    let config = format!("{}approve = ['send']", Home::mail(0));
    for term in ["xterm", "dumb"] {
        let both = send("first").and_call("mail_send", json!({"to": "second"}));
        let (_server, home) = setup([both, Reply::text("Done.")], &config);
        let mut terminal = Terminal::open(&home, &[("TERM", term)]);

        terminal.on("> ", "Mail\r").on("[y/n] ", "y\r").on("to: second", "y\r");
        terminal.on("typed ahead", "").on("[y/n] ", "n\r").on("Done.", "");

        assert_eq!(home.outbox(), ["first"]);
    }
}

#[test]
fn a_steering_line_is_edited_while_the_output_waits() {
    let latch = Latch::default();
    let (server, home) = setup([Reply::text("First.").after(&latch), Reply::text("Second.")], "");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.on("> ", "Go\r");
    server.wait_until(|server| server.requests().len() == 1);
    terminal.on("", "a").on("steer> a", "bc\u{1b}[D\u{1b}[DX\r").on("Noted", "");
    latch.open();
    terminal.on("Second.", "").leave();

    assert_eq!(told(&server), "aXbc");
}

#[test]
fn a_line_that_comes_too_late_to_steer_is_put_in_the_next_prompt() {
    let latch = Latch::default();
    let (server, home) = setup([Reply::text("First.").after(&latch), Reply::text("Second.")], "");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.on("> ", "Go\r");
    server.wait_until(|server| server.requests().len() == 1);
    terminal.on("", "n").on("steer> n", "");
    latch.open();
    wait_until(|| home.events("s").last().is_some_and(|event| event["type"] == "ended"));
    assert!(!terminal.screen().contains("First."));
    terminal.on("", "ext\r").on("First.", "").on("> next", " one\r").on("Second.", "").leave();

    assert_eq!(told(&server), "next one");
}

#[test]
fn a_terminal_without_line_editing_steers_with_whole_lines() {
    let latch = Latch::default();
    let (server, home) = setup([Reply::text("First.").after(&latch), Reply::text("Second.")], "");
    let mut terminal = Terminal::open(&home, &[("TERM", "dumb")]);

    terminal.on("> ", "No\u{3}").on("^C", "Go\r");
    server.wait_until(|server| server.requests().len() == 1);
    assert_eq!(told(&server), "Go");
    terminal.on("", "ab").on("ab", "x\u{7f}c\r").on("Noted", "");
    latch.open();
    terminal.on("Second.", "").leave();

    assert_eq!(told(&server), "abc");
}

#[test]
fn ctrl_c_in_a_steering_line_cancels_the_turn() {
    let (server, home) = setup([Reply::text("Once ").then_hang()], "");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.on("> ", "Go\r").on("Once", "x").on("steer> x", "\u{3}").on("cancelled", "").leave();

    assert_eq!(server.requests().len(), 1);
    assert_eq!(home.events("s").last().unwrap()["status"], "cancelled");
}

#[test]
fn sigterm_ends_the_chat_at_any_prompt_and_during_a_turn() {
    let config = format!("{}approve = ['send']", Home::mail(0));
    for (reply, term, shown, keys, prompt) in [
        (Reply::text("Hello."), "xterm", "tokens in", "", "> "),
        (Reply::text("Hello."), "dumb", "tokens in", "", "> "),
        (send("a"), "xterm", "Approval needed", "", "[y/n] "),
        (Reply::text("Once ").then_hang(), "xterm", "Once", "x", "steer> x"),
        (Reply::text("Once ").then_hang(), "xterm", "Once", "", ""),
    ] {
        let (_server, home) = setup([reply], &config);
        let mut terminal = Terminal::open(&home, &[("TERM", term)]);

        terminal.on("> ", "Go\r").on(shown, keys).on(prompt, "").terminate();

        assert_eq!(home.events("s").last().unwrap()["type"], "ended");
        assert_eq!(home.outbox().len(), 0);
    }
}

#[test]
fn no_piped_line_runs_after_a_cancelled_one() {
    let (server, home) = setup([Reply::text("Once ").then_hang(), Reply::text("Never.")], "");
    let mut adk = home.start(&["chat"]);
    adk.stdin.take().unwrap().write_all(b"First\nSecond\n").unwrap();
    server.wait_until(|server| server.requests().len() == 1);

    signal(&adk, libc::SIGINT);

    assert_eq!((adk.wait().unwrap().code(), server.requests().len()), (Some(130), 1));
}

#[test]
fn a_signal_between_quick_piped_turns_is_not_lost() {
    for _ in 0..10 {
        let (server, home) = setup((0..50).map(|_| Reply::text("Hi.")), "");
        let mut adk = home.start(&["chat"]);
        // The pipe stays open, so only the signal can end the chat.
        let mut lines = adk.stdin.take().unwrap();
        lines.write_all("Hi\n".repeat(50).as_bytes()).unwrap();
        server.wait_until(|server| server.requests().len() >= 2);

        signal(&adk, libc::SIGTERM);

        wait_until(|| adk.try_wait().unwrap().is_some());
        assert_eq!(adk.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn ctrl_c_still_stops_a_tool_after_sigterm_in_a_steering_line() {
    let (_server, home) = setup([send("a")], &Home::mail(NEVER_MS));
    let mut terminal = Terminal::open(&home, &[]);
    terminal.on("> ", "Mail\r");
    wait_until(|| home.outbox().len() == 1);
    terminal.on("", "x").on("steer> x", "");

    signal(&terminal.adk, libc::SIGTERM);
    terminal.on("Cancelling", "");
    signal(&terminal.adk, libc::SIGINT);

    terminal.on("Once you know", "");
    assert_eq!(terminal.adk.wait().unwrap().code(), Some(130));
}

#[test]
fn a_piped_line_neither_approves_a_call_nor_abandons_it() {
    let (_server, home) = setup([send("a")], &format!("{}approve = ['send']", Home::mail(0)));

    let finished = home.adk_with(&["chat", "--session", "s"], &[], b"Mail\ny\n").exits(3);

    assert_has(&finished.stderr, "adk resume --session s --approve");
    assert_eq!(
        (home.outbox().len(), &home.events("s").last().unwrap()["status"]),
        (0, &json!("waiting"))
    );
}

#[test]
fn piped_lines_are_turns_and_a_failed_one_does_not_end_the_chat() {
    let (_server, home) =
        setup([Reply::text("One."), Reply::error(500, "oops"), Reply::text("Two.")], "");

    let finished =
        home.adk_with(&["chat"], &[], b"a\r\n\n/help\nb\n/resume\n/exit\nnever\n").exits(0);

    assert_eq!(finished.stdout, "One.\nTwo.\n");
    assert_has(&finished.stderr, "oops");
}

#[test]
fn a_person_rehearses_edits_gives_a_reason_and_answers_a_question() {
    let replies = [
        python("for to in 'ab':\n    await mail_send(to=to)"),
        send("250"),
        send("more"),
        Reply::call("ask_user", json!({"question": "Which?", "options": ["red"]})),
        Reply::call("sleep", json!({"seconds": 0.2})),
        Reply::text("Done."),
    ];
    let tools = "[agent]\nask_user = true\nsleep = true\n[code]\ntools = ['mail_send']";
    let config = format!("{tools}\n{}approve = ['send']", Home::mail(0));
    let (server, home) = setup(replies, &config);
    let mut terminal = Terminal::open(&home, &[("NO_COLOR", "1")]);

    terminal
        .on("> ", "Mail\r")
        .on("Run it?", "r\r")
        .on("2. mail_send", "")
        .on("Run it?", "y\r")
        .on("to: 250", "")
        .on("Run it?", "e {\"to\": \"120\"}\r")
        .on("to: more", "")
        .on("Run it?", "n That is enough\r")
        .on("Answer, or", "blue\r")
        .on("schema refuses", "")
        .on("Answer, or", "red\r")
        .on("Done.", "")
        .leave();

    assert_eq!(home.outbox(), ["a", "b", "120"]);
    assert_has(server.requests()[3].last_text(), "That is enough");
    assert_eq!(server.requests()[4].last_text(), "red");
}
