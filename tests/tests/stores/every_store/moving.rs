//! What survives the way out of one store and into another.

use adk_core::{
    Effect, Event, EventKind, MemoryStore, Message, Part, Role, SessionStore, ToolCall, ToolResult,
    event::{CallStatus, Receipt, Reply, Started},
    model::Finish,
    store::{Query, Search, SessionFilter},
};
use adk_testing::rules::store::{
    Store,
    imports::no_key_of_a_value_has_a_special_meaning,
    samples::{UNKNOWN, UNKNOWN_FIELDS, dated, line},
};
use serde_json::json;

use crate::{assert_says, exported, key, load, log, refused, said, write};

fn export_of(id: &str, event: &str) -> String {
    let header = json!({"format": "adk-session", "version": 2, "session": key(id), "state": {}});
    format!("{header}\n{event}\n{{\"end\":1}}\n")
}

pub(super) async fn values_with_any_keys_are_moved_as_they_are(one: Store<'_>, other: Store<'_>) {
    no_key_of_a_value_has_a_special_meaning(one, other).await;
    let sessions = one.list(&SessionFilter::default()).await.unwrap();
    assert_eq!(sessions.len(), 6);
    for key in sessions.iter().map(|info| &info.key) {
        let copy = MemoryStore::new();
        let report = load(&copy, exported(other, key).await).await.unwrap();
        assert_eq!(report.to_string(), "imported 1 session");
        assert_eq!(log(&copy, key).await, log(other, key).await);
        assert_eq!(*copy.open(key).await.unwrap().state(), other.state(key).await.unwrap());
    }
}

pub(super) async fn an_unknown_event_is_imported_and_exported_as_it_is_and_stops_its_writer(
    one: Store<'_>,
    other: Store<'_>,
) {
    for (number, (fields, word)) in UNKNOWN.into_iter().enumerate() {
        let (id, event) = (number.to_string(), line(1, fields));
        let text = export_of(&id, &event);
        let report = load(one, &text).await.unwrap();
        assert_eq!(report.imported, [key(&id)]);
        assert_says(report, "cannot read event 1");

        assert_eq!(exported(other, &key(&id)).await, text);
        let read = other.read(&key(&id), Query::public()).await.unwrap();
        assert_eq!(serde_json::to_string(&read[0]).unwrap(), event);
        for store in [one, other] {
            assert_says(refused!(store.open(&key(&id)).await, Incompatible), word);
        }
        assert_eq!(load(other, &text).await.unwrap().unchanged, [key(&id)]);
        let different = text.replace(word, "other");
        assert_says(load(other, different).await.unwrap(), "a different session");
    }
    write(other, &key("plain"), &[said(1, "Hello.")]).await;
    other.delete(&key("0")).await.unwrap();
    assert_eq!(one.list(&SessionFilter::default()).await.unwrap().len(), UNKNOWN.len());
}

pub(super) async fn unknown_fields_are_kept_and_stop_nothing(one: Store<'_>, other: Store<'_>) {
    let event = line(1, UNKNOWN_FIELDS);
    let text = export_of("s", &event);
    assert_eq!(load(one, &text).await.unwrap().to_string(), "imported 1 session");
    assert_eq!(exported(other, &key("s")).await, text);
    write(other, &key("s"), &[said(2, "More.")]).await;

    let mut read = Event::clone(&log(one, &key("s")).await[0]);
    assert!(matches!(&read.kind, EventKind::Input(input) if input.message.text() == "Hi."));
    assert_eq!(serde_json::to_string(&read).unwrap(), event);
    read.seq = 7;
    assert_eq!(json!(read)["seq"], 7, "a change must not be hidden by the old text");
}

pub(super) async fn imported_calls_keep_their_keys_and_new_calls_share_none(
    one: Store<'_>,
    other: Store<'_>,
) {
    let call = |id| ToolCall::new(id, "put", "{}");
    let started = |id, retry_of: Option<&str>| {
        let mut started = Started::new(call(id), "signature".into(), Effect::Idempotent);
        started.retry_of = retry_of.map(Into::into);
        EventKind::Started(started)
    };
    let mut doubt = Receipt::new(CallStatus::Interrupted, ToolResult::error(&call("old"), "lost"));
    doubt.uncertain = true;
    let proposed = Message::new(Role::Assistant, [Part::Call(call("proposed"))]);
    let events = dated([
        started("old", None),
        EventKind::Receipt(doubt),
        said(3, "Again.").kind.clone(),
        EventKind::Reply(Reply::new(proposed, Finish::Stop)),
        started("script.1", Some("first")),
    ]);
    let (source, twin, second_hand) = (MemoryStore::new(), MemoryStore::new(), MemoryStore::new());
    write(&source, &key("s"), &events).await;
    let text = exported(&source, &key("s")).await;
    assert_eq!(load(one, &text).await.unwrap().to_string(), "imported 1 session");
    assert!(load(&twin, &text).await.unwrap().is_complete());
    assert!(load(&second_hand, exported(other, &key("s")).await).await.unwrap().is_complete());

    let original = source.open(&key("s")).await.unwrap().info().clone();
    let mut new_keys = vec![original.idempotency_key("script.2")];
    for store in [other, &twin, &second_hand] {
        let info = store.open(&key("s")).await.unwrap().info().clone();
        assert_ne!(info.uid, original.uid);
        for id in ["old", "proposed", "script.1", "first"] {
            assert_eq!(info.idempotency_key(id), format!("{}-{id}", original.uid));
        }
        assert!(!new_keys.contains(&info.idempotency_key("script.2")));
        new_keys.push(info.idempotency_key("script.2"));
    }
}

pub(super) async fn an_imported_session_is_searchable(a: Store<'_>, b: Store<'_>) {
    let source = MemoryStore::new();
    write(&source, &key("s"), &[said(1, "Renew the passport.")]).await;
    assert!(load(a, exported(&source, &key("s")).await).await.unwrap().is_complete());
    let hits = b.search(&Search::new("passport")).await.unwrap();
    assert_eq!(Vec::from_iter(hits.into_iter().map(|hit| hit.text)), ["Renew the passport."]);
}
