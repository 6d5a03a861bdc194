//! Which sessions are due, and what waits in their queues.

use adk_core::{
    Effect, EventKind, Outcome, Reason, SessionKey, Status, ToolResult,
    event::{CallStatus, Forked, Receipt},
    store::{Commit, Queued, SessionFilter},
};
use futures_util::future::join_all;

use super::{
    Store,
    samples::{assert_says, call, dated, ended, input, key, refused, started, write},
};

const HOUR: u64 = 3_600_000;

async fn claim(store: Store<'_>, now_ms: u64) -> Vec<String> {
    let claimed = store.claim_due("app", now_ms, 100).await.unwrap();
    claimed.into_iter().map(|info| info.key.id).collect()
}

pub async fn what_is_due_follows_from_the_log(a: Store<'_>, b: Store<'_>) {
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
        let (id, events) = (number.to_string(), dated(kinds));
        // Each event has a writer of its own, so all that is known has to come from the store.
        for event in events.chunks(1) {
            write(a, &key(&id), event).await;
        }
        assert_eq!(claim(b, 100).await, Vec::from_iter(is_due.then_some(id)), "{events:?}");
    }
}

pub async fn due_sessions_come_oldest_first_and_only_for_their_app(a: Store<'_>, b: Store<'_>) {
    for (id, due) in [("second", 200), ("first", 100), ("fourth", 400), ("third", 300)] {
        write(a, &key(id), &dated([input(false), ended(Status::Waiting, Some(due))])).await;
    }
    write(a, &SessionKey::new("other", "ann", "s"), &dated([input(true)])).await;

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

pub async fn a_session_is_not_due_while_it_has_a_writer(a: Store<'_>, b: Store<'_>) {
    let events = dated([input(true), EventKind::HandedOver]);
    let writer = a.open(&key("s")).await.unwrap();
    writer.append(&events[..1], Commit::Written).await.unwrap();
    assert_eq!((claim(a, 100).await.len(), claim(b, 100).await.len()), (0, 0));
    writer.close().await;
    assert_eq!(claim(b, 100).await, ["s"]);

    // An append ends the claim.
    write(b, &key("s"), &events[1..]).await;
    assert_eq!(claim(a, 100).await, ["s"]);
}

pub async fn racing_workers_get_each_session_once(a: Store<'_>, b: Store<'_>) {
    let mut ids: Vec<_> = (0..60).map(|number| number.to_string()).collect();
    for id in &ids {
        write(a, &key(id), &dated([input(true)])).await;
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

pub async fn a_queue_keeps_its_order_and_outlives_writers(a: Store<'_>, b: Store<'_>) {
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

pub async fn a_queue_waits_for_a_turn_that_is_to_go_on(a: Store<'_>, b: Store<'_>) {
    let parked = EventKind::Ended(Outcome::failed(Reason::Parked, ""));
    let events = dated([input(true), parked, ended(Status::Waiting, None)]);
    write(a, &key("s"), &events[..2]).await;
    a.enqueue(&key("s"), Queued::new("next", "1")).await.unwrap();
    assert_eq!(claim(b, 100).await, [""; 0]);

    write(a, &key("s"), &events[2..]).await;
    assert_eq!(claim(b, 100).await, ["s"]);
}

pub async fn a_queue_is_bounded(a: Store<'_>, b: Store<'_>) {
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

pub async fn a_session_with_a_queue_does_not_count_as_unchanged(a: Store<'_>, b: Store<'_>) {
    write(a, &key("s"), &dated([input(false)])).await;
    let listed = b.list(&SessionFilter::default()).await.unwrap();
    a.enqueue(&key("s"), Queued::new("next", "1")).await.unwrap();

    assert_eq!(b.delete_unchanged(&listed).await.unwrap(), []);
    assert_eq!(a.queued(&key("s")).await.unwrap().len(), 1);
}

pub async fn a_store_without_due_sessions_refuses_to_queue_or_claim(a: Store<'_>, _: Store<'_>) {
    write(a, &key("s"), &dated([input(true)])).await;
    refused!(a.enqueue(&key("s"), Queued::new("next", "1")).await, Invalid);
    refused!(a.claim_due("app", 100, 1).await, Invalid);
}
