use adk_core::code::{CodeFile, ExecutionContext, ExecutionError};

use super::*;

async fn with_files(
    builder: BubblewrapExecutorBuilder,
    code: &str,
    files: &[(&str, &str)],
) -> Result<ExecutionResult, ExecutionError> {
    let (sandbox, mut context) = (builder.build().unwrap(), ExecutionContext::default());
    context.files = files.iter().map(|(name, text)| CodeFile::new(*name, *text).unwrap()).collect();
    sandbox.execute_with(request(&sandbox, "shell", code), context).await
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn files_that_were_made_or_changed_come_back() {
    let given = [("same", "1"), ("in/edited", "2"), ("--odd $(name) é", "3")];
    let code =
        r"cat ./--odd*; printf 9 >in/edited; mkdir out; printf '\377' >out/new; echo >/tmp/x";
    let result = with_files(builder(), code, &given).await.unwrap();
    let expected = [CodeFile::new("in/edited", "9"), CodeFile::new("out/new", [255])];
    assert_eq!((&*result.stdout, &*result.files), ("3", &expected.map(Result::unwrap)[..]));
    assert!(result.notes.is_empty(), "{result:#?}");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn files_over_the_limit_are_named_and_left() {
    let code = "seq 1000 >big; echo hi >small; touch 'a:b'";
    let result = with_files(builder().max_returned_bytes(100), code, &[]).await.unwrap();
    assert_eq!(result.files, [CodeFile::new("small", "hi\n").unwrap()]);
    assert!(result.notes[0].contains("colon"), "{result:#?}");
    assert!(result.notes[1].starts_with(r#""big" was not returned: it has 3893 bytes"#));

    let result = with_files(builder(), "touch $(seq 100)", &[]).await.unwrap();
    assert_eq!((result.files.len(), &*result.notes[8]), (64, "28 more were not returned."));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_link_to_a_host_file_brings_nothing_back() {
    let host = tempfile::tempdir().unwrap();
    std::fs::write(host.path().join("canary"), "canary").unwrap();
    let host = host.path().display();
    for code in [
        format!(
            "ln -s {host}/canary file; ln -s {host} dir; python3 -c 'import os; os.mkfifo(\"p\")'"
        ),
        format!("cd /tmp; rmdir work; ln -s {host} work"),
    ] {
        let result = with_files(builder(), &code, &[]).await.unwrap();
        assert_eq!(result.status, ExecutionStatus::Success, "{result:#?}");
        assert!(result.files.is_empty() && result.notes[0].contains("not an ordinary file"));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn files_that_cannot_be_laid_out_are_refused() {
    let big = "x".repeat(2 << 20);
    for (files, cause) in [
        (&[("a", ""), ("a", "")][..], "two files"),
        (&[("a", ""), ("a/b", "")], "both a file and a folder"),
        (&[("a", &*big)], "disk limit"),
    ] {
        let error = with_files(builder().max_disk_bytes(1 << 20), "", files).await.unwrap_err();
        assert!(matches!(&error, ExecutionError::Invalid(m) if m.contains(cause)), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_sessions_files_have_room_of_their_own_and_those_that_the_code_names_come_first() {
    let files = adk_core::file::Files::in_memory();
    for (name, size) in [("big", 1_500_000), ("middle", 900_000), ("small", 1)] {
        files.write(name, vec![b'x'; size]).await.unwrap();
    }
    files.keep();
    let mut context = ExecutionContext::default();
    context.session_files = Some(files);
    let sandbox = || builder().max_disk_bytes(1 << 20);
    let program = sandbox().build().unwrap().create().unwrap();
    for executor in [program, sandbox().build_repl_factory().unwrap().create().unwrap()] {
        let code = "import os\nprint(*sorted(os.listdir()), os.path.getsize('big'))
open('/tmp/own', 'wb').write(bytes(1000000))";
        let result = executor
            .execute_with(request(&*executor, "python", code), context.clone())
            .await
            .unwrap();
        assert_eq!(
            (result.status, &*result.stdout),
            (ExecutionStatus::Success, "big small 1500000\n")
        );
        assert!(result.notes[0].ends_with(r#"so it lacks "middle"."#), "{result:#?}");
    }
}
