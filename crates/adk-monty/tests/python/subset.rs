//! What the model is told about this Python must be true of the interpreter.

use crate::*;

#[tokio::test]
async fn each_thing_that_the_prompt_rules_out_fails_with_a_hint() {
    let repl = repl();
    let prompt = repl.prompt_snippet().unwrap();
    for (name, code, hint) in [
        ("inheritance", "class A: pass\nclass B(A): pass", "no inheritance"),
        ("inheritance", "class Mine(Exception): pass", "no inheritance"),
        ("yield", "def g():\n yield 1", "no yield"),
        ("del", "d = {1: 2}\ndel d[1]", "no del"),
        ("% formatting", "'%d' % 1", "f-string"),
        ("csv", "import csv", "only modules"),
        ("statistics", "from statistics import mean", "only modules"),
        ("random", "import random", "only modules"),
        ("third-party", "import numpy as np", "only modules"),
    ] {
        assert!(prompt.contains(name), "{name}");
        let result = run(&repl, code).await;
        assert_eq!(result.status, ExecutionStatus::Failed, "{code}");
        assert!(result.notes.concat().contains(hint), "{code}: {result:?}");
    }
}

#[tokio::test]
async fn other_gaps_get_a_hint_too() {
    let repl = repl();
    for code in [
        "match 1:\n case 1: pass",
        "from functools import lru_cache",
        "import os\nos.path.join('a')",
        "print(1, file=1)",
        "from math import *",
    ] {
        let result = run(&repl, code).await;
        assert!(result.notes.concat().starts_with("Hint"), "{code}: {result:?}");
    }
}

#[tokio::test]
async fn every_module_that_the_hint_offers_can_be_imported() {
    let repl = repl();
    let hint = run(&repl, "import csv").await.notes.concat();
    let modules = hint.split_once(" are ").unwrap().1.split_once('.').unwrap().0;
    assert!(modules.contains("json, math"));
    eval(&repl, &format!("import {modules}")).await;
}

#[tokio::test]
async fn ordinary_errors_get_no_hint() {
    let repl = repl();
    for code in ["1 / 0", "raise NotImplementedError('del yield')", "[] + 1", "nothing()"] {
        assert_eq!(run(&repl, code).await.notes, [""; 0], "{code}");
    }
}

#[tokio::test]
async fn source_runs_however_it_was_saved() {
    let repl = repl();
    for code in ["\u{feff}x = 1\nx + 1", "if True:\r\n\tx = 1\r\nx + 1\r\n", "\n\né = 2\né # é"]
    {
        assert_eq!(eval(&repl, code).await, 2, "{code:?}");
    }
}
