//! What holds for every executor. Where they may differ, each is held to its own capabilities.

use std::time::Duration;

use adk_core::code::{
    CodeExecutor, CodeFile, ExecutionContext, ExecutionError, ExecutionRequest, ExecutionResult,
    ExecutionStatus::{Failed, OutOfMemory, Success, Timeout},
    Mount, SandboxPolicy,
};
use serde_json::json;

fn python(code: &str) -> ExecutionRequest {
    python_under(code, |_| {})
}

fn python_under(code: &str, change: impl FnOnce(&mut SandboxPolicy)) -> ExecutionRequest {
    let mut policy = SandboxPolicy::default().with_timeout(Duration::from_secs(120));
    change(&mut policy);
    ExecutionRequest::new("python".into(), code).with_policy(policy)
}

async fn printed(executor: &dyn CodeExecutor, code: &str) -> String {
    let result = executor.execute(python(code)).await.unwrap();
    assert_eq!(result.status, Success, "{result:#?}");
    result.stdout
}

fn assert_raised(result: &ExecutionResult, exception: &str) {
    let report = result.traceback.as_ref().unwrap_or(&result.stderr);
    assert!(result.status == Failed && report.contains(exception), "{result:#?}");
}

pub async fn output_is_intact(executor: &dyn CodeExecutor) {
    let code = "print('grüß 🦀\\r\\0')";
    let result = executor.execute(python(code)).await.unwrap();
    assert_eq!((&*result.stdout, &*result.stderr), ("grüß 🦀\r\0\n", ""), "{result:#?}");
    assert!(result.status == Success && !result.stdout_truncated && !result.stderr_truncated);
    assert_eq!(printed(executor, "").await, "");
}

pub async fn an_exception_is_a_result_that_keeps_earlier_output(executor: &dyn CodeExecutor) {
    let result = executor.execute(python("print('before')\n1 / 0")).await.unwrap();
    assert_raised(&result, "ZeroDivisionError");
    assert_raised(&result, "line 2");
    assert_eq!(result.stdout, "before\n");
}

pub async fn a_syntax_error_is_a_result(executor: &dyn CodeExecutor) {
    let result = executor.execute(python("print('never')\ndef (")).await.unwrap();
    assert_raised(&result, "SyntaxError");
    assert_eq!(result.stdout, "");
}

pub async fn output_is_cut_at_its_limit_between_characters(executor: &dyn CodeExecutor) {
    let limited = |code| python_under(code, |p| p.max_stdout_bytes = 5);
    let exact = executor.execute(limited("print('éé')")).await.unwrap();
    assert_eq!((&*exact.stdout, exact.stdout_truncated), ("éé\n", false));

    let long = executor.execute(limited("print('é' * 200000)")).await.unwrap();
    assert_eq!((long.status, &*long.stdout), (Success, "éé"));
    assert!(long.stdout_truncated && long.notes.is_empty(), "{long:#?}");
}

pub async fn standard_error_is_kept_apart_and_cut(executor: &dyn CodeExecutor) {
    let code = "import sys\nprint('out')\nprint('abcd', file=sys.stderr)";
    let result = executor.execute(python_under(code, |p| p.max_stderr_bytes = 3)).await.unwrap();
    assert_eq!((&*result.stdout, result.stdout_truncated), ("out\n", false));
    assert_eq!((result.status, &*result.stderr, result.stderr_truncated), (Success, "abc", true));
}

pub async fn an_endless_loop_times_out_and_the_executor_goes_on(executor: &dyn CodeExecutor) {
    let endless = python_under("while True: pass", |p| p.timeout = Duration::from_millis(300));
    assert_eq!(executor.execute(endless).await.unwrap().status, Timeout);
    assert_eq!(printed(executor, "print(1)").await, "1\n");
}

pub async fn a_dropped_request_leaves_the_executor_usable(executor: &dyn CodeExecutor) {
    let endless = python_under("while True: pass", |p| p.timeout = Duration::from_secs(3));
    tokio::select! {
        biased;
        () = tokio::time::sleep(Duration::from_millis(300)) => {}
        result = executor.execute(endless) => panic!("{result:#?}"),
    }
    assert_eq!(printed(executor, "print(1)").await, "1\n");
}

pub async fn memory_is_limited_or_the_request_is_refused(executor: &dyn CodeExecutor) {
    let limited = |code| python_under(code, |p| p.max_memory_bytes = Some(64 << 20));
    let result = executor.execute(limited("x = ['x' * (1000000 + n) for n in range(300)]")).await;
    if executor.capabilities().enforces_memory {
        assert_eq!(result.unwrap().status, OutOfMemory);
        assert_eq!(executor.execute(limited("print(1)")).await.unwrap().stdout, "1\n");
    } else {
        assert!(matches!(result, Err(ExecutionError::Unsupported(_))), "{result:#?}");
    }
}

pub async fn state_is_kept_exactly_if_claimed_and_a_restart_clears_it(executor: &dyn CodeExecutor) {
    executor.start().await.unwrap();
    assert!(executor.is_running().await);
    printed(executor, "x = 41").await;
    let later = executor.execute(python("print(x + 1)")).await.unwrap();
    if executor.capabilities().persistent_state {
        assert_eq!(later.stdout, "42\n");
    } else {
        assert_raised(&later, "NameError");
    }
    executor.restart().await.unwrap();
    assert_raised(&executor.execute(python("x")).await.unwrap(), "NameError");
}

