//! Tells the model what became of calls that it no longer sees. It all comes from the ledger.

use std::sync::Arc;

use adk_core::{
    event::{Forked, Receipt},
    tool::wire_name,
};

use super::{Approval, Call, is_unsettled, transcript::Deed};
use crate::text::{excerpt, lines_beyond};

/// What is quoted of a call's arguments.
const ARGUMENT_CHARS: usize = 120;

/// The most that the notice of a fork spends on naming the latest calls of each kind.
const NAMING_TOKENS: u64 = 500;

/// Describes a call that has just been closed, if it took effect or waited in vain to do so.
pub(super) fn of_closed(seq: u64, call: &Call) -> Option<Deed> {
    let (happened, outcome) = match call.approval {
        _ if call.receipt()?.in_doubt() => return None,
        _ if call.can_have_acted() && call.succeeded() => (true, "took effect"),
        _ if call.receipt()?.partial => (false, "failed, but may have acted first"),
        Approval::Denied => (false, "was denied by a person, and not run"),
        Approval::Requested(_) => (false, "waited for approval, and was never run"),
        _ => return None,
    };
    Some(deed(seq, &call.call.name, &call.call.arguments, happened, outcome))
}

/// Describes a call that is known only by its receipt, and took effect.
pub(super) fn of_receipt(seq: u64, receipt: &Receipt) -> Deed {
    let arguments = receipt.arguments.as_deref().unwrap_or_default();
    deed(seq, &receipt.result.name, arguments, true, "took effect")
}

fn deed(seq: u64, tool: &str, arguments: &str, happened: bool, outcome: &str) -> Deed {
    let line = format!("{} {outcome}", quoted(tool, arguments));
    Deed { seq, tool: wire_name(tool).into_owned(), happened, line }
}

/// Returns a call as a list names it.
fn quoted(tool: &str, arguments: &str) -> String {
    format!("{} {}", wire_name(tool), excerpt(arguments, ARGUMENT_CHARS))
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
        let unnamed = lines_beyond(&calls, NAMING_TOKENS);
        let named = calls[unnamed..].iter().cloned();
        let more = (unnamed > 0).then(|| format!("\n{unnamed} earlier calls, and then:"));
        let lines: String = more.into_iter().chain(named).collect();
        if calls.is_empty() { String::new() } else { format!("\n{heading}{lines}") }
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
