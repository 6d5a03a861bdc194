//! Mounts, environment and clock: what is granted, narrowed and refused.

use std::fs;

use adk_core::code::{Access, CodeFile, ExecutionError, Mount, SandboxPolicy};
use serde_json::json;

use crate::*;

#[tokio::test]
async fn a_mount_can_be_read_in_every_way_and_written_only_if_granted() {
    let (input, output) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(input.path().join("a b.txt"), "é\n2\n").unwrap();
    let repl = builder().mount(Mount::read_only(input.path(), "/in/"));
    let repl = repl.mount(Mount::read_write(output.path(), "/out")).build_repl().unwrap();
    assert!(repl.capabilities().outside_effects);
    assert_says(repl.prompt_snippet(), "/in is read-only");

    let reading = "from pathlib import Path\np = Path('/in/a b.txt')\n\
        [p.read_text(), len(p.read_bytes()), p.stat().st_size, [q.name for q in p.parent.iterdir()], \
        p.resolve().name, open('/in/a b.txt').readlines(), Path('/elsewhere').exists()]";
    let result = run(&repl, reading).await;
    let expected = json!(["é\n2\n", 5, 5, ["a b.txt"], "a b.txt", ["é\n", "2\n"], false]);
    assert_eq!(
        (result.output, result.effect_free),
        (Some(expected), true),
        "{:?}",
        result.traceback
    );
    assert_says(raised(&repl, "Path('/in/none').read_text()").await, "FileNotFoundError");
    assert_says(raised(&repl, "p.write_text('x')").await, "PermissionError");

    let writing = "Path('/out/d').mkdir()\nPath('/out/d/b').write_bytes(b'\\xff')\n\
        with open('/out/t', 'w') as f:\n f.write('é')\n f.write('!')";
    assert!(!run(&repl, writing).await.effect_free);
    assert_eq!(fs::read(output.path().join("d/b")).unwrap(), [0xff]);
    assert_eq!(fs::read_to_string(output.path().join("t")).unwrap(), "é!");
}

#[tokio::test]
async fn text_files_can_be_read_however_they_were_saved() {
    let folder = tempfile::tempdir().unwrap();
    let repl = builder().mount(Mount::read_only(folder.path(), "/m")).build_repl().unwrap();
    let save = |bytes: &[u8]| fs::write(folder.path().join("f"), bytes).unwrap();
    for text in ["a\né\n", "\u{feff}a\r\né\r\n", "a\ré\r"] {
        save(text.as_bytes());
        let both = eval(&repl, "[open('/m/f').readlines(), len(open('/m/f', 'rb').read())]").await;
        assert_eq!(both, json!([["a\n", "é\n"], text.len()]));
    }
    assert_eq!(
        eval(&repl, "[line for line in open('/m/f', newline='')]").await,
        json!(["a\r", "é\r"])
    );
    assert_says(run(&repl, "open('f')").await.notes, "description names them");
    for utf_16 in [b"\xff\xfe\xac\x20\r\0\n\0", b"\xfe\xff\x20\xac\0\r\0\n"] {
        save(utf_16);
        for encoding in ["None", "'utf-16'", "'utf-8-sig'", "'latin-1'"] {
            assert_eq!(
                eval(&repl, &format!("open('/m/f', encoding={encoding}).read()")).await,
                "€\n"
            );
        }
    }
    save(b"tea\ncaf\xe9 \x80");
    let refused = run(&repl, "open('/m/f').read()").await;
    assert_says(refused.traceback, "in line 2");
    assert_says(refused.notes, "encoding='cp1252'");
    for encoding in ["cp1252", "Windows-1252", "latin-1", "latin_1", "ISO-8859-1"] {
        let code = format!("open('/m/f', encoding='{encoding}').read()");
        assert_eq!(eval(&repl, &code).await, "tea\ncafé €");
    }
    assert_says(raised(&repl, "open('/m/f', encoding='ascii')").await, "UnicodeDecodeError");
    assert_says(raised(&repl, "open('/m/f', encoding='ebcdic')").await, "unknown encoding");
    save(b"a\0,\0b\0");
    assert_says(raised(&repl, "import csv\nlist(csv.reader(open('/m/f')))").await, "utf-16-le");
}

#[cfg(unix)]
#[tokio::test]
async fn neither_dots_nor_links_lead_out_of_a_mount() {
    let outer = tempfile::tempdir().unwrap();
    let (inner, canary) = (outer.path().join("inner"), outer.path().join("canary"));
    fs::create_dir(&inner).unwrap();
    fs::write(&canary, "secret").unwrap();
    std::os::unix::fs::symlink(&canary, inner.join("absolute")).unwrap();
    std::os::unix::fs::symlink("..", inner.join("up")).unwrap();
    let repl = builder().mount(Mount::read_write(&inner, "/m")).build_repl().unwrap();
    for path in
        ["/m/../canary", "/m/absolute", "/m/up/canary", "../canary", canary.to_str().unwrap()]
    {
        for code in [format!("open({path:?}).read()"), format!("open({path:?}, 'w').write('x')")] {
            assert_says(raised(&repl, &code).await, "PermissionError");
        }
    }
    assert_eq!(fs::read_to_string(canary).unwrap(), "secret");
}

