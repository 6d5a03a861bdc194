//! Which sessions are due, and what waits in their queues.

use std::sync::Arc;

use adk_core::{
    Effect, Event, EventKind, Message, Outcome, Reason, SessionKey, Status, ToolCall, ToolResult,
    event::{CallStatus, Forked, Input, Receipt, Started},
    store::{Commit, Queued},
};
use futures_util::future::join_all;

use super::Store;
use crate::{assert_says, key, refused, write};

const HOUR: u64 = 3_600_000;

/// Makes a log whose events all happened at the time 10.
pub(super) fn log(kinds: impl IntoIterator<Item = EventKind>) -> Vec<Arc<Event>> {
    let dated = |(kind, seq)| {
        let mut event = Event::new(seq, kind);
        event.time_ms = 10;
        Arc::new(event)
    };
    kinds.into_iter().zip(1..).map(dated).collect()
}

pub(super) fn input(detached: bool) -> EventKind {
    let mut input = Input::new(Message::user("Go."));
    input.detached = detached;
    EventKind::Input(input)
}

pub(super) fn ended(status: Status, due_ms: Option<u64>) -> EventKind {
    let mut outcome = Outcome::new(status);
    outcome.due_ms = due_ms;
    EventKind::Ended(outcome)
}

fn call() -> ToolCall {
    ToolCall::new("c", "send", "{}")
}

pub(super) fn started(effect: Effect) -> EventKind {
    EventKind::Started(Started::new(call(), "signature".into(), effect))
}

async fn claim(store: Store<'_>, now_ms: u64) -> Vec<String> {
    let claimed = store.claim_due("app", now_ms, 100).await.unwrap();
    claimed.into_iter().map(|info| info.key.id).collect()
}

pub(super) async fn what_is_due_follows_from_the_log(a: Store<'_>, b: Store<'_>) {
    let receipt = Receipt::new(CallStatus::Returned, ToolResult::new(&call(), 1.into()));
    let parked = EventKind::Ended(Outcome::failed(Reason::Parked, ""));
    let (asleep, cancelled) = (ended(Status::Waiting, Some(50)), ended(Status::Cancelled, None));
    let cases = [
        (true, vec![input(true)]),
        (true, vec![input(true), EventKind::HandedOver]),
        (true, vec![input(false), started(Effect::Mutating)]),
        (true, vec![input(false), asleep.clone()]),
        (true, vec![input(false), ended(Status::Completed, Some(50))]),
        // The time is that of a turn which was kept before this one.
        (true, vec![input(false), ended(Status::Cancelled, Some(50))]),
        (true, vec![input(false), cancelled.clone(), EventKind::Detached, EventKind::Resumed]),
        (true, vec![input(true), parked.clone(), EventKind::Resumed]),
        (false, vec![input(false)]),
        (false, vec![input(false), started(Effect::ReadOnly)]),
        (false, vec![input(false), started(Effect::Mutating), EventKind::Receipt(receipt)]),
        (false, vec![input(true), ended(Status::Completed, None)]),
        (false, vec![input(true), ended(Status::Waiting, None)]),
        (false, vec![input(true), ended(Status::Waiting, Some(100 * HOUR))]),
        (false, vec![input(true), cancelled.clone()]),
        (false, vec![input(true), cancelled, EventKind::Resumed]),
        (false, vec![input(true), parked]),
        (false, vec![input(true), asleep.clone(), input(false)]),
        (false, vec![input(true), asleep, EventKind::Forked(Forked::new("source", 1, 0))]),
    ];
    for (number, (is_due, kinds)) in cases.into_iter().enumerate() {
        let (id, events) = (number.to_string(), log(kinds));
        // Each event has a writer of its own, so all that is known has to come from the store.
        for event in events.chunks(1) {
            write(a, &key(&id), event).await;
        }
        assert_eq!(claim(b, 100).await, Vec::from_iter(is_due.then_some(id)), "{events:?}");
    }
}

pub(super) async fn due_sessions_come_oldest_first_and_only_for_their_app(
    a: Store<'_>,
    b: Store<'_>,
) {
    for (id, due) in [("second", 200), ("first", 100), ("fourth", 400), ("third", 300)] {
        write(a, &key(id), &log([input(false), ended(Status::Waiting, Some(due))])).await;
    }
    write(a, &SessionKey::new("other", "ann", "s"), &log([input(true)])).await;

    assert_eq!(claim(b, 99).await, [""; 0]);
    let first = b.claim_due("app", 300, 1).await.unwrap();
    assert_eq!(
        (first.len(), &first[0].key, first[0].outline.due_ms()),
        (1, &key("first"), Some(100))
    );
    assert_eq!(claim(a, 300).await, ["second", "third"]);
    // Claims that nobody acts on run out.
    assert_eq!(claim(b, HOUR).await, ["first", "second", "third", "fourth"]);
    a.delete(&key("first")).await.unwrap();
    assert_eq!(claim(b, 2 * HOUR).await, ["second", "third", "fourth"]);
}

