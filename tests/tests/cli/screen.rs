//! What a terminal shows of a turn, and how a prompt is typed on it.

use std::time::Duration;

use adk_tests::{home::wait_until, server::Latch};

use crate::{terminal::Terminal, *};

const MARKDOWN: &str = "## Plan\n\nFirst **read** the `notes`, and then write to everyone who is \
    named in them.\n\n- Ada\n- Bob\n\n| Who | Sum |\n|---|--:|\n| Ada | 5 |\n| Bob | 120 |\n\n\
    ```python\nprint(1)\n```\nSee [the docs](http://docs.example).";

#[test]
fn markdown_is_rendered_as_it_streams_and_a_pipe_gets_it_as_written() {
    let slowly = Reply::text(MARKDOWN).paced(Duration::from_millis(15));
    let (_server, home) = setup([slowly, Reply::text(MARKDOWN)], "");
    let mut terminal = Terminal::start(&home, &["chat"], &[], 40);

    terminal.enter("Plan").on("tokens in", "").leave();

    let rendered = "> Plan\nPlan\n\nFirst read the notes, and then write to\neveryone who is named in \
        them.\n\n• Ada\n• Bob\n\nWho  Sum\n───  ───\nAda    5\nBob  120\n\npython\n  print(1)\n\n\
        See the docs (http://docs.example).\n";
    assert_has(&terminal.seen(), rendered);
    assert_has(&terminal.screen(), "\u{1b}[1mread");
    assert_eq!(home.adk(&["run", "Plan"]).exits(0).stdout.trim_end(), MARKDOWN);
}

#[test]
fn a_block_that_is_taller_than_the_screen_is_printed_once_and_whole() {
    let words: Vec<_> = (0..400).map(|number| format!("word{number}")).collect();
    let rows: Vec<_> =
        (0..50).map(|number| format!("| row{number} | {} |", "x".repeat(number / 4))).collect();
    let text = format!("{}\n\n| A | B |\n|-|-|\n{}", words.join(" "), rows.join("\n"));
    let (_server, home) = setup([Reply::text(text).paced(Duration::from_millis(2))], "");
    let mut terminal = Terminal::start(&home, &["chat"], &[], 40);

    terminal.enter("Go").on("tokens in", "").leave();

    let seen = terminal.seen();
    let starting =
        |start| seen.split_whitespace().filter(|it| it.starts_with(start)).collect::<Vec<_>>();
    assert_eq!(starting("word"), words);
    assert_eq!(starting("row"), (0..50).map(|it| format!("row{it}")).collect::<Vec<_>>());
}

#[test]
fn the_footer_says_what_is_going_on_and_leaves_no_trace() {
    let latch = Latch::default();
    let (_server, home) =
        setup([send("a").after(&latch), Reply::text("Sent.")], &Home::mail(1_500));
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Mail").on("Waiting for the model", "");
    latch.open();
    terminal.on("Running mail_send", "").on("tokens in", "").leave();

    assert_has(&terminal.seen(), "> Mail\n→ mail_send  to: a\n  ← sent to a\n\nSent.\n");
    assert!(!terminal.seen().contains("Ctrl-C"), "{}", terminal.seen());
}

#[test]
fn what_was_streamed_stays_while_a_person_steers_and_when_they_cancel() {
    let (_server, home) = setup([Reply::text("Once upon a time ").then_hang()], "");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Go").on("a time", "x").on("steer> x", "");
    wait_until(|| terminal.seen().ends_with("steer> x"));
    assert_has(&terminal.seen(), "Once upon a time\nsteer> x");
    terminal.on("", "\u{3}").on("cancelled", "").leave();

    assert_has(&terminal.seen(), "Once upon a time\n");
}

#[test]
fn no_code_of_a_models_reaches_a_terminal() {
    let nasty = "a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}b";
    let markdown =
        format!("# {nasty}\n&#27;]0;x [l](<{nasty}>)\n\n|`{nasty}`|\n|-|\n```{nasty}\n{nasty}");
    let replies = [
        Reply::call("mail_send", json!({"to": nasty, "old": nasty, "new": "b", nasty: [nasty]})),
        python(&format!("print({})", json!(nasty))),
        Reply::call("ask_user", json!({"question": nasty, "options": [nasty]})),
        Reply::text(markdown),
    ];
    let config = format!("[agent]\nask_user = true\n{}approve = ['send']", Home::mail(0));
    let (_server, home) = setup(replies, &config);
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Go").on("[y/n] ", "e\r").on("ends the edit", "").on("\"new\"", "\r");
    terminal
        .on("Nothing changed", "")
        .on("[y/n] ", "y\r")
        .on("Answer, or", "1\r")
        .on("tokens in", "");
    let screen =
        terminal.enter("/show").enter("/sessions s").enter("/undo").enter("\u{15}").leave();

    for code in ["\u{1b}]", "\u{7}", "\u{9b}", "\u{202e}"] {
        assert!(!screen.contains(code), "{code:?} is in {screen:?}");
    }
    assert_has(&screen, "a\\u{1b}]0;title");
}

#[test]
fn a_prompt_has_several_lines_by_alt_enter_a_backslash_or_a_paste() {
    for (term, keys, sent) in [
        ("xterm", "one\u{1b}\rtwo\r", "one\ntwo"),
        ("xterm", "one\\\rtwo\\\rthree\r", "one\ntwo\nthree"),
        ("xterm", "\u{1b}[200~ls \\\r-l\u{1b}[201~\r", "ls \\\n-l"),
        ("dumb", "one\\\rtwo\r", "one\ntwo"),
    ] {
        let (server, home) = setup([Reply::text("Read.")], "");
        Terminal::open(&home, &[("TERM", term)]).on("> ", keys).on("tokens in", "").leave();
        assert_eq!(told(&server), sent);
    }
}

#[test]
fn a_long_result_takes_a_few_rows_and_show_has_the_rest() {
    let (_server, home) =
        setup([python("for n in range(50):\n    print('line', n)"), Reply::text(".")], "");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Count").on("more lines", "").on("tokens in", "");
    assert!(!terminal.seen().contains("line 49"), "{}", terminal.seen());
    terminal.enter("/show").on("line 49", "").leave();
}

#[test]
fn a_file_is_named_once_by_its_call_and_saved_once_in_a_turn_that_pauses() {
    let replies = [python("open('a.txt', 'w').write('x')"), send("a"), Reply::text("Done.")];
    let (_server, home) = setup(replies, &format!("{}approve = ['send']", Home::mail(0)));
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Go").on("[y/n] ", "y\r").on("tokens in", "").leave();

    // The code names it first.
    let names = ["Saved", "a.txt"].map(|it| terminal.seen().replace('\n', "").matches(it).count());
    assert_eq!(names, [1, 2], "{}", terminal.seen());
    let shown = home.adk(&["sessions", "show", "s"]).exits(0).stdout;
    assert_eq!(shown.split_once("returned").unwrap().1.matches("a.txt").count(), 1, "{shown}");
}

#[test]
fn an_error_is_broken_between_words_on_a_narrow_screen() {
    let (_server, home) = setup([], "");
    let mut terminal = Terminal::start(&home, &["chat"], &[], 30);
    terminal.enter("/undo several").on("error", "").leave();
    assert_has(&terminal.seen(), "error: /undo takes a number\nfrom 1 on, not \"several\"");
}
