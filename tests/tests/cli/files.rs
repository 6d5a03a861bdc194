//! Attaching files, and saving those that a turn makes.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use adk_core::{File, ScriptedModel};
use adk_runner::{Agent, Input};
use adk_session::SqliteStore;
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::*;

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path(name)).unwrap()
}

fn names(home: &Home, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(home.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

#[test]
fn attached_files_are_versioned_and_survive_an_export_but_not_a_delete() {
    let (server, home) = setup([Reply::text("One."), Reply::text("Two.")], "");
    for rows in ["month,total\nMay,12\n", "month,total\nMay,13\n"] {
        home.write("in/Q2 é.csv", rows);
        let run =
            home.adk(&["run", "--session", "s", "--file", "in/Q2 é.csv", "--out", "out", "Sum"]);
        assert!(!run.exits(0).stderr.contains("Saved") && names(&home, "out").is_empty());
        assert_has(
            &told(&server),
            &format!("\"Q2 é.csv\" (text/csv, 19 bytes). It begins:]\n{rows}"),
        );
    }
    home.write("s.jsonl", home.adk(&["sessions", "export", "s"]).exits(0).stdout);
    home.adk(&["sessions", "delete", "s"]).exits(0);
    home.adk(&["sessions", "files", "s"]).exits(1);
    home.adk(&["sessions", "import", "s.jsonl"]).exits(0);

    let listed = home.adk(&["sessions", "files", "s", "--json"]).exits(0).lines();
    assert_eq!(
        (listed.len(), &listed[0]["version"], &listed[0]["size"]),
        (1, &json!(1), &json!(19))
    );
    assert_has(&home.adk(&["sessions", "files", "s"]).exits(0).stdout, "Q2 é.csv");
    home.adk(&["sessions", "files", "s", "--out", "out"]).exits(0);
    home.adk(&["sessions", "files", "s", "Q2 é.csv", "--file-version", "0", "--out", "out"])
        .exits(0);
    assert!(
        read(&home, "out/Q2 é.csv").ends_with("13\n")
            && read(&home, "out/Q2 é-2.csv").ends_with("12\n")
    );
    assert_one_error(home.adk(&["sessions", "files", "s", "other"]), 1, &["no file \"other\""]);
}

#[test]
fn a_wrong_path_is_named_and_costs_no_turn() {
    let (server, home) = setup([], "");
    home.write("folder/a", "");
    fs::File::create(home.path("huge")).unwrap().set_len((1 << 30) + 1).unwrap();
    for (flag, path, why) in [
        ("--file", "absent", "No such file"),
        ("--file", "folder", "is a folder"),
        ("--file", "huge", "1 GiB"),
        ("--out", "folder/a", "cannot make the folder"),
    ] {
        assert_one_error(home.adk(&["run", flag, path, "Go"]), 2, &[path, why]);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_chat_attaches_files_to_the_next_message_only() {
    let (server, home) = setup([Reply::text("One."), Reply::text("Two.")], "");
    home.write("a.txt", "first");
    home.write("b c.txt", "second");
    home.adk_with(&["chat", "--file", "a.txt"], &[], b"/file 'b c.txt'\nRead\nAgain\n").exits(0);
    ["first", "second"].iter().for_each(|text| assert_has(server.requests()[0].last_text(), text));
    assert_eq!(told(&server), "Again");
}

#[test]
fn a_turns_files_go_to_the_data_folder_unless_another_is_named() {
    let replies =
        [send("file:///a.txt"), Reply::text("."), send("file:///b.txt"), Reply::text(".")];
    let (server, home) = setup(replies, &Home::mail(0));

    let first = home.adk(&["run", "--session", "s", "Go"]).exits(0);
    let path = ".local/share/adk/files/s/a.txt";
    assert_has(&first.stderr, &format!("Saved {}\n", home.path(path).display()));
    assert_eq!((&*first.stdout, &*read(&home, path)), (".\n", "sent"));
    assert_has(&told(&server), r#""begins":"sent""#);

    let lines =
        home.adk(&["run", "--session", "s", "--out", "out", "--json", "Go"]).exits(0).lines();
    assert_eq!(
        lines[lines.len() - 2],
        json!({"type": "saved", "name": "b.txt", "path": "out/b.txt"})
    );
    assert_eq!(names(&home, "out"), ["b.txt"]);
}

#[test]
fn a_file_of_the_users_is_replaced_only_when_asked() {
    let (_server, home) = setup([send("file:///a.txt"), Reply::text(".")], &Home::mail(0));
    home.write("out/a.txt", "mine");
    assert_has(
        &home.adk(&["run", "--session", "s", "--out", "out", "Go"]).exits(0).stderr,
        "Saved out/a-2.txt, which is the session's \"a.txt\"\n",
    );
    home.adk(&["sessions", "files", "s", "--out", "out"]).exits(0);
    assert_eq!(names(&home, "out"), ["a-2.txt", "a.txt"]);
    assert_eq!((&*read(&home, "out/a.txt"), &*read(&home, "out/a-2.txt")), ("mine", "sent"));
    fs::set_permissions(home.path("out/a.txt"), fs::Permissions::from_mode(0o600)).unwrap();
    home.adk(&["sessions", "files", "s", "--out", "out", "--overwrite"]).exits(0);
    assert_eq!(read(&home, "out/a.txt"), "sent");
    assert_eq!(fs::metadata(home.path("out/a.txt")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_sessions_folder_has_its_whole_id_and_is_named_when_the_session_is_deleted() {
    let (_server, home) = setup([send("file:///a.txt"), Reply::text(".")], &Home::mail(0));
    home.adk(&["run", "--session", "2025/may", "Go"]).exits(0);
    let deleted = home.adk(&["sessions", "delete", "2025/may"]).exits(0);
    assert_has(&deleted.stderr, "files/2025_may stay.");
    assert_eq!(read(&home, ".local/share/adk/files/2025_may/a.txt"), "sent");
}

#[test]
fn the_model_reads_once_of_a_file_that_python_saved() {
    let call = Reply::call("execute_code", json!({"code": "open('a.txt', 'w').write('x')"}));
    let (server, home) = setup([call, Reply::text(".")], "");
    home.adk(&["run", "Go"]).exits(0);
    let saved = json!([{"name": "a.txt", "type": "text/plain", "bytes": 1}]);
    let expected = json!({"saved_files": saved, "status": "success", "result": 1});
    assert_eq!(told(&server), expected.to_string());
}

#[tokio::test]
async fn no_name_leads_out_of_the_folder_or_hides_in_it() {
    let home = Home::default();
    let store = SqliteStore::open(home.path("db")).await.unwrap();
    let agent = Agent::builder(ScriptedModel::new().say(".")).store(store).build().unwrap();
    let files =
        ["linked/a", "b", ".git/hooks/pre-commit"].map(|name| File::new(name, "new").unwrap());
    let session = agent.session("..");
    session.run(files.into_iter().fold(Input::new("Go"), Input::file)).await.unwrap();
    home.write("outside/b", "mine");
    fs::create_dir(home.path("out")).unwrap();
    symlink(home.path("outside"), home.path("out/linked")).unwrap();
    symlink(home.path("outside/b"), home.path("out/b")).unwrap();

    let (app, user) = (&session.key().app, &session.key().user);
    let command = ["sessions", "files", "..", "--db", "db", "--app", app, "--user", user];
    for more in [&["--out", "out"][..], &["--out", "out", "--overwrite"], &["b"]] {
        home.adk(&[&command, more].concat()).exits(0);
    }

    assert_eq!(
        (names(&home, "outside"), read(&home, "outside/b")),
        (vec!["b".into()], "mine".into())
    );
    assert_eq!(names(&home, "out"), ["_git", "b", "b-2", "linked", "linked-2"]);
    assert_eq!(read(&home, ".local/share/adk/files/file/b"), "new");
}

#[test]
fn the_person_is_told_of_a_file_that_the_model_is_not_shown() {
    let (server, home) = setup([Reply::text(".")], "");
    home.write("scan.pdf", "%PDF-1.7");
    let finished = home.adk(&["run", "--file", "scan.pdf", "Read"]).exits(0);
    assert_has(&told(&server), "It is not shown");
    assert_has(&finished.stderr, "\"scan.pdf\" (application/pdf, 8 bytes), but is not shown it");
}

#[test]
#[ignore = "needs the official filesystem server"]
fn binary_content_of_the_filesystem_server_reaches_the_model_and_the_user() {
    let files = std::env::var("ADK_TEST_MCP_FILESYSTEM").unwrap();
    let (server, home) = setup([], &format!("[mcp.files]\ncommand = [{files:?}, '~/data']"));
    let contents: [(&str, &[u8]); 2] = [("a.png", b"\x89PNG\r\n\x1a\n"), ("a.wav", b"RIFF\xff")];
    for (name, content) in contents {
        home.write(&format!("data/{name}"), content);
        server.push(Reply::call(
            "files_read_media_file",
            json!({"path": home.path("data").join(name)}),
        ));
    }
    server.push(Reply::text("."));

    home.adk(&["run", "--out", "out", "Look"]).exits(0);

    let request = server.requests().pop().unwrap().body.to_string();
    let saved: Vec<_> = names(&home, "out")
        .iter()
        .map(|name| fs::read(home.path("out").join(name)).unwrap())
        .collect();
    for (_, content) in contents {
        assert_eq!(request.matches(&STANDARD.encode(content)).count(), 1, "{request}");
        assert!(saved.iter().any(|bytes| bytes == content));
    }
}
