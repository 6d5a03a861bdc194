use std::process::{Child, Command};

use adk_tests::home::{program, wait_until};

use crate::*;

/// Interrupts `adk`, and waits until it says that it has noticed.
fn cancel(adk: &mut Child) {
    signal(adk, libc::SIGINT);
    let mut seen = String::new();
    while !seen.contains("Cancelling") {
        let mut byte = [0];
        std::io::Read::read_exact(adk.stderr.as_mut().unwrap(), &mut byte).unwrap();
        seen.push(byte[0].into());
    }
}

/// Starts a turn, and kills `adk` once a mail has gone out.
fn kill_after_the_effect(home: &Home, prompt: &str) {
    let mut adk = home.start(&["run", "--session", "s", prompt]);
    wait_until(|| home.outbox().len() == 1);
    adk.kill().unwrap();
    adk.wait().unwrap();
}

fn ending(home: &Home) -> serde_json::Value {
    home.events("s").pop().unwrap()
}

#[test]
fn an_approval_exits_with_three_and_the_printed_command_goes_on() {
    let (_server, home) =
        setup([send("a"), Reply::text("Sent.")], &format!("{}approve = ['send']", Home::mail(0)));

    let waiting = home.adk(&["run", "--session", "it's", "--user", "u 1", "Mail"]).exits(3);

    assert_eq!((&*waiting.stdout, home.outbox().len()), ("", 0));
    assert_one_error(
        home.adk(&["resume", "--session", "it's", "--user", "u 1", "--approve", "c0"]),
        2,
        &["not waiting"],
    );
    let advice =
        waiting.stderr.split("To go on: adk").nth(1).unwrap().split("   (or").next().unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("\"$0\" {advice}")])
        .arg(program("adk"))
        .env_clear()
        .env("HOME", home.path(""));
    assert_eq!(
        (shell.output().unwrap().stdout, home.outbox()),
        (b"Sent.\n".into(), vec!["a".into()])
    );
}

#[test]
fn after_a_kill_the_effect_is_uncertain_until_a_person_settles_it() {
    let (server, home) =
        setup([send("a"), send("a"), Reply::text("Finished.")], &Home::mail(NEVER_MS));
    let mut adk = home.start(&["run", "--session", "s", "Mail"]);
    wait_until(|| home.outbox().len() == 1);
    assert_one_error(home.adk(&["run", "--session", "s", "Me too"]), 1, &["in use by another run"]);
    assert_one_error(home.adk(&["sessions", "delete", "s"]), 1, &["in use by another run"]);
    adk.kill().unwrap();
    adk.wait().unwrap();

    home.adk(&["resume", "--session", "s"]).exits(3);
    assert_has(&told(&server), "not known whether it took effect");
    let unsettled = home.adk(&["resume", "--session", "s", "--deny", "all"]).exits(1);
    let settle = format!("{}=happened", ending(&home)["uncertain"][0].as_str().unwrap());
    assert_has(&unsettled.stderr, &settle);

    assert_eq!(
        home.adk(&["resume", "--session", "s", "--settle", &settle]).exits(0).stdout,
        "Finished.\n"
    );
    assert_eq!(home.outbox(), ["a"]);
}

#[test]
fn a_doubt_stays_in_sight_after_a_later_turn_completes() {
    let (_server, home) = setup([send("a"), Reply::text("Hello.")], &Home::mail(NEVER_MS));
    kill_after_the_effect(&home, "Mail");

    let later = home.adk(&["run", "--session", "s", "Say", "hello"]).exits(0);

    assert_has(&home.adk(&["sessions", "show", "s"]).exits(0).stdout, "user: Say hello");
    assert_has(&home.adk(&["sessions", "list"]).exits(0).stdout, "completed, 1 in doubt\n");
    let settle = later.stderr.split_whitespace().find(|word| word.ends_with("=happened")).unwrap();
    home.adk(&["resume", "--session", "s", "--settle", settle]).exits(0);
    assert_has(&home.adk(&["sessions", "list"]).exits(0).stdout, "completed\n");
}

#[test]
fn a_doubt_is_reported_even_if_the_model_then_fails() {
    for (words, input) in [(&["run", "Hello"][..], &b""[..]), (&["chat"], b"Hello\n")] {
        let (_server, home) = setup([send("a"), Reply::error(500, "oops")], &Home::mail(NEVER_MS));
        kill_after_the_effect(&home, "Mail");

        let failed = home.adk_with(&[words, &["--session", "s"]].concat(), &[], input).exits(1);

        assert_has(failed.stderr.split_once("oops").unwrap().1, "=happened");
    }
}

#[test]
fn approving_after_the_turn_has_ended_says_that_nothing_ran() {
    let (_server, home) = setup([Reply::text("Hello.")], "");
    let first = home.adk(&["run", "--session", "s", "Hi"]).exits(0);

    let again = home.adk(&["resume", "--session", "s", "--approve", "all"]).exits(0);

    assert_has(&again.stderr, "Nothing ran");
    assert!(!first.stderr.contains("Nothing ran"));
}

