//! Variables belong to the session, and only real effects leave a run uncertain.

use std::fs;

use adk_code::Mount;
use adk_core::Status;

use crate::*;

async fn turn(
    folder: &Path,
    code: CodeToolsetBuilder,
    session: &str,
    snippets: &[&str],
) -> (Status, ToolResult) {
    let model = writing(snippets);
    let agent = agent(folder, &model, code).await.build().unwrap();
    (agent.session(session).run("Go.").await.unwrap().status, last_result(&model))
}

#[tokio::test]
async fn variables_outlive_the_host_and_stay_in_their_session() {
    let folder = tempfile::tempdir().unwrap();
    let turn = async |session, code| {
        turn(folder.path(), toolset(python()), session, &[code]).await.1.content
    };
    turn("a", "x = 41").await;
    assert_eq!(turn("a", "x + 1").await, json!({"status": "success", "result": 42}));
    assert!(turn("b", "x + 1").await["traceback"].as_str().unwrap().contains("NameError"));
}

#[tokio::test]
async fn an_evicted_interpreter_comes_back_with_large_state() {
    let folder = tempfile::tempdir().unwrap();
    let code = toolset(python()).max_idle_executors(0);
    let snippets = [
        "rows = [str(n) * 9 for n in range(300_000)]",
        "rows.append('end')",
        "[len(rows), rows[-1]]",
    ];
    let (_, result) = turn(folder.path(), code, "a", &snippets).await;
    assert_eq!(result.content, json!({"status": "success", "result": [300_001, "end"]}));
}

#[tokio::test]
async fn a_timeout_is_uncertain_only_after_an_effect() {
    let (folder, files) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let writable = || python().mount(Mount::read_write(files.path(), "/out"));
    for (session, python, first, expected) in [
        ("pure", python(), "pass", Status::Completed),
        ("unused", writable(), "pass", Status::Completed),
        ("used", writable(), "open('/out/f', 'a').write('x')", Status::Uncertain),
    ] {
        let code = toolset(python).timeout(Duration::from_secs(2));
        let (status, result) =
            turn(folder.path(), code, session, &[&format!("{first}\nwhile True: pass")]).await;
        assert_eq!(status, expected, "{session}");
        assert!(
            result.is_error && result.text().contains("Earlier variables are kept"),
            "{result:?}"
        );
    }
    assert_eq!(fs::read_to_string(files.path().join("f")).unwrap(), "x");
}