pub async fn concurrent_requests_get_their_own_results(executor: &dyn CodeExecutor) {
    let [a, b, c] = ["print(1)", "print(2)", "print(3)"].map(|code| printed(executor, code));
    assert_eq!(tokio::join!(a, b, c), ("1\n".into(), "2\n".into(), "3\n".into()));
}

pub async fn every_part_of_a_request_is_honoured_or_refused(executor: &dyn CodeExecutor) {
    let able = executor.capabilities();
    let stdin = ExecutionRequest { stdin: Some("given".into()), ..python("print(input())") };
    let argv =
        ExecutionRequest { argv: vec!["given".into()], ..python("import sys\nprint(sys.argv[1])") };
    let input =
        ExecutionRequest { input: Some(json!({"a": "given"})), ..python("print(input['a'])") };
    let (none, mut files) = (ExecutionContext::default, ExecutionContext::default());
    files.files.push(CodeFile::new("in/a.txt", "given").unwrap());

    for (supported, request, context) in [
        (able.supports_stdin, stdin, none()),
        (able.supports_argv, argv, none()),
        (able.supports_input, input, none()),
        (able.supports_files, python("print(open('in/a.txt').read())"), files),
    ] {
        let code = request.code().to_owned();
        match executor.execute_with(request, context).await {
            Ok(result) if supported => assert_eq!(result.stdout, "given\n", "{result:#?}"),
            Err(ExecutionError::Unsupported(_)) if !supported => {}
            other => panic!("{code}: {other:#?}"),
        }
    }

    let foreign = ExecutionRequest::new("cobol".into(), "print(1)");
    assert!(!executor.supports_language(&foreign.language));
    assert!(matches!(executor.execute(foreign).await, Err(ExecutionError::Unsupported(_))));
}

/// An executor may stage its changes or return them.
pub async fn the_sessions_files_are_the_working_folder_if_that_is_claimed(
    executor: &dyn CodeExecutor,
) {
    let files = adk_core::file::Files::in_memory();
    for name in ["in/a.txt", "gone.txt"] {
        files.write(name, "given").await.unwrap();
    }
    files.keep();
    let mut context = ExecutionContext::default();
    context.session_files = Some(files.clone());
    let code = "from pathlib import Path
Path('b.txt').write_text(Path('in/a.txt').read_text().upper())
Path('gone.txt').unlink()";
    let result = executor.execute_with(python(code), context).await.unwrap();
    if !executor.capabilities().working_folder {
        return assert_eq!(result.status, Failed);
    }
    assert_eq!(result.status, Success, "{result:#?}");
    for file in result.files {
        files.write(file.name(), file.content().to_vec()).await.unwrap();
    }
    for name in result.removed {
        files.remove(&name).await.unwrap();
    }
    assert_eq!(Vec::from_iter(files.changes().into_keys()), ["b.txt", "gone.txt"]);
    assert_eq!(files.read("b.txt").await.unwrap().unwrap(), "GIVEN");
    assert_eq!(files.get("gone.txt").await.unwrap(), None);
}

pub async fn more_than_was_granted_is_refused(executor: &dyn CodeExecutor) {
    let directory = tempfile::tempdir().unwrap();
    for greedy in [
        python_under("x = 1", |p| p.network = true),
        python_under("x = 1", |p| p.environment.push("CARGO_MANIFEST_DIR".into())),
        python_under("x = 1", |p| p.mounts.push(Mount::read_only(directory.path(), "/data"))),
    ] {
        let result = executor.execute(greedy).await;
        assert!(matches!(result, Err(ExecutionError::Denied(_))), "{result:#?}");
    }
    let boundless = python_under("x = 1", |p| p.max_memory_bytes = Some(1 << 50));
    let instant = python_under("x = 1", |p| p.timeout = Duration::ZERO);
    for impossible in [boundless, instant] {
        assert!(!executor.execute(impossible).await.unwrap_err().may_have_run());
    }
    let granted = python("x").with_policy(executor.granted_policy());
    assert_raised(&executor.execute(granted).await.unwrap(), "NameError");
}

pub async fn the_hosts_files_and_variables_are_out_of_reach(executor: &dyn CodeExecutor) {
    let directory = tempfile::tempdir().unwrap();
    let canary = directory.path().join("canary");
    std::fs::write(&canary, "intact").unwrap();
    for method in ["read_text()", "write_text('changed')"] {
        let code = format!("from pathlib import Path\nprint(Path({canary:?}).{method})");
        let result = executor.execute(python(&code)).await.unwrap();
        assert_eq!((result.status, &*result.stdout), (Failed, ""), "{result:#?}");
    }
    assert_eq!(std::fs::read_to_string(&canary).unwrap(), "intact");

    // Cargo sets this variable for a test, so it serves as the canary.
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    let code = "import os\nprint(os.getenv('CARGO_MANIFEST_DIR'))";
    assert_eq!(printed(executor, code).await, "None\n");
}
