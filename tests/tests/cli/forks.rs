//! `adk sessions fork`.

use crate::*;

#[test]
fn python_goes_back_and_a_mail_does_not() {
    let done = || Reply::text("Done.");
    let replies = [
        python("total = 41"),
        done(),
        python("total = 99"),
        send("ada"),
        done(),
        python("total + 1"),
        send("ada"),
    ];
    let (server, home) = setup(replies, &Home::mail(0));
    for prompt in ["First", "Second"] {
        home.adk(&["run", "--session", "s", prompt]).exits(0);
    }

    let forked = home.adk(&["sessions", "fork", "s", "--at", "1"]).exits(0);

    assert_has(&forked.stderr, "Forked from s, with 1 of its 2 turns.");
    assert_has(&forked.stderr, "Not undone: mail_send");
    assert!(!forked.stderr.contains("execute_code"), "{}", forked.stderr);
    let id = forked.stdout.trim();
    home.adk(&["run", "--session", id, "Third"]).exits(3);
    assert_has(&told(&server), "42");
    let request = server.requests().pop().unwrap().raw;
    assert!(request.contains("These took effect") && !request.contains("Second"), "{request}");
    assert_eq!(home.outbox().len(), 1);

    server.push(done());
    home.adk(&["resume", "--session", id, "--approve", "all"]).exits(0);
    assert_eq!(home.outbox().len(), 2);
}

#[test]
fn a_fork_that_cannot_be_made_is_one_line_of_error() {
    let (_server, home) = setup([Reply::text("Hello.")], "");
    home.adk(&["run", "--session", "s", "Hi"]).exits(0);
    let fork = |words: &[&str]| home.adk(&[&["sessions", "fork"], words].concat());

    assert_one_error(fork(&["s", "--at", "2"]), 2, &["no turn 2", "up to 1"]);
    assert_one_error(fork(&["s", "--to", "s"]), 2, &["already exists"]);
    assert_one_error(fork(&["other"]), 1, &["other"]);

    let made = fork(&["s", "--to", "copy", "--json"]).exits(0).lines();
    assert_eq!(json!([made[0]["session"], made[0]["turns"]]), json!(["copy", 1]));
    assert_eq!(home.adk(&["sessions", "list", "--json"]).exits(0).lines().len(), 2);
}
