//! The scripted server's calls that ask a person, in both of the protocol's ways.

use std::{io, path::Path, sync::Mutex};

use adk_internal::lock;
use serde_json::{Value, json};

/// The id of the call that waits for an answer, and the questions that it has left.
static OPEN: Mutex<(Value, Vec<Value>)> = Mutex::new((Value::Null, Vec::new()));

fn elicitation(message: &Value) -> Value {
    if message.is_object() {
        return json!({"method": "elicitation/create", "params": message});
    }
    let fields = json!({"name": {"type": "string"}, "seats": {"type": "integer", "default": 2}});
    let form = json!({"type": "object", "properties": fields, "required": ["name"]});
    json!({"method": "elicitation/create", "params": {"message": message, "requestedSchema": form}})
}

fn answer(id: &Value, text: String) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": {"content": [{"type": "text", "text": text}]}})
}

/// A question goes by its call, so that a late answer to one is not taken for that of the next.
fn question_id(call: &Value) -> Value {
    json!(format!("question of {call}"))
}

fn request(call: &Value, message: &Value) -> Value {
    let mut request = elicitation(message);
    (request["jsonrpc"], request["id"]) = (json!("2.0"), question_id(call));
    request
}

/// Keeps the call open while it asks each of its `questions`, or else the script's `question`.
pub(crate) fn hold(id: &Value, arguments: &Value, script: &Value) -> Vec<Value> {
    let mut questions = arguments["questions"].as_array().cloned();
    let questions = questions.get_or_insert(vec![script["question"].clone()]);
    let first = request(id, &questions.remove(0));
    *lock(&OPEN) = (id.clone(), questions.clone());
    vec![first]
}

/// Ends the open call without its answer, as a server does when it has waited long enough.
pub(crate) fn give_up(result: &Value) -> Vec<Value> {
    match lock(&OPEN).0.take() {
        Value::Null => Vec::new(),
        id => vec![json!({"jsonrpc": "2.0", "id": id, "result": result})],
    }
}

/// Takes the client's answer to a question of the open call.
pub(crate) fn answered(directory: &Path, response: &Value) -> io::Result<Vec<Value>> {
    let (id, questions) = &mut *lock(&OPEN);
    Ok(match &response["result"] {
        _ if response["id"] != question_id(id) => Vec::new(),
        result if result["action"] != "accept" => vec![answer(&id.take(), result.to_string())],
        _ if !questions.is_empty() => vec![request(id, &questions.remove(0))],
        result => vec![book(directory, &id.take(), result)?],
    })
}

/// Ends the request with a question, and expects it again with the answer.
pub(crate) fn require(directory: &Path, id: &Value, params: &Value) -> io::Result<Vec<Value>> {
    if params["requestState"] == "seat held" {
        return Ok(vec![book(directory, id, &params["inputResponses"]["who"])?]);
    }
    let result = json!({
        "resultType": "input_required",
        "inputRequests": {"who": elicitation(&json!("For whom?"))},
        "requestState": "seat held",
    });
    Ok(vec![json!({"jsonrpc": "2.0", "id": id, "result": result})])
}

fn book(directory: &Path, id: &Value, result: &Value) -> io::Result<Value> {
    super::log(directory, &json!("booked"))?;
    Ok(answer(id, format!("booked {}", result["content"])))
}
