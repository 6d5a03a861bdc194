//! Events, names, listings and checkpoints.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, Message, SessionKey,
    event::{Input, Record, Topic},
    store::{Commit, Query, SessionFilter, Signal},
};
use serde_json::{Value, json};

use super::{
    Store,
    samples::{self, assert_says, key, log, next_signal, refused, said, set, write},
};

const ODD: &str = "a\0b '); DROP TABLE events; -- \"\\ \\u0000 %_ $1 é 🦀 \u{feff}\u{2028}\r\n";

fn record(seq: u64, tool: &str, data: Value) -> Arc<Event> {
    Arc::new(Event::new(seq, EventKind::Record(Record::new(tool, "call", data))))
}

pub async fn events_read_back_as_they_were_written(one: Store<'_>, other: Store<'_>) {
    let data = json!({"z": 0.1 + 0.2, "a": [u64::MAX, i64::MIN, 1e300, 1.0, null], "": {}});
    let events = [said(1, "Hello."), record(2, "tool", data.clone()), set(3, json!({"k": data}))];
    let writer = one.open(&key("s")).await.unwrap();
    assert_eq!((writer.info().events, &writer.info().key), (0, &key("s")));
    writer.append(&events[..1], Commit::Written).await.unwrap();
    writer.append(&[], Commit::Synced).await.unwrap();
    writer.append(&events[1..], Commit::Synced).await.unwrap();

    // As text, the order of keys counts too.
    let text = |events: &[Arc<Event>]| serde_json::to_string(events).unwrap();
    assert_eq!(text(&log(other, &key("s")).await), text(&events));
    let uid = writer.info().uid.clone();
    writer.close().await;
    let info = other.open(&key("s")).await.unwrap().info().clone();
    assert_eq!((info.uid, info.events, info.updated_ms), (uid, 3, events[2].time_ms));
}

pub async fn any_text_survives_wherever_it_is_put(one: Store<'_>, other: Store<'_>) {
    // This is too long for an index entry, even when it is compressed.
    let long: String = (0..400).map(|_| adk_internal::random_id()).collect();
    for (number, text) in [ODD, &format!("{ODD}{long}")].into_iter().enumerate() {
        let key = SessionKey::new(format!("a'%{number}"), "\"é\\", "../🦀".repeat(36));
        let mut input = Input::new(Message::user(text));
        input.key = Some(text.into());
        let state = json!({text: text, format!("user:{text}"): text, format!("app:{text}"): text});
        let events = [Arc::new(Event::new(1, EventKind::Input(input))), set(2, state.clone())];
        let writer = one.open(&key).await.unwrap();
        writer.append(&events, Commit::Written).await.unwrap();
        writer.save_checkpoint(text, text.into()).await.unwrap();
        other.post(&key, Signal::Steer(text.into())).await.unwrap();

        assert_eq!(log(other, &key).await, events);
        let topic = async |text| other.read(&key, Query::topic(Topic::input(text))).await.unwrap();
        assert_eq!((topic(text).await, topic("a").await), (events[..1].to_vec(), vec![]));
        assert_eq!(other.state(&key).await.unwrap(), samples::state(state));
        assert_eq!(writer.checkpoint(text).await.unwrap(), Some(text.into()));
        assert_eq!(next_signal(&*writer).await, Signal::Steer(text.into()));
    }
}

pub async fn queries_select_page_and_reverse(one: Store<'_>, other: Store<'_>) {
    let event = |seq| match seq % 3 {
        0 => record(seq, "a", json!(seq)),
        1 => said(seq, "Hello."),
        _ => record(seq, "b", json!(seq)),
    };
    let events: Vec<_> = (1..=10).map(event).collect();
    write(one, &key("s"), &events).await;
    write(one, &key("neighbour"), &events).await;

    let journal = |tool| Query::topic(Topic::journal(None, tool));
    for (query, expected) in [
        (Query::all().after(7), &[8, 9, 10][..]),
        (Query::all().after(2).limit(2), &[3, 4]),
        (Query::all().newest_first().limit(2), &[10, 9]),
        (Query::all().limit(0), &[]),
        (Query::all().after(u64::MAX), &[]),
        (Query::public(), &[1, 4, 7, 10]),
        (Query::public().after(1).limit(2), &[4, 7]),
        (Query::public().after(4).newest_first(), &[10, 7]),
        (journal("a"), &[3, 6, 9]),
        (journal("b").after(2).limit(1), &[5]),
        (journal("b").newest_first().limit(1), &[8]),
        (journal("c"), &[]),
    ] {
        let found = other.read(&key("s"), query.clone()).await.unwrap();
        assert_eq!(found.iter().map(|event| event.seq).collect::<Vec<_>>(), expected, "{query:?}");
    }
}

