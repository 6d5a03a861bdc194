mod files;
mod isolation;
mod lifetime;
mod limits;
mod repl;
mod runtimes;
mod settings;

use std::{os::unix::process::CommandExt, process::Command, time::Duration};

use adk_core::code::{
    CodeExecutor, ExecutionRequest, ExecutionResult, ExecutionStatus, ExecutorFactory,
};
use adk_sandbox::{BubblewrapExecutor, BubblewrapExecutorBuilder};

fn builder() -> BubblewrapExecutorBuilder {
    BubblewrapExecutor::builder().languages(["python", "shell"])
}

/// Asks for all that was granted, with time to spare on a busy machine.
fn request(sandbox: &dyn CodeExecutor, language: &str, code: &str) -> ExecutionRequest {
    let policy = sandbox.granted_policy().with_timeout(Duration::from_secs(120));
    ExecutionRequest::new(language.into(), code).with_policy(policy)
}

async fn run(builder: BubblewrapExecutorBuilder, language: &str, code: &str) -> ExecutionResult {
    let sandbox = builder.build().unwrap();
    sandbox.execute(request(&sandbox, language, code)).await.unwrap()
}

/// Returns what Python prints, which must succeed.
async fn python(builder: BubblewrapExecutorBuilder, code: &str) -> String {
    let result = run(builder, "python", code).await;
    assert_eq!(result.status, ExecutionStatus::Success, "{result:#?}");
    result.stdout.trim_end().into()
}

/// Runs Python as a program and then in the REPL, so that one test holds both to a guard.
async fn in_both(
    builder: impl Fn() -> BubblewrapExecutorBuilder,
    code: &str,
) -> [ExecutionResult; 2] {
    let repl = builder().build_repl_factory().unwrap().create().unwrap();
    [
        run(builder(), "python", code).await,
        repl.execute(request(&*repl, "python", code)).await.unwrap(),
    ]
}

/// Returns what Python prints, which must succeed and be the same in both.
async fn printed_by_both(builder: impl Fn() -> BubblewrapExecutorBuilder, code: &str) -> String {
    let [program, repl] = in_both(builder, code).await;
    assert_eq!(program.status, ExecutionStatus::Success, "{program:#?}");
    assert_eq!((repl.status, &repl.stdout), (program.status, &program.stdout), "{repl:#?}");
    program.stdout.trim_end().into()
}

/// Python for a function that names the error with which a step fails.
const ATTEMPT: &str = "
import errno, os, socket
def attempt(step):
    try:
        step()
        print('done', end=' ')
    except OSError as error:
        print(errno.errorcode[error.errno], end=' ')
";

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened that {what}");
}

/// Root and other users take different ways into the sandbox, so a run as root tries both.
#[test]
#[ignore = "needs bubblewrap, Python and Node"]
fn the_guards_hold_for_an_ordinary_user_too() {
    let mut tests = Command::new("/proc/self/exe");
    tests.args(["--ignored", "--test-threads=2", "bubblewrap::isolation"]).current_dir("/");
    tests.env("PATH", "/usr/bin:/bin").env_remove("TMPDIR");
    if rustix::process::getuid().is_root() {
        tests.args(["bubblewrap::files", "bubblewrap::lifetime", "bubblewrap::limits"]);
        tests.args(["bubblewrap::repl::lifetime"]);
        tests.uid(65530).gid(65530);
    }
    let output = tests.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !report.contains(" 0 passed"), "{report}");
}
