//! Listing sessions a page at a time, and deleting those that were listed.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, Outcome, Reason, SessionKey, Status, ToolCall, ToolResult,
    event::{ApprovalRequest, CallStatus, Decision, Receipt, Settlement, Settler, Wait},
    store::{PageRequest, SessionFilter, SessionInfo},
    summary::Standing,
};

use super::{
    Store,
    samples::{dated, ended, input, key, said, write},
};

/// Makes 24 sessions in two apps, of which several were changed at the same time.
async fn fill(store: Store<'_>) {
    for number in 0..24 {
        let (app, user) = (["app", "other"][number % 2], ["ann", "bob", "100%"][number % 3]);
        let status = if number % 4 == 0 { Status::Waiting } else { Status::Completed };
        let mut events = dated([input(false), ended(status, None)]);
        let last: &mut Event = Arc::make_mut(&mut events[1]);
        last.time_ms = (number % 5) as u64;
        write(store, &SessionKey::new(app, user, format!("s{number}")), &events).await;
    }
}

async fn all_pages(store: Store<'_>, mut request: PageRequest) -> Vec<SessionInfo> {
    let mut all = Vec::new();
    loop {
        let page = store.page(&request).await.unwrap();
        assert!(page.sessions.len() <= request.limit);
        let Some(last) = page.sessions.last() else {
            assert_eq!(page.total, all.len() as u64);
            return all;
        };
        request.after = Some((last.updated_ms, last.key.clone()));
        all.extend(page.sessions);
    }
}

pub async fn pages_add_up_to_the_listing(a: Store<'_>, b: Store<'_>) {
    fill(a).await;
    a.delete(&SessionKey::new("app", "ann", "s6")).await.unwrap();
    for app in [None, Some("app"), Some("none"), Some("\0")] {
        for (user, id) in [(None, None), (Some("ann"), None), (None, Some("s2"))] {
            let mut filter = SessionFilter::default();
            [filter.app, filter.user, filter.id] = [app, user, id].map(|it| it.map(Into::into));
            let listed = b.list(&filter).await.unwrap();
            assert_eq!(all_pages(b, PageRequest::new(filter, 2)).await, listed);
        }
    }
    let empty = b.page(&PageRequest::new(SessionFilter::default(), 0)).await.unwrap();
    assert_eq!((empty.sessions.len(), empty.total), (0, 23));
}

pub async fn a_page_selects_by_standing_and_by_name(a: Store<'_>, b: Store<'_>) {
    fill(a).await;
    let ids = async |status: Option<Status>, text: Option<&str>| {
        let mut request = PageRequest::new(SessionFilter::default(), 4);
        (request.standing, request.containing) =
            (status.map(Standing::Ended), text.map(Into::into));
        all_pages(b, request).await.into_iter().map(|info| info.key.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(Some(Status::Waiting), None).await, ["s4", "s8", "s12", "s16", "s20", "s0"]);
    assert_eq!(ids(Some(Status::Completed), None).await.len(), 18);
    assert_eq!(ids(Some(Status::Waiting), Some("%")).await, ["s8", "s20"]);
    assert_eq!(ids(None, Some("s2")).await, ["s23", "s2", "s22", "s21", "s20"]);
    assert_eq!(ids(None, Some("_")).await, [""; 0]);
}

pub async fn only_what_has_not_changed_since_it_was_listed_is_deleted(a: Store<'_>, b: Store<'_>) {
    for id in ["same", "grown", "open", "gone", "made again"] {
        write(a, &key(id), &[said(1, "Hello.")]).await;
    }
    let listed = b.list(&SessionFilter::default()).await.unwrap();
    write(a, &key("grown"), &[said(2, "More.")]).await;
    let _writer = a.open(&key("open")).await.unwrap();
    a.delete(&key("gone")).await.unwrap();
    a.delete(&key("made again")).await.unwrap();
    write(a, &key("made again"), &[said(1, "Hello.")]).await;

    assert_eq!(b.delete_unchanged(&listed).await.unwrap(), [key("same")]);
    assert_eq!(a.list(&SessionFilter::default()).await.unwrap().len(), 3);
}

pub async fn a_page_has_what_needs_a_person(a: Store<'_>, b: Store<'_>) {
    let call = ToolCall::new("c1", "send", "{}");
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
        ("approval", vec![waits(Wait::Approval), ended(Status::Waiting, None)]),
        ("kept", vec![waits(Wait::Answer), input(false), ended(Status::Completed, None)]),
        ("old doubt", vec![closed(true), input(false), ended(Status::Completed, None)]),
        ("parked", vec![EventKind::Ended(Outcome::failed(Reason::Parked, ""))]),
        ("job", vec![waits(Wait::Job), ended(Status::Waiting, None)]),
        ("decided", vec![waits(Wait::Approval), EventKind::Decided(Decision::new("c1", true))]),
        ("dropped", vec![waits(Wait::Approval), closed(false)]),
        ("settled", vec![closed(true), settled]),
    ] {
        for (kind, seq) in [input(false)].into_iter().chain(kinds).zip(1..) {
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
