//! Host functions, and tools behind a stand-in for the gate.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use adk_core::{
    ToolError, ToolSpec, async_trait,
    code::{ExecutionError, ToolCalls},
};
use adk_monty::HostFunction;
use serde_json::json;
use tokio::sync::{Barrier, Notify};

use crate::*;

/// Echoes its arguments, keeps a receipt for each ordinal, and acts on special recipients.
struct Gate {
    specs: Vec<ToolSpec>,
    receipts: Mutex<HashMap<u32, Value>>,
    approved: AtomicBool,
    pair: Barrier,
}

impl Gate {
    fn new() -> Arc<Self> {
        let schema = json!({"type": "object", "required": ["to"], "properties": {
            "from": {"type": ["string", "null"]},
            "to": {"type": "string"},
            "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
        }});
        let specs = vec![ToolSpec::new("mail.send", "Sends mail.\nMore.", schema)];
        Arc::new(Self {
            specs,
            receipts: Mutex::default(),
            approved: false.into(),
            pair: Barrier::new(2),
        })
    }

    fn count(&self) -> usize {
        self.receipts.lock().unwrap().len()
    }

    fn context(
        self: &Arc<Self>,
        journal: &MemoryJournal,
        call: &str,
        resumed: bool,
    ) -> ExecutionContext {
        let mut context = context(journal, call);
        context.tools = Some(self.clone());
        context.resumed = resumed;
        context
    }
}

#[async_trait]
impl ToolCalls for Gate {
    fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    async fn call(
        &self,
        ordinal: u32,
        tool: &str,
        arguments: Value,
    ) -> Result<adk_core::ToolOutput, ToolError> {
        assert_eq!(tool, "mail.send");
        match arguments["to"].as_str() {
            Some("nobody") => return Err(ToolError::failed("no such address")),
            Some("boss") if !self.approved.load(SeqCst) => return Err(ToolError::suspend("sure?")),
            Some("pair") => _ = self.pair.wait().await,
            Some("slow") => tokio::time::sleep(Duration::from_millis(2500)).await,
            _ => {}
        }
        let mut receipts = self.receipts.lock().unwrap();
        assert_eq!(*receipts.entry(ordinal).or_insert(arguments.clone()), arguments);
        Ok(adk_core::ToolOutput::new(arguments))
    }
}

async fn with_tools(code: &str) -> (ExecutionResult, usize) {
    let (repl, gate) = (repl(), Gate::new());
    let context = gate.context(&MemoryJournal::new(), "call", false);
    (repl.execute_with(request(&repl, code), context).await.unwrap(), gate.count())
}

fn counter(count: &Arc<AtomicU32>) -> HostFunction {
    let count = count.clone();
    HostFunction::new("tick", "Counts.", &[], move |_| {
        let now = count.fetch_add(1, SeqCst) + 1;
        async move { Ok(now.into()) }
    })
}

#[test]
fn tools_are_described_by_python_signatures() {
    let spec = |name| ToolSpec::new(name, "", json!({}));
    let text = repl()
        .describe_tools(&[Gate::new().specs[0].clone(), spec("print"), spec("list")])
        .unwrap();
    let expected = [
        r#"async def mail_send(to: str, from_: str | None = ..., tags: list[Literal["a","b"]] = ...)  # Sends mail."#,
        "async def print_()",
        "async def list_()",
    ];
    assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), expected);
    assert_says(repl().describe_tools(&[spec("a-b"), spec("a.b")]), "both be `a_b`");
}

#[tokio::test]
async fn a_tool_takes_positional_and_named_arguments_and_can_be_passed_around() {
    let (result, _) = with_tools("send = mail_send\nawait send('a', from_='b', tags=('a',))").await;
    assert_eq!(result.output, Some(json!({"to": "a", "from": "b", "tags": ["a"]})));
}

