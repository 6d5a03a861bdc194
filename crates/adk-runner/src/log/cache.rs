//! The views that an agent keeps between runs. A view keeps its messages' wire encodings, so the
//! next turn neither reads nor encodes them again.

use std::{collections::VecDeque, sync::Mutex};

use adk_core::{Message, SessionKey, event::Receipt, store::SessionInfo};
use adk_internal::lock;

use super::{Call, View, view::Thread};

const DEFAULT_BYTES: usize = 64 << 20;

/// This keeps the search through the list short.
const MAX_SESSIONS: usize = 1_024;

pub(crate) struct ViewCache {
    max_bytes: usize,
    /// The latest comes first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    key: SessionKey,
    uid: String,
    bytes: usize,
    view: Box<View>,
}

impl ViewCache {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::default() }
    }

    /// Returns the session's view, unless it is of an earlier session that had the same name.
    pub(crate) fn take(&self, session: &SessionInfo) -> Option<View> {
        let Entry { uid, view, .. } = self.remove(&session.key)?;
        (uid == session.uid && view.seq <= session.events).then_some(*view)
    }

    pub(crate) fn forget(&self, key: &SessionKey) {
        self.remove(key);
    }

    pub(crate) fn put(&self, session: &SessionInfo, view: View) {
        let bytes = view_bytes(&view);
        if bytes > self.max_bytes {
            return;
        }
        let (key, uid) = (session.key.clone(), session.uid.clone());
        let mut entries = lock(&self.entries);
        entries.push_front(Entry { key, uid, bytes, view: Box::new(view) });
        let mut total = 0;
        let fitting = entries.iter().take(MAX_SESSIONS).take_while(|entry| {
            total += entry.bytes;
            total <= self.max_bytes
        });
        let kept = fitting.count();
        entries.truncate(kept);
    }

    fn remove(&self, key: &SessionKey) -> Option<Entry> {
        let mut entries = lock(&self.entries);
        let index = entries.iter().position(|entry| entry.key == *key)?;
        entries.remove(index)
    }
}

impl Default for ViewCache {
    fn default() -> Self {
        Self::new(DEFAULT_BYTES)
    }
}

fn view_bytes(view: &View) -> usize {
    let kept_tasks = view.kept.iter().flat_map(|kept| kept.branches.values());
    let threads = [&view.main].into_iter().chain(view.branches.values()).chain(kept_tasks);
    let receipts = view.doubts.iter().chain(&view.partials).chain(view.carried());
    let ledgers = [&view.ledger].into_iter().chain(view.kept.iter().map(|kept| &kept.ledger));
    threads.map(thread_bytes).sum::<usize>()
        + ledgers.flat_map(|ledger| ledger.under(None)).map(call_bytes).sum::<usize>()
        + receipts.map(|receipt| receipt_bytes(receipt)).sum::<usize>()
}

fn thread_bytes(thread: &Thread) -> usize {
    let messages = thread.transcript.messages();
    // The input stays whole here even if the transcript has given it up.
    let input = thread.turn.input.as_ref().map(|(_, input)| &input.message);
    let input = input.filter(|input| !messages.iter().rev().any(|message| message == *input));
    size_of::<Thread>() + messages.iter().chain(input).map(Message::held_bytes).sum::<usize>()
}

/// The note of a call's start has its arguments again.
fn call_bytes(call: &Call) -> usize {
    let receipt = call.closing().map_or(0, |closing| receipt_bytes(&closing.receipt));
    size_of::<Call>() + 2 * call.call.arguments.len() + receipt
}

fn receipt_bytes(receipt: &Receipt) -> usize {
    size_of::<Receipt>() + receipt.result.held_bytes()
}
