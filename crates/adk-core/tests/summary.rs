//! What a summary says of a log, whether it is folded or read from a store.

#![allow(clippy::unwrap_used)]

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use adk_core::{
    Event, MemoryStore, SessionKey, SessionStore, State, StoreError, async_trait,
    store::{Commit, Query, SessionFilter, SessionInfo, SessionWriter, Signal},
    summary::Summary,
};
use serde_json::{Value, json};

/// Makes a log from events such as `started a`, with commas between. `>` puts one in a Task.
fn log(text: &str) -> Vec<Arc<Event>> {
    let numbered = text.split(", ").zip(1..).map(|(words, seq): (_, u64)| {
        let mut event = kind(&words.trim_start_matches('>').split(' ').collect::<Vec<_>>());
        (event["seq"], event["time_ms"]) = (seq.into(), seq.into());
        event["branch"] = json!(words.starts_with('>').then_some("task"));
        Arc::new(serde_json::from_value(event).unwrap())
    });
    numbered.collect()
}

fn kind(words: &[&str]) -> Value {
    let call = |id| adk_core::ToolCall::new(id, "tool", json!({}));
    let message = |text| adk_core::Message::user(text);
    let started = |id, effect| json!({"type": "started", "call": call(id), "signature": "", "effect": effect});
    let receipt = |id, uncertain| {
        let result = adk_core::ToolResult::error(&call(id), "no");
        json!({"type": "receipt", "result": result, "status": "error", "uncertain": uncertain})
    };
    match *words {
        ["input", text] => json!({"type": "input", "invocation": "", "message": message(text)}),
        ["reply"] => json!({"type": "reply", "message": message(""), "finish": "stop"}),
        ["started", id] => started(id, "mutating"),
        ["started", id, effect] => started(id, effect),
        ["closed", id] => receipt(id, false),
        ["doubted", id] => receipt(id, true),
        ["asked", id] => json!({"type": "approval_requested", "call": call(id), "reason": ""}),
        ["decided", id] => json!({"type": "decided", "call": id, "approved": true}),
        ["suspended", id] => json!({"type": "suspended", "call": id}),
        ["settled", id] => json!({"type": "settled", "call": id, "happened": true, "by": "person"}),
        ["waits", id] => {
            let waiting = json!([{"call": call(id), "reason": ""}]);
            json!({"type": "ended", "status": "waiting", "waiting": waiting})
        }
        ["ended", status, ref uncertain @ ..] => {
            json!({"type": "ended", "status": status, "uncertain": uncertain})
        }
        _ => json!({"type": words[0]}),
    }
}

/// A store that counts the events that are read from it.
#[derive(Default)]
struct Counting(MemoryStore, AtomicUsize);

#[async_trait]
impl SessionStore for Counting {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        self.0.open(key).await
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        self.0.read(key, query).await.inspect(|events| _ = self.1.fetch_add(events.len(), SeqCst))
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        self.0.state(key).await
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        self.0.list(filter).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        self.0.delete(key).await
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        self.0.post(key, signal).await
    }
}

/// Returns the summary of a stored log, and the number of events that were read for it.
async fn read(events: &[Arc<Event>]) -> (Summary, usize) {
    let (store, key) = (Counting::default(), SessionKey::new("app", "user", "id"));
    store.open(&key).await.unwrap().append(events, Commit::Written).await.unwrap();
    (Summary::read(&store, &key).await.unwrap(), store.1.into_inner())
}

fn words(summary: &Summary) -> String {
    let standing = summary.standing().map(|standing| standing.to_string());
    let waiting = summary.open_call("a").is_some_and(|call| call.waiting).then_some("(a waits)");
    let all = summary.title().into_iter().chain(standing.as_deref()).chain(summary.in_doubt());
    all.chain(waiting).collect::<Vec<_>>().join(" ")
}

