use crate::*;

#[test]
fn an_unreachable_server_is_named() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("http://{closed}/v1");
    assert_one_error(
        Home::default().adk(&["run", "--base-url", &url, "Hi"]),
        1,
        &[&url, "is running"],
    );
}

#[test]
fn a_refused_key_is_explained_and_never_shown_or_stored() {
    let (server, home) =
        setup([Reply::error(401, "wrong key sk-secret-123")], "api_key_env = 'MY_KEY'");

    let finished =
        home.adk_with(&["run", "--session", "s", "Hi"], &[("MY_KEY", "sk-secret-123")], b"");

    assert_eq!(server.requests()[0].header("authorization"), Some("Bearer sk-secret-123"));
    assert!(!format!("{finished:?} {:?}", home.events("s")).contains("sk-secret-123"));
    assert_one_error(finished, 1, &["401", "api_key_env"]);
    assert_one_error(home.adk(&["run", "Hi"]), 2, &["MY_KEY", "not set"]);
}

#[test]
fn a_key_pasted_in_place_of_its_variable_is_not_repeated() {
    let (_server, home) = setup([], "api_key_env = 'sk-secret-123'");
    let finished = home.adk(&["run", "Hi"]);
    assert!(!finished.stderr.contains("sk-secret-123"));
    assert_one_error(finished, 2, &["name of an environment variable"]);
}

#[test]
fn a_base_url_without_v1_gets_the_fix() {
    let server = Server::start([]);
    let finished = Home::default().adk(&["run", "--base-url", &server.origin(), "Hi"]);
    assert_one_error(finished, 1, &[&server.url()]);
}

#[test]
fn an_unusable_database_is_named_before_any_request() {
    let (server, home) = setup([], "");
    home.write(
        "notes.txt",
        "These are my notes, and they are long enough to have a header.".repeat(9),
    );
    for (db, code, cause) in [
        ("notes.txt/db", 1, "cannot write"),
        (".config", 1, "folder"),
        ("notes.txt", 1, "not a SQLite file"),
        ("mysql://localhost/db", 2, "postgres://"),
    ] {
        assert_one_error(home.adk(&["run", "--db", db, "Hi"]), code, &[cause]);
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn bad_arguments_are_bad_usage() {
    let (_server, home) = setup([], "");
    for (words, cause) in [
        (&["run", ""][..], "prompt is empty"),
        (&["run", " \n"], "prompt is empty"),
        (&["run", "-"], "prompt is empty"),
        (&["run", "Review this", "-"], "standard input, which is empty"),
        (&["run", "Hi", "--temperature", "-1"], "from 0 to 2"),
        (&["run", "Hi", "--temperature", "NaN"], "from 0 to 2"),
        (&["run", "Hi", "--session", ""], "session id is empty; check --session and ADK_SESSION"),
        (&["run", "Hi", "--user", ""], "ADK_USER"),
        (&["run", "Hi", "--key", "k"], "--session"),
        (&["run", "Hi", "--config", "missing.toml"], "missing.toml"),
        (&["run", "Hi", "--base-url", "localhost:8080"], "http://"),
        (&["resume"], "--session"),
        (&["resume", "--session", "s", "--approve", "all", "--deny", "all"], "both"),
    ] {
        assert_one_error(home.adk(words), 2, &[cause]);
    }
    assert_one_error(home.adk_with(&["run", "-"], &[], b"PK\x03\x04\0\0"), 2, &["not text"]);
    assert_one_error(Home::default().adk(&["run", "Hi", "--model", "org/big"]), 2, &["--base-url"]);
}

#[test]
fn doctor_checks_each_part_and_goes_on_after_a_failure() {
    let (_server, home) = setup([Reply::text("OK")], &Home::mail(0));
    let healthy = home.adk(&["doctor"]).exits(0).stdout;
    for part in ["configuration", "model", "store", "mcp.mail: mail_send", "code: runs python"] {
        assert_has(&healthy, &format!("ok   {part}"));
    }
    assert_eq!(home.adk(&["sessions", "list"]).exits(0).stdout, "");

    let (_server, home) =
        setup([Reply::error(401, "no")], "[mcp.gone]\ncommand = ['no-such-program']");
    let checks = home.adk(&["doctor", "--json"]).exits(1).lines();
    let failed: Vec<_> = checks.iter().filter(|c| c["ok"] == false).map(|c| &c["check"]).collect();
    assert_eq!((failed, checks.len()), (vec![&json!("model"), &json!("mcp.gone")], 5));
}
