//! Tells the model what became of calls that it no longer sees. It all comes from the ledger.

use std::sync::Arc;

use adk_core::{
    event::{ApprovalRequest, Forked, Receipt, Wait},
    tool::wire_name,
};

use super::{Approval, Call, Ledger, REHEARSAL, is_unsettled, transcript::EffectNote};
use crate::text::{excerpt, lines_beyond};

/// What is quoted of a call's arguments.
const ARGUMENT_CHARS: usize = 120;

/// The most that a notice spends on naming the latest calls of each kind.
const NAMING_TOKENS: u64 = 500;

/// Describes a call that has just been closed, if it took effect or waited in vain to do so.
pub(super) fn of_closed(seq: u64, call: &Call) -> Option<EffectNote> {
    let (happened, outcome) = match &call.approval {
        _ if call.receipt()?.in_doubt() || call.call.name == REHEARSAL => return None,
        _ if call.can_have_acted() && call.succeeded() => (true, "took effect"),
        _ if call.receipt()?.partial => (false, "failed, but may have acted first"),
        Approval::Denied if call.decision.as_ref()?.expired => (false, "waited past its deadline"),
        Approval::Denied => (false, "was denied by a person, and not run"),
        Approval::Requested(request) if request.waits_for != Wait::Approval => return None,
        Approval::Requested(_) => (false, "waited for approval, and was never run"),
        _ => return None,
    };
    Some(note(seq, &call.call.name, &call.call.arguments, happened, outcome))
}

/// Describes a call that is known only by its receipt, and took effect.
pub(super) fn of_receipt(seq: u64, receipt: &Receipt) -> EffectNote {
    let arguments = receipt.arguments.as_deref().unwrap_or_default();
    note(seq, &receipt.result.name, arguments, true, "took effect")
}

fn note(seq: u64, tool: &str, arguments: &str, happened: bool, outcome: &str) -> EffectNote {
    let line = format!("{} {outcome}", quoted(tool, arguments));
    EffectNote { seq, tool: wire_name(tool).into_owned(), happened, line }
}

/// Returns a call as a list names it.
fn quoted(tool: &str, arguments: &str) -> String {
    format!("{} {}", wire_name(tool), excerpt(arguments, ARGUMENT_CHARS))
}

/// Tells the model what the kept turns with these ledgers wait for.
pub(super) fn pending_notice<'a>(ledgers: impl Iterator<Item = &'a Ledger>) -> Option<String> {
    let line = |ledger: &Ledger, request: &ApprovalRequest| {
        let mut lineage = ledger.lineage(&request.call.id);
        // The model knows a question, a job or a sleep by the call that waits for it.
        let call = &lineage.nth(usize::from(request.waits_for != Wait::Approval))?.call;
        let line =
            format!("\n{} waits for {}", quoted(&call.name, &call.arguments), request.waits_for);
        (call.name != REHEARSAL).then_some(line)
    };
    let lines =
        ledgers.flat_map(|it| it.waiting(None).filter_map(move |request| line(it, request)));
    let lines: Vec<String> = lines.collect();
    (!lines.is_empty()).then(|| {
        format!("[These calls are still pending. Do not make them again.{}]", latest_of(&lines))
    })
}

/// Joins as many of the last lines as a notice has room for.
fn latest_of(lines: &[String]) -> String {
    let unnamed = lines_beyond(lines, NAMING_TOKENS);
    let more = (unnamed > 0).then(|| format!("\n{unnamed} earlier calls, and then:"));
    more.into_iter().chain(lines[unnamed..].iter().cloned()).collect()
}

/// Tells the model of the calls that a fork carried over from the turns that it undid.
pub(super) fn fork_notice(fork: &Forked, carried: &[&Arc<Receipt>]) -> Option<String> {
    let list = |heading: &str, is_sure: bool| {
        let is_listed = |receipt: &&&Arc<Receipt>| is_sure != is_unsettled(receipt);
        let line = |receipt: &&Arc<Receipt>| {
            let arguments = receipt.arguments.as_deref().unwrap_or_default();
            format!("\n{}", quoted(&receipt.result.name, arguments))
        };
        let calls: Vec<String> = carried.iter().filter(is_listed).map(line).collect();
        if calls.is_empty() { String::new() } else { format!("\n{heading}{}", latest_of(&calls)) }
    };
    (!carried.is_empty()).then(|| {
        format!(
            "[The user took back later turns of this conversation ({}), but that did not undo their \
             calls. Making one again waits for a person.{}{}]",
            fork.undone_turns,
            list("These took effect:", true),
            list("It is not known whether these took effect:", false),
        )
    })
}