/// Also checks that, after each event, reading the store gives what folding gives.
async fn assert_says(text: &str, expected: &str) {
    let (events, mut folded) = (log(text), Summary::default());
    for (index, event) in events.iter().enumerate() {
        folded.apply(event);
        assert_eq!(words(&read(&events[..=index]).await.0), words(&folded), "{text} at {index}");
    }
    assert_eq!(words(&folded), expected, "{text}");
}

#[tokio::test]
async fn the_title_is_the_first_input_and_the_standing_is_the_latest_turns() {
    for (text, expected) in [
        ("state, state", ""),
        ("state, state, input Hi, reply, ended completed, state", "Hi completed"),
        ("input Hi, ended completed, input Again", "Hi unfinished"),
        ("input Hi, reply, >input Task, >reply, >ended completed", "Hi unfinished"),
        ("input Hi, ended cancelled, resumed", "Hi unfinished"),
    ] {
        assert_says(text, expected).await;
    }
    assert_says(&format!("input {}", "é".repeat(101)), &format!("{} unfinished", "é".repeat(100)))
        .await;
}

#[tokio::test]
async fn a_started_effect_without_a_receipt_is_in_doubt_unless_it_is_suspended() {
    for (text, expected) in [
        ("started b, started a idempotent, started c read_only", "unfinished b a"),
        ("started a, closed a", "unfinished"),
        ("started a, >input Task, >reply, >started b, >closed b, >reply", "unfinished a"),
        ("started a, suspended a, ended cancelled", "cancelled"),
        ("started a, suspended a, ended failed, resumed, started a", "unfinished a"),
        ("started a idempotent, resumed, ended cancelled a", "cancelled a"),
        ("started a idempotent, ended cancelled a, resumed, started a, closed a", "unfinished"),
    ] {
        assert_says(&format!("input Hi, reply, {text}"), &format!("Hi {expected}")).await;
    }
}

#[tokio::test]
async fn a_doubt_outlasts_its_turn_until_it_is_settled() {
    for (text, expected) in [
        ("input Next, reply, started b, doubted b, ended uncertain b", "uncertain a b"),
        ("settled a", "uncertain"),
        ("settled a, resumed", "unfinished"),
        ("settled a, ended uncertain a", "uncertain"),
        ("input Next, ended cancelled, settled a", "cancelled"),
        ("input Next, ended cancelled, settled a, ended cancelled", "cancelled"),
    ] {
        let text = format!("input Hi, reply, started a, doubted a, ended uncertain a, {text}");
        assert_says(&text, &format!("Hi {expected}")).await;
    }
}

#[tokio::test]
async fn a_call_waits_until_it_is_decided_or_closed() {
    for (text, expected) in [
        ("state", "waiting (a waits)"),
        ("resumed", "unfinished (a waits)"),
        ("decided a, resumed", "unfinished"),
        ("closed a, ended failed", "failed"),
    ] {
        let text = format!("input Hi, reply, asked a, waits a, {text}");
        assert_says(&text, &format!("Hi {expected}")).await;
    }
}

#[tokio::test]
async fn a_live_run_clears_only_the_calls_in_progress() {
    for (text, expected) in [("started b", "Hi running a"), ("ended failed a", "Hi failed a")] {
        let (mut summary, _) = read(&log(&format!("input Hi, doubted a, reply, {text}"))).await;
        summary.mark_running();
        assert_eq!(words(&summary), expected);
    }
}

#[tokio::test]
async fn a_longer_session_takes_no_more_reading() {
    let turn = "input Hi, reply, started a, closed a, reply, ended completed, ";
    for (step, end) in [
        ("started b, closed b, ", "ended completed"),
        ("started b, closed b, ", "asked a, waits a"),
        ("started b, closed b, reply, ", "started a"),
    ] {
        let text = |n| format!("{}input Go, reply, {}{end}", turn.repeat(n), step.repeat(n));
        assert_eq!(read(&log(&text(1_000))).await.1, read(&log(&text(2))).await.1, "{end}");
    }
}
