//! Failures and suspensions inside `asyncio.gather`.

use std::{
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use adk_core::{
    ToolError, ToolOutput, ToolSpec, async_trait,
    code::{ExecutionError, ToolCalls},
};
use adk_monty::HostFunction;
use serde_json::json;

use crate::*;

/// `call(x)` returns `x`, or raises if that begins with `bad`.
const SETUP: &str = "
log = []
def why(e): return str(e).split()[-1]
async def careful(x):
    try: return await call(x)
    except RuntimeError as e: return 'caught ' + why(e)
async def steps(*xs):
    try:
        for x in xs: log.append(await call(x))
    finally: log.append('end ' + xs[0])
async def broken(): return {}['key']
async def failure(work):
    try: return await work
    except Exception as e: return type(e).__name__ + ' ' + why(e)
";

/// Code, and the JSON of what it leaves in `r`, here and in CPython.
const CASES: &[(&str, &str)] = &[
    ("r = await gather(careful('bad1'), careful('a'))", r#"["caught bad1","a"]"#),
    ("r = await gather(careful('bad1'), careful('bad2'))", r#"["caught bad1","caught bad2"]"#),
    ("r = await failure(gather(call('a'), call('bad1'), call('bad2')))", r#""RuntimeError bad1""#),
    ("r = await failure(gather(call('bad1'), call('bad2')))", r#""RuntimeError bad1""#),
    ("r = await failure(gather(steps('a', 'bad1'), steps('bad2')))", r#""RuntimeError bad2""#),
    ("r = await failure(gather(call('bad1'), broken()))", r#""KeyError 'key'""#),
    ("await failure(gather(steps('bad1'), steps('bad2')))\nr = log", r#"["end bad1","end bad2"]"#),
    (
        "await gather(steps('a', 'c'), steps('b', 'd'))\nr = log",
        r#"["a","b","c","end a","d","end b"]"#,
    ),
    (
        "r = await gather(call('bad1'), call('a'), broken(), return_exceptions=True)\n\
        r = [why(x) if isinstance(x, Exception) else [x] for x in r]",
        r#"["bad1",["a"],"'key'"]"#,
    ),
    (
        "r = await gather(*[failure(gather(call('a'), call(x))) for x in ['bad1', 'b', 'bad2']])",
        r#"["RuntimeError bad1",["a","b"],"RuntimeError bad2"]"#,
    ),
    (
        "r = await failure(gather(gather(call('bad1'), call('a')), gather(call('bad2'))))",
        r#""RuntimeError bad1""#,
    ),
    (
        "r = await gather(gather(call('bad1')), gather(call('a')), return_exceptions=True)\n\
        r[0] = why(r[0])",
        r#"["bad1",["a"]]"#,
    ),
    (
        "async def retry(x):\n for x in [x, x + '0', 'a']:\n  try: return await call(x)\n  \
        except RuntimeError: log.append(x)\nawait gather(retry('bad1'), retry('bad2'))\nr = log",
        r#"["bad1","bad2","bad10","bad20"]"#,
    ),
    (
        "id = len = 0\nc = call('a')\ng = gather(c, c)\nr = [await g, await g]",
        r#"[["a","a"],["a","a"]]"#,
    ),
    (
        "g = gather(call('bad1'))\nr = [await failure(g), await failure(g)]",
        r#"["RuntimeError bad1","RuntimeError bad1"]"#,
    ),
    ("r = [await gather(), await gather(return_exceptions=True)]", "[[],[]]"),
    ("try: gather(1)\nexcept TypeError: r = 'refused'", r#""refused""#),
    (
        "import json, asyncio as a; r = await a.gather(call('a'), return_exceptions=True)",
        r#"["a"]"#,
    ),
    (
        "async def f():\n from asyncio import (run,\n  gather as g)  # é\n \
        return await g(call('a'), **{'return_exceptions': True})\nr = await f()",
        r#"["a"]"#,
    ),
    ("r = '''\nimport asyncio\n'''", r#""\nimport asyncio\n""#),
];

fn answer(x: &Value) -> Result<Value, String> {
    x.as_str().filter(|x| x.starts_with("bad")).map_or(Ok(x.clone()), |x| Err(x.into()))
}

fn with_function() -> MontyExecutorBuilder {
    let body = |arguments: Value| async move { answer(&arguments["x"]) };
    builder().function(HostFunction::new("call", "", &["x"], body))
}

/// Has `call` as a tool. While it is cancelled, a new call of `stop…` is suspended.
struct Gate {
    specs: [ToolSpec; 1],
    receipts: Mutex<Vec<(u32, Value)>>,
    cancelled: AtomicBool,
}

impl Gate {
    fn new() -> Arc<Self> {
        let specs = [ToolSpec::new("call", "", json!({"properties": {"x": {}}}))];
        Arc::new(Self { specs, receipts: Mutex::default(), cancelled: false.into() })
    }

    fn ran(&self) -> Vec<Value> {
        self.receipts.lock().unwrap().iter().map(|(_, x)| x.clone()).collect()
    }

    async fn enter(
        self: &Arc<Self>,
        repl: &MontyReplExecutor,
        journal: &MemoryJournal,
        code: &str,
        resumed: bool,
    ) -> Result<ExecutionResult, ExecutionError> {
        let mut context = context(journal, code);
        context.tools = Some(self.clone());
        context.resumed = resumed;
        repl.execute_with(request(repl, code), context).await
    }
}

#[async_trait]
impl ToolCalls for Gate {
    fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    async fn call(&self, ordinal: u32, _: &str, given: Value) -> Result<ToolOutput, ToolError> {
        let (x, mut receipts) = (&given["x"], self.receipts.lock().unwrap());
        match receipts.iter().find(|(known, _)| *known == ordinal) {
            Some((_, before)) => assert_eq!(before, x),
            None if self.cancelled.load(SeqCst) && x.as_str().unwrap().starts_with("stop") => {
                return Err(ToolError::suspend("cancelled"));
            }
            None => receipts.push((ordinal, x.clone())),
        }
        answer(x).map(ToolOutput::new).map_err(ToolError::failed)
    }
}

#[tokio::test]
async fn gathered_functions_and_tools_fail_as_in_python_and_replay_alike() {
    for (case, expected) in CASES {
        let code = format!("from asyncio import gather{SETUP}{case}\nr");
        let expected: Value = serde_json::from_str(expected).unwrap();
        assert_eq!(eval(&with_function().build_repl().unwrap(), &code).await, expected, "{case}");

        let journal = MemoryJournal::new();
        let result = Gate::new().enter(&repl(), &journal, &code, false).await.unwrap();
        assert_eq!(result.output.as_ref(), Some(&expected), "{case}: {result:?}");
        let replayed = run_in(&repl(), &journal, "r").await;
        assert_eq!((replayed.output, replayed.notes), (Some(expected), vec![]), "{case}");
    }
}

#[test]
#[ignore = "needs python3"]
fn cpython_agrees_with_the_expected_values() {
    let program = "
import ast, asyncio, json, sys
async def call(x):
    answered = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().call_later(0.01, answered.set_result, None)
    await answered
    if x.startswith('bad'): raise RuntimeError(x)
    return x
names = {'call': call, 'gather': asyncio.gather}
async def main():
    work = eval(compile(sys.argv[1], '', 'exec', ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if work: await work
    print(json.dumps(names['r'], separators=(',', ':')))
asyncio.run(main())";
    for (case, expected) in CASES {
        let code = format!("{SETUP}{case}");
        let output = Command::new("python3").args(["-c", program, &code]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), *expected, "{output:?}");
    }
}

#[tokio::test]
async fn the_siblings_of_a_failure_run_to_their_end_and_the_repl_goes_on() {
    for failing in ["call('bad1')", "broken()", "asyncio.gather(steps('bad1'), call('bad2'))"] {
        let repl = with_function().build_repl().unwrap();
        eval(&repl, &format!("import asyncio{SETUP}")).await;
        raised(&repl, &format!("await asyncio.gather({failing}, steps('a', 'b', 'c'))")).await;
        assert_eq!(eval(&repl, "log[-3:]").await, json!(["b", "c", "end a"]));
        assert_eq!(eval(&repl, "asyncio.run(asyncio.gather(call('d')))").await, json!(["d"]));
    }
}

#[tokio::test]
async fn a_traceback_shows_the_code_as_it_was_written() {
    let repl = with_function().build_repl().unwrap();
    eval(&repl, &format!("import asyncio{SETUP}")).await;
    for (code, shown) in [
        ("await asyncio.gather(call('a'), broken())", "line 11, in broken"),
        ("1\nawait asyncio.gather(call('a'), call('bad1'))", "line 2, in <module>"),
        (
            "import asyncio as é; 1 / 0",
            "import asyncio as é; 1 / 0\n                         ~~~~~\n",
        ),
        ("from asyncio import gather, nothing", "from asyncio import gather, nothing\n"),
    ] {
        let traceback = run(&repl, code).await.traceback.unwrap();
        assert!(traceback.contains(shown) && !traceback.contains("_adk"), "{traceback}");
    }
    assert_says(run(&repl, "asyncio.sleep(1)").await.notes, "only their common members");
    assert_says(run(&repl, "asyncio.gather(call('a'))\n1").await.notes, "never awaited");
}

#[tokio::test]
async fn a_suspension_cannot_be_caught_and_the_script_goes_on_from_its_place() {
    let stubborn = "import asyncio\nasync def stubborn(x):\n while True:\n  \
        try: return await call(x)\n  except BaseException: await call('caught')\n  \
        finally: await call('after ' + x)\nawait call('first')\n";
    for (last, before, after) in [
        ("[await stubborn('stop')]", json!(["first"]), json!(["stop", "after stop"])),
        (
            "(await asyncio.gather(stubborn('stop'), call('bad'), stubborn('a'), \
            return_exceptions=True))[:1]",
            json!(["first", "bad", "a"]),
            json!(["stop", "after stop", "after a"]),
        ),
    ] {
        let (gate, journal, code) = (Gate::new(), MemoryJournal::new(), [stubborn, last].concat());
        gate.cancelled.store(true, SeqCst);
        for resumed in [false, true] {
            let stopped = gate.enter(&repl(), &journal, &code, resumed).await;
            assert_eq!(stopped, Err(ExecutionError::Suspended("cancelled".into())));
            assert_eq!(json!(gate.ran()), before);
        }
        let made = gate.ran().len();
        gate.cancelled.store(false, SeqCst);
        let result = gate.enter(&repl(), &journal, &code, true).await.unwrap();
        assert_eq!((result.output, json!(gate.ran()[made..])), (Some(json!(["stop"])), after));
    }
}

#[tokio::test]
async fn a_script_that_is_cut_off_while_it_computes_goes_on_and_repeats_nothing() {
    let (gate, journal, ticks) = (Gate::new(), MemoryJournal::new(), Arc::new(Mutex::new(0)));
    let counted = ticks.clone();
    let tick = HostFunction::new("tick", "", &[], move |_| {
        *counted.lock().unwrap() += 1;
        async { Ok("ticked".into()) }
    });
    // The code spins until it is told that it was entered again, which no record keeps.
    let (again, spinning) =
        (Arc::new(AtomicBool::new(false)), Arc::new(tokio::sync::Notify::new()));
    let (told, signal) = (again.clone(), spinning.clone());
    let entered_again = HostFunction::new("again", "", &[], move |_| {
        signal.notify_one();
        std::future::ready(Ok(told.load(SeqCst).into()))
    });
    let repl = builder().function(tick).function(entered_again.read_only()).build_repl().unwrap();
    let code = "runs += 1\nr = [runs, await call('a'), await tick()]\n\
        if not await again():\n while True: pass\nr + [await call('b')]";
    gate.enter(&repl, &journal, "runs = 0", false).await.unwrap();
    tokio::select! {
        result = gate.enter(&repl, &journal, code, false) => panic!("{result:?}"),
        () = async {
            spinning.notified().await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        } => {}
    }
    again.store(true, SeqCst);
    let result = gate.enter(&repl, &journal, code, true).await.unwrap();
    assert_eq!(result.output, Some(json!([1, "a", "ticked", "b"])), "{result:?}");
    assert_eq!((json!(gate.ran()), *ticks.lock().unwrap()), (json!(["a", "b"]), 1));
}
