//! The steps that a workflow took at its earlier entries, and has yet to come to at this one.

use std::collections::{BTreeSet, HashMap};

use super::step::{describe, is_last_attempt, split_key};
use crate::log::{Call, Ledger};

#[derive(Default)]
pub(super) struct Replay {
    by_name: HashMap<String, Logged>,
    /// The positions of the receipts that have their results.
    results: BTreeSet<u64>,
}

struct Logged {
    /// Its place among the steps.
    index: usize,
    description: String,
    result_at: Option<u64>,
}

/// Returns the attempts at the steps of the workflow `id`, oldest first.
pub(super) fn attempts<'a>(ledger: &'a Ledger, id: &'a str) -> impl Iterator<Item = &'a Call> {
    let is_step = move |call: &&Call| call.id.caller() == Some(id) && !call.id.is_second_look();
    ledger.under(Some(id)).filter(is_step)
}

impl Replay {
    pub(super) fn new(ledger: &Ledger, id: &str) -> Self {
        let mut by_name = HashMap::new();
        for (index, call) in attempts(ledger, id).enumerate() {
            let (name, attempt) = split_key(call.id.key().unwrap_or_default());
            let closing = call.closing().filter(|_| is_last_attempt(call, attempt));
            let description = describe(&call.call.name, &call.call.arguments);
            let logged = Logged { index, description, result_at: closing.map(|it| it.seq) };
            by_name.insert(name.to_owned(), logged);
        }
        let results = by_name.values().filter_map(|logged| logged.result_at).collect();
        Self { by_name, results }
    }

    /// Notes that the code has come to a step, and tells whether the log has it.
    pub(super) fn reach(&mut self, name: &str) -> bool {
        let Some(logged) = self.by_name.remove(name) else { return false };
        if let Some(seq) = logged.result_at {
            self.results.remove(&seq);
        }
        true
    }

    pub(super) fn is_over(&self) -> bool {
        self.by_name.is_empty()
    }

    pub(super) fn first_result(&self) -> Option<u64> {
        self.results.first().copied()
    }

    /// Describes the first step that the code has not come to.
    pub(super) fn first_missed(&self) -> Option<&str> {
        let first = self.by_name.values().min_by_key(|logged| logged.index);
        first.map(|logged| &*logged.description)
    }
}
