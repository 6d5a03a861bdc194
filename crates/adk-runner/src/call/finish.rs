//! Turns the way a dispatched call came back into its receipt.

use adk_core::{
    Effect, EventKind, State, ToolCall, ToolError, ToolOutput, ToolResult,
    event::{CallStatus, Receipt, Settlement, Settler, Witness},
    tool::{ReadBack, ToolErrorKind},
};
use adk_internal::lock;
use serde_json::json;

use super::{
    Dispatcher, check_picture, files,
    inner::Caller,
    supervisor::{Cut, supervise},
};
use crate::{
    catalog::{Action, Entry},
    control::Phase,
    gate::{Gate, Valid},
    log::{Call, CallId, Log, first_attempt_of},
    text::{self, annotate, json_size},
};

/// The most that is kept of one result, as JSON, and again of its pictures.
const MAX_RESULT_BYTES: usize = 32 << 20;

/// The notice in the result of a call whose effect was in doubt, until a read-back did not find it.
pub(super) const FOUND_ABSENT: &str = "checked";

/// How a call came back, or why it did not.
pub(super) type Return = Result<Result<ToolOutput, ToolError>, Cut>;

pub(super) async fn finish(
    dispatcher: &Dispatcher<'_>,
    valid: &Valid,
    mut returned: Return,
    mut state: State,
    caller: Option<&Caller<'_>>,
) {
    let (gate, Valid { id, call, entry, .. }) = (&dispatcher.gate, valid);
    let (log, may_look) = (gate.branch.log, !matches!(returned, Err(Cut::Stuck)));
    // Whether an earlier run had entered the call, and never heard how that went.
    let was_cut = log.view(|view| {
        let known = view.ledger.get(&call.id).filter(|known| known.can_have_acted());
        known.is_some_and(|known| known.was_cut || matches!(returned, Err(Cut::Crashed)))
    });
    let (removed, records) = match (&mut returned, caller) {
        (Ok(Ok(output)), Some(caller)) => (
            files::take_staged(caller.files.get(), output),
            std::mem::take(&mut *lock(&caller.records)),
        ),
        _ => Default::default(),
    };
    let (mut receipt, error) = first_receipt(valid, returned);
    receipt.uncertain |= error.is_some() && was_cut;
    if may_look
        && (receipt.uncertain || receipt.partial || error.is_none())
        && let Some(found) = read_back(dispatcher, entry, id, call).await
    {
        // That run may only be frozen, and about to act.
        let may_still_act = was_cut && !log.writer.earlier_writers_have_ended();
        let trusted = !(may_still_act && found == ReadBack::Absent);
        apply_read_back(&mut receipt, if trusted { found } else { ReadBack::Unknown });
    }
    if !gate.guards.is_empty() {
        let shown = show_plugins(gate, valid, receipt.result.clone(), error.as_ref());
        // A plugin that did not finish may have been about to remove a secret.
        let withheld = "The result is withheld, because a plugin did not finish with it.";
        let shown = gate.interrupts.unless_stuck(shown).await;
        let mut shown = shown.unwrap_or_else(|| ToolResult::new(call, withheld.into()));
        // A picture that a plugin took out must not reach the model as a file.
        for gone in receipt.result.images.iter().filter(|image| !shown.images.contains(image)) {
            shown.files.retain(|file| !files::is_same(gone, file));
        }
        let result = &mut receipt.result;
        (result.content, result.images, result.files) = (shown.content, shown.images, shown.files);
    }
    files::store(log, &mut receipt.result, &removed).await;
    make_storable(&mut receipt.result, &mut state);

    let succeeded = !receipt.result.is_error && !receipt.in_doubt();
    for record in records {
        gate.branch.push(EventKind::Record(record));
    }
    dispatcher.receipts().close_with_files(receipt, state, removed);
    if succeeded {
        settle_earlier_attempts(log, valid);
    }
}

async fn show_plugins(
    gate: &Gate<'_>,
    valid: &Valid,
    mut result: ToolResult,
    error: Option<&ToolError>,
) -> ToolResult {
    let (run, context) = (gate.guards.context(), gate.call_context(valid));
    for plugin in gate.guards.plugins {
        if let Some(error) = error {
            plugin.on_tool_error(&run, &context, error).await;
        }
        plugin.after_tool(&run, &context, &mut result).await;
    }
    result
}

