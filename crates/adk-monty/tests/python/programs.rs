//! Programs that must print on Monty what they print on CPython. They are model-written.
//!
//! In each file of `programs/`, a line that starts with `# --` begins a program and names it.

use std::process::Command;

use crate::*;

/// Every program can call this.
const SHOW: &str = "def show(function):
    try:
        print(repr(function()))
    except Exception as error:
        kinds = [ValueError, TypeError, LookupError, OSError, ArithmeticError, AttributeError]
        print('raised', [isinstance(error, kind) for kind in kinds])
";

async fn compare(programs: &str) {
    let mut differences = Vec::new();
    for program in programs.split("# -- ").skip(1) {
        let (name, code) = program.split_once('\n').unwrap();
        let (code, folder) = (format!("{SHOW}{code}"), tempfile::tempdir().unwrap());
        let mut python = Command::new("python3");
        let cpython =
            python.args(["-I", "-Xutf8", "-c", &code]).current_dir(&folder).output().unwrap();
        let expected = String::from_utf8(cpython.stdout).unwrap();
        assert!(cpython.status.success(), "{name}: {}", String::from_utf8_lossy(&cpython.stderr));
        assert!(!expected.is_empty(), "{name} prints nothing");

        let monty = run_in(&repl(), &MemoryJournal::new(), &code).await;
        if monty.status != ExecutionStatus::Success {
            differences.push(format!(
                "{name}: {:?} {}",
                monty.status,
                monty.traceback.unwrap_or_default()
            ));
        } else if monty.stdout != expected {
            let pairs = monty.stdout.lines().zip(expected.lines()).filter(|(a, b)| a != b);
            differences.push(format!("{name}: {:#?}", pairs.take(6).collect::<Vec<_>>()));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[tokio::test]
#[ignore = "needs python3"]
async fn statements_and_built_ins_work_as_on_cpython() {
    compare(include_str!("programs/language.txt")).await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn modules_work_as_on_cpython() {
    compare(include_str!("programs/modules.txt")).await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn exercises_run_as_on_cpython() {
    compare(include_str!("programs/exercises.txt")).await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn files_work_as_on_cpython() {
    compare(include_str!("programs/files.txt")).await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn analyses_run_as_on_cpython() {
    compare(include_str!("programs/analysis.txt")).await;
}