pub(super) async fn a_session_is_not_due_while_it_has_a_writer(a: Store<'_>, b: Store<'_>) {
    let events = log([input(true), EventKind::HandedOver]);
    let writer = a.open(&key("s")).await.unwrap();
    writer.append(&events[..1], Commit::Written).await.unwrap();
    assert_eq!((claim(a, 100).await.len(), claim(b, 100).await.len()), (0, 0));
    writer.close().await;
    assert_eq!(claim(b, 100).await, ["s"]);

    // An append ends the claim.
    write(b, &key("s"), &events[1..]).await;
    assert_eq!(claim(a, 100).await, ["s"]);
}

pub(super) async fn racing_workers_get_each_session_once(a: Store<'_>, b: Store<'_>) {
    let mut ids: Vec<_> = (0..60).map(|number| number.to_string()).collect();
    for id in &ids {
        write(a, &key(id), &log([input(true)])).await;
    }
    let drain = async |store: Store<'_>| {
        let mut mine = Vec::new();
        loop {
            let claimed = store.claim_due("app", 100, 3).await.unwrap();
            if claimed.is_empty() {
                return mine;
            }
            mine.extend(claimed.into_iter().map(|info| info.key.id));
        }
    };
    let mut claimed = join_all([a, b, a, b, a, b].map(drain)).await.concat();
    claimed.sort();
    ids.sort();
    assert_eq!(claimed, ids);
}

pub(super) async fn a_queue_keeps_its_order_and_outlives_writers(a: Store<'_>, b: Store<'_>) {
    let entry = |id: &str, body: &str| Queued::new(id, body);
    refused!(a.enqueue(&key("s"), entry("z", "1")).await, NotFound);
    refused!(a.queued(&key("s")).await, NotFound);
    let writer = a.open(&key("s")).await.unwrap();
    for (id, body) in [("z", "1"), ("'é", "2"), ("z", "again"), ("a", "3")] {
        b.enqueue(&key("s"), entry(id, body)).await.unwrap();
    }
    assert_eq!(claim(b, 100).await, [""; 0]);
    writer.close().await;

    let all = [entry("z", "1"), entry("'é", "2"), entry("a", "3")];
    assert_eq!(a.queued(&key("s")).await.unwrap(), all);
    assert_eq!(claim(b, 100).await, ["s"]);
    for id in ["'é", "z", "z", "a"] {
        a.dequeue(&key("s"), id).await.unwrap();
    }
    assert_eq!(b.queued(&key("s")).await.unwrap(), []);
    assert_eq!(claim(b, HOUR).await, [""; 0]);

    a.enqueue(&key("s"), entry("z", "1")).await.unwrap();
    a.delete(&key("s")).await.unwrap();
    write(a, &key("s"), &[]).await;
    assert_eq!(b.queued(&key("s")).await.unwrap(), []);
}

pub(super) async fn a_queue_waits_for_a_turn_that_is_to_go_on(a: Store<'_>, b: Store<'_>) {
    let parked = EventKind::Ended(Outcome::failed(Reason::Parked, ""));
    let events = log([input(true), parked, ended(Status::Waiting, None)]);
    write(a, &key("s"), &events[..2]).await;
    a.enqueue(&key("s"), Queued::new("next", "1")).await.unwrap();
    assert_eq!(claim(b, 100).await, [""; 0]);

    write(a, &key("s"), &events[2..]).await;
    assert_eq!(claim(b, 100).await, ["s"]);
}

pub(super) async fn a_queue_is_bounded(a: Store<'_>, b: Store<'_>) {
    write(a, &key("s"), &[]).await;
    let huge = Queued::new("huge", " ".repeat(Queued::LIMIT_BYTES + 1));
    assert_says(refused!(a.enqueue(&key("s"), huge).await, Invalid), "64 MiB");
    for number in 0..Queued::LIMIT {
        a.enqueue(&key("s"), Queued::new(number.to_string(), "1")).await.unwrap();
    }
    let error = refused!(b.enqueue(&key("s"), Queued::new("more", "1")).await, Invalid);
    assert_says(error, "at most 64 messages");
    b.enqueue(&key("s"), Queued::new("7", "1")).await.unwrap();
    assert_eq!(b.queued(&key("s")).await.unwrap().len(), Queued::LIMIT);
}
