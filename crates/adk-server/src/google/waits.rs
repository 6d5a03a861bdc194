//! Shows each wait as one of ADK's long-running calls, and reads the response that ends it.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, ToolCall,
    event::{ApprovalRequest, Coverage, Decision, Wait},
    json::parse_json,
};
use serde_json::{Value, json};

use crate::{answers, fields::Fields, refusal::Refusal};

/// The function by which ADK asks a client for approval, and by which the client answers.
const CONFIRMATION: &str = "adk_request_confirmation";
/// The same for a question.
const INPUT: &str = "adk_request_input";

/// What comes before a call's id in the id of the long-running call that stands for its wait.
const PREFIX: &str = "confirm-";

pub(super) fn function_name(waits_for: Wait) -> &'static str {
    match waits_for {
        Wait::Answer => INPUT,
        Wait::Job => "adk_wait_for_job",
        Wait::Time => "adk_sleep",
        _ => CONFIRMATION,
    }
}

/// Returns the fields of the event that announces a wait.
pub(super) fn request(request: &ApprovalRequest) -> Value {
    let id = format!("{PREFIX}{}", request.call.id);
    let mut arguments = match request.waits_for {
        Wait::Approval => json!({
            "originalFunctionCall": function_call(&request.call),
            "toolConfirmation": {"hint": request.reason, "confirmed": false},
        }),
        Wait::Answer => {
            json!({"interruptId": id, "message": request.reason, "response_schema": request.schema})
        }
        _ => function_call(&request.call)["args"].take(),
    };
    if let Some(deadline_ms) = request.deadline_ms {
        arguments["deadline"] = super::seconds(deadline_ms).into();
    }
    let call = json!({"id": id, "name": function_name(request.waits_for), "args": arguments});
    json!({
        "content": {"parts": [{"functionCall": call}], "role": "model"},
        "longRunningToolIds": [id],
    })
}

/// Returns the part that shows how a wait ended.
pub(super) fn decided(decision: &Decision, waits_for: Option<Wait>) -> Value {
    let mut response = match &decision.answer {
        Some(object @ Value::Object(_)) => object.clone(),
        Some(other) => json!({ "result": other }),
        None => json!({"confirmed": decision.approved}),
    };
    if let Some(arguments) = &decision.arguments {
        response["arguments"] = arguments.clone();
    }
    if let Some(reason) = &decision.reason {
        response["reason"] = json!(reason);
    }
    let usual = if decision.answer.is_some() { Wait::Answer } else { Wait::Approval };
    let (id, name) =
        (format!("{PREFIX}{}", decision.call), function_name(waits_for.unwrap_or(usual)));
    json!({"functionResponse": {"id": id, "name": name, "response": response}})
}

/// What the function responses of one message say.
#[derive(Default)]
pub(super) struct Responses {
    pub(super) decisions: Vec<Decision>,
    pub(super) allowances: Vec<(String, Coverage)>,
    pub(super) rehearses: bool,
}

impl Responses {
    /// Reads the parts of a message. `events` have the requests that they answer.
    pub(super) fn read(parts: Vec<Fields>, events: &[Arc<Event>]) -> Result<Self, Refusal> {
        let mut responses = Self::default();
        for mut part in parts {
            let unasked = part.refuse_whole(
                "A function response should answer an adk_request_confirmation call, or another \
                 long-running call that waits",
            );
            let Some(mut answer) = part.object("functionResponse")? else { return Err(unasked) };
            let (id, name): (String, Option<String>) =
                (answer.required("id")?, answer.optional("name")?);
            match (find_request(events, &id), id.strip_prefix(PREFIX)) {
                (Some(request), _) if matches!(request.waits_for, Wait::Answer | Wait::Job) => {
                    responses.decisions.push(answer_to(request, answer.required("response")?));
                }
                (request, Some(call)) => {
                    let asked = function_name(request.map_or(Wait::Approval, |it| it.waits_for));
                    if name.is_some_and(|name| name != asked) {
                        return Err(unasked);
                    }
                    responses.confirm(call, request, answer.required("response")?, &answer)?;
                }
                _ => return Err(unasked),
            }
        }
        Ok(responses)
    }

    fn confirm(
        &mut self,
        call: &str,
        request: Option<&ApprovalRequest>,
        response: Value,
        answer: &Fields,
    ) -> Result<(), Refusal> {
        // ADK's web client wraps its answer in a second `response`, as JSON text.
        let unwrapped = match &response["response"] {
            Value::Null => response,
            Value::String(text) => parse_json(text).unwrap_or_default(),
            inner => inner.clone(),
        };
        if unwrapped["rehearse"] == true {
            self.rehearses = true;
            return Ok(());
        }
        let why = r#"Input should be {"confirmed": true} or {"confirmed": false}"#;
        let approved =
            unwrapped["confirmed"].as_bool().ok_or_else(|| answer.refuse_field("response", why))?;
        let mut fields = answer.inside("response", unwrapped)?;
        self.decisions.push(answers::decision(call.into(), approved, &mut fields)?);
        if let Some(word) = fields.optional::<String>("allow")?.filter(|_| approved) {
            let covers = answers::coverage(&fields, "allow", &word)?;
            self.allowances.extend(request.map(|request| (request.call.name.clone(), covers)));
        }
        Ok(())
    }
}

/// Finds the latest wait that has this id. A job or a question also goes by the id of the call that
/// waits for it, which is how a client of ADK answers a long-running tool.
fn find_request<'a>(events: &'a [Arc<Event>], id: &str) -> Option<&'a ApprovalRequest> {
    let is_meant = |request: &&ApprovalRequest| {
        let caller = request.call.id.rsplit_once('.').map(|(caller, _)| caller);
        id.strip_prefix(PREFIX) == Some(&request.call.id)
            || (caller == Some(id) && matches!(request.waits_for, Wait::Answer | Wait::Job))
    };
    events.iter().rev().find_map(|event| match &event.kind {
        EventKind::ApprovalRequested(request) => Some(request).filter(is_meant),
        EventKind::Ended(outcome) => outcome.waiting.iter().chain(&outcome.pending).find(is_meant),
        _ => None,
    })
}

/// A response is always an object, so ADK's clients put any other value under `result`, and its
/// web client puts what was typed there as text.
fn answer_to(request: &ApprovalRequest, mut response: Value) -> Decision {
    let schema = request.schema.as_ref().unwrap_or(&Value::Null);
    let is_only =
        |key| response.as_object().is_some_and(|it| it.len() == 1 && it.contains_key(key));
    let is_own = |key| schema["properties"].get(key).is_some();
    if is_only("confirmed") && response["confirmed"] == false && !is_own("confirmed") {
        return Decision::new(&*request.call.id, false);
    }
    if is_only("result") && !is_own("result") {
        response = response["result"].take();
        let takes_text = schema["type"].as_str().is_none_or(|name| name == "string");
        if let Some(text) = response.as_str().filter(|_| !takes_text) {
            response = parse_json(text).unwrap_or(response);
        }
    }
    let mut decision = Decision::new(&*request.call.id, true);
    decision.answer = Some(response);
    decision
}

pub(super) fn function_call(call: &ToolCall) -> Value {
    let arguments = call.parsed_arguments().ok().filter(Value::is_object);
    json!({"id": call.id, "args": arguments.unwrap_or_else(|| json!({})), "name": call.name})
}
