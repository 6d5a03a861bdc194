//! Which executor serves a call, and what it learns about the caller.

use std::sync::Weak;

use adk_core::tool::MemoryJournal;
use tokio::sync::Notify;

use crate::*;

#[tokio::test]
async fn the_executor_sees_the_principal_only_on_request() {
    let fake = Fake::new();
    for passed in [false, true] {
        let context = ToolContext::detached_in("chat", &MemoryJournal::new());
        let builder = if passed { fake.builder().pass_principal() } else { fake.builder() };
        let tool = builder.build().unwrap().tool();
        tool.call(any_code(), context.clone()).await.unwrap();
        let seen = fake.last().1;
        let mut expected = Identifiers::default();
        expected.invocation = Some(context.invocation_id().into());
        expected.session = Some("chat".into());
        expected.trace = Some(context.call_id().into());
        expected.principal = passed.then(|| "local".into());
        assert_eq!(seen.identifiers, expected);
        assert!(seen.tools.is_none());
    }
}

#[tokio::test]
async fn the_idle_executor_that_was_used_longest_ago_is_evicted_and_a_busy_one_never() {
    let release = Arc::new(Notify::new());
    let waiting = release.clone();
    let fake = Fake::doing(move |request, _| {
        let waiting = waiting.clone();
        async move {
            if request.code() == "wait" {
                waiting.notified().await;
            }
            Ok(ExecutionResult::new(ExecutionStatus::Success))
        }
    });
    let made = Arc::new(Mutex::new(Vec::new()));
    let log = made.clone();
    let factory =
        move || fake.create().inspect(|new| log.lock().unwrap().push(Arc::downgrade(new)));
    let builder = CodeToolset::builder(factory).languages(["python"]);
    let tool = builder.max_idle_executors(2).build().unwrap().tool();
    made.lock().unwrap().clear();
    let alive = || made.lock().unwrap().iter().map(Weak::strong_count).collect::<Vec<_>>();
    let run = async |conversation, code: &str| {
        let context = ToolContext::detached_in(conversation, &MemoryJournal::new());
        tool.call(json!({"code": code}), context).await.unwrap();
    };

    let others = async {
        for conversation in ["a", "b", "a", "c"] {
            run(conversation, "1").await;
        }
        assert_eq!(alive(), [1, 1, 0, 1]);
        run("b", "1").await;
        assert_eq!(alive(), [1, 0, 0, 1, 1]);
        release.notify_one();
    };
    futures_util::future::join(run("busy", "wait"), others).await;
    assert_eq!(alive().iter().sum::<usize>(), 2);
}
