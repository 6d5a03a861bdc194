//! The session's files as the working folder.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::{
    StoreError, ToolError, ToolOutput, ToolSpec, async_trait,
    code::{ExecutionError, Mount, ToolCalls},
    file::{Blob, Files},
    tool::{Journal, JournalEntry},
};
use serde_json::json;

use crate::*;

async fn text(files: &Files, name: &str) -> Option<String> {
    Some(String::from_utf8(files.read(name).await.unwrap()?.into()).unwrap())
}

#[tokio::test]
async fn a_replay_sees_the_bytes_of_the_first_run_and_writes_nothing() {
    let journal = MemoryJournal::new();
    journal.files().write("in.txt", "the first version").await.unwrap();
    let code = "seen = [open('in.txt').read()]\nopen('log', 'a').write('once')\n\
        seen.append(open('log').read())";
    assert_eq!(run_in(&repl(), &journal, code).await.traceback, None);
    journal.files().write("in.txt", "another").await.unwrap();

    let after = run_in(&repl(), &journal, "seen + [open('in.txt').read()]").await;
    let expected = json!(["the first version", "once", "another"]);
    assert_eq!((after.output, after.notes), (Some(expected), vec![]));
    assert_eq!(text(journal.files(), "log").await.unwrap(), "once");
    let record = journal.read(0, 1).await.unwrap().remove(0).data.to_string();
    assert!(record.contains(Blob::of(b"the first version").digest()) && !record.contains("first"));
}

#[tokio::test]
async fn changes_are_kept_by_an_exception_and_undone_by_a_timeout() {
    let (mount, journal) = (tempfile::tempdir().unwrap(), MemoryJournal::new());
    let repl = builder().mount(Mount::read_write(mount.path(), "/m")).build_repl().unwrap();
    let raises = "f = open('a', 'w')\nfor part in 'xyz': f.write(part)\n1 / 0";
    assert_eq!(run_in(&repl, &journal, raises).await.status, ExecutionStatus::Failed);

    let code = "import os\nos.rename('a', 'b')\nopen('b').read()\nwhile True: pass";
    let mut endless = request(&repl, code);
    endless.sandbox.timeout = Duration::from_secs(2);
    let cut = repl.execute_with(endless, context(&journal, "cut")).await.unwrap();
    assert_eq!((cut.status, cut.effect_free), (ExecutionStatus::Timeout, true));
    assert_says(cut.notes, "working folder were undone");
    assert_eq!(text(journal.files(), "b").await, None);

    run_in(&repl, &journal, "f.write('!')").await;
    assert_eq!(text(journal.files(), "a").await.unwrap(), "xyz!");
}

/// The journal of a call whose receipt is never committed.
struct NoReceipt(MemoryJournal);

#[async_trait]
impl Journal for NoReceipt {
    async fn append(&self, data: Value) -> Result<u64, StoreError> {
        self.0.append(data).await
    }

    async fn append_with_receipt(&self, _: Value, _: Vec<Blob>) -> Result<(), StoreError> {
        Ok(())
    }

    async fn read(&self, after: u64, limit: usize) -> Result<Vec<JournalEntry>, StoreError> {
        self.0.read(after, limit).await
    }

    async fn checkpoint(&self) -> Result<Option<Vec<u8>>, StoreError> {
        self.0.checkpoint().await
    }

    async fn save_checkpoint(&self, bytes: Vec<u8>) -> Result<(), StoreError> {
        self.0.save_checkpoint(bytes).await
    }
}

#[tokio::test]
async fn variables_are_undone_with_files_that_were_not_committed() {
    for another_process_follows in [false, true] {
        let (one, journal) = (repl(), MemoryJournal::new());
        run_in(&one, &journal, "saved = ['a']\nopen('a', 'w')").await;
        let mut lost = context(&journal, "lost");
        lost.journal = Some(Arc::new(NoReceipt(journal.clone())));
        one.execute_with(request(&one, "saved.append('b')\nopen('b', 'w')"), lost).await.unwrap();
        journal.files().discard();
        let mut expected = vec!["a"];
        if another_process_follows {
            run_in(&repl(), &journal, "saved.append('c')\nopen('c', 'w')").await;
            expected.push("c");
        }
        let both = run_in(&one, &journal, "import os\n[saved, os.listdir()]").await;
        assert_eq!(both.output, Some(json!([expected, expected])));
    }
}

