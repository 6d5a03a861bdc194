//! Variables outlive the interpreter. A new executor on the same journal stands for a new process.

use std::{fs, sync::Arc, time::Duration};

use adk_core::{
    StoreError, async_trait,
    code::{ExecutionError, Mount},
    tool::{Journal, JournalEntry},
};
use adk_monty::HostFunction;
use serde_json::json;

use crate::*;

/// Takes long enough that a checkpoint is due after it, on any machine.
fn with_pause() -> MontyExecutorBuilder {
    let pause = |_| async {
        tokio::time::sleep(Duration::from_millis(110)).await;
        Ok(Value::Null)
    };
    builder().function(HostFunction::new("pause", "", &[], pause).read_only())
}

async fn journal_of(records: impl IntoIterator<Item = Value>) -> MemoryJournal {
    let journal = MemoryJournal::new();
    for record in records {
        journal.append(record).await.unwrap();
    }
    journal
}

fn stored(code: &str, output: Value) -> Value {
    json!({"version": 1, "snippet": {
        "job": {"code": code, "timeout_ms": 30000, "max_stdout_bytes": 1000},
        "kept": true, "reach": "", "elapsed_ms": 1, "exchanges": [],
        "outcome": {"status": "success", "output": output},
    }})
}

#[tokio::test]
async fn variables_come_back_without_touching_the_world_again() {
    let (folder, journal) = (tempfile::tempdir().unwrap(), MemoryJournal::new());
    fs::write(folder.path().join("in"), "first").unwrap();
    let granted = builder().mount(Mount::read_write(folder.path(), "/m")).clock(true);
    let code = "import datetime\nopen('/m/log', 'a').write('once')\n\
        seen = [open('/m/in').read(), datetime.datetime.now().isoformat()]\nseen";
    let before = granted.clone().build_repl().unwrap();
    let seen = run_in(&before, &journal, code).await.output.unwrap();
    run_in(&before, &journal, "partly = 1\n1 / 0").await;

    fs::write(folder.path().join("in"), "second").unwrap();
    let after = run_in(&granted.build_repl().unwrap(), &journal, "[seen, partly]").await;
    assert_eq!((after.output, after.notes), (Some(json!([seen, 1])), vec![]));
    assert_eq!(fs::read_to_string(folder.path().join("log")).unwrap(), "once");

    let without_grants = run_in(&repl(), &journal, "seen[0]").await;
    assert_eq!(without_grants.output, Some(json!("first")));
    assert_says(without_grants.notes, "have changed");
}

#[tokio::test]
async fn a_live_interpreter_picks_up_what_another_process_ran() {
    let (one, other, journal) = (repl(), repl(), MemoryJournal::new());
    run_in(&one, &journal, "log = []").await;
    for n in 0..40 {
        run_in(if n % 20 == 0 { &one } else { &other }, &journal, &format!("log.append({n})"))
            .await;
    }
    assert_eq!(run_in(&one, &journal, "log == list(range(40))").await.output, Some(json!(true)));
}

#[tokio::test]
async fn a_checkpoint_stands_in_for_the_records_before_it() {
    let (before, journal) = (with_pause().build_repl().unwrap(), MemoryJournal::new());
    run_in(&before, &journal, "x = [41]\nawait pause()").await;
    let checkpoint = journal.checkpoint().await.unwrap().unwrap();

    let unreadable = journal_of([json!("damaged"), stored("x.append(1)", Value::Null)]).await;
    unreadable.save_checkpoint(checkpoint).await.unwrap();
    let result = run_in(&repl(), &unreadable, "sum(x)").await;
    assert_eq!((result.output, result.notes), (Some(json!(42)), vec![]));
}

#[tokio::test]
async fn every_kind_of_value_comes_back_from_a_checkpoint_and_from_a_replay() {
    let setup = "import re, itertools, datetime, collections as c
from dataclasses import dataclass
@dataclass
class Point:
    x: int
def adder(n): return lambda m: n + m
point, add, pattern, count = Point(1), adder(2), re.compile('(a+)b'), itertools.count(5)
words, table = {'b', 'a', 'c' * 40}, {('k', 1): 2 ** 80, 'é': datetime.date(2020, 1, 2)}
lists, tally, ring = c.defaultdict(list), c.Counter('aab'), []
ring.append(ring)
next(count)
await pause()";
    let check = "[point == Point(1), add(3), pattern.match('aab').group(1), next(count), list(words),
        'c' * 40 in words, table['k', 1] >> 79, table['é'].day, lists['new'], tally['a'], ring[0] is ring]";
    let (before, journal) = (with_pause().build_repl().unwrap(), MemoryJournal::new());
    assert_eq!(run_in(&before, &journal, setup).await.traceback, None);
    let replayed = journal_of([journal.read(0, 1).await.unwrap().remove(0).data]).await;
    let loaded = journal_of([json!("damaged")]).await;
    loaded.save_checkpoint(journal.checkpoint().await.unwrap().unwrap()).await.unwrap();

    let expected = run_in(&before, &journal, check).await;
    assert_eq!(expected.traceback, None);
    assert_eq!(run_in(&repl(), &replayed, check).await, expected);
    assert_eq!(run_in(&repl(), &loaded, check).await, expected);
}