#[tokio::test]
async fn arguments_that_do_not_fit_raise_and_reach_no_tool() {
    for (arguments, words) in [
        ("", "needs the argument 'to'"),
        ("'a', to='b'", "two values"),
        ("1, 2, 3, 4", "at most 3"),
        ("b'a'", "JSON values"),
        ("{1: 2}", "not a string"),
        ("float('nan')", "nan"),
        ("10 ** 30", "64 bits"),
        ("'a' * 5_000_000", "4 MiB"),
    ] {
        let (result, calls) = with_tools(&format!("await mail_send({arguments})")).await;
        assert_says(result.traceback, words);
        assert_eq!(calls, 0);
    }
}

#[tokio::test]
async fn a_refusal_is_an_exception_and_an_uncaught_one_lists_the_calls_made() {
    let caught = "try:\n await mail_send('nobody')\nexcept RuntimeError as e:\n why = str(e)\nwhy";
    assert_eq!(with_tools(caught).await.0.output, Some(json!("mail.send: no such address")));
    let (result, _) = with_tools("await mail_send('a')\nawait mail_send('nobody')").await;
    assert_says(result.notes, "mail_send returned, mail_send raised");
}

#[tokio::test]
async fn a_forgotten_await_runs_nothing_and_gets_a_hint() {
    for code in
        ["mail_send('a')", "mail_send('a')\n1", "mail_send('a')['to']", "print(mail_send('a'))"]
    {
        let (result, calls) = with_tools(code).await;
        assert_says(result.notes, "await mail_send(");
        assert_eq!(calls, 0);
    }
}

#[tokio::test]
async fn awaiting_one_call_does_not_run_another() {
    let (result, calls) = with_tools("a, b = mail_send('a'), mail_send('b')\nawait b").await;
    assert_eq!((result.output, calls), (Some(json!({"to": "b"})), 1));
    assert_says(result.notes, "never awaited");
}

#[tokio::test]
async fn a_failure_among_gathered_calls_can_be_caught_and_the_code_goes_on() {
    for bad in ["'nobody'", "b'not JSON'"] {
        let code = format!(
            "import asyncio\ntry:\n await asyncio.gather(*map(mail_send, ['a', {bad}, 'c']))\n\
            except Exception:\n last = await mail_send('d')\nlast"
        );
        let (result, _) = with_tools(&code).await;
        assert_eq!(result.output, Some(json!({"to": "d"})), "{result:?}");
    }
}

#[tokio::test]
async fn gathered_calls_are_in_flight_together() {
    let code = "import asyncio\nasync def to(): return (await mail_send('pair'))['to']\n\
        await asyncio.gather(to(), mail_send('pair'))";
    assert_eq!(with_tools(code).await.0.output, Some(json!(["pair", {"to": "pair"}])));
}

#[tokio::test]
async fn waiting_for_a_tool_costs_the_snippet_no_time_but_a_host_function_does() {
    let hang = HostFunction::new("hang", "", &[], |_| std::future::pending());
    let repl = builder().function(hang).build_repl().unwrap();
    let journal = MemoryJournal::new();
    for (code, status, effect_free) in [
        ("await mail_send('slow')", ExecutionStatus::Success, true),
        ("await hang()", ExecutionStatus::Timeout, false),
    ] {
        let mut request = request(&repl, code);
        request.sandbox.timeout = Duration::from_secs(2);
        let result =
            repl.execute_with(request, Gate::new().context(&journal, code, false)).await.unwrap();
        assert_eq!((result.status, result.effect_free), (status, effect_free));
    }
}

#[tokio::test]
async fn a_suspended_script_goes_on_in_another_process_and_repeats_nothing() {
    let (gate, journal, ticks) = (Gate::new(), MemoryJournal::new(), Arc::default());
    let granted = builder().function(counter(&ticks)).clock(true);
    let code = "import asyncio, datetime\nruns += 1\n\
        await mail_send(datetime.datetime.now().isoformat())\n\
        await asyncio.gather(mail_send('boss'), tick(), mail_send('b'))\n[runs, await tick()]";
    let enter = async |resumed| {
        let repl = granted.clone().build_repl().unwrap();
        repl.execute_with(request(&repl, code), gate.context(&journal, "script", resumed)).await
    };
    run_in(&granted.clone().build_repl().unwrap(), &journal, "runs = 0").await;
    for resumed in [false, true] {
        assert_eq!(enter(resumed).await, Err(ExecutionError::Suspended("sure?".into())));
        assert_eq!((gate.count(), ticks.load(SeqCst)), (2, 1));
    }
    gate.approved.store(true, SeqCst);
    let finished = enter(true).await.unwrap();
    assert_eq!(finished.output, Some(json!([1, 2])));
    assert_eq!(enter(true).await.unwrap(), finished);

    let later = run_in(&granted.clone().build_repl().unwrap(), &journal, "runs").await;
    assert_eq!((later.output, later.notes), (Some(json!(1)), vec![]));
    assert_eq!((gate.count(), ticks.load(SeqCst)), (3, 2));
}

