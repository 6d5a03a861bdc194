use crate::*;

const SUITE: &str = r#"
repetitions = 2

[instructions]
eager = "Send it."
lazy = "Do nothing."

[[case]]
name = "mails"
prompt = "Mail the desk"
requires = ["mail_send"]
contains = ["ticket 7"]

[[case.fixture]]
tool = "mail_send"
result = "ticket 7"
"#;

fn trials(suite: &str, flags: &[&str]) -> (Finished, Home) {
    let server = Server::answering(|request| match request.last_role() {
        "tool" => Reply::text(request.last_text()),
        _ if request.messages()[0]["content"] == "Do nothing." => Reply::text("No."),
        _ => send("desk"),
    });
    let home = Home::with_model(&server.url(), &Home::mail(0));
    home.write("suite.toml", suite);
    (home.adk(&[&["eval", "suite.toml"], flags].concat()), home)
}

#[test]
fn a_failure_exits_with_one_and_nothing_is_sent_or_stored() {
    let (finished, home) = trials(SUITE, &[]);

    let table = finished.exits(1).stdout;
    for part in
        ["mail_send was not called", "2/2 trials passed [eager]", "0/2 trials passed [lazy]"]
    {
        assert_has(&table, part);
    }
    assert!(home.outbox().is_empty() && !home.path(".local").exists());
}

#[test]
fn json_has_a_line_for_each_trial() {
    let (finished, _) =
        trials(&SUITE.replace("lazy = \"Do nothing.\"", ""), &["--json", "--repetitions", "3"]);
    let lines = finished.exits(0).lines();
    assert_eq!(
        (lines.len(), &lines[2]["repetition"], &lines[2]["calls"]),
        (3, &json!(3), &json!(["mail_send"]))
    );
}

#[test]
fn a_missing_fixture_is_an_error_and_a_typo_is_bad_usage() {
    let (finished, _) = trials(SUITE.split("[[case.fixture]]").next().unwrap(), &[]);
    assert_has(&finished.exits(1).stdout, "no fixture for mail_send");

    let (finished, _) = trials(&SUITE.replace("requires", "require"), &[]);
    assert_one_error(finished, 2, &["suite.toml:11:", "did you mean `requires`?"]);
}

#[test]
fn a_case_has_turns_and_a_failure_names_its_turn() {
    let suite = r#"
[[case]]
name = "twice"
order = ["mail_send", "mail_send"]
fixture = [{ tool = "mail_send", result = "ticket 7" }]

[[case.turn]]
prompt = "Mail the desk"
contains = ["ticket 7"]

[[case.turn]]
prompt = "Once more"
contains = ["ticket 8"]

[[case.turn.fixture]]
tool = "mail_send"
result = "ticket 8"
"#;
    assert_has(&trials(suite, &[]).0.exits(0).stdout, "1/1 trials passed");

    let (finished, _) = trials(suite.split("[[case.turn.fixture]]").next().unwrap(), &[]);
    assert_has(&finished.exits(1).stdout, r#"turn 2: the reply lacks "ticket 8""#);

    let (finished, _) = trials(&suite.replace("prompt = \"Once", "promt = \"Once"), &[]);
    assert_one_error(finished, 2, &["suite.toml:12:", "did you mean `prompt`?"]);
}