#[tokio::test]
async fn a_damaged_checkpoint_is_never_loaded() {
    let (before, journal) = (with_pause().build_repl().unwrap(), MemoryJournal::new());
    run_in(&before, &journal, "x = 'q' * 8 + '!'\nawait pause()").await;
    let good = journal.checkpoint().await.unwrap().unwrap();
    let records: Vec<_> = journal.read(0, 9).await.unwrap().into_iter().map(|e| e.data).collect();
    let value = good.windows(9).position(|bytes| bytes == b"qqqqqqqq!").unwrap();
    let flipped = [value, 0, good.len() - 40, good.len() - 1].map(|index| {
        let mut bytes = good.clone();
        bytes[index] ^= 1;
        bytes
    });
    for damaged in flipped.into_iter().chain([vec![], good[..good.len() / 2].to_vec()]) {
        let journal = journal_of(records.clone()).await;
        journal.save_checkpoint(damaged).await.unwrap();
        let result = run_in(&repl(), &journal, "x").await;
        assert_eq!((result.output, result.notes), (Some(json!("qqqqqqqq!")), vec![]));
    }
}

#[tokio::test]
async fn without_a_journal_a_rollback_reaches_across_a_checkpoint() {
    let repl = with_pause().build_repl().unwrap();
    eval(&repl, "x = [1]\nawait pause()").await;
    eval(&repl, "x.append(2)").await;
    let mut endless = request(&repl, "x.clear()\nwhile True: pass");
    endless.sandbox.timeout = Duration::from_millis(50);
    assert_eq!(repl.execute(endless).await.unwrap().status, ExecutionStatus::Timeout);
    assert_eq!(eval(&repl, "x").await, json!([1, 2]));
}

#[tokio::test]
async fn records_of_version_1_stay_readable() {
    let mut record = stored("import os\nx = [os.getenv('A'), await f(1)]", Value::Null);
    record["snippet"]["job"]["functions"] = json!(["f"]);
    record["snippet"]["exchanges"] = json!([
        {"number": 0, "question": "c3c7f97d408bb39a", "answer": {"value": "a"}},
        {"number": 1, "question": "2f1175cc80fe2c44", "effect": true, "answer": {"value": {"b": 2}}},
    ]);
    let text = stored("x.append(3)", Value::Null).to_string();
    let part = |index, last, text| json!({"version": 1, "part": {"index": index, "last": last, "text": text}});
    let records = [
        json!({"version": 1, "progress": {"exchanges": []}}),
        record,
        part(0, false, "what a crash left"),
        part(0, false, &text[..9]),
        part(1, true, &text[9..]),
    ];
    let result = run_in(&repl(), &journal_of(records).await, "x").await;
    assert_eq!((result.output, result.notes), (Some(json!(["a", {"b": 2}, 3])), vec![]));
}

#[tokio::test]
async fn the_model_is_told_once_about_state_that_did_not_come_back() {
    let mut later_release = stored("y = 1", Value::Null);
    later_release["version"] = 2.into();
    for (record, words) in [
        (later_release, "unreadable"),
        (stored("1 + 1", json!(3)), "`1 + 1` gave another result"),
        (stored("import os\nos.getenv('A')", Value::Null), "gave another result"),
        (stored("x = 'x' * 10 ** 11", Value::Null), "could not be run again"),
    ] {
        let journal =
            journal_of([stored("x = 40", Value::Null), record, stored("x += 2", Value::Null)])
                .await;
        let repl = repl();
        let result = run_in(&repl, &journal, "x").await;
        assert_eq!(result.output, Some(json!(42)));
        assert_says(result.notes, words);
        assert_eq!(run_in(&repl, &journal, "x").await.notes, [""; 0]);
    }
}

