//! Approvals, questions and the step limit, as a person meets them in a chat.

use crate::{terminal::Terminal, *};

fn approved_mail() -> String {
    format!("{}approve = ['send']", Home::mail(0))
}

#[test]
fn an_edit_is_shown_as_a_diff_in_a_chat_and_by_run() {
    let edit =
        json!({"oldText": "def total():\n    return 1", "newText": "def total():\n    return 2"});
    let call = || Reply::call("mail_send", json!({"to": "a.py", "edits": [edit]}));
    let (_server, home) = setup([call(), call()], &approved_mail());
    let diff = "    to: a.py\n    edits[0]:\n      oldText → newText:\n          def total():\n        \
                -     return 1\n        +     return 2\n";

    let mut terminal = Terminal::open(&home, &[]);
    terminal.enter("Edit").on("[y/n] ", "");

    assert_has(&terminal.seen(), &format!("Approval needed: mail_send\n{diff}"));
    assert_has(&home.adk(&["run", "Edit"]).exits(3).stderr, diff);
}

#[test]
fn one_answer_covers_twenty_calls_for_the_turn_or_for_good() {
    for (answer, asks_again) in [("t\r", true), ("a\r", false)] {
        let ten = |from| {
            Reply::calls((from..from + 10).map(|n| ("mail_send", json!({"to": format!("u{n}")}))))
        };
        let replies = [ten(0), ten(10), Reply::text("Sent."), send("later"), Reply::text("Again.")];
        let (_server, home) = setup(replies, &approved_mail());
        let mut terminal = Terminal::open(&home, &[]);

        terminal.enter("Mail").on("(1 of 10)", "").on("[y/n] ", "p\r").on("u9", "");
        terminal.on("[y/n] ", answer).on("Sent.", "").enter("One more");
        if asks_again {
            terminal.on("[y/n] ", "y\r");
        }
        terminal.on("Again.", "").leave();

        assert_eq!(home.outbox().len(), 21);
        assert_eq!(terminal.seen().matches("Approval needed").count(), 1 + usize::from(asks_again));
    }
}

#[test]
fn arguments_are_edited_at_the_prompt_or_in_an_editor_and_shown_before_they_run() {
    for editor in [None, Some("sed -i s/250/120/")] {
        let (_server, home) = setup([send("250"), Reply::text("Sent.")], &approved_mail());
        let mut terminal = Terminal::open(&home, &Vec::from_iter(editor.map(|it| ("EDITOR", it))));

        terminal.enter("Pay").on("[y/n] ", "e\r");
        if editor.is_none() {
            terminal.on("ends the edit", "").on("250", "\u{15}120\r");
        }
        terminal.on("With your changes", "").on("120", "");
        assert!(home.outbox().is_empty());
        terminal.on("[y/n] ", "y\r").on("Sent.", "").leave();

        assert_eq!(home.outbox(), ["120"]);
    }
}

#[test]
fn an_option_is_picked_by_its_number() {
    let question =
        Reply::call("ask_user", json!({"question": "Which?", "options": ["red", "blue"]}));
    let (server, home) = setup([question, Reply::text("Painted.")], "[agent]\nask_user = true");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Paint").on("Answer, or", "2\r").on("Painted.", "").leave();

    assert_has(&terminal.seen(), "    Which?\n    1. red\n    2. blue\n");
    assert_eq!(terminal.seen().matches("Which?").count(), 1, "{}", terminal.seen());
    assert_eq!(told(&server), "blue");
}

#[test]
fn what_a_person_has_read_or_denied_takes_one_row_afterwards() {
    let script = python("for to in 'ab':\n    await mail_send(to=to, body=to + '\\n' + to * 3)");
    let config = format!("[code]\ntools = ['mail_send']\n{}", approved_mail());
    let (_server, home) = setup([script, send("c"), Reply::text("Done.")], &config);
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Mail").on("[y/n] ", "p\r").on("[y/n] ", "y\r").on("[y/n] ", "n\r");
    terminal.on("Done.", "").leave();

    let seen = terminal.seen();
    assert_eq!((home.outbox().join(""), seen.matches("bbb").count()), ("ab".into(), 1), "{seen}");
    assert_has(&seen, "← mail_send was denied\n\nDone.");
}

#[test]
fn at_the_step_limit_a_chat_offers_to_continue_with_what_was_allowed() {
    let (server, home) = setup([send("a"), send("b"), Reply::text("All sent.")], &approved_mail());
    let mut terminal = Terminal::open(&home, &[("ADK_MAX_STEPS", "1")]);

    terminal.enter("Mail").on("[y/n] ", "t\r").on("Continue? ", "\r");
    terminal.on("model steps", "").on("Continue? ", "y\r").on("All sent.", "").leave();

    assert_eq!((home.outbox().join(""), told(&server)), ("ab".into(), "Continue".into()));
}

#[test]
fn at_the_step_limit_run_says_how_to_go_on() {
    let (_server, home) = setup([send("a")], &Home::mail(0));
    let stopped = home.adk(&["run", "--session", "s", "--max-steps", "1", "Mail"]).exits(1);
    assert_has(&stopped.stderr, "adk run --session s --max-steps 1 Continue");
}

#[test]
#[ignore = "needs the official filesystem server"]
fn a_file_that_would_be_overwritten_is_compared_with_its_new_content() {
    let (server, home) = setup([], "");
    let old: String = (1..=30).map(|number| format!("line {number}\n")).collect();
    home.write("work/a.txt", &old);
    let program = std::env::var("ADK_TEST_MCP_FILESYSTEM").unwrap();
    let servers = json!({"fs": {"command": program, "args": [home.path("work")]}});
    home.write("mcp.json", json!({"mcpServers": servers}).to_string());
    let new = old.replace("line 20", "twenty");
    server.push(Reply::call(
        "fs_write_file",
        json!({"path": home.path("work/a.txt"), "content": new}),
    ));
    server.push(Reply::text("Written."));
    let mut terminal = Terminal::open(&home, &[("ADK_MCP_CONFIG", "mcp.json")]);

    terminal.enter("Write").on("[y/n] ", "y\r").on("Written.", "").leave();

    assert_has(
        &terminal.seen(),
        "        line 19\n      - line 20\n      + twenty\n        line 21\n",
    );
    assert!(!terminal.seen().contains("line 10"));
    assert_eq!(std::fs::read_to_string(home.path("work/a.txt")).unwrap(), new);
}