/// A tool that needs approval the first time, and notes what the file `log` holds.
struct Sending([ToolSpec; 1], Files, Mutex<Vec<Option<String>>>);

#[async_trait]
impl ToolCalls for Sending {
    fn specs(&self) -> &[ToolSpec] {
        &self.0
    }

    async fn call(&self, _: u32, _: &str, _: Value) -> Result<ToolOutput, ToolError> {
        let log = text(&self.1, "log").await;
        let mut seen = self.2.lock().unwrap();
        seen.push(log);
        if seen.len() == 1 { Err(ToolError::suspend("approve")) } else { Ok(ToolOutput::new(1)) }
    }
}

#[tokio::test]
async fn a_resumed_snippet_has_its_earlier_changes_once() {
    let journal = MemoryJournal::new();
    let files = journal.files();
    files.write("log", "0").await.unwrap();
    files.write("old", "").await.unwrap();
    let spec = ToolSpec::new("send", "", json!({}));
    let tool = Arc::new(Sending([spec], files.clone(), Mutex::default()));
    let code = "import os\nos.remove('old')\nos.mkdir('out')\nf = open('log', 'a')\n\
        f.write('1')\nf.write('2')\nawait send()\nf.write('3')\nos.listdir()";
    let enter = async |resumed| {
        let (repl, mut context) = (repl(), context(&journal, "call"));
        context.tools = Some(tool.clone());
        context.resumed = resumed;
        repl.execute_with(request(&repl, code), context).await
    };
    assert!(matches!(enter(false).await, Err(ExecutionError::Suspended(_))));
    assert_eq!(text(files, "log").await.unwrap(), "0");
    assert_eq!(enter(true).await.unwrap().output, Some(json!(["log", "out"])));
    assert_eq!(text(files, "log").await.unwrap(), "0123");
    assert_eq!(*tool.2.lock().unwrap(), [Some("012".into()), Some("012".into())]);
}

#[tokio::test]
async fn no_name_leads_out_of_the_folder() {
    let (repl, journal) = (repl(), MemoryJournal::new());
    for (path, words) in [
        ("../x", "PermissionError"),
        ("a/../../x", "PermissionError"),
        ("/tmp/workshop", "PermissionError"),
        ("/mnt/data/sales.csv", "by name alone"),
        ("C:x", "colon"),
        ("a\\\\b", "backslash"),
        ("a\\0b", "NUL"),
        ("", "IsADirectoryError"),
    ] {
        assert_says(run_in(&repl, &journal, &format!("open('{path}', 'w')")).await, words);
    }
    assert_says(run_in(&repl, &journal, "open('sales.csv')").await.notes, "os.listdir()");
    assert_eq!(journal.files().list().await.unwrap(), []);
}

#[tokio::test]
async fn lost_bytes_cost_only_the_snippet_that_read_them() {
    let journal = MemoryJournal::new();
    journal.files().write("a", "x").await.unwrap();
    let before = repl();
    run_in(&before, &journal, "n = 1").await;
    run_in(&before, &journal, "text = open('a').read()").await;
    journal.save_checkpoint(Vec::new()).await.unwrap();

    let (after, mut context) = (repl(), context(&journal, "after"));
    context.session_files = Some(Files::in_memory());
    let result = after.execute_with(request(&after, "n"), context).await.unwrap();
    assert_eq!(result.output, Some(json!(1)));
    assert_says(result.notes, "could not be run again");
}

#[tokio::test]
async fn writing_without_end_is_stopped_and_undone() {
    let (executor, journal) = (builder().build_one_shot().unwrap(), MemoryJournal::new());
    let code = "f = open('big', 'wb')\nwhile True: f.write(b'x' * 2 ** 24)";
    let result = run_in(&executor, &journal, code).await;
    assert_eq!(result.status, ExecutionStatus::LimitExceeded);
    assert_says(result.notes, "256 MiB");
    assert_eq!(journal.files().list().await.unwrap(), []);
}
