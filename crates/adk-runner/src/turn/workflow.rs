//! A turn that runs a workflow, and asks no model.
//!
//! It is logged as a model's turn would be: a call, its result and an answer. So the loop takes it
//! up in the same way, and a later turn's model can read it.

use adk_core::{
    EventKind, Message, Outcome, Part, Reason, Role, Status, ToolCall,
    event::{Receipt, Reply},
    json::parse_json,
    model::Finish,
    plugin::Completion,
};
use serde_json::{Value, json};

use super::Turn;
use crate::{
    call::{WORKFLOW_RESULT, workflow_failure},
    catalog::check_value,
    step::Halt,
};

/// The argument of a workflow whose input is not an object.
pub(crate) const REQUEST: &str = "request";

/// Returns the call that runs the workflow `name` on a message, which is its input or that as JSON.
pub(crate) fn call_for(turn: &Turn<'_>, name: &str, message: &Message) -> Result<ToolCall, String> {
    let Some(entry) = turn.catalog.get(name).filter(|entry| entry.steps.is_some()) else {
        let known = turn.agent.tools.workflow_names().collect::<Vec<_>>().join(", ");
        return Err(format!("there is no workflow {name:?}; the agent has: [{known}]"));
    };
    let (schema, text) = (&entry.spec.schema, message.text());
    let parsed = parse_json(&text).unwrap_or_else(|_| text.as_str().into());
    let readings = match schema["properties"].get(REQUEST) {
        Some(_) => vec![parsed.clone(), json!({REQUEST: text}), json!({REQUEST: parsed})],
        None => vec![parsed],
    };
    let mut fault = String::new();
    for arguments in readings {
        match check_value(schema, &arguments, "the input") {
            Ok(()) => return Ok(ToolCall::new("", &*entry.spec.name, arguments)),
            Err(why) => fault = why,
        }
    }
    Err(format!("the workflow {name:?} takes JSON that matches {schema}. {fault}"))
}

pub(super) async fn run(turn: &Turn<'_>, name: &str) -> Result<Outcome, Halt> {
    let (branch, steps) = (turn.branch, || turn.branch.progress(|turn| turn.steps));
    if steps() == 0 {
        let input = branch.progress(|turn| Some(turn.input.as_ref()?.1.message.clone()));
        let call = call_for(turn, name, &input.unwrap_or_else(|| Message::user("")));
        let call = call.map_err(|why| Outcome::failed(Reason::InvalidInput, why))?;
        let message = Message::new(Role::Assistant, [Part::Call(call)]);
        turn.stepper().propose(Reply::new(message, Finish::Stop));
    }
    match turn.answer_open_calls().await? {
        Some(ending) if ending.reason == Some(Reason::WorkflowFailed) => {
            return Ok(unless_a_budget_was_the_cause(turn, ending));
        }
        Some(ending) => return Ok(ending),
        None => {}
    }
    let receipt = branch.log.view(|view| view.ledger.under(branch.id).next()?.receipt().cloned());
    let mut ending = match receipt.as_deref() {
        Some(Receipt { result, .. }) if !result.is_error => {
            answer(&result.content[WORKFLOW_RESULT])
        }
        failed => {
            let why = failed.and_then(|receipt| receipt.result.content["error"].as_str());
            let why = workflow_failure(name, why.unwrap_or_default());
            let ending = Outcome::failed(Reason::WorkflowFailed, why);
            return Ok(unless_a_budget_was_the_cause(turn, ending));
        }
    };
    if steps() == 1 {
        let (judge, completion) =
            (turn.judge(), Completion::new(&ending.text, ending.result.as_ref()));
        if let Some(why) = judge.objection(&completion).await? {
            ending = Outcome::failed(Reason::RejectedCompletions, why);
        } else {
            judge.store_answer(&ending);
            branch
                .push(EventKind::Reply(Reply::new(Message::assistant(&ending.text), Finish::Stop)));
        }
    }
    Ok(ending)
}

/// A workflow takes no model steps of its own, so that budget is not its.
fn unless_a_budget_was_the_cause(turn: &Turn<'_>, failure: Outcome) -> Outcome {
    turn.budget_spent().filter(|spent| spent.reason != Some(Reason::StepBudget)).unwrap_or(failure)
}

fn answer(result: &Value) -> Outcome {
    let mut ending = Outcome::new(Status::Completed);
    match result {
        Value::Null => {}
        Value::String(text) => ending.text.clone_from(text),
        other => (ending.text, ending.result) = (other.to_string(), Some(other.clone())),
    }
    ending
}
