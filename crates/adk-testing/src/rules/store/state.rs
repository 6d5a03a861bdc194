//! State and its scopes.

use adk_core::{
    SessionKey,
    store::{Commit, Query},
};
use futures_util::future::join_all;
use serde_json::json;

use super::{
    Store,
    samples::{key, log, refused, set, state, write},
};

pub async fn state_is_shared_by_its_scope(one: Store<'_>, other: Store<'_>) {
    let values = json!({"own": 1, "other:own": 2, "user:k": 3, "app:k": 4, "temp:k": 5});
    write(one, &key("s"), &[set(1, values)]).await;

    for (key, expected) in [
        (key("s"), json!({"own": 1, "other:own": 2, "user:k": 3, "app:k": 4})),
        (key("t"), json!({"user:k": 3, "app:k": 4})),
        (SessionKey::new("app", "bob", "s"), json!({"app:k": 4})),
        (SessionKey::new("another", "ann", "s"), json!({})),
    ] {
        assert_eq!(other.state(&key).await.unwrap(), state(expected.clone()), "{key}");
        assert_eq!(*other.open(&key).await.unwrap().state(), state(expected), "{key}");
    }
    assert!(!log(other, &key("s")).await[0].state().contains_key("temp:k"));
}

pub async fn the_last_write_of_a_key_wins(one: Store<'_>, other: Store<'_>) {
    let (first, second) =
        (one.open(&key("s")).await.unwrap(), other.open(&key("t")).await.unwrap());
    let events = [
        set(1, json!({"k": {"a": 1}, "gone": 1, "user:a": 1, "user:b": 1})),
        set(2, json!({"k": {"b": 2}, "gone": null})),
    ];
    first.append(&events, Commit::Written).await.unwrap();
    second.append(&[set(1, json!({"user:b": 2, "k": 3}))], Commit::Written).await.unwrap();

    let expected = json!({"k": {"b": 2}, "gone": null, "user:a": 1, "user:b": 2});
    assert_eq!(one.state(&key("s")).await.unwrap(), state(expected));
}

pub async fn deleting_removes_the_session_and_keeps_shared_state(one: Store<'_>, other: Store<'_>) {
    write(one, &key("t"), &[set(1, json!({"own": 2}))]).await;
    let writer = one.open(&key("s")).await.unwrap();
    let values = json!({"own": 1, "user:k": 1, "app:k": 1});
    writer.append(&[set(1, values)], Commit::Written).await.unwrap();
    writer.save_checkpoint("c", vec![1]).await.unwrap();
    let uid = writer.info().uid.clone();
    writer.close().await;

    other.delete(&key("s")).await.unwrap();

    refused!(one.read(&key("s"), Query::all()).await, NotFound);
    let again = one.open(&key("s")).await.unwrap();
    assert_ne!(again.info().uid, uid);
    assert_eq!((again.info().events, log(one, &key("s")).await), (0, vec![]));
    assert_eq!(*again.state(), state(json!({"user:k": 1, "app:k": 1})));
    assert_eq!(again.checkpoint("c").await, Ok(None));
    assert_eq!(one.state(&key("t")).await.unwrap()["own"], 2);
}

pub async fn writers_of_shared_keys_do_not_block_each_other(one: Store<'_>, other: Store<'_>) {
    let session = async |number: usize| {
        let writer = [one, other][number % 2].open(&key(&number.to_string())).await.unwrap();
        let names = [["app:a", "user:b"], ["user:b", "app:a"]][number % 2];
        for seq in [1, 3, 5, 7] {
            let events =
                [set(seq, json!({names[0]: number})), set(seq + 1, json!({names[1]: number}))];
            writer.append(&events, Commit::Written).await.unwrap();
        }
    };
    join_all((0..16).map(session)).await;

    let state = one.state(&key("new")).await.unwrap();
    assert_eq!(state["app:a"], state["user:b"], "an append was split");
}
