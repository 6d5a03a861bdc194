use crate::*;

/// Ann and Bo have each told the agent a code.
fn two_lockers(more: impl IntoIterator<Item = Reply>, config: &str) -> (Server, Home) {
    let replies = [Reply::text("Noted."), Reply::text("Noted.")].into_iter().chain(more);
    let (server, home) = setup(replies, config);
    for (user, code) in [("ann", "4711\u{1b}[2J"), ("bo", "9000")] {
        let prompt = format!("My locker code is {code}.");
        home.adk(&["run", "--session", "gym", "--user", user, &prompt]).exits(0);
    }
    (server, home)
}

#[test]
fn search_prints_the_best_hits_of_every_user_unless_filtered() {
    let (_server, home) = two_lockers([], "");
    let search = |words: &[&str]| home.adk(&[&["sessions", "search"], words].concat());

    let hits = search(&["lockers", "9000", "--json", "--limit", "2"]).exits(0).lines();
    let fields = ["app", "user", "session", "seq", "text"].map(|field| &hits[0][field]);
    assert_eq!(json!(fields), json!(["assistant", "bo", "gym", 1, "My locker code is 9000."]));
    assert_eq!(hits.len(), 2);

    let shown = search(&["-locker \"code", "--user", "ann"]).exits(0).stdout;
    assert_has(&shown, "gym (app assistant, user ann), event 1, 20");
    assert!(shown.contains("user: My locker code is 4711") && !shown.contains(['\u{1b}']));
    assert!(!shown.contains("9000"), "{shown}");
    for words in [&["locker", "--session", "other"][..], &["locker", "--app", "other"], &[""]] {
        let finished = search(words).exits(0);
        assert!(finished.stdout.is_empty() && finished.stderr.contains("No messages"));
    }
    assert_has(&search(&["locker", "--limit", "1001"]).exits(2).stderr, "1..=1000");
}

#[test]
fn memory_is_off_until_it_is_enabled() {
    let replies = [Reply::call("search_memory", json!({"query": "locker"})), Reply::text("No.")];
    let (server, home) = two_lockers(replies, "");
    home.adk(&["run", "--user", "ann", "What is my locker code?"]).exits(0);
    assert!(!told(&server).contains("4711"), "{}", told(&server));
}

#[test]
fn the_tool_searches_the_users_own_sessions_also_from_python() {
    let replies = [
        Reply::call("search_memory", json!({"query": "locker"})),
        Reply::text("4711."),
        python("(await search_memory(query='locker'))['messages'][0]['text']"),
        Reply::text("9000."),
    ];
    let config = "[memory]\nenabled = true\n[code]\ntools = ['search_memory']";
    let (server, home) = two_lockers(replies, config);
    for (user, own, other) in [("ann", "is 4711", "is 9000"), ("bo", "is 9000", "is 4711")] {
        home.adk(&["run", "--user", user, "What is my locker code?"]).exits(0);
        assert!(told(&server).contains(own) && !told(&server).contains(other), "{}", told(&server));
    }
}

#[test]
fn recall_is_shown_to_the_model_and_in_the_session() {
    let (server, home) = two_lockers([Reply::text("9000.")], "[memory]\nrecall = true");
    home.adk(&["run", "--session", "new", "--user", "bo", "What is my locker code?"]).exits(0);

    assert!(told(&server).contains("is 9000") && !told(&server).contains("4711"));
    assert_has(&home.adk(&["sessions", "show", "new"]).exits(0).stdout, "code is 9000");
}
