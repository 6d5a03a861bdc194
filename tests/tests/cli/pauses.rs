//! Pauses that carry data, answered with the flags of `adk resume`.

use crate::*;

fn approved_mail() -> String {
    format!("{}approve = ['send']", Home::mail(0))
}

fn resume(home: &Home, flags: &[&str]) -> Finished {
    home.adk(&[&["resume", "--session", "s"], flags].concat())
}

/// Returns the id of the last call that the latest ending lists under `list`.
fn last_of(home: &Home, list: &str) -> String {
    let ending = home.events("s").pop().unwrap();
    ending[list].as_array().unwrap().last().unwrap()["call"]["id"].as_str().unwrap().into()
}

#[test]
fn a_reason_and_an_edit_reach_the_model_and_the_log_says_who_decided() {
    let (server, home) = setup([send("250"), send("200"), Reply::text("Sent.")], &approved_mail());
    home.adk(&["run", "--session", "s", "Refund"]).exits(3);

    resume(&home, &["--deny", "all", "--reason", "-50 at least"]).exits(3);
    assert_has(&told(&server), "Their reason: -50 at least");
    let call = last_of(&home, "waiting");
    assert_one_error(
        resume(&home, &["--approve", &call, "--arguments", r#"{"to": 1}"#]),
        2,
        &["In `to`"],
    );
    assert_one_error(
        resume(&home, &["--approve", "all", "--arguments", "{}"]),
        2,
        &["names its call"],
    );
    resume(&home, &["--approve", &call, "--arguments", r#"{"to": "120"}"#, "--by", "desk 4"])
        .exits(0);

    assert_eq!(home.outbox(), ["120"]);
    assert_has(&told(&server), "changed this call's arguments");
    let shown = home.adk(&["sessions", "show", "s"]).exits(0).stdout;
    assert_has(&shown, "approved with other arguments by desk 4:\n    to: 120");
}

#[test]
fn a_question_takes_json_or_plain_words() {
    for answer in ["sky blue", r#""sky blue""#] {
        let question = json!({"question": "Which\u{1b}[2J?", "options": ["red", "sky blue"]});
        let replies = [Reply::call("ask_user", question), Reply::text("Painted.")];
        let (server, home) = setup(replies, "[agent]\nask_user = true");
        let asked = home.adk(&["run", "--session", "s", "Paint"]).exits(3).stderr;
        let call = last_of(&home, "waiting");
        assert_has(&asked, &format!("--answer {call}=ANSWER"));
        assert!(!asked.contains('\u{1b}'), "{asked:?}");

        resume(&home, &["--approve", "all"]).exits(3);
        assert_one_error(resume(&home, &["--answer", &format!("{call}=green")]), 2, &["sky blue"]);
        assert_one_error(resume(&home, &["--answer", &format!("{call}=7")]), 2, &["double quotes"]);
        assert_has(
            &resume(&home, &["--answer", &format!("{call}={{")]).exits(2).stderr,
            "not JSON",
        );
        resume(&home, &["--answer", &format!("{call}={answer}")]).exits(0);

        assert_eq!(told(&server), "sky blue");
    }
}

#[test]
fn a_sleep_ends_the_command_unless_it_is_told_to_wait() {
    let sleep = |seconds| Reply::call("sleep", json!({ "seconds": seconds }));
    let (_server, home) =
        setup([sleep(0.3), Reply::text("Awake."), sleep(1e6)], "[agent]\nsleep = true");

    assert_eq!(home.adk(&["run", "--session", "s", "--wait", "Nap"]).exits(0).stdout, "Awake.\n");
    assert_has(
        &home.adk(&["run", "--session", "s", "Sleep"]).exits(3).stderr,
        "--session s --wait",
    );
}

#[test]
fn a_script_is_rehearsed_and_one_approval_sends_its_twenty_mails() {
    let code = "for n in range(20):\n    await mail_send(to=f'user{n}')\nlen(await mail_search())";
    let config = format!("[code]\ntools = ['mail_*']\n{}", approved_mail());
    let (_server, home) = setup([python(code), Reply::text("Sent.")], &config);
    assert_has(&home.adk(&["run", "--session", "s", "Mail"]).exits(3).stderr, "or --rehearse");

    let listed = resume(&home, &["--rehearse"]).exits(3).stderr;
    assert_has(&listed, "these 20 calls, and no more");
    assert_has(&listed, "20. mail_send\n    to: user19");
    assert!(home.outbox().is_empty());
    resume(&home, &["--approve", &last_of(&home, "waiting")]).exits(0);

    assert_eq!(home.outbox(), (0..20).map(|n| format!("user{n}")).collect::<Vec<_>>());
}

#[test]
fn a_standing_approval_lasts_until_it_is_withdrawn() {
    let replies = [send("a"), Reply::text("."), send("b"), Reply::text("."), send("c")];
    let (_server, home) = setup(replies, &approved_mail());
    home.adk(&["run", "--session", "s", "One"]).exits(3);

    assert_one_error(resume(&home, &["--allow", "send"]), 2, &["no tool \"send\""]);
    resume(&home, &["--allow", "mail_send=session"]).exits(0);
    home.adk(&["run", "--session", "s", "Two"]).exits(0);
    resume(&home, &["--withdraw", "mail_send"]).exits(0);
    home.adk(&["run", "--session", "s", "Three"]).exits(3);

    assert_eq!(home.outbox(), ["a", "b"]);
}

#[test]
fn a_kept_call_runs_after_the_chat_has_gone_on_and_after_an_export() {
    let replies = [send("refund"), Reply::text("Not yet."), Reply::text("It is done.")];
    let (server, home) =
        setup(replies, &format!("[agent]\nkeep_waiting = true\n{}", approved_mail()));
    home.adk(&["run", "--session", "s", "Refund me"]).exits(3);

    let chat = home.adk(&["run", "--session", "s", "Thanks, any news?"]).exits(0);
    assert_has(&chat.stderr, "An earlier turn still waits for approval");
    let listed = home.adk(&["sessions", "list", "--status", "waiting"]).exits(0).stdout;
    assert_has(&listed, "\ns ");
    home.write("export", home.adk(&["sessions", "export", "s"]).exits(0).stdout);
    home.adk(&["sessions", "delete", "s"]).exits(0);
    home.adk(&["sessions", "import", home.path("export").to_str().unwrap()]).exits(0);
    let late = resume(&home, &["--approve", &last_of(&home, "pending")]).exits(0);

    assert_eq!((&*late.stdout, &*told(&server)), ("It is done.\n", "sent to refund"));
}

#[test]
fn a_job_must_name_a_tool_and_one_of_its_arguments() {
    for (tool, argument, why) in
        [("mail_sned", "to", "mail_send"), ("mail_send", "url", "no argument")]
    {
        let job = format!("[jobs.{tool}]\nargument = '{argument}'\nprefix = ''\n{}", Home::mail(0));
        let (_server, home) = setup([], &job);
        assert_one_error(home.adk(&["run", "Go"]), 2, &[why]);
    }
}
