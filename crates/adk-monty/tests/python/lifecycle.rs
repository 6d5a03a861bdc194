//! Starting, stopping, ordering, and the two kinds of executor.

use adk_core::code::{ExecutionError, Isolation};
use futures_util::future::join_all;
use serde_json::json;

use crate::*;

#[tokio::test]
async fn start_keeps_a_session_and_stop_and_restart_drop_it() {
    for repl in [repl(), MontyExecutorBuilder::new().build_repl().unwrap()] {
        assert!(!repl.is_running().await);
        eval(&repl, "import math\nx = 41\ndef after(n): return n + 1").await;
        assert!(repl.is_running().await);
        repl.start().await.unwrap();
        assert_eq!(eval(&repl, "after(math.floor(x))").await, 42);

        repl.restart().await.unwrap();
        assert!(repl.is_running().await);
        assert_says(raised(&repl, "x").await, "NameError");

        eval(&repl, "x = 1").await;
        repl.stop().await.unwrap();
        assert!(!repl.is_running().await);
        assert_says(raised(&repl, "x").await, "NameError");
    }
}

#[tokio::test]
async fn snippets_apply_in_the_order_of_their_submission() {
    let repl = repl();
    eval(&repl, "seen = []").await;
    let snippets: Vec<_> = (0..20).map(|n| format!("seen.append({n})")).collect();
    join_all(snippets.iter().map(|code| eval(&repl, code))).await;
    assert_eq!(eval(&repl, "seen").await, json!((0..20).collect::<Vec<_>>()));
}

#[tokio::test]
async fn a_snippet_that_raises_keeps_its_changes_and_its_output() {
    let repl = repl();
    let result = run(&repl, "x = 1\nprint('so far')\n1 / 0\nx = 2").await;
    assert_eq!((result.status, &*result.stdout), (ExecutionStatus::Failed, "so far\n"));
    let traceback = result.traceback.unwrap();
    assert!(traceback.starts_with("Traceback") && traceback.contains("line 3"), "{traceback}");
    assert_says(raised(&repl, "def broken(:").await, "SyntaxError");
    assert_eq!(eval(&repl, "x").await, 1);
}

#[tokio::test]
async fn a_one_shot_executor_forgets() {
    let executor = builder().build_one_shot().unwrap();
    assert!(!executor.capabilities().persistent_state);
    assert_eq!(eval(&executor, "x = 41\nx + 1").await, 42);
    assert_says(raised(&executor, "x").await, "NameError");
}

#[tokio::test]
async fn a_policy_that_differs_from_the_first_is_refused_until_a_restart() {
    let repl = builder().clock(true).build_repl().unwrap();
    eval(&repl, "x = 1").await;
    let mut narrower = request(&repl, "x = 2");
    narrower.sandbox.clock = false;
    let error = repl.execute(narrower.clone()).await.unwrap_err();
    assert!(matches!(&error, ExecutionError::Denied(why) if why.contains("restart()")), "{error}");

    let mut other_limits = request(&repl, "x");
    other_limits.sandbox.timeout *= 2;
    assert_eq!(repl.execute(other_limits).await.unwrap().output, Some(json!(1)));

    repl.restart().await.unwrap();
    repl.execute(narrower).await.unwrap();
}

#[tokio::test]
async fn one_repl_does_not_serve_two_conversations() {
    let repl = repl();
    let call = |session: &str| {
        let mut context = context(&MemoryJournal::new(), "call");
        context.identifiers.session = Some(session.into());
        repl.execute_with(request(&repl, "1"), context)
    };
    call("a").await.unwrap();
    assert_says(call("b").await.unwrap_err(), "another conversation");
}

#[test]
fn the_default_runs_in_process_and_claims_no_hard_limits() {
    let capabilities = MontyExecutorBuilder::new().build_repl().unwrap().capabilities();
    assert_eq!(capabilities.isolation, Isolation::InProcess);
    assert!(!capabilities.enforces_memory && !capabilities.enforces_timeout);
    assert!(!capabilities.filters_system_calls);
    assert_eq!(repl().capabilities().isolation, Isolation::Process);
}

#[test]
fn a_worker_that_cannot_exist_is_refused_when_building() {
    let build = |worker| MontyExecutorBuilder::new().worker(worker).build_repl().unwrap_err();
    assert_says(build(Worker::current_exe()), "run_worker_if_requested");
    assert_says(build(Worker::at("no/such/worker")), "no/such/worker");
}

#[tokio::test]
async fn no_grant_can_vanish_between_two_snippets() {
    use adk_core::code::{Access, Mount, SandboxPolicy};
    let folder = tempfile::tempdir().unwrap();
    let repl = builder()
        .mount(Mount::read_write(folder.path(), "/data"))
        .env("A", "1")
        .build_repl()
        .unwrap();
    eval(&repl, "x = 1").await;
    let changes: [fn(&mut SandboxPolicy); 3] = [
        |policy| policy.mounts.clear(),
        |policy| policy.mounts[0].access = Access::ReadOnly,
        |policy| policy.environment.clear(),
    ];
    for change in changes {
        let mut narrower = request(&repl, "x");
        change(&mut narrower.sandbox);
        assert_says(repl.execute(narrower).await.unwrap_err(), "restart()");
    }
    assert_says(repl.name(), "monty");
}
