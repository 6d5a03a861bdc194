//! Puts into words what a call waits for, and how that ended.

use adk_core::event::{Allowance, ApprovalRequest, Coverage, Decision, Wait};
use serde_json::Value;

use super::{
    describe::{self, Detail, block},
    fields::Fields,
    line::Line,
    style::Tone,
    terminal::one_line,
};
use crate::show::time;

/// Tells whether a request is the list that a rehearsal made.
pub(crate) fn is_rehearsal(request: &ApprovalRequest) -> bool {
    request.call.name == "adk.rehearsal"
}

/// Returns the tool and the arguments of each call in a rehearsal's list.
pub(super) fn listed_calls(request: &ApprovalRequest) -> Vec<(String, Value)> {
    let list = describe::arguments(&request.call);
    let calls = list["calls"].as_array().into_iter().flatten();
    calls
        .map(|it| (it["tool"].as_str().unwrap_or_default().into(), it["arguments"].clone()))
        .collect()
}

/// Tells whether a request comes from inside a script, whose rest could be rehearsed.
pub(crate) fn is_in_a_script(request: &ApprovalRequest) -> bool {
    request.call.id.contains('.') && !request.call.name.starts_with("adk.")
}

/// Returns what follows "Waiting for", with the details on further lines.
fn request(request: &ApprovalRequest) -> String {
    let details = lines(request, false).into_iter().map(|line| format!("\n{line}"));
    heading(request) + &details.collect::<String>()
}

/// Says that a call began to wait.
pub(crate) fn began(request: &ApprovalRequest) -> String {
    match request.waits_for {
        Wait::Approval if !is_rehearsal(request) => {
            format!("approval was asked for {}", describe::call(&request.call, Detail::Whole))
        }
        _ => format!("waiting for {}", self::request(request)),
    }
}

/// Returns what follows "Waiting for", as one line.
pub(crate) fn heading(request: &ApprovalRequest) -> String {
    let (id, reason) = (&request.call.id, one_line(&request.reason));
    let until = request.deadline_ms.map(|at| format!(" until {}", time(at))).unwrap_or_default();
    match request.waits_for {
        Wait::Answer => format!("an answer{until} [{id}]:"),
        Wait::Job => format!("a job's result{until} ({reason}) [{id}]"),
        Wait::Time => format!("a sleep that lasts{until} [{id}]"),
        _ if is_rehearsal(request) => format!("approval{until} ({reason}): the list [{id}]"),
        _ => format!("approval{until} ({reason}): {} [{id}]", one_line(&request.call.name)),
    }
}

/// Returns all that a person has to read before they decide now, as indented lines.
pub(crate) fn details(request: &ApprovalRequest) -> Vec<Line> {
    lines(request, true)
}

fn lines(request: &ApprovalRequest, is_now: bool) -> Vec<Line> {
    let arguments = |tool: &str, arguments: &Value| {
        let changes = is_now.then(|| Fields::of_overwrite(tool, arguments)).flatten();
        changes.unwrap_or_else(|| Fields::of(arguments, None)).indented()
    };
    match request.waits_for {
        Wait::Answer => question(request),
        Wait::Job | Wait::Time => Vec::new(),
        _ if is_rehearsal(request) => {
            let mut lines = Vec::new();
            for ((tool, given), number) in listed_calls(request).iter().zip(1..) {
                lines.push(Line::new(Tone::Call, &format!("  {number}. {tool}")));
                lines.extend(arguments(tool, given));
            }
            lines
        }
        _ => arguments(&request.call.name, &describe::arguments(&request.call)),
    }
}

/// Returns a question, and what it takes for an answer.
fn question(request: &ApprovalRequest) -> Vec<Line> {
    let form = match &request.schema {
        Some(schema) if schema["enum"].is_array() => format!("\nOne of: {}", schema["enum"]),
        Some(schema) if !takes_text(request) => format!("\nAs JSON of this schema: {schema}"),
        _ => String::new(),
    };
    Fields::of(&format!("{}{form}", request.reason).into(), None).indented()
}

fn takes_text(request: &ApprovalRequest) -> bool {
    request.schema.as_ref().is_some_and(|schema| schema["type"] == "string")
}

pub(crate) fn decision(decision: &Decision, detail: Detail) -> String {
    let (call, by) = (&decision.call, by(decision.by.as_deref()));
    let reason = decision.reason.as_deref().map(Value::from);
    let (verdict, data) = match (decision.approved, &decision.arguments, &decision.answer) {
        (true, ..) if decision.expired => return format!("Call {call} has slept long enough."),
        (false, ..) if decision.expired => return format!("Call {call} passed its deadline."),
        (false, ..) => ("denied", reason.as_ref()),
        (true, Some(arguments), _) => ("approved with other arguments", Some(arguments)),
        (true, None, Some(answer)) => ("answered", Some(answer)),
        (true, None, None) => ("approved", None),
    };
    let end = data.map_or(".".into(), |data| format!(":{}", block(data, detail)));
    format!("Call {call} was {verdict}{by}{end}")
}

pub(crate) fn allowance(allowance: &Allowance) -> String {
    let (tool, by) = (one_line(&allowance.tool), by(allowance.by.as_deref()));
    match allowance.covers {
        Coverage::Turn => format!("{tool} was allowed for the rest of the turn{by}."),
        Coverage::Session => format!("{tool} was allowed for the rest of the session{by}."),
        _ => format!("The standing approval of {tool} was withdrawn{by}."),
    }
}

fn by(name: Option<&str>) -> String {
    name.map(|name| format!(" by {}", one_line(name))).unwrap_or_default()
}
