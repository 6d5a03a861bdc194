use crate::*;

fn three_sessions() -> (Server, Home) {
    let server = Server::answering(|request| Reply::text(format!("Heard {}", request.last_text())));
    let home = Home::with_model(&server.url(), "");
    for (session, user) in [("shared", "u1"), ("shared", "u2"), ("'; DROP TABLE events; --", "u1")]
    {
        home.adk(&["run", "--session", session, "--user", user, user]).exits(0);
    }
    (server, home)
}

#[test]
fn list_shows_every_app_and_user_unless_filtered() {
    let (_server, home) = three_sessions();
    let count = |flags: &[&str]| {
        home.adk(&[&["sessions", "list", "--json"], flags].concat()).exits(0).lines().len()
    };

    assert_eq!((count(&[]), count(&["--user", "u1"]), count(&["--app", "other"])), (3, 2, 0));
    let table = home.adk(&["sessions", "list"]).exits(0).stdout;
    assert_has(table.lines().nth(1).unwrap(), "'; DROP TABLE events; --  assistant  u1");
}

#[test]
fn an_id_finds_its_session_unless_it_is_ambiguous() {
    let (_server, home) = three_sessions();

    assert_has(
        &home.adk(&["sessions", "show", "'; DROP TABLE events; --"]).exits(0).stdout,
        "Heard u1",
    );
    assert_one_error(home.adk(&["sessions", "delete", "shared"]), 2, &["2 sessions", "--user"]);
    home.adk(&["sessions", "delete", "shared", "--user", "u1"]).exits(0);
    assert_one_error(home.adk(&["sessions", "delete", "shared"]), 2, &["\"u2\"", "--user"]);
    assert_has(&home.adk(&["sessions", "show", "shared"]).exits(0).stdout, "Heard u2");
    assert_one_error(
        home.adk(&["sessions", "show", "shared", "--user", "u1"]),
        1,
        &["does not exist"],
    );
}

#[test]
fn looking_makes_no_database() {
    let (_server, home) = setup([], "");
    home.adk(&["sessions", "list"]).exits(0);
    assert_one_error(home.adk(&["resume", "--session", "s"]), 1, &["does not exist"]);
    assert!(!home.path(".local").exists());
}

