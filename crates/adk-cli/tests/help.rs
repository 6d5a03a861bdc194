//! What the command says about itself. Its other tests are in the workspace's `tests` member, and
//! rely on this one to make `cargo test --workspace` build the program.
#![allow(clippy::unwrap_used)]

use std::process::Command;

fn adk(words: &[&str]) -> (Option<i32>, String) {
    let mut adk = Command::new(env!("CARGO_BIN_EXE_adk"));
    let output =
        adk.env("ADK_DB", "postgres://me:hunter2@localhost/db").args(words).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn help_has_examples_and_no_secret_from_the_environment() {
    for words in [&["--help"][..], &["run", "--help"], &["resume", "--help"]] {
        let (code, help) = adk(words);
        assert!(
            code == Some(0) && help.contains("Examples:") && !help.contains("hunter2"),
            "{help}"
        );
    }
}

#[test]
fn each_shell_gets_a_completion_script() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let (code, script) = adk(&["completions", shell]);
        assert!(code == Some(0) && script.contains("base-url"), "{shell}");
    }
}

#[test]
fn bad_usage_exits_with_two() {
    for words in [&[][..], &["run"], &["walk"], &["resume", "--settle", "c1=maybe"]] {
        assert_eq!(adk(words), (Some(2), String::new()), "{words:?}");
    }
}
