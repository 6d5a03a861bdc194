//! How many executors there are at once.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use adk_core::{
    Tool,
    tool::{MemoryJournal, ToolErrorKind},
};
use futures_util::future::join_all;
use tokio::time::sleep;

use crate::*;

async fn run(tool: &dyn Tool, conversation: usize) -> Result<(), ToolError> {
    let context = ToolContext::detached_in(&conversation.to_string(), &MemoryJournal::new());
    tool.call(any_code(), context).await.map(drop)
}

#[tokio::test]
async fn one_conversation_too_many_does_not_make_every_call_start_an_executor() {
    let (fake, made) = (Fake::new(), Arc::new(AtomicUsize::new(0)));
    let counter = made.clone();
    let factory = move || fake.create().inspect(|_| _ = counter.fetch_add(1, Relaxed));
    let tool = CodeToolset::builder(factory).languages(["python"]).build().unwrap().tool();
    let mut starts = Vec::new();
    for conversations in [16, 17] {
        made.store(0, Relaxed);
        for call in 0..conversations * 20 {
            run(&*tool, call % conversations).await.unwrap();
        }
        starts.push(made.load(Relaxed));
    }
    assert_eq!(starts[0], 16);
    assert!((2..17 * 20 / 3).contains(&starts[1]), "{starts:?}");
}

#[tokio::test(start_paused = true)]
async fn calls_wait_for_a_place_off_their_clock_and_fail_unrun_if_none_comes() {
    let fake = Fake::doing(|_, _| async {
        sleep(Duration::from_secs(9)).await;
        Ok(ExecutionResult::new(ExecutionStatus::Success))
    });
    let builder = fake.builder().timeout(Duration::from_secs(10)).max_executors(2);
    let tool = builder.build().unwrap().tool();

    let mut results = join_all((0..5).map(|conversation| run(&*tool, conversation))).await;

    let error = results.pop().unwrap().unwrap_err();
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_ne!(error.kind(), ToolErrorKind::Uncertain);
    assert_says(error, "all 2 places for running code stayed busy");
    assert_eq!(fake.seen.lock().unwrap().len(), 4);
    assert_says(fake.builder().max_executors(0).build().unwrap_err(), "room for one");
}
