//! Deleting old sessions.

use std::collections::BTreeMap;

use adk_core::{
    Effect, EventKind, Outcome, Reason, SessionKey, Status, ToolCall,
    event::ApprovalRequest,
    store::{Queued, SessionFilter},
};
use adk_session::{Prune, Pruned};
use adk_testing::rules::store::{
    Store,
    samples::{dated, ended, input, started},
};

use crate::{key, said, write};

pub(super) async fn pruning_spares_what_is_new_or_still_open(a: Store<'_>, b: Store<'_>) {
    let (done, parked) = (ended(Status::Completed, None), Outcome::failed(Reason::Parked, ""));
    let mut with_kept_call = Outcome::new(Status::Completed);
    with_kept_call.pending.push(ApprovalRequest::new(ToolCall::new("c", "refund", "{}"), "why"));
    let kept = [
        ("a call waits", EventKind::Ended(with_kept_call)),
        ("a message is queued", done.clone()),
        ("a worker is to go on with it", ended(Status::Failed, Some(u64::MAX))),
        ("an effect is in doubt", started(Effect::Mutating)),
        ("it is in use", done.clone()),
        ("its turn is parked", EventKind::Ended(parked)),
    ];
    for (reason, last) in &kept {
        write(a, &key(reason), &dated([input(false), last.clone()])).await;
    }
    a.enqueue(&key("a message is queued"), Queued::new("next", "1")).await.unwrap();
    let _writer = a.open(&key("it is in use")).await.unwrap();
    for number in 0..210 {
        write(a, &key(&number.to_string()), &dated([input(false), done.clone()])).await;
    }
    write(a, &key("new"), &[said(1, "Hello.")]).await;

    let mut reports = BTreeMap::new();
    let report =
        |key: &SessionKey, pruned| assert!(reports.insert(key.id.clone(), pruned).is_none());
    Prune::new(SessionFilter::default(), 1_000).run(b, report).await.unwrap();

    for (reason, _) in kept {
        assert_eq!(reports.remove(reason), Some(Pruned::Kept(reason)));
    }
    assert_eq!(Vec::from_iter(reports.into_values()), [Pruned::Deleted; 210]);
    assert_eq!(a.list(&SessionFilter::default()).await.unwrap().len(), 7);
}
