//! The flags that spare a configuration file, and what `adk run` does with a pipe.

use std::fs;

use crate::*;

const SCHEMA: &str =
    r#"{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}"#;

fn report(status: &str, result: Option<u32>) -> Reply {
    let mut report = json!({"status": status, "summary": "In prose."});
    if let Some(n) = result {
        report["result"] = json!({ "n": n });
    }
    Reply::call("task_complete", report)
}

#[test]
fn continue_is_the_latest_session_of_this_user() {
    let server = Server::answering(|_| Reply::text("."));
    let home = Home::with_model(&server.url(), "");
    assert_one_error(home.adk(&["run", "--continue", "Hi"]), 2, &["no session to continue"]);
    for words in [["--session", "a"], ["--session", "b"], ["--user", "guest"]] {
        home.adk(&[&["run", "First of", words[1]], &words[..]].concat()).exits(0);
    }

    home.adk_with(&["run", "-c", "More"], &[("ADK_SESSION", "a")], b"").exits(0);

    assert_eq!(server.requests()[3].messages()[1]["content"], "First of b");
    assert_has(&home.adk(&["sessions", "show", "--continue"]).exits(0).stdout, "user: More");
    assert_one_error(home.adk(&["run", "-c", "--session", "a", "Hi"]), 2, &["only one"]);
    assert_has(&home.adk(&["sessions", "list"]).exits(0).stdout, "First of b      completed\n");
    let listed = &home.adk(&["sessions", "list", "--json"]).exits(0).lines()[0];
    assert_eq!((&listed["title"], &listed["status"]), (&json!("First of b"), &json!("completed")));
}

#[test]
fn an_instruction_and_mounts_need_no_file() {
    let replies = [
        python("open('/out/n.txt', 'w').write(open('/data/n.txt').read() + '!')"),
        python("open('/data/n.txt', 'w').write('lost')"),
        Reply::text("."),
    ];
    let (server, home) = setup(replies, "[agent]\ninstruction = 'From the file.'");
    home.write("my/data/n.txt", "seven");
    home.write("results/old", "");

    let flags = ["--instruction", "Be brief.", "--mount", "my/data/", "--mount", "results:/out:rw"];
    home.adk(&[&["run", "Copy"], &flags[..]].concat()).exits(0);

    let read = |path| fs::read_to_string(home.path(path)).unwrap();
    assert_eq!([read("results/n.txt"), read("my/data/n.txt")], ["seven!", "seven"]);
    assert_eq!(server.requests()[0].messages()[0]["content"], "Be brief.");
}

#[test]
fn a_wrong_mount_or_schema_is_named() {
    let (_server, home) = setup([], "");
    home.write("a/data/x", "[1]");
    home.write("b/data/x", "{");
    for (flags, why) in [
        (&["--mount", "absent"][..], "--mount absent: cannot open"),
        (&["--mount", "a/data/x"], "--file"),
        (&["--mount", "a/data", "--mount", "b/data"], "PATH:/PLACE"),
        (&["--mount", "a", "--executor", "none"], "needs the executor"),
        (&["--schema", "a/data/x"], "must be a JSON Schema"),
        (&["--schema", "b/data/x"], "--schema: b/data/x:1"),
    ] {
        assert_one_error(home.adk(&[&["run", "Go"], flags].concat()), 2, &[why]);
    }
}

#[test]
fn with_a_schema_a_pipe_gets_json_or_nothing() {
    let (_server, home) = setup([report("completed", Some(3)), report("failed", None)], "");
    home.write("schema.json", SCHEMA);
    let run = || home.adk(&["run", "--schema", "schema.json", "Count"]);

    assert_eq!(run().exits(0).stdout, "{\"n\":3}\n");
    let failed = run().exits(1);

    assert_eq!(failed.stdout, "");
    assert_has(&failed.stderr, "In prose.");
}

#[test]
fn init_keeps_the_flags_that_are_typed_and_no_variable() {
    let (server, home) = (
        Server::start([python("open('/data/n').read()"), report("completed", Some(7))]),
        Home::default(),
    );
    home.write("data/n", "seven");
    home.write("schema.json", SCHEMA);
    home.write("notes.md", "Use tabs.");
    let (url, instruction) = (server.url(), "Say \"hi\" to C:\\x\n# and '''more'''");
    let flags = [
        ["--base-url", &url],
        ["--model", "m"],
        ["--temperature", "0.1"],
        ["--instruction", instruction],
        ["--instruction-file", "notes.md"],
        ["--mount", "data"],
        ["--schema", "schema.json"],
        ["--max-steps", "5"],
        ["--db", "here.db"],
        ["--user", "ada"],
    ];

    let wrote = home.adk_with(
        &[&["init"], flags.as_flattened()].concat(),
        &[("ADK_EXECUTOR", "none")],
        b"",
    );

    assert_has(&wrote.exits(0).stderr, "--user has no key");
    assert_eq!(home.adk(&["run", "Count"]).exits(0).stdout, "{\"n\":7}\n");
    let request = &server.requests()[1];
    assert_eq!((&request.body["model"], &request.body["temperature"]), (&json!("m"), &json!(0.1)));
    assert_has(
        request.messages()[0]["content"].as_str().unwrap(),
        &format!("{instruction}\n\nUse tabs."),
    );
    ["seven", "\"steps_left\":4"].iter().for_each(|part| assert_has(request.last_text(), part));
    assert!(home.path("here.db").exists());
}

#[test]
fn data_that_is_piped_in_without_a_dash_is_not_dropped_in_silence() {
    let (server, home) = setup([Reply::text("."), Reply::text(".")], "");

    let finished = home.adk_with(&["run", "Summarise"], &[], b"a,b\n1,2\n").exits(0);

    assert_eq!((finished.stderr.matches("add `-`").count(), &*told(&server)), (1, "Summarise"));
    assert!(!home.adk(&["run", "Summarise"]).exits(0).stderr.contains("warning"));
}

#[test]
fn a_picture_on_standard_input_is_attached_and_other_bytes_are_sent_to_the_flag() {
    let (_server, home) = setup([Reply::text("A dot.")], "");

    home.adk_with(&["run", "--session", "s", "What?", "-"], &[], b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
        .exits(0);

    assert_has(&home.adk(&["sessions", "files", "s"]).exits(0).stdout, "stdin.png");
    assert_one_error(home.adk_with(&["run", "-"], &[], b"PK\x03\x04\0\0"), 2, &["--file PATH"]);
}

#[test]
fn a_schema_that_was_pasted_with_its_fence_or_a_comment_is_told_so() {
    let (_server, home) = setup([], "");
    for (text, says) in [("```json\n{}\n```", "lines of ```"), ("// Totals\n{}", "comments")] {
        home.write("s.json", text);
        assert_one_error(home.adk(&["run", "--schema", "s.json", "Hi"]), 2, &["s.json:1", says]);
    }
}