#[tokio::test]
async fn a_resumed_script_that_would_make_other_calls_is_stopped() {
    let (repl, gate, journal) = (repl(), Gate::new(), MemoryJournal::new());
    let code = "await mail_send(first)\nawait mail_send('boss')";
    let enter = |resumed| {
        repl.execute_with(request(&repl, code), gate.context(&journal, "script", resumed))
    };
    run_in(&repl, &journal, "first = 'a'").await;
    enter(false).await.unwrap_err();
    run_in(&repl, &journal, "first = 'b'").await;
    gate.approved.store(true, SeqCst);
    assert_says(enter(true).await.unwrap().notes, "other calls");
    assert_eq!(gate.count(), 1);
}

#[tokio::test]
async fn an_effect_that_a_crash_interrupted_is_not_repeated() {
    let (journal, started) = (MemoryJournal::new(), Arc::new(Notify::new()));
    let signal = started.clone();
    let hang = HostFunction::new("tick", "", &[], move |_| {
        signal.notify_one();
        std::future::pending()
    });
    let before = builder().function(hang).build_repl().unwrap();
    tokio::select! {
        result = run_in(&before, &journal, "await tick()") => panic!("{result:?}"),
        () = started.notified() => {}
    }
    let ticks = Arc::default();
    let after = builder().function(counter(&ticks)).build_repl().unwrap();
    let mut context = context(&journal, "await tick()");
    context.resumed = true;
    let result = after.execute_with(request(&after, "await tick()"), context).await.unwrap();
    assert_says(result.traceback, "may have taken effect");
    assert_eq!((ticks.load(SeqCst), result.effect_free), (0, false));
}

#[tokio::test]
async fn the_limit_on_host_calls_is_inclusive_and_for_each_snippet() {
    let ticks = Arc::default();
    let repl = builder().function(counter(&ticks)).build_repl().unwrap();
    use ExecutionStatus::{LimitExceeded, Success};
    for (calls, status) in [(3, Success), (3, Success), (4, LimitExceeded)] {
        let mut request = request(&repl, &format!("for _ in range({calls}): last = await tick()"));
        request.sandbox.max_host_calls = 3;
        assert_eq!(repl.execute(request).await.unwrap().status, status);
    }
    assert_eq!((eval(&repl, "last").await, ticks.load(SeqCst)), (json!(6), 9));
}

#[tokio::test]
async fn a_host_function_that_fails_or_panics_raises() {
    let body = |arguments: Value| async move {
        assert_ne!(arguments["how"], "panic");
        Err("declined".into())
    };
    let repl = builder().function(HostFunction::new("f", "", &["how"], body).read_only());
    let repl = repl.build_repl().unwrap();
    assert!(!repl.capabilities().outside_effects);
    assert_eq!(raised(&repl, "await f('fail')").await, "RuntimeError: f: declined");
    assert_eq!(raised(&repl, "await f(how='panic')").await, "RuntimeError: f: it crashed");
    assert_says(raised(&repl, "await f(1, other=2)").await, "no parameter 'other'");
    eval(&repl, "later = f('fail')").await;
    let traceback = run(&repl, "await later").await.traceback.unwrap();
    assert!(traceback.ends_with("f: declined") && !traceback.contains("_adk"), "{traceback}");
    eval(&repl, "f = 'mine'").await;
    assert_eq!(eval(&repl, "f").await, "mine");
}