#[test]
fn ctrl_c_drops_inference_at_once() {
    let (server, home) = setup([Reply::text("Slow").then_hang()], "");
    let adk = home.start(&["run", "--session", "s", "Think"]);
    server.wait_until(|server| server.requests().len() == 1);

    signal(&adk, libc::SIGINT);

    assert_eq!(Finished::of(adk).exits(130).stdout, "");
    server.wait_until(|server| server.hangups() == 1);
    assert_eq!(ending(&home)["status"], "cancelled");
}

#[test]
fn the_first_ctrl_c_lets_a_tool_finish_and_the_second_leaves_it_uncertain() {
    for (delay_ms, twice) in [(3_000, false), (NEVER_MS, true)] {
        let (_server, home) = setup([send("a"), Reply::hang()], &Home::mail(delay_ms));
        let mut adk = home.start(&["run", "--session", "s", "Mail"]);
        wait_until(|| home.outbox().len() == 1);

        cancel(&mut adk);
        if twice {
            signal(&adk, libc::SIGINT);
        }

        Finished::of(adk).exits(130);
        let receipt =
            home.events("s").into_iter().find(|event| event["type"] == "receipt").unwrap();
        assert_eq!(receipt["status"], if twice { "interrupted" } else { "returned" });
        assert_eq!(ending(&home)["uncertain"].is_array(), twice);
    }
}

#[test]
fn a_python_timeout_leaves_nothing_uncertain_and_keeps_earlier_variables() {
    let replies =
        [python("x = 41"), python("x = 0\nwhile True: pass"), python("x + 1"), Reply::text(".")];
    let (server, home) = setup(replies, "[code]\ntimeout_ms = 2000");
    home.adk(&["run", "Go"]).exits(0);
    assert_has(&told(&server), r#""result":42"#);
}

const AUDITOR: &str = "[agent]\ntools = []\n[tasks.auditor]\ntools = ['mail_send']\n";

fn delegating(then: impl IntoIterator<Item = Reply>) -> impl Iterator<Item = Reply> {
    let report = Reply::call("task_complete", json!({"status": "completed", "summary": "Mailed."}));
    let start = [Reply::call("auditor", json!({"request": "Mail a"})), send("a")];
    start.into_iter().chain(then).chain([report, Reply::text("Audited.")])
}

#[test]
fn an_approval_inside_a_task_is_given_from_a_new_process() {
    let (server, home) =
        setup(delegating([]), &format!("{AUDITOR}{}approve = ['send']", Home::mail(0)));

    home.adk(&["run", "--session", "s", "Audit"]).exits(3);
    let finished = home.adk(&["resume", "--session", "s", "--approve", "all"]).exits(0);

    assert_eq!((&*finished.stdout, home.outbox()), ("Audited.\n", vec!["a".into()]));
    let requests = server.requests();
    assert_eq!(
        (requests[0].tool_names(), requests[1].tool_names()),
        (vec!["auditor"], vec!["mail_send", "task_complete"])
    );
    assert_eq!(requests[3].messages().len(), 4, "the parent sees nothing of the branch");
}

#[test]
fn a_kill_inside_a_task_repeats_nothing() {
    let (server, home) =
        setup(delegating([send("a")]), &format!("{AUDITOR}{}", Home::mail(NEVER_MS)));
    kill_after_the_effect(&home, "Audit");

    home.adk(&["resume", "--session", "s"]).exits(3);
    home.adk(&["resume", "--session", "s", "--deny", "all"]).exits(1);

    assert_has(&told(&server), "may or may not have happened");
    assert_eq!((&ending(&home)["status"], home.outbox().len()), (&json!("uncertain"), 1));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_full_disk_is_a_clear_error_that_dispatches_nothing_and_loses_nothing() {
    let (server, home) = setup([Reply::text("Kept."), send("a")], &Home::mail(0));
    home.write("disk/.keep", "");
    let script = r#"export ADK_DB=disk/s.db ADK_SESSION=s
        "$0" run First || exit 9
        cat /dev/zero > disk/filler 2> /dev/null
        "$0" run Second; echo "exit $?"
        rm disk/filler
        "$0" sessions show | grep -c Kept."#;
    let mut jail = Command::new("bwrap");
    jail.args(["--dev-bind", "/", "/", "--size", "1000000", "--tmpfs"]).arg(home.path("disk"));
    jail.args(["sh", "-c", script])
        .arg(program("adk"))
        .current_dir(home.path(""))
        .env("HOME", home.path(""));

    let output = jail.env_remove("XDG_CONFIG_HOME").output().unwrap();

    assert_eq!(String::from_utf8_lossy(&output.stdout), "Kept.\nexit 1\n1\n");
    assert_has(&String::from_utf8_lossy(&output.stderr), "is full");
    assert_eq!((home.outbox().len(), server.requests().len()), (0, 1));
}
