//! Everything is checked before an executor is called.

use std::path::{Component, Path};

use adk_core::tool::ToolErrorKind;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::*;

/// Returns what the executor was given, or the refusal.
fn attempt(
    limits: &Limits,
    arguments: Value,
) -> Result<(ExecutionRequest, ExecutionContext), String> {
    let fake = Fake::new();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    match runtime.block_on(call(fake.builder().limits(limits.clone()), arguments)) {
        Ok(_) => Ok(fake.last()),
        Err(error) => {
            assert_eq!(error.kind(), ToolErrorKind::Failed);
            assert!(fake.seen.lock().unwrap().is_empty());
            Err(error.to_string())
        }
    }
}

fn with_names(names: &[&str]) -> Value {
    let files: Value = names.iter().map(|name| json!({"name": name, "content": ""})).collect();
    json!({"code": "1", "files": files})
}

#[test]
fn the_model_is_told_which_rule_it_broke() {
    for (arguments, rule) in [
        (json!([]), "must be an object"),
        (json!({}), "`code` is required"),
        (json!({"code": 1}), "`code` must be a string"),
        (json!({"code": " \n"}), "must not be empty"),
        (json!({"code": "a\0"}), "`code` must not contain NUL"),
        (json!({"code": "1", "timeout": 9}), "not `timeout`"),
        (json!({"code": "1", "language": "shell"}), "one of: python"),
        (json!({"code": "1", "stdin": "\0"}), "`stdin` must not contain NUL"),
        (json!({"code": "1", "files": {}}), "must be an array"),
        (json!({"code": "1", "files": ["a"]}), "`files[0]` must be an object"),
        (json!({"code": "1", "files": [{"name": "a"}]}), "`files[0].content` is required"),
        (json!({"code": "1", "files": [{"name": "a", "content": "", "mode": 7}]}), "not `mode`"),
        (json!({"code": "1", "files": [{"name": "a", "content": "\0"}]}), "NUL"),
        (with_names(&["a", "b", "a"]), "duplicate"),
        (with_names(&["a/b", "a"]), "both a file and a folder"),
        (with_names(&[""]), "not be empty"),
        (with_names(&["/etc/x"]), "absolute"),
        (with_names(&["a//b"]), "empty segment"),
        (with_names(&["a/"]), "empty segment"),
        (with_names(&["./a"]), "`.` segment"),
        (with_names(&["a/../b"]), "`..` segment"),
        (with_names(&["a\\b"]), "backslash"),
        (with_names(&["C:x"]), "colon"),
        (with_names(&["file://x"]), "colon"),
        (with_names(&["a\0"]), "NUL"),
        (with_names(&["a\nb"]), "control character"),
        (with_names(&[&"a".repeat(256)]), "255"),
        (with_names(&[&("a/".repeat(512) + "a")]), "1024"),
    ] {
        assert_says(attempt(&Limits::default(), arguments).unwrap_err(), rule);
    }
}

#[test]
fn ordinary_names_pass() {
    let names = ["a", "ab", ".env", "a..b", "données/été 2024.csv", "...", &"n".repeat(255)];
    let (_, context) = attempt(&Limits::default(), with_names(&names)).unwrap();
    assert!(context.files.iter().map(CodeFile::name).eq(names));
}

#[test]
fn one_fence_around_all_of_the_code_is_removed() {
    let run =
        |code| attempt(&Limits::default(), json!({"code": code})).unwrap().0.code().to_owned();
    for (code, expected) in [
        ("```python\nx = 1\n```", "x = 1\n"),
        ("\n```\r\nx\r\n```\r\n", "x\r\n"),
        ("~~~py\nx\n~~~", "x\n"),
        ("```python\nx```", "x"),
        ("````md\n```\nx\n```\n````", "```\nx\n```\n"),
    ] {
        assert_eq!(run(code), expected);
    }
    for code in
        ["```\na\n```\n```\nb\n```", "s = '''\n```\n'''", "```\nopen", "`a`\n`b`", "~x\n~", "  x\n"]
    {
        assert_eq!(run(code), code);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 400, ..Config::default() })]

    #[test]
    fn a_name_passes_exactly_if_it_is_a_plain_relative_path(name in r"(a|é| |\.|\.\.|/|/|/|\\|:|\x00|ab|cd){0,6}") {
        let parts: Option<Vec<_>> = Path::new(&name)
            .components()
            .map(|part| if let Component::Normal(part) = part { part.to_str() } else { None })
            .collect();
        let plain = parts.is_some_and(|parts| !parts.is_empty() && parts.join("/") == name)
            && !name.contains(['\\', ':', '\0']);
        prop_assert_eq!(attempt(&Limits::default(), with_names(&[&name])).is_ok(), plain);
    }

    #[test]
    fn sizes_are_inclusive_and_in_bytes(
        code in "[aé]{1,5}",
        stdin in "[a€]{0,4}",
        contents in prop::collection::vec("[aé]{0,4}", 0..5),
    ) {
        let mut limits = Limits::default();
        (limits.max_code_bytes, limits.max_stdin_bytes, limits.max_files) = (6, 7, 3);
        (limits.max_file_bytes, limits.max_total_file_bytes) = (5, 8);
        let fits = code.len() <= 6
            && stdin.len() <= 7
            && contents.len() <= 3
            && contents.iter().all(|content| content.len() <= 5)
            && contents.concat().len() <= 8;
        let file = |(n, content)| json!({"name": format!("f{n}"), "content": content});
        let files: Value = contents.iter().enumerate().map(file).collect();
        let outcome = attempt(&limits, json!({"code": code, "stdin": stdin, "files": files}));
        prop_assert_eq!(outcome.is_ok(), fits);
        if let Ok((request, context)) = outcome {
            prop_assert_eq!((request.code(), request.stdin.as_deref()), (&*code, Some(stdin.as_bytes())));
            prop_assert!(context.files.iter().map(CodeFile::content).eq(contents.iter().map(String::as_bytes)));
        }
    }
}