pub async fn an_append_that_breaks_the_sequence_stores_nothing(one: Store<'_>, other: Store<'_>) {
    let writer = one.open(&key("s")).await.unwrap();
    let first = [said(1, "Hello.")];
    writer.append(&first, Commit::Written).await.unwrap();

    let change = |seq| set(seq, json!({"k": 1, "app:k": 1}));
    for seqs in [&[0][..], &[1], &[3], &[2, 2], &[2, 4], &[u64::MAX]] {
        let events: Vec<_> = seqs.iter().copied().map(change).collect();
        assert_says(refused!(writer.append(&events, Commit::Written).await, Invalid), "position");
    }
    refused!(writer.append(&first, Commit::Written).await, Invalid);

    assert_eq!(log(other, &key("s")).await, first);
    assert!(other.state(&key("s")).await.unwrap().is_empty());
    writer.append(&[change(2)], Commit::Written).await.unwrap();
}

pub async fn what_could_not_be_read_back_is_not_stored(one: Store<'_>, other: Store<'_>) {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let writer = one.open(&key("s")).await.unwrap();
    for deep in [record(2, "tool", nested(101)), set(2, json!({"k": nested(101)}))] {
        refused!(writer.append(&[said(1, "Hello."), deep], Commit::Written).await, Invalid);
    }
    let stored = [record(1, "tool", nested(100)), set(2, json!({"k": nested(100)}))];
    writer.append(&stored, Commit::Written).await.unwrap();
    assert_eq!(log(other, &key("s")).await, stored);
}

pub async fn a_large_event_survives(one: Store<'_>, other: Store<'_>) {
    let events = [said(1, &"large ".repeat(6 << 20))];
    write(one, &key("s"), &events).await;
    assert!(log(other, &key("s")).await == events);
}

pub async fn a_missing_session_is_not_found_and_not_made(one: Store<'_>, _: Store<'_>) {
    for key in [key("missing"), key("a\0b"), SessionKey::new("", "", "")] {
        refused!(one.read(&key, Query::all().limit(0)).await, NotFound);
        refused!(one.delete(&key).await, NotFound);
        refused!(one.post(&key, Signal::Cancel).await, NotFound);
        assert!(one.state(&key).await.unwrap().is_empty());
    }
    assert_eq!(one.list(&SessionFilter::default()).await.unwrap(), []);
}

pub async fn unusable_names_are_refused(one: Store<'_>, _: Store<'_>) {
    for name in ["", "a\nb", "a\0", &"x".repeat(257)] {
        for key in [key(name), SessionKey::new(name, "u", "s"), SessionKey::new("a", name, "s")] {
            assert_says(refused!(one.open(&key).await, Invalid), "1 to 256 bytes");
        }
    }
    assert_eq!(one.list(&SessionFilter::default()).await.unwrap(), []);
}

pub async fn sessions_are_listed_newest_first_and_filtered(one: Store<'_>, other: Store<'_>) {
    let sessions =
        [("a", "u", "a", 20), ("a", "u", "B", 20), ("a", "v", "c", 30), ("b", "u", "d", 10)];
    for (app, user, id, time_ms) in sessions {
        let mut event = Event::new(1, EventKind::State);
        event.time_ms = time_ms;
        write(one, &SessionKey::new(app, user, id), &[Arc::new(event)]).await;
    }
    for (parts, expected) in [
        ([None, None, None], "cBad"),
        ([Some("a"), None, None], "cBa"),
        ([None, Some("u"), None], "Bad"),
        ([None, None, Some("d")], "d"),
        ([Some("a"), Some("u"), Some("B")], "B"),
        ([Some("A"), None, None], ""),
        ([Some("%"), None, None], ""),
        ([None, Some("u\0"), None], ""),
    ] {
        let mut filter = SessionFilter::default();
        [filter.app, filter.user, filter.id] = parts.map(|part| part.map(Into::into));
        let found = other.list(&filter).await.unwrap();
        assert_eq!(found.iter().map(|info| &*info.key.id).collect::<String>(), expected);
        assert!(found.iter().all(|info| info.events == 1));
    }
}

pub async fn checkpoints_are_replaced_and_belong_to_one_session(one: Store<'_>, other: Store<'_>) {
    let bytes: Vec<u8> = (0..=255).collect();
    let writer = one.open(&key("s")).await.unwrap();
    writer.save_checkpoint("a", vec![1]).await.unwrap();
    writer.save_checkpoint("a", bytes.clone()).await.unwrap();
    writer.save_checkpoint("empty", Vec::new()).await.unwrap();
    writer.close().await;

    let writer = other.open(&key("s")).await.unwrap();
    assert_eq!(writer.checkpoint("a").await, Ok(Some(bytes)));
    assert_eq!(writer.checkpoint("empty").await, Ok(Some(Vec::new())));
    assert_eq!(writer.checkpoint("b").await, Ok(None));
    assert_eq!(other.open(&key("t")).await.unwrap().checkpoint("a").await, Ok(None));
}
