//! A tool that is tested alone.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use adk_core::{
    File, FnTool, ToolContext, ToolError,
    event::Wait,
    tool::{ReadBack, ToolErrorKind},
};
use adk_testing::{ToolReport, ToolTest};
use serde_json::{Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    id: u32,
}

async fn refund(order: Order, context: ToolContext) -> anyhow::Result<Value> {
    let amount: u32 = context.ask_for("amount", format!("How much for {}?", order.id)).await?;
    context.confirm("sure", &format!("Pay {amount} to {}?", context.session().user)).await?;
    let paid = context.call_tool("pay", "pay", json!({"amount": amount})).await?;
    context.sleep("rest", Duration::from_secs(86_400)).await?;
    let cleared = context.wait_for_job("bank", "the bank", async |_| Ok(())).await?;
    let before = context.state("user:refunds").and_then(|count| count.as_u64()).unwrap_or(0);
    context.set_state("user:refunds", before + 1);
    context.progress("done");
    Ok(json!([paid.content, cleared]))
}

fn refunding() -> ToolTest {
    let tool = FnTool::with_errors("refund", "", refund, ToolError::fatal).calls(["pay"]);
    ToolTest::new(tool).user("ann").state("user:refunds", 2).state("untouched", true)
}

fn paying() -> ToolTest {
    refunding().stub("pay", Ok(json!("receipt 9")))
}

async fn report(test: ToolTest) -> ToolReport {
    test.call(json!({"id": 7})).await.unwrap()
}

async fn kind(test: ToolTest) -> ToolErrorKind {
    report(test).await.result.unwrap_err().kind()
}

#[tokio::test]
async fn a_script_ends_every_kind_of_wait_and_the_report_has_all_that_happened() {
    let report = report(paying().answer(120).approve().answer("cleared")).await;

    assert_eq!(report.result.unwrap().content, json!(["receipt 9", "cleared"]));
    assert_eq!(json!(report.state), json!({"user:refunds": 3}));
    assert_eq!(
        Vec::from_iter(report.asked.iter().map(|wait| (wait.waits_for, &*wait.reason))),
        [
            (Wait::Answer, "How much for 7?"),
            (Wait::Approval, "Pay 120 to ann?"),
            (Wait::Time, "it sleeps"),
            (Wait::Job, "the bank"),
        ]
    );
    let calls = report.calls.iter().map(|call| (&*call.name, &*call.arguments));
    assert_eq!(Vec::from_iter(calls), [("pay", r#"{"amount":120}"#)]);
    assert_eq!(report.progress, ["done"]);
}

#[tokio::test]
async fn without_an_answer_the_call_stays_suspended() {
    let report = report(paying().answer(120)).await;
    assert_eq!(report.result.unwrap_err().kind(), ToolErrorKind::Suspended);
    assert_eq!((report.asked.len(), report.calls.len()), (2, 0));
}

#[tokio::test]
async fn denials_and_inner_failures_reach_the_tool_as_in_an_agent() {
    assert_eq!(kind(paying().deny()).await, ToolErrorKind::Failed);
    assert_eq!(kind(paying().answer(1).deny()).await, ToolErrorKind::Failed);
    assert_eq!(kind(paying().answer(1).approve().deny()).await, ToolErrorKind::Uncertain);
    let lost = refunding().stub("pay", Err(ToolError::uncertain("lost")));
    assert_eq!(kind(lost.answer(1).approve()).await, ToolErrorKind::Uncertain);
}

#[tokio::test]
async fn a_script_that_does_not_fit_is_an_error() {
    for (test, why) in [
        (paying().answer("much"), "integer"),
        (paying().approve(), "answer"),
        (paying().deny().approve(), "nothing asked for Approve"),
    ] {
        let error = test.call(json!({"id": 7})).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[tokio::test]
async fn a_stub_gives_its_results_in_order_and_then_fails_the_test() {
    let twice = || {
        let tool = FnTool::new("twice", "", |(), context: ToolContext| async move {
            let first = context.call_tool("a", "next", json!({})).await?;
            Ok([first.content, context.call_tool("b", "next", json!({})).await?.content])
        });
        ToolTest::new(tool.calls(["next"])).stub("next", Ok(json!(1)))
    };
    let report = twice().stub("next", Ok(json!(2))).call(json!({})).await.unwrap();
    assert_eq!(report.result.unwrap().content, json!([1, 2]));
    let error = twice().call(json!({})).await.unwrap_err();
    assert_eq!(error.to_string(), r#""next" was called more often than it is stubbed"#);
}

#[tokio::test]
async fn a_real_inner_tool_keeps_its_approval() {
    let pay = || FnTool::new("pay", "", |_: Value, _| async { Ok("real") }).needs_approval();
    let asked = || refunding().tool(pay()).answer(1).approve();
    assert_eq!(report(asked().approve().answer(0)).await.result.unwrap().content[0], "real");
    assert_eq!(report(asked().deny()).await.calls, []);
}

#[tokio::test]
async fn an_effect_before_a_pause_shows_twice() {
    let effects = Arc::new(AtomicUsize::new(0));
    let counted = effects.clone();
    let hasty = FnTool::new("hasty", "", move |(), context: ToolContext| {
        counted.fetch_add(1, Relaxed);
        async move { context.confirm("sure", "Sure?").await }
    });
    ToolTest::new(hasty).approve().call(json!({})).await.unwrap();
    assert_eq!(effects.load(Relaxed), 2);
}

#[tokio::test]
async fn what_surrounds_the_call_is_left_out() {
    let tool = FnTool::new("ship.now", "", |_: Order, _| async {
        Err::<(), _>(ToolError::uncertain("lost"))
    });
    let tool = tool.needs_approval().target("id").needs_witness();
    let tool = tool.with_read_back(|_, _| async { ReadBack::Found(json!("there")) });
    let report = report(ToolTest::new(tool.deferred())).await;
    assert_eq!((report.result, report.asked), (Err(ToolError::uncertain("lost")), vec![]));
}

#[tokio::test]
async fn bad_arguments_fail_and_a_panic_is_uncertain() {
    let error = paying().call(json!({"id": "x"})).await.unwrap().result.unwrap_err();
    assert!(error.kind() == ToolErrorKind::Failed && error.message().contains("id"), "{error}");

    async fn crash(_: Order, context: ToolContext) -> Result<(), ToolError> {
        context.confirm("sure", "Sure?").await?;
        panic!("on purpose")
    }
    let crashing = ToolTest::new(FnTool::new("crash", "", crash)).approve();
    assert_eq!(kind(crashing).await, ToolErrorKind::Uncertain);
}

#[tokio::test]
async fn the_tool_finds_files_and_the_report_has_its_own() {
    let shout = FnTool::new("shout", "", |_: Order, context: ToolContext| async move {
        let text = context.files().read("in.txt").await?.unwrap();
        context.files().write("out.txt", text.to_ascii_uppercase()).await?;
        Ok(())
    });
    let report = report(ToolTest::new(shout).file(File::new("in.txt", "hi").unwrap())).await;
    assert_eq!((report.files.len(), &report.files["out.txt"][..]), (2, &b"HI"[..]));
}

#[tokio::test]
async fn a_tool_finds_its_dependencies() {
    let double = FnTool::new("double", "", |(), context: ToolContext| async move {
        Ok(2 * context.dependency::<u32>()?)
    });
    let report = ToolTest::new(double).dependency(21u32).call(json!({})).await.unwrap();
    assert_eq!(report.result.unwrap().content, 42);
}
