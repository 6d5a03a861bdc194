//! What the model gets back, and what the gate learns about effects.

use std::time::Duration;

use adk_core::{
    SessionKey, ToolOutput,
    tool::{Gateway, MemoryJournal, ToolContextParts, ToolErrorKind},
};
use tokio::time::{Instant, sleep};

use crate::*;

fn result(status: ExecutionStatus, change: impl FnOnce(&mut ExecutionResult)) -> Fake {
    let mut result = ExecutionResult::new(status);
    change(&mut result);
    Fake::giving(Ok(result))
}

fn with_output_limit(fake: &Fake, bytes: usize) -> CodeToolsetBuilder {
    let mut limits = Limits::default();
    limits.max_output_bytes = bytes;
    fake.builder().limits(limits)
}

#[tokio::test]
async fn empty_fields_are_left_out() {
    let plain =
        result(ExecutionStatus::Success, |r| (r.output, r.exit_code) = (Some(7.into()), Some(0)));
    assert_eq!(
        call(plain.builder(), any_code()).await.unwrap(),
        json!({"status": "success", "result": 7})
    );
    let failed = result(ExecutionStatus::Failed, |r| {
        (r.stderr, r.stderr_truncated, r.exit_code) = ("no".into(), true, Some(3));
    });
    let expected =
        json!({"status": "failed", "exit_code": 3, "stderr": "no", "stderr_truncated": true});
    assert_eq!(call(failed.builder(), any_code()).await.unwrap(), expected);
}

#[tokio::test]
async fn code_that_is_cut_short_is_an_error_with_its_note_and_its_output() {
    let fake = result(ExecutionStatus::Timeout, |r| {
        (r.stdout, r.notes) = ("\"a\"".into(), vec!["Undone.".into()])
    });
    let error = call(fake.builder(), any_code()).await.unwrap_err();
    assert_eq!(error.message(), "status: timeout\nnote: Undone.\nstdout: \"a\"");
}

#[tokio::test]
async fn the_output_limit_is_inclusive() {
    let fake = result(ExecutionStatus::Success, |r| r.stdout = "é\n".into());
    let size = r#"{"status":"success","stdout":"é\n"}"#.len();
    call(with_output_limit(&fake, size), any_code()).await.unwrap();
    let error = call(with_output_limit(&fake, size - 1), any_code()).await.unwrap_err();
    assert_says(error, &format!("has {size} bytes"));

    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    let fake = result(ExecutionStatus::Success, |r| r.output = Some(deep));
    assert_says(call(fake.builder(), any_code()).await.unwrap_err(), "too deeply");
}

#[tokio::test]
async fn files_go_to_the_session_and_the_model_gets_names_and_sizes() {
    for (status, names) in [
        (ExecutionStatus::Failed, ["new", "old/raw"].as_slice()),
        (ExecutionStatus::Timeout, &["old"]),
    ] {
        let fake = result(status, |r| {
            let files = [("new", "é".into()), ("old/raw", vec![255])];
            r.files = files.map(|(name, content)| CodeFile::new(name, content).unwrap()).into();
            r.removed = vec!["old".into()];
        });
        let context = ToolContext::detached();
        context.files().write("old", "1").await.unwrap();
        context.files().keep();
        match fake.builder().build().unwrap().tool().call(any_code(), context.clone()).await {
            Ok(output) => assert_eq!(
                output.content,
                json!({
                    "status": "failed",
                    "files": [{"name": "new", "bytes": 2}, {"name": "old/raw", "bytes": 1}],
                    "removed": ["old"],
                })
            ),
            Err(error) => assert_says(error, "working folder were undone"),
        }
        let files = context.files().list().await.unwrap();
        assert_eq!(files.iter().map(|file| file.name()).collect::<Vec<_>>(), names);
    }
}

#[tokio::test]
async fn code_that_shows_nothing_is_told_so() {
    let silent = result(ExecutionStatus::Success, |_| ());
    let report = call(silent.builder(), any_code()).await.unwrap();
    assert!(report["note"].as_str().unwrap().contains("printed nothing"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn only_code_that_may_have_had_an_effect_is_uncertain() {
    use ToolErrorKind::{Failed, Suspended, Uncertain};
    let why = || "why".to_owned();
    for (mut fake, kind, words) in [
        (result(ExecutionStatus::Timeout, |_| ()), Uncertain, "timeout"),
        (result(ExecutionStatus::OutOfMemory, |r| r.effect_free = true), Failed, "out_of_memory"),
        (Fake::giving(Err(ExecutionError::Lost(why()))), Uncertain, "why"),
        (Fake::giving(Err(ExecutionError::Unavailable(why()))), Failed, "why"),
        (Fake::giving(Err(ExecutionError::Suspended(why()))), Suspended, "why"),
        (Fake::doing(|_, _| async { panic!("secret") }), Uncertain, "the executor crashed"),
        (Fake::doing(|_, _| std::future::pending()), Uncertain, "no result within 30s"),
    ] {
        let error = call(fake.builder(), any_code()).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.message().contains(words) && !error.message().contains("secret"), "{error}");

        fake.capabilities.outside_effects = false;
        let error = call(fake.builder(), any_code()).await.unwrap_err();
        assert_eq!(error.kind(), if kind == Uncertain { Failed } else { kind });
    }
}

struct SlowGate;

#[async_trait]
impl Gateway for SlowGate {
    async fn call(&self, key: &str, tool: &str, _: Value) -> Result<ToolOutput, ToolError> {
        assert_eq!((key, tool), ("1", "send"));
        sleep(Duration::from_secs(100)).await;
        Ok(ToolOutput::new(0))
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_holds_and_stands_still_while_a_tool_runs() {
    let fake = Fake::doing(|_, context| async move {
        sleep(Duration::from_secs(3)).await;
        context.tools.unwrap().call(1, "send", json!({})).await.unwrap();
        std::future::pending().await
    });
    let builder = fake.builder().tools([ToolSpec::new("send", "", json!({}))]);
    let tool =
        builder.timeout(Duration::from_secs(5)).grace(Duration::ZERO).build().unwrap().tool();
    let context = ToolContextParts {
        session: SessionKey::new("app", "user", "id"),
        conversation: "conversation".into(),
        invocation: "turn".into(),
        call: "call".into(),
        idempotency_key: "key".into(),
        resumed: false,
        state: Arc::default(),
        changes: Arc::default(),
        journal: Arc::new(MemoryJournal::new()),
        gateway: Some(Arc::new(SlowGate)),
    };
    let start = Instant::now();
    tool.call(any_code(), context.into()).await.unwrap_err();
    assert_eq!(start.elapsed().as_secs(), 105);
}
