//! A request as the turns of a ChatML conversation, with tools in SmolLM2's format.

use std::sync::Arc;

use adk_core::{
    Message, ModelError, ModelRequest, Part, Role, ToolResult, ToolSpec, model::ToolChoice,
    tool::wire_name,
};
use serde_json::{Value, json};

use super::calls::{CLOSE, OPEN, call_head};
use crate::Result;

/// Without both the rule and the examples, SmolLM2 answers even "Hello!" with a call.
const WHEN_NOT_TO_CALL: &str = "\
    Greetings and general knowledge need no tool. Answer those in plain words:\n\
    User: Hi there\nAssistant: Hello! How can I help?\n\
    User: Where is Rome?\nAssistant: Rome is in Italy.";

/// Returns the tools that the model may call. It is told of no others.
pub(super) fn offered_tools(request: &ModelRequest) -> &[Arc<ToolSpec>] {
    if request.tool_choice == ToolChoice::None { &[] } else { &request.tools }
}

/// Returns the text of each turn: its role, a line break and its content.
pub(super) fn turns(request: &ModelRequest) -> Result<Vec<String>> {
    let mut turns = vec![system(request)];
    for message in request.messages.iter() {
        if message.parts().iter().any(|part| matches!(part, Part::Image(_))) {
            return Err(ModelError::Unsupported("images".into()));
        }
        turns.push(match message.role() {
            Role::User => format!("user\n{}", message.text()),
            Role::Assistant => format!("assistant\n{}{}", message.text(), calls(message)),
            Role::Tool => results(message),
        });
    }
    Ok(turns)
}

fn system(request: &ModelRequest) -> String {
    let instruction = match &*request.instruction {
        "" => "You are a helpful assistant.",
        instruction => instruction,
    };
    let declare = |tool: &Arc<ToolSpec>| {
        let (name, description) = (wire_name(&tool.name), &tool.description);
        let function = json!({"name": name, "description": description, "parameters": tool.schema});
        json!({"type": "function", "function": function})
    };
    match offered_tools(request) {
        [] => format!("system\n{instruction}"),
        tools => format!(
            "system\n{instruction}\n\nYou can call these tools:\n<tools>{}</tools>\n\n\
             Only when a tool is needed, reply in this form:\n\
             {OPEN}[{}{{\"argument\": \"value\"}}}}]{CLOSE}\n\n{WHEN_NOT_TO_CALL}",
            spaced(&tools.iter().map(declare).collect()),
            call_head("tool_name"),
        ),
    }
}

fn calls(message: &Message) -> String {
    let calls: Vec<String> = message
        .calls()
        .map(|call| format!("{}{}}}", call_head(&wire_name(&call.name)), call.replayed_arguments()))
        .collect();
    if calls.is_empty() { String::new() } else { format!("{OPEN}[{}]{CLOSE}", calls.join(", ")) }
}

/// The model was not trained on a role for tools, so the user reports what they returned.
fn results(message: &Message) -> String {
    let report = |result: &ToolResult| {
        let outcome = if result.is_error { "failed" } else { "returned" };
        let pictures = if result.images.is_empty() { "" } else { " (and an image you cannot see)" };
        format!("The tool {outcome}: {}{pictures}\n", result.text())
    };
    let next = if message.results().any(|result| result.is_error) {
        "Correct the call if it was wrong, or tell me what happened."
    } else {
        "Use this result to answer my question in one plain sentence."
    };
    format!("user\n{}{next}", message.results().map(report).collect::<String>())
}

/// Writes JSON with a space after each separator, as in the model's training data.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}
