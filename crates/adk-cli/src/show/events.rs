//! Puts events into words, for a live run and for a stored session alike.

use adk_core::{Event, EventKind, event::Reply};

use super::{
    describe::{Detail, block, call, receipt},
    style::Tone,
    terminal::one_line,
    waits,
};

/// Describes an event of the tools' side of a run. Other events have no description here.
pub(crate) fn describe(kind: &EventKind, detail: Detail) -> Option<(Tone, String)> {
    Some(match kind {
        EventKind::Started(started) => (Tone::Call, format!("→ {}", call(&started.call, detail))),
        // A wait is logged as a call, and its decision has said how it ended.
        EventKind::Receipt(closed) if closed.result.name.starts_with("adk.") => return None,
        EventKind::Receipt(closed) => receipt(closed, detail),
        EventKind::Decided(decision) => (Tone::Quiet, waits::decision(decision, detail)),
        EventKind::Allowed(allowance) => (Tone::Quiet, waits::allowance(allowance)),
        EventKind::Input(input) if input.takes_up.is_some() => {
            (Tone::Quiet, "An earlier turn, which was kept waiting, goes on.".into())
        }
        EventKind::Handoff(handoff) => {
            let what = if handoff.stays { "the conversation" } else { "for the rest of this turn" };
            (Tone::Strong, format!("{} takes over {what}.", one_line(&handoff.to)))
        }
        EventKind::Settled(settlement) => {
            let verdict = if settlement.happened { "happened" } else { "did not happen" };
            (Tone::Quiet, format!("Call {} is settled: it {verdict}.", settlement.call))
        }
        EventKind::Reply(reply) => (Tone::Warning, notices(reply)?),
        EventKind::Window(window) => (Tone::Quiet, format!("Note: {window}.")),
        EventKind::Summarised(summary) => match (&summary.error, detail) {
            (Some(error), _) => (
                Tone::Warning,
                format!(
                    "warning: a summary failed, so it lacks what leaves now: {}",
                    one_line(error)
                ),
            ),
            (None, Detail::Whole) => {
                let text = block(&summary.text.as_str().into(), detail);
                (Tone::Quiet, format!("Summary by {}:{text}", one_line(&summary.model)))
            }
            (None, Detail::Brief) => return None,
        },
        EventKind::Forked(fork) => {
            let (session, turns) = (one_line(&fork.session), fork.turns);
            let all = turns + fork.undone_turns;
            (Tone::Quiet, format!("Forked from {session}, with {turns} of its {all} turns."))
        }
        EventKind::Carried(receipt) => {
            let verdict =
                if receipt.in_doubt() || receipt.partial { "may have taken" } else { "took" };
            let (name, call) = (one_line(&receipt.result.name), &receipt.result.call);
            let arguments = one_line(receipt.arguments.as_deref().unwrap_or_default());
            (Tone::Warning, format!("Not undone: {name} [{call}] {verdict} effect: {arguments}"))
        }
        _ => return None,
    })
}

/// Says what the kit did about a reply, a line for each thing.
fn notices(reply: &Reply) -> Option<String> {
    let mut lines = Vec::new();
    if let Some(left_out) = &reply.left_out {
        lines.push(format!("warning: {}", one_line(&left_out.to_string())));
    }
    for repair in &reply.repairs {
        lines.push(format!("The arguments of call {} were repaired.", one_line(&repair.call)));
    }
    lines.extend(reply.rejected.clone());
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Indents the lines of an event that belongs to a delegated Task.
pub(crate) fn in_branch(event: &Event, text: &str) -> String {
    match &event.branch {
        Some(_) => text.lines().map(|line| format!("  │ {line}")).collect::<Vec<_>>().join("\n"),
        None => text.into(),
    }
}
