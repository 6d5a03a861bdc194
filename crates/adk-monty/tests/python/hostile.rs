//! Snippets that would hang or kill a host that ran them itself.

use std::time::Duration;

use serde_json::json;

use crate::*;

/// Runs `code` between two checks that earlier state is whole and its own changes are gone.
async fn undone(repl: &MontyReplExecutor, code: &str, timeout: Duration) -> ExecutionResult {
    eval(repl, "kept = [41]").await;
    let mut request = request(repl, &format!("kept.append('undone')\nprint('began')\n{code}"));
    request.sandbox.timeout = timeout;
    let result = repl.execute(request).await.unwrap();
    assert_says(&result.notes, "undone");
    assert_eq!(eval(repl, "kept").await, json!([41]));
    result
}

const SHORT: Duration = Duration::from_millis(300);
const LONG: Duration = Duration::from_secs(120);

#[tokio::test]
async fn code_that_never_ends_is_stopped_and_undone() {
    let repl = repl();
    let swallows = "while True:\n try:\n  while True: pass\n except BaseException: pass";
    for code in [swallows, "7 ** 50_000_000", "while True: print('y' * 999)"] {
        let result = undone(&repl, code, SHORT).await;
        assert_eq!(result.status, ExecutionStatus::Timeout, "{code}");
        assert!(result.stdout.len() <= 1 << 20);
    }
}

#[tokio::test]
async fn in_process_a_timeout_is_undone_and_the_next_snippet_has_its_own_time() {
    let repl = MontyExecutorBuilder::new().build_repl().unwrap();
    assert_eq!(undone(&repl, "while True: pass", SHORT).await.status, ExecutionStatus::Timeout);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn memory_is_limited_however_it_is_taken() {
    let repl = builder().max_memory_bytes(32 << 20).build_repl().unwrap();
    assert_eq!(eval(&repl, "len([str(n) * 100_000 for n in range(10, 110)])").await, 100);
    for code in [
        "'x' * 10 ** 10",
        "len([str(n) * 100_000 for n in range(100, 250)])",
        "t = 0\nfor _ in range(50): t = (t, t)\nt",
    ] {
        let result = undone(&repl, code, LONG).await;
        assert_eq!(
            (result.status, &*result.stdout),
            (ExecutionStatus::OutOfMemory, "began\n"),
            "{code}"
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn state_that_fills_the_memory_is_kept_and_can_be_freed() {
    let repl = builder().max_memory_bytes(16 << 20).build_repl().unwrap();
    eval(&repl, "rows = []").await;
    let grow = "rows.extend([str(n).zfill(2000) for n in range(250)])";
    let mut rounds = 0;
    while run(&repl, grow).await.status == ExecutionStatus::Success {
        rounds += 1;
        assert!(rounds < 64, "the limit does not hold");
    }
    assert!(rounds > 16, "{rounds}");
    assert_eq!(eval(&repl, "len(rows)").await, rounds * 250);
    eval(&repl, "rows.clear()").await;
    eval(&repl, grow).await;
}

#[tokio::test]
async fn a_panic_in_the_interpreter_is_undone_and_shows_no_rust_to_the_model() {
    let code = "import datetime as d\nd.datetime(2001, 2, 3).replace(tzinfo=d.timezone(d.timedelta(hours=1))).isoformat()";
    let result = undone(&repl(), code, LONG).await;
    assert_eq!(result.status, ExecutionStatus::Crashed);
    assert!(!format!("{result:?}").contains(".rs"), "{result:?}");
}

#[tokio::test]
async fn errors_that_only_look_like_limits_are_ordinary_failures() {
    let repl = repl();
    assert_says(raised(&repl, "raise TimeoutError('time limit exceeded')").await, "TimeoutError");
    assert_says(raised(&repl, "raise MemoryError()").await, "MemoryError");
    assert_says(raised(&repl, "def f(): return f()\nf()").await, "RecursionError");
    assert_says(raised(&repl, &("2*".repeat(30_000) + "1")).await, "SyntaxError");
}