/// After a success the effect is there, which answers for the attempts that had its key if the tool
/// is idempotent. A person has allowed any repeat of a call that failed part way.
fn settle_earlier_attempts(log: &Log, valid: &Valid) {
    let attempts: Vec<String> = log.view(|view| {
        let first = view.ledger.get(&valid.call.id).map(Call::first_attempt);
        let doubts = view.doubts.iter().filter(|doubt| {
            valid.entry.spec.effect == Effect::Idempotent && Some(first_attempt_of(doubt)) == first
        });
        let partials =
            view.partials.iter().filter(|r| r.signature.as_ref() == Some(&valid.signature));
        doubts.chain(partials).map(|receipt| receipt.result.call.clone()).collect()
    });
    for call in attempts {
        log.push(None, EventKind::Settled(Settlement::new(call, true, Settler::Retry)));
    }
}

/// Asks the tool whether a call's effect is there. Returns nothing if it has no read-back.
pub(super) async fn read_back(
    dispatcher: &Dispatcher<'_>,
    entry: &Entry,
    id: &CallId,
    call: &ToolCall,
) -> Option<ReadBack> {
    let Action::Tool(tool) = &entry.action else { return None };
    if !entry.spec.read_back || entry.spec.effect == Effect::ReadOnly {
        return None;
    }
    if dispatcher.gate.interrupts.handle.phase() >= Phase::Stopped {
        return Some(ReadBack::Unknown);
    }
    let (tool, arguments) = (dispatcher.tool(tool), call.parsed_arguments().ok()?);
    let look = |context| async move { tool.read_back(arguments, context).await };
    let (found, _) = supervise(&Caller::of_read_back(dispatcher, id, &entry.spec), look).await;
    Some(found.unwrap_or(ReadBack::Unknown))
}

/// Corrects the receipt of a call that returned, or that may have acted, by its tool's read-back.
fn apply_read_back(receipt: &mut Receipt, found: ReadBack) {
    match found {
        _ if !receipt.result.is_error => {
            receipt.verified = Some(matches!(found, ReadBack::Found(_)))
        }
        ReadBack::Found(content) => {
            (receipt.uncertain, receipt.partial, receipt.verified) = (false, false, Some(true));
            (receipt.result.content, receipt.result.is_error) = (content, false);
        }
        ReadBack::Absent => {
            (receipt.uncertain, receipt.partial) = (false, false);
            let notice = "A check has shown that this call did not take effect.";
            annotate(&mut receipt.result.content, FOUND_ABSENT, notice);
        }
        _ => {}
    }
}

fn first_receipt(valid: &Valid, returned: Return) -> (Receipt, Option<ToolError>) {
    let Valid { call, entry, .. } = valid;
    let (status, error) = match returned {
        Ok(Ok(output)) => {
            let mut receipt =
                Receipt::new(CallStatus::Returned, ToolResult::new(call, output.content));
            receipt.result.images = output.images;
            let observed = valid.target().filter(|_| entry.spec.observes);
            receipt.witness = observed.map(|target| {
                let mut seen = vec![receipt.result.content.clone(), json!(receipt.result.images)];
                seen.extend(output.files.iter().map(|file| json!(file.blob())));
                Witness::new(target, &seen.into())
            });
            receipt.result.files = output.files;
            return (receipt, None);
        }
        Ok(Err(error)) => (CallStatus::Error, error),
        Err(cut) => (CallStatus::Interrupted, ToolError::uncertain(cut)),
    };
    let mut receipt = Receipt::new(status, ToolResult::error(call, error.message()));
    receipt.uncertain =
        error.kind() == ToolErrorKind::Uncertain && entry.spec.effect != Effect::ReadOnly;
    receipt.partial = error.is_partial() && entry.spec.effect == Effect::Mutating;
    receipt.fatal = error.kind() == ToolErrorKind::Fatal;
    (receipt, Some(error))
}

/// The effect has happened by now, so a result that the log cannot take is cut, never refused.
fn make_storable(result: &mut ToolResult, state: &mut State) {
    let mut notices = Vec::new();
    if result.images.iter().map(|image| image.base64.len()).sum::<usize>() > MAX_RESULT_BYTES {
        result.images.clear();
        notices.push("Its pictures were over 32 MiB, and were left out.");
    }
    let images = result.images.len();
    result.images.retain_mut(check_picture);
    if result.images.len() < images {
        notices.push("One of its images was not a picture, and was left out.");
    }
    let keys = state.len();
    state.retain(|_, value| text::is_storable(value));
    if state.len() < keys {
        notices.push("A value that it set in the state was too large or too deep to be stored.");
    }
    if json_size(&result.content) > MAX_RESULT_BYTES
        && let Some(cut) = text::head_and_tail(&result.text(), MAX_RESULT_BYTES / 4)
    {
        result.content = cut.into();
    }
    if !notices.is_empty() {
        annotate(&mut result.content, "notice", notices.join(" "));
    }
}
