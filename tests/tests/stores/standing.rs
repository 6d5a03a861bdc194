//! Which sessions need a person, and which have a writer.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, MemoryStore, Message, Outcome, Reason, SessionStore, Status, ToolCall,
    ToolResult,
    event::{ApprovalRequest, CallStatus, Decision, Input, Receipt, Settlement, Settler, Wait},
    store::{PageRequest, SessionFilter},
};
use adk_session::SqliteStore;

use crate::{key, postgres::Database, write};

async fn a_page_has_what_needs_a_person(a: &dyn SessionStore, b: &dyn SessionStore) {
    let call = ToolCall::new("c1", "send", "{}");
    let input = || EventKind::Input(Input::new(Message::user("Go.")));
    let ended = |status| EventKind::Ended(Outcome::new(status));
    let waits = |waits_for| {
        let mut request = ApprovalRequest::new(call.clone(), "why");
        request.waits_for = waits_for;
        EventKind::ApprovalRequested(request)
    };
    let closed = |uncertain| {
        let mut receipt = Receipt::new(CallStatus::Error, ToolResult::error(&call, "no"));
        receipt.uncertain = uncertain;
        EventKind::Receipt(receipt)
    };
    let settled = EventKind::Settled(Settlement::new("c1", true, Settler::Person));
    for (id, kinds) in [
        ("approval", vec![waits(Wait::Approval), ended(Status::Waiting)]),
        ("kept", vec![waits(Wait::Answer), input(), ended(Status::Completed)]),
        ("old doubt", vec![closed(true), input(), ended(Status::Completed)]),
        ("parked", vec![EventKind::Ended(Outcome::failed(Reason::Parked, ""))]),
        ("job", vec![waits(Wait::Job), ended(Status::Waiting)]),
        ("decided", vec![waits(Wait::Approval), EventKind::Decided(Decision::new("c1", true))]),
        ("dropped", vec![waits(Wait::Approval), closed(false)]),
        ("settled", vec![closed(true), settled]),
    ] {
        for (kind, seq) in [input()].into_iter().chain(kinds).zip(1..) {
            write(a, &key(id), &[Arc::new(Event::new(seq, kind))]).await;
        }
    }

    let mut request = PageRequest::new(SessionFilter::default(), 10);
    request.needs_person = true;
    let page = b.page(&request).await.unwrap();

    let mut ids: Vec<_> = page.sessions.iter().map(|info| &*info.key.id).collect();
    ids.sort_unstable();
    assert_eq!((ids, page.total), (vec!["approval", "kept", "old doubt", "parked"], 4));
}

async fn anyone_sees_a_writer(a: &dyn SessionStore, b: &dyn SessionStore) {
    let session = key("held");
    let held = async || [a.has_writer(&session).await, b.has_writer(&session).await];
    for _ in 0..2 {
        let writer = a.open(&session).await.unwrap();
        assert_eq!(held().await.map(Result::unwrap), [true, true]);
        writer.close().await;
        assert_eq!(held().await.map(Result::unwrap), [false, false]);
    }
}

async fn check(a: &dyn SessionStore, b: &dyn SessionStore) {
    a_page_has_what_needs_a_person(a, b).await;
    anyone_sees_a_writer(a, b).await;
}

#[tokio::test]
async fn the_memory_store_tells_what_needs_a_person_and_what_has_a_writer() {
    let store = MemoryStore::new();
    check(&store, &store).await;
}

#[tokio::test]
async fn sqlite_tells_what_needs_a_person_and_what_has_a_writer() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || SqliteStore::open(folder.path().join("db")).await.unwrap();
    check(&open().await, &open().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_tells_what_needs_a_person_and_what_has_a_writer() {
    let database = Database::new().await;
    check(&database.store().await, &database.store().await).await;
}