#[tokio::test]
async fn a_file_larger_than_a_record_comes_back() {
    let (folder, journal) = (tempfile::tempdir().unwrap(), MemoryJournal::new());
    fs::write(folder.path().join("big"), "é\"".repeat(3 << 20)).unwrap();
    let granted = builder().mount(Mount::read_only(folder.path(), "/m"));
    let mut reading =
        request(&granted.clone().build_repl().unwrap(), "text = open('/m/big').read()");
    reading.sandbox.timeout *= 10;
    granted
        .clone()
        .build_repl()
        .unwrap()
        .execute_with(reading, context(&journal, "c"))
        .await
        .unwrap();
    let entries = journal.read(0, 99).await.unwrap();
    assert!(
        entries.len() > 1
            && entries.iter().all(|e| e.data["part"]["text"].as_str().unwrap().len() <= 4 << 20)
    );

    journal.save_checkpoint(Vec::new()).await.unwrap();
    let result = run_in(&granted.build_repl().unwrap(), &journal, "len(text)").await;
    assert_eq!(result.output, Some(json!(6 << 20)));
}

#[tokio::test]
async fn a_snippet_whose_future_is_dropped_is_undone() {
    let reached = Arc::new(tokio::sync::Notify::new());
    let signal = reached.clone();
    let hang = move |_| {
        signal.notify_one();
        std::future::pending()
    };
    let repl = builder().function(HostFunction::new("hang", "", &[], hang)).build_repl().unwrap();
    eval(&repl, "x = 1").await;
    tokio::select! {
        result = run(&repl, "x = 2\nawait hang()") => panic!("{result:?}"),
        () = reached.notified() => {}
    }
    assert_eq!(eval(&repl, "x").await, 1);
}

struct Full(MemoryJournal);

#[async_trait]
impl Journal for Full {
    async fn append(&self, _: Value) -> Result<u64, StoreError> {
        Err(StoreError::Full("the disk is full".into()))
    }

    async fn read(&self, after: u64, limit: usize) -> Result<Vec<JournalEntry>, StoreError> {
        self.0.read(after, limit).await
    }

    async fn checkpoint(&self) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(None)
    }

    async fn save_checkpoint(&self, _: Vec<u8>) -> Result<(), StoreError> {
        Ok(())
    }
}

#[tokio::test]
async fn what_the_journal_cannot_store_is_undone_and_has_no_effect() {
    let (folder, journal) = (tempfile::tempdir().unwrap(), MemoryJournal::new());
    let repl = builder().mount(Mount::read_write(folder.path(), "/m")).build_repl().unwrap();
    run_in(&repl, &journal, "x = 1").await;
    for code in ["x = 2", "x = 3\nopen('/m/f', 'w')"] {
        let mut context = context(&journal, code);
        context.journal = Some(Arc::new(Full(journal.clone())));
        let error = repl.execute_with(request(&repl, code), context).await.unwrap_err();
        assert!(
            matches!(&error, ExecutionError::Lost(why) if why.contains("disk is full")),
            "{error}"
        );
        assert_eq!(run_in(&repl, &journal, "x").await.output, Some(json!(1)));
    }
    assert!(!folder.path().join("f").exists());
}

#[tokio::test]
async fn a_stored_snippet_replays_without_what_was_added_since() {
    let code = "failed = []
try: sum([True])
except TypeError: failed.append('sum')
try: import csv
except ImportError: failed.append('csv')
try: open('a', 'w')
except PermissionError: failed.append('open')
rounded = round(2.675, 2)";
    let mut swap = stored("failed[0], failed[1] = 0, 0", Value::Null);
    swap["snippet"]["outcome"]["status"] = "failed".into();
    let mut first = stored(code, Value::Null);
    let mut question = adk_core::json::digest("os:open", &json!(["a", "w"]));
    question.truncate(16);
    let answer = json!({"raise": {"kind": "PermissionError", "message": "Permission denied: 'a'"}});
    first["snippet"]["exchanges"] = json!([{"number": 0, "question": question, "answer": answer}]);

    let journal = journal_of([first, swap]).await;
    let result = run_in(&repl(), &journal, "[failed, rounded, sum([True]), round(2.675, 2)]").await;
    let expected = json!([["sum", "csv", "open"], 2.68, 1, 2.67]);
    assert_eq!((result.output, result.notes), (Some(expected), vec![]));
}

#[tokio::test]
async fn random_numbers_differ_between_sessions_and_come_back_in_a_replay() {
    let code = "import random\ndrawn = random.getrandbits(50)\ndrawn";
    let journal = MemoryJournal::new();
    let first = run_in(&repl(), &journal, code).await.output;
    assert_ne!(run_in(&repl(), &MemoryJournal::new(), code).await.output, first);
    journal.save_checkpoint(Vec::new()).await.unwrap();
    assert_eq!(run_in(&repl(), &journal, "drawn").await.output, first);
}
