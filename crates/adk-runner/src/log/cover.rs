//! Approvals that were given before their calls: standing ones, and those of rehearsals.

use std::collections::HashMap;

use adk_core::{
    ToolCall,
    event::{Allowance, Coverage},
    json::digest,
    tool::wire_name,
};

/// The name under which the calls that a rehearsal found wait for their one approval.
pub(crate) const REHEARSAL: &str = "adk.rehearsal";

/// The standing approvals that hold, each with its position, by their tools' wire names.
#[derive(Default)]
pub(crate) struct Allowances(HashMap<String, (u64, Coverage)>);

impl Allowances {
    /// Returns the position of the standing approval of a tool.
    pub(crate) fn of(&self, tool: &str) -> Option<u64> {
        self.0.get(&*wire_name(tool)).map(|(seq, _)| *seq)
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(super) fn apply(&mut self, seq: u64, allowance: &Allowance) {
        let tool = wire_name(&allowance.tool).into_owned();
        match allowance.covers {
            Coverage::Turn | Coverage::Session => self.0.insert(tool, (seq, allowance.covers)),
            _ => self.0.remove(&tool),
        };
    }

    pub(super) fn end_turn(&mut self) {
        self.0.retain(|_, (_, covers)| *covers == Coverage::Session);
    }
}

/// What is left of the approved rehearsals of one turn, by their scripts' ids.
#[derive(Default)]
pub(crate) struct Rehearsed(HashMap<String, List>);

struct List {
    /// The position of the approval.
    seq: u64,
    /// How many calls with each signature may yet start.
    left: HashMap<String, usize>,
}

impl Rehearsed {
    /// Returns the position of the approval that covers the inner call `id`.
    pub(crate) fn of(&self, id: &str, signature: &str) -> Option<u64> {
        let list = self.0.get(script_of(id)?)?;
        list.left.get(signature).is_some_and(|left| *left > 0).then_some(list.seq)
    }

    pub(super) fn approve(&mut self, seq: u64, rehearsal: &ToolCall) {
        if let Some(script) = script_of(&rehearsal.id) {
            self.0.insert(script.into(), List { seq, left: listed_signatures(rehearsal) });
        }
    }

    pub(super) fn use_up(&mut self, id: &str, signature: &str) {
        let list = script_of(id).and_then(|script| self.0.get_mut(script));
        if let Some(left) = list.and_then(|list| list.left.get_mut(signature)) {
            *left = left.saturating_sub(1);
        }
    }
}

/// Counts the calls that a rehearsal lists, by signature.
pub(crate) fn listed_signatures(rehearsal: &ToolCall) -> HashMap<String, usize> {
    let (list, mut counts) = (rehearsal.parsed_arguments().unwrap_or_default(), HashMap::new());
    for call in list["calls"].as_array().into_iter().flatten() {
        let signature = digest(call["tool"].as_str().unwrap_or_default(), &call["arguments"]);
        *counts.entry(signature).or_default() += 1;
    }
    counts
}

fn script_of(id: &str) -> Option<&str> {
    super::call_id::outermost_caller(id)
}
