//! A session's one writer, and its inbox.

use std::{pin::pin, time::Duration};

use adk_core::{
    StoreError,
    event::Decision,
    store::{Commit, Signal},
};
use futures_util::{FutureExt, future::join_all};
use tokio::time::{sleep, timeout};

use super::{
    Store,
    samples::{LONG, assert_says, key, log, next_signal, refused, said},
};

pub async fn a_second_writer_is_refused_and_harms_nothing(one: Store<'_>, other: Store<'_>) {
    let writer = one.open(&key("s")).await.unwrap();
    other.post(&key("s"), Signal::Cancel).await.unwrap();
    for store in [one, other] {
        assert_eq!(refused!(store.open(&key("s")).await, Conflict), StoreError::Conflict(key("s")));
        refused!(store.delete(&key("s")).await, Conflict);
    }
    other.open(&key("t")).await.unwrap();

    writer.append(&[said(1, "Still mine.")], Commit::Synced).await.unwrap();
    assert_eq!(next_signal(&*writer).await, Signal::Cancel);
    refused!(other.open(&key("s")).await, Conflict);
}

pub async fn a_closed_writer_frees_the_session_for_all(one: Store<'_>, other: Store<'_>) {
    for (seq, store) in (1..=30).zip([one, other, other].into_iter().cycle()) {
        let writer = store.open(&key("s")).await.unwrap();
        writer.append(&[said(seq, "Mine now.")], Commit::Written).await.unwrap();
        writer.close().await;
    }
    assert_eq!(log(one, &key("s")).await.len(), 30);
}

pub async fn a_dropped_writer_frees_the_session(one: Store<'_>, other: Store<'_>) {
    for seq in 1..=30 {
        let writer = one.open(&key("s")).await.unwrap();
        writer.append(&[said(seq, "Mine now.")], Commit::Written).await.unwrap();
    }
    let reopen = async {
        while other.open(&key("s")).await.is_err() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(LONG, reopen).await.unwrap();
    other.delete(&key("s")).await.unwrap();
}

pub async fn an_abandoned_open_frees_the_session(one: Store<'_>, _: Store<'_>) {
    let key = key("s");
    for seq in 1..=30 {
        {
            let mut open = pin!(one.open(&key));
            for _ in 0..=seq % 5 {
                if open.as_mut().now_or_never().is_some() {
                    break;
                }
                tokio::task::yield_now().await;
            }
        }
        let writer = one.open(&key).await.unwrap();
        writer.append(&[said(seq, "Mine now.")], Commit::Written).await.unwrap();
    }
}

pub async fn one_of_many_racing_writers_wins(one: Store<'_>, other: Store<'_>) {
    for round in 0..10 {
        let key = key(&(round / 2).to_string());
        let mut opened =
            join_all([one, other].repeat(4).iter().map(|store| store.open(&key))).await;
        opened.retain(|result| !matches!(result, Err(StoreError::Conflict(_))));
        assert_eq!(opened.len(), 1);
        opened.remove(0).unwrap().close().await;
    }
}

pub async fn signals_arrive_once_and_in_order(one: Store<'_>, other: Store<'_>) {
    let writer = one.open(&key("s")).await.unwrap();
    let neighbour = one.open(&key("t")).await.unwrap();
    let steer = || Signal::Steer("Shorter.".into());
    let signals = [steer(), steer(), Signal::Decide(Decision::new("c", false)), Signal::Cancel];
    for store in [other, one, other] {
        assert_eq!(writer.receive().now_or_never(), None);
        for signal in &signals {
            store.post(&key("s"), signal.clone()).await.unwrap();
        }
        for signal in &signals {
            assert_eq!(next_signal(&*writer).await, *signal);
        }
    }
    other.post(&key("t"), Signal::Stop).await.unwrap();
    assert_eq!(next_signal(&*neighbour).await, Signal::Stop);
    assert_eq!(writer.receive().now_or_never(), None);
}

pub async fn signals_need_a_writer_and_do_not_outlive_it(one: Store<'_>, other: Store<'_>) {
    let writer = one.open(&key("s")).await.unwrap();
    one.post(&key("s"), Signal::Cancel).await.unwrap();
    other.post(&key("s"), Signal::Cancel).await.unwrap();
    writer.close().await;
    refused!(one.post(&key("s"), Signal::Cancel).await, Idle);
    refused!(other.post(&key("s"), Signal::Cancel).await, Idle);

    let writer = one.open(&key("s")).await.unwrap();
    other.post(&key("s"), Signal::Stop).await.unwrap();
    assert_eq!(next_signal(&*writer).await, Signal::Stop);
    drop(writer);
    refused!(one.post(&key("s"), Signal::Cancel).await, Idle);
}

pub async fn an_inbox_is_bounded_and_loses_nothing_that_it_took(one: Store<'_>, other: Store<'_>) {
    let writer = one.open(&key("s")).await.unwrap();
    let steer = |number: usize| Signal::Steer(number.to_string());
    for store in [one, other] {
        let mut taken = 0;
        let error = loop {
            match store.post(&key("s"), steer(taken)).await {
                Ok(()) => taken += 1,
                error => break refused!(error, Invalid),
            }
            assert!(taken <= 2 * Signal::INBOX_LIMIT);
        };
        assert_says(error, "unread signals");
        assert!(taken >= Signal::INBOX_LIMIT);
        for number in 0..taken {
            assert_eq!(next_signal(&*writer).await, steer(number));
        }
    }
}
