//! A conversation that outgrows its model.

use adk_tests::server::Request;

use crate::*;

const LIMIT: &str = "input_token_limit = 2000\n";

fn is_for_a_summary(request: &Request) -> bool {
    request.raw.contains("Use at most")
}

fn note_taker(summary: fn() -> Reply) -> Server {
    Server::answering(move |it| if is_for_a_summary(it) { summary() } else { Reply::text("Yes.") })
}

/// Chats for more than the limit holds, and returns what the person was told beside the replies.
fn long_chat(server: &Server, config: &str) -> (Home, String) {
    let home = Home::with_model(&server.url(), &format!("{LIMIT}{config}"));
    let lines: String =
        (0..20).map(|n| format!("Line {n}.{}\n", " And so on.".repeat(40))).collect();
    let finished = home.adk_with(&["chat", "--session", "s"], &[], lines.as_bytes()).exits(0);
    assert_eq!(finished.stdout, "Yes.\n".repeat(20));
    assert_eq!(server.take_rejections(), [""; 0]);
    (home, finished.stderr)
}

fn latest(server: &Server) -> String {
    server.requests().pop().unwrap().raw
}

#[test]
fn what_leaves_is_summarised_by_default_and_the_person_is_told() {
    let server = note_taker(|| Reply::text("The user counts lines."));

    let (home, notes) = long_chat(&server, "");

    assert_has(&notes, "the oldest turns are summarised");
    assert!(server.requests().iter().any(|it| is_for_a_summary(it) && it.raw.contains("Line 0.")));
    assert_has(&latest(&server), "The user counts lines.");
    assert_has(&latest(&server), "read_history");
    assert!(!latest(&server).contains("Line 0."));
    assert_has(&home.adk(&["sessions", "show", "s"]).exits(0).stdout, "The user counts lines.");
}

#[test]
fn another_model_can_summarise() {
    let (own, other) = (note_taker(|| Reply::text("Own.")), note_taker(|| Reply::text("Other.")));
    let config = format!(
        "[agent]\nsummary_model = 'notes'\n[models.notes]\nbase_url = '{}'\nname = 'small'",
        other.url()
    );

    long_chat(&own, &config);

    assert!(!own.requests().iter().any(is_for_a_summary));
    assert_has(&latest(&own), "Other.");
}

#[test]
fn a_failed_summary_is_a_warning() {
    let server = note_taker(|| Reply::error(500, "out of memory"));

    let (_home, notes) = long_chat(&server, "");

    assert_has(&notes, "warning: a summary failed");
    assert_has(&notes, "the oldest turns are left out");
    assert_has(&latest(&server), "Earlier messages of this conversation are not shown");
}

#[test]
fn a_fixed_window_or_a_setting_turns_summaries_off() {
    for setting in ["summarise = false", "window = true", "window_exchanges = 2"] {
        let server = note_taker(|| Reply::text("Notes."));

        let (_home, notes) = long_chat(&server, &format!("[agent]\n{setting}"));

        assert_has(&notes, "the oldest turns are left out");
        assert_eq!(server.requests().len(), 20, "{setting}");
    }
}

#[test]
fn an_earlier_result_stays_whole_unless_a_setting_cuts_it() {
    let settings = [
        ("", true),
        ("window = false", true),
        ("window = true", false),
        ("earlier_result_chars = 99", false),
    ];
    for (setting, is_whole) in settings {
        let replies = [python("print('ab' * 2000)"), Reply::text("Long."), Reply::text("Yes.")];
        let (server, home) = setup(replies, &format!("[agent]\n{setting}"));

        for prompt in ["Print", "Again?"] {
            home.adk(&["run", "--session", "s", prompt]).exits(0);
        }

        assert_eq!(latest(&server).contains(&"ab".repeat(2000)), is_whole, "{setting}");
    }
}
