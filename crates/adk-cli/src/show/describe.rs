//! Puts calls and their results into words, for a live run and for a stored session alike.

use adk_core::{
    EventKind, ToolCall,
    event::{CallStatus, Receipt, Reply},
    model::Usage,
};
use serde_json::Value;

use super::{
    terminal::{Tone, one_line},
    waits,
};

/// How much of a call or a result is shown.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    Brief,
    Whole,
}

const BRIEF_LINES: usize = 20;
const BRIEF_CHARS: usize = 2_000;

/// Describes an event of the tools' side of a run. Other events have no description here.
pub(crate) fn activity(kind: &EventKind, detail: Detail) -> Option<(Tone, String)> {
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

/// Gives the tokens, and their cost where it is known.
pub(crate) fn usage(usage: Usage) -> Option<String> {
    let tokens = format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens);
    (usage.total() > 0).then(|| match usage.cost {
        Some(cost) => format!("{tokens} · {cost}"),
        None => tokens,
    })
}

/// Names the tool and the call, with each argument on lines of its own.
pub(crate) fn call(call: &ToolCall, detail: Detail) -> String {
    let arguments = call.parsed_arguments().unwrap_or_else(|_| call.arguments.as_str().into());
    format!("{} [{}]{}", one_line(&call.name), call.id, block(&arguments, detail))
}

fn receipt(receipt: &Receipt, detail: Detail) -> (Tone, String) {
    let (tone, state) = match receipt.status {
        _ if receipt.uncertain => (Tone::Error, "is UNCERTAIN".into()),
        _ if receipt.in_doubt() => (Tone::Error, "is UNVERIFIED".into()),
        _ if receipt.replay_of.is_some() => (Tone::Warning, "had already run".into()),
        CallStatus::Returned => (Tone::Quiet, "returned".into()),
        CallStatus::Error => (Tone::Warning, "failed".into()),
        status => (Tone::Warning, format!("was {status}")),
    };
    let result = &receipt.result;
    let mut text = format!("← {} [{}] {state}", one_line(&result.name), result.call);
    text += &block(&result.content, detail);
    text.extend(
        result.images.iter().map(|image| format!("\n    [{}]", one_line(&image.media_type))),
    );
    let shown = if let Detail::Brief = detail { BRIEF_LINES } else { usize::MAX };
    text.extend(result.files.iter().take(shown).map(|file| format!("\n    [file: {file}]")));
    (tone, text)
}

/// Returns indented lines, so that a tool's text can never pass for a line of our own.
pub(super) fn block(value: &Value, detail: Detail) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let field = |(name, value): (&String, &Value)| match plain(value).trim_end_matches('\n') {
        text if text.contains('\n') => format!("{name}:\n  {}", text.replace('\n', "\n  ")),
        text => format!("{name}: {text}"),
    };
    let whole = match value {
        Value::Object(fields) => fields.iter().map(field).collect::<Vec<_>>().join("\n"),
        other => plain(other),
    };
    let shown: String = match detail {
        Detail::Whole => whole.clone(),
        Detail::Brief => {
            let lines = whole.split_inclusive('\n').take(BRIEF_LINES);
            lines.flat_map(str::chars).take(BRIEF_CHARS).collect()
        }
    };
    let more = (shown.len() < whole.len()).then_some("… `adk sessions show` has the rest");
    shown.lines().chain(more).map(|line| format!("\n    {line}")).collect()
}

/// Indents the lines of an event that belongs to a delegated Task.
pub(crate) fn in_branch(branch: Option<&str>, text: &str) -> String {
    match branch {
        Some(_) => text.lines().map(|line| format!("  │ {line}")).collect::<Vec<_>>().join("\n"),
        None => text.into(),
    }
}