#[test]
fn an_export_carries_its_python_state_to_another_database() {
    let done = || Reply::text("Done \u{9b}.");
    let (server, home) = setup([python("x = 41"), done(), python("x + 1"), done()], "");
    home.adk(&["run", "--session", "s", "Set x"]).exits(0);
    let export = home.adk(&["sessions", "export", "s"]).exits(0).stdout;
    assert_eq!(home.adk(&["sessions", "export", "--all"]).exits(0).stdout, export);
    home.write("s.jsonl", export);

    for report in ["imported 1 session\n", "imported 0 sessions, 1 already there\n"] {
        let imported = home.adk(&["sessions", "import", "s.jsonl", "--db", "new.db"]).exits(0);
        assert_eq!(imported.stdout, report);
    }

    let moved = home.adk(&["sessions", "show", "s", "--json", "--db", "new.db"]).exits(0);
    assert_eq!(moved.lines(), home.events("s"));
    home.adk(&["run", "--session", "s", "--db", "new.db", "Add one"]).exits(0);
    assert_has(&told(&server), r#""result":42"#);
    assert_one_error(home.adk(&["sessions", "import", "missing"]), 1, &["missing"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_on_postgresql_goes_on_in_the_next_process() {
    let replies = [python("x = 41"), Reply::text("."), python("x + 1"), Reply::text(".")];
    let store = format!("[session]\nstore = {:?}", std::env::var("ADK_TEST_POSTGRES").unwrap());
    let (server, home) = setup(replies, &store);
    let id = adk_internal::random_id();

    for prompt in ["Set x", "Add one"] {
        home.adk(&["run", "--session", &id, prompt]).exits(0);
    }

    assert_has(&told(&server), r#""result":42"#);
    home.adk(&["sessions", "delete", &id]).exits(0);
}

#[test]
fn a_call_that_a_kill_cut_off_is_in_doubt_until_it_is_settled() {
    let (_server, home) = setup([send("a"), Reply::text("Sent.")], &Home::mail(NEVER_MS));
    let mut adk = home.start(&["run", "--session", "s", "Mail"]);
    adk_tests::home::wait_until(|| home.outbox().len() == 1);
    adk.kill().and_then(|()| adk.wait()).unwrap();
    let started = home.events("s").pop().unwrap();
    let call = started["call"]["id"].as_str().unwrap();
    let list = || home.adk(&["sessions", "list"]).exits(0).stdout;
    let show = || home.adk(&["sessions", "show", "s"]).exits(0).stdout;

    assert_has(&list(), "unfinished, 1 in doubt\n");
    assert_has(&show(), &format!("Call {call} may or may not have taken effect"));

    home.adk(&["resume", "--session", "s", "--settle", &format!("{call}=happened")]).exits(0);
    assert_has(&list(), "completed\n");
    assert!(!show().contains("may or may not have taken effect"));
}

#[test]
fn an_event_of_an_unknown_type_is_named_by_list_and_by_show() {
    let (_server, home) = setup([Reply::text("Hello.")], "");
    home.adk(&["run", "--session", "s", "Hi"]).exits(0);
    let export = home.adk(&["sessions", "export", "s"]).exits(0).stdout;
    let seq = home.events("s").len();
    let ending = export.lines().find(|line| line.contains(&format!(r#""seq":{seq},"#))).unwrap();
    let unknown = json!({"seq": seq, "time_ms": 1, "type": "later"}).to_string();
    home.write("s.jsonl", export.replace(ending, &unknown));
    home.adk(&["sessions", "import", "s.jsonl", "--db", "new.db"]).exits(0);

    assert_has(&home.adk(&["sessions", "list", "--db", "new.db"]).exits(0).stdout, "unreadable\n");
    let shown = home.adk(&["sessions", "show", "s", "--db", "new.db"]).exits(0).stdout;
    assert_has(&shown, &format!("cannot read event {seq}"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_database_on_a_read_only_disk_is_listed_and_exported() {
    let (_server, home) = setup([Reply::text("Hello.")], "");
    home.adk(&["run", "--db", "disk/db", "--session", "s", "Hi."]).exits(0);
    let read_only = |words: &[&str]| {
        let mut jail = std::process::Command::new("bwrap");
        jail.args(["--dev-bind", "/", "/", "--ro-bind"])
            .args([home.path("disk"), home.path("disk")]);
        jail.arg(adk_tests::home::program("adk")).args(words).arg("--db").arg(home.path("disk/db"));
        jail.env("HOME", home.path("")).env_remove("XDG_CONFIG_HOME");
        let piped = std::process::Stdio::piped;
        Finished::of(jail.stdout(piped()).stderr(piped()).spawn().unwrap())
    };
    for words in [&["list"][..], &["show", "s"], &["search", "hello"], &["export", "--all"]] {
        let words = [&["sessions"], words].concat();
        let expected = home.adk(&[&words[..], &["--db", "disk/db"]].concat()).exits(0).stdout;
        assert_eq!(read_only(&words).exits(0).stdout, expected);
    }
    assert_one_error(read_only(&["sessions", "delete", "s"]), 1, &["read-only"]);
}

#[test]
fn list_says_how_many_it_left_out_and_selects_by_status() {
    let (_server, home) = three_sessions();

    let listed = home.adk(&["sessions", "list", "--limit", "1"]).exits(0);
    assert_eq!(listed.stdout.lines().count(), 2);
    assert_has(&listed.stderr, "2 more are older; --limit 3 shows all");
    let with = |status| home.adk(&["sessions", "list", "--json", "--status", status]);
    assert_eq!(with("completed").exits(0).lines()[1]["title"], "u2");
    assert!(with("parked").exits(0).lines().is_empty());
    assert_has(&with("asleep").exits(2).stderr, "waiting, cancelled, parked");
}

#[test]
fn prune_deletes_by_age_within_its_filter() {
    let (_server, home) = three_sessions();
    let prune = |flags: &[&str]| home.adk(&[&["sessions", "prune"], flags].concat());
    let left = || home.adk(&["sessions", "list", "--json"]).exits(0).lines().len();

    for wrong in [&[][..], &["--older-than", "30"], &["--older-than=-1d"]] {
        assert_has(&prune(wrong).exits(2).stderr, "--older-than");
    }
    for age in ["1h", "30d", "6mo", "100 years"] {
        assert_has(&prune(&["--older-than", age]).exits(0).stderr, "Deleted 0 of the 0");
    }
    let dry = prune(&["--older-than", "0s", "--dry-run"]).exits(0);
    assert_eq!((dry.stdout.matches("Would delete session").count(), left()), (3, 3));
    assert_has(
        &prune(&["--older-than", "0s", "--user", "u1"]).exits(0).stderr,
        "Deleted 2 of the 2",
    );
    assert_eq!(left(), 1);
}