#[tokio::test]
async fn a_request_can_narrow_what_was_granted() {
    let folder = tempfile::tempdir().unwrap();
    let granted =
        builder().mount(Mount::read_write(folder.path(), "/m")).env("A", "1").env("B", "2");
    let executor = granted.clock(true).build_one_shot().unwrap();
    let lookups = "import os\n[dict(os.environ), os.getenv('B'), os.getenv('PATH', (0,))]";
    assert_eq!(eval(&executor, lookups).await, json!([{"A": "1", "B": "2"}, "2", [0]]));
    let now = "from datetime import date, datetime, timedelta, timezone\n".to_owned()
        + "east = datetime.now(timezone(timedelta(hours=5)))\n\
        [date.today().year > 2024, abs((datetime.now(timezone.utc) - east).total_seconds()) < 600]";
    assert_eq!(eval(&executor, &now).await, json!([true, true]));

    let mut narrow = executor.granted_policy();
    (narrow.mounts[0].access, narrow.environment, narrow.clock) =
        (Access::ReadOnly, vec!["A".into()], false);
    let run = |code| executor.execute(request(&executor, code).with_policy(narrow.clone()));
    assert_eq!(run(lookups).await.unwrap().output, Some(json!([{"A": "1"}, null, [0]])));
    assert_says(run(&now).await.unwrap().traceback, "clock is not available");
    assert_says(run("open('/m/f', 'w')").await.unwrap().traceback, "PermissionError");
    let strict = request(&executor, "import os\nos.listdir('/m')")
        .with_policy(SandboxPolicy::strict_python());
    assert_says(executor.execute(strict).await.unwrap().traceback, "PermissionError");
}

#[tokio::test]
async fn asking_for_more_than_is_granted_or_supported_is_refused_before_any_code_runs() {
    let folder = tempfile::tempdir().unwrap();
    let repl = builder().mount(Mount::read_only(folder.path(), "/m")).build_repl().unwrap();
    type Change = fn(&mut ExecutionRequest);
    let changes: [(Change, &str); 12] = [
        (|r| r.sandbox.mounts[0].access = Access::ReadWrite, "writing to `/m`"),
        (|r| r.sandbox.mounts[0].host.push(".."), "mount at `/m`"),
        (|r| r.sandbox.mounts[0].path.push('x'), "mount at `/mx`"),
        (|r| r.sandbox.environment.push("PATH".into()), "`PATH`"),
        (|r| r.sandbox.clock = true, "clock"),
        (|r| r.sandbox.network = true, "network"),
        (|r| r.sandbox.max_memory_bytes = Some((256 << 20) + 1), "memory"),
        (|r| r.sandbox.timeout *= 0, "time limit"),
        (|r| r.sandbox.max_stdout_bytes = usize::MAX, "16 MiB"),
        (|r| r.stdin = Some(b"x".into()), "standard input"),
        (|r| r.argv.push("x".into()), "arguments"),
        (|r| r.language = ExecutionLanguage::Shell, "not shell"),
    ];
    for (change, words) in changes {
        let mut request = request(&repl, "1");
        change(&mut request);
        assert_says(repl.execute(request).await.unwrap_err(), words);
    }
    let mut with_file = ExecutionContext::default();
    with_file.files.push(CodeFile::new("a", "").unwrap());
    assert_says(repl.execute_with(request(&repl, "1"), with_file).await.unwrap_err(), "files");
    assert!(!repl.is_running().await);
}

#[tokio::test]
async fn a_memory_limit_that_cannot_be_enforced_is_refused() {
    let built = MontyExecutorBuilder::new().max_memory_bytes(64 << 20).build_repl();
    assert!(matches!(built, Err(ExecutionError::Unsupported(_))));
    let repl = MontyExecutorBuilder::new().build_repl().unwrap();
    let mut request = request(&repl, "1");
    request.sandbox.max_memory_bytes = Some(64 << 20);
    assert!(matches!(repl.execute(request).await, Err(ExecutionError::Unsupported(_))));
}

#[test]
fn bad_grants_are_named_when_building_and_secrets_are_not_printed() {
    let folder = tempfile::tempdir().unwrap();
    let at = |path| Mount::read_only(folder.path(), path);
    assert_says(builder().mount(Mount::read_only("no/such", "/m")).build_repl(), "no/such");
    assert_says(builder().mount(at("relative")).build_repl(), "absolute");
    assert_says(builder().mount(at("/m")).mount(at("/m/")).build_repl(), "twice");
    let secret = builder().env("KEY", "hunter2");
    assert!(!format!("{secret:?}{:?}", secret.clone().build_repl()).contains("hunter2"));
}
