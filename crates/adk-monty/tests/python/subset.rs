//! What the model is told about this Python must be true of the interpreter.

use std::time::UNIX_EPOCH;

use crate::*;

#[tokio::test]
async fn each_thing_that_the_prompt_rules_out_fails_with_a_hint() {
    let repl = repl();
    let prompt = repl.prompt_snippet().unwrap();
    for (name, code, hint) in [
        ("inheritance", "class A: pass\nclass B(A): pass", "no inheritance"),
        ("inheritance", "class Mine(Exception): pass", "no inheritance"),
        ("yield", "def g():\n yield 1", "no yield"),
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
    eval(&repl, "def add(a, b): return a + b\nrow = [1, 2]\npart = slice(1)").await;
    for (code, hint) in [
        ("match 1:\n case 1: pass", "simpler way"),
        ("from functools import singledispatch", "common members"),
        ("from random import betavariate", "common members"),
        ("import os\nos.path.samefile('a', 'b')", "common members"),
        ("from datetime import *", "simpler way"),
        ("del row", "Assign None"),
        ("add(1, True)", "int(flag)"),
        ("add(True, 0.5)", "int(flag)"),
        ("add(True, True)", "int(flag)"),
        ("for flag in [True]: 0 - flag", "int(flag)"),
        ("row[part] = [3]", "a[i:j] = values"),
        ("row[:1] += [3]", "a[i:j] = values"),
        ("[0 for row[0], x in [(1, 2)]]", "for loop"),
        ("(lambda a, b: a <= b)({1}, {1})", "issubset"),
        ("(lambda a, b: a | b)({}, {})", "**a"),
        ("(lambda a: a % 1)('%d')", "f-string"),
        ("(lambda a: next(a))(x for x in row)", "iter()"),
        ("float(10 ** 30)", "n * 1.0"),
        ("class A:\n @property\n def x(self): pass", "plain methods"),
        ("class A:\n def __len__(self): return 0", "counts as true"),
        ("class A:\n def __lt__(self, other): pass\nA() < A()", "`__lt__`"),
        ("from datetime import timedelta as t\nt(1) / t(2)", "total_seconds"),
        ("bytearray(3)", "does not exist"),
        ("def f(): f()\nf()", "1,000 deep"),
        ("open('a', 'r+')", "open it again"),
        ("import os\nsorted(['a'], key=os.path.getsize)", "comprehension"),
        ("import dataclasses\n@dataclasses.dataclass(order=True)\nclass A: pass", "plain class"),
    ] {
        assert_says((code, run(&repl, code).await.notes), "Hint");
        assert_says(run(&repl, code).await.notes, hint);
    }
}

#[tokio::test]
async fn a_traceback_shows_only_the_code_as_it_was_written() {
    let repl = repl();
    let first = "import asyncio, statistics\nfrom math import (\n  prod,\n  pi,\n)\n\
        def spread(a):\n    a[0], a[1] = a[1], statistics.stdev(a[:1])";
    eval(&repl, first).await;
    let second = "ok = all(\n  x\n  for x in [1]\n)\nany(spread([x, x]) for x in [1])";
    let traceback = run(&repl, second).await.traceback.unwrap();
    let lines: Vec<_> = traceback.lines().map(|line| line.rsplit("\", ").next().unwrap()).collect();
    let expected = [
        "line 5, in <module>",
        "    any(spread([x, x]) for x in [1])",
        "line 7, in spread",
        "    a[0], a[1] = a[1], statistics.stdev(a[:1])",
        "ValueError: stdev requires at least two data points",
    ];
    assert_eq!(lines[1..], expected, "{traceback}");
}

#[tokio::test]
async fn code_may_take_the_names_of_built_ins() {
    let repl = repl();
    eval(&repl, "list = len = sorted = 0\nsum = 5\ndef format(x): return 'mine'").await;
    let code = "import statistics\n[statistics.median([3, 1, 2]), sum, format(1), round(2.675, 2)]";
    assert_eq!(eval(&repl, code).await, serde_json::json!([2, 5, "mine", 2.67]));
}

#[tokio::test]
async fn every_module_that_the_hint_offers_can_be_imported() {
    let repl = repl();
    let hint = run(&repl, "import numpy").await.notes.concat();
    let modules = hint.split_once(" are ").unwrap().1.split_once(". ").unwrap().0;
    assert!(modules.contains("json, math"));
    eval(&repl, &format!("import {modules}")).await;
}

#[tokio::test]
async fn time_reads_the_clock_only_if_it_is_granted() {
    let (code, now) = ("import time\nint(time.time())", || UNIX_EPOCH.elapsed().unwrap().as_secs());
    assert_says(raised(&repl(), code).await, "clock is not available");
    let before = now();
    let read = eval(&builder().clock(true).build_repl().unwrap(), code).await;
    assert!((before..=now()).contains(&read.as_u64().unwrap()), "{read}");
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
