//! Says in a move of the window what became of the calls that it leaves out. A summary is a model's
//! prose, so none of this is taken from one.

use adk_core::{ToolResult, event::Window};

use crate::{
    log::{Call, View},
    text::lines_beyond,
};

/// The most calls in doubt that are named. They are the latest.
const NAMED_DOUBTS: usize = 10;

/// The most that the list of effects takes, however large the limit.
const MOST_TOKENS: u64 = 1_500;

/// Adds the effects and the doubts to `window`, for a model with this input limit.
pub(crate) fn add(view: &View, branch: Option<&str>, window: &mut Window, limit: u64) {
    let leaving: Vec<_> = view.thread(branch).transcript.effect_notes_leaving(window).collect();
    for note in leaving {
        if note.happened {
            *window.effect_counts.entry(note.tool.clone()).or_default() += 1;
        }
        window.effects.push(note.line.clone());
    }
    window.effects.drain(..lines_beyond(&window.effects, MOST_TOKENS.min(limit / 12)));

    let is_left_out = |id: &str| match view.ledger.get(id).and_then(Call::closing) {
        Some(closing) if closing.seq >= window.calls_before => false,
        _ => branch.is_none() || view.ledger.under(branch).any(|call| call.call.id == id),
    };
    let doubts = view.doubts.iter().rev().filter(|doubt| is_left_out(&doubt.result.call));
    let named = doubts.take(NAMED_DOUBTS).map(|doubt| {
        let ToolResult { name, call, .. } = &doubt.result;
        format!("{name} call {call} {}", doubt.arguments.as_deref().unwrap_or_default())
    });
    window.doubts = named.collect();
}
