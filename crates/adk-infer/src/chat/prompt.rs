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
    let (mut turns, mut failures) = (vec![system(request)], 0);
    for message in request.messages.iter() {
        if message.parts().iter().any(|part| matches!(part, Part::Image(_))) {
            return Err(ModelError::Unsupported("images".into()));
        }
        if message.role() != Role::Assistant {
            failures = if message.results().any(failed) { failures + 1 } else { 0 };
        }
        turns.push(match message.role() {
            Role::User => format!("user\n{}", message.text()),
            Role::Assistant => format!("assistant\n{}{}", message.text(), calls(message)),
            Role::Tool => results(message, failures),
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

/// Code that raised an exception is not an error of its tool, and says so in its report.
fn failed(result: &ToolResult) -> bool {
    result.is_error || result.content["status"] == "failed"
}

/// The model was not trained on a role for tools, so the user reports what they returned.
/// `failures` counts the steps in a row that failed, up to and including this one.
fn results(message: &Message, failures: usize) -> String {
    let report = |result: &ToolResult| {
        let outcome = if failed(result) { "failed" } else { "returned" };
        let pictures = if result.images.is_empty() { "" } else { " (and an image you cannot see)" };
        format!("The tool {outcome}: {}{pictures}\n", result.text())
    };
    let next = match failures {
        // Without the second sentence, the model reformats figures as it pleases.
        0 => "Answer my question in one plain sentence. Copy the result exactly as it is written.",
        1 => "Correct the call if it was wrong, or tell me what happened.",
        _ => "Tell me in one plain sentence what went wrong.",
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

#[cfg(test)]
mod tests {
    use adk_core::ToolCall;

    use super::*;

    #[test]
    fn a_failed_call_gets_one_invitation_to_correct_it() {
        let call = ToolCall::new("1", "code.run", "{broken");
        let results = [
            ToolResult::new(&call, json!({"status": "failed"})),
            ToolResult::error(&call, "no"),
            ToolResult::new(&call, json!("42")),
        ];
        let steps = results.into_iter().flat_map(|result| {
            let asked = Message::new(Role::Assistant, [Part::Call(call.clone())]);
            [asked, Message::new(Role::Tool, [Part::Result(result)])]
        });
        let turns = turns(&ModelRequest::new(steps)).unwrap();
        let replayed = r#"<tool_call>[{"name": "code_run", "arguments": {}}]</tool_call>"#;
        assert_eq!(turns[1], format!("assistant\n{replayed}"));
        assert!(turns[2].starts_with("user\nThe tool failed: {\"status\":\"failed\"}\nCorrect"));
        assert!(turns[4].starts_with("user\nThe tool failed: {\"error\":\"no\"}\nTell"));
        assert!(turns[6].starts_with("user\nThe tool returned: 42\nAnswer"));
    }
}
