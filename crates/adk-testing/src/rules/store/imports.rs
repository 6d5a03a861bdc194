//! What a store must keep of sessions that were written elsewhere.

use std::{collections::BTreeMap, slice, sync::Arc};

use adk_core::{
    Event, EventKind, Message, Opaque, Outcome, Part, Role, SessionKey, Status, ToolCall,
    ToolResult,
    event::{CallStatus, Receipt, Record, Reply},
    model::Finish,
    store::{Query, SessionFilter},
};
use serde_json::json;

use super::{
    Store,
    samples::{
        UNKNOWN, UNKNOWN_FIELDS, assert_says, dated, key, line, log, refused, said, set, state,
        write,
    },
};

pub async fn no_key_of_a_value_has_a_special_meaning(one: Store<'_>, other: Store<'_>) {
    let names = ["$serde_json::private::RawValue", "$serde_json::private::Number"];
    let values = names.iter().flat_map(|name| {
        [json!({*name: 1}), json!({*name: "2"}), json!([{*name: "[3]", "more": {*name: null}}])]
    });
    for (number, value) in values.enumerate() {
        let key = SessionKey::new(number.to_string(), "ann", "s");
        let call = ToolCall::new("c", "tool", &value);
        assert_eq!(call.parsed_arguments().unwrap(), value);
        assert_eq!(call.replayed_arguments() == call.arguments, value.is_object());
        let parts = [Part::Opaque(Opaque::new("p", value.clone())), Part::Call(call.clone())];
        let mut outcome = Outcome::new(Status::Completed);
        outcome.result = Some(value.clone());
        let mut events = dated([
            EventKind::Reply(Reply::new(Message::new(Role::Assistant, parts), Finish::Stop)),
            EventKind::Record(Record::new("tool", "c", value.clone())),
            EventKind::Receipt(Receipt::new(
                CallStatus::Returned,
                ToolResult::new(&call, value.clone()),
            )),
            EventKind::Ended(outcome),
        ]);
        let values = json!({names[0]: value, "user:k": value, "app:k": value});
        events.push(set(5, values.clone()));
        write(one, &key, &events).await;

        assert_eq!(log(other, &key).await, events);
        let writer = other.open(&key).await.unwrap();
        assert_eq!(*writer.state(), state(values));
        writer.close().await;
    }
}

pub async fn an_unknown_event_is_kept_as_it_is_and_stops_writers(one: Store<'_>, other: Store<'_>) {
    for (fields, word) in UNKNOWN {
        let text = line(1, fields);
        write(one, &key("s"), &[Event::from_json(&text).unwrap().into(), said(2, "More.")]).await;

        let read = other.read(&key("s"), Query::public()).await.unwrap();
        assert_eq!(read[0].to_json().unwrap(), text);
        for store in [one, other, one] {
            assert_says(refused!(store.open(&key("s")).await, Incompatible), word);
        }
        assert_eq!(other.list(&SessionFilter::default()).await.unwrap().len(), 1);
        one.delete(&key("s")).await.unwrap();
    }
}

pub async fn unknown_fields_of_an_event_are_kept(one: Store<'_>, other: Store<'_>) {
    let text = line(1, UNKNOWN_FIELDS);
    let event = Arc::new(Event::from_json(&text).unwrap());
    write(one, &key("s"), slice::from_ref(&event)).await;
    write(other, &key("s"), &[said(2, "More.")]).await;

    let read = log(other, &key("s")).await.remove(0);
    assert_eq!((&read, &*read.to_json().unwrap()), (&event, &*text));
}

pub async fn imported_keys_are_replaced_and_go_with_their_session(
    one: Store<'_>,
    other: Store<'_>,
) {
    let keys = |call: &str| BTreeMap::from([(call.to_owned(), "elsewhere".to_owned())]);
    let writer = one.open(&key("s")).await.unwrap();
    for call in ["first", "second"] {
        assert_eq!(writer.set_imported_keys(&keys(call)).await, Ok(true));
    }
    writer.close().await;

    let writer = other.open(&key("s")).await.unwrap();
    assert_eq!(writer.info().imported_keys, keys("second"));
    writer.close().await;
    other.delete(&key("s")).await.unwrap();
    assert_eq!(one.open(&key("s")).await.unwrap().info().imported_keys, BTreeMap::new());
}

pub async fn a_store_without_imported_keys_says_so(one: Store<'_>, _: Store<'_>) {
    let keys = BTreeMap::from([("call".to_owned(), "elsewhere".to_owned())]);
    assert_eq!(one.open(&key("s")).await.unwrap().set_imported_keys(&keys).await, Ok(false));
}
