//! Arguments are repaired only where the schema leaves one reading.

use adk_core::{Tool, ToolContext, ToolOutput, ToolSpec};

use crate::fixture::*;

struct Echo(ToolSpec);

#[async_trait]
impl Tool for Echo {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new(arguments))
    }
}

fn echo() -> Echo {
    let point = json!({"type": "object", "properties": {"x": {"type": "integer"}}});
    let only = |kind| json!({"type": "object", "properties": {"v": {"type": kind}}});
    let schema = json!({"type": "object", "required": ["n"], "$defs": {"Point": point}, "properties": {
        "n": {"type": "integer"},
        "a/b": {"type": "boolean"},
        "text": {"type": "string"},
        "short": {"type": ["string", "integer"], "maxLength": 1},
        "maybe": {"type": ["string", "null"]},
        "list": {"type": "array", "items": {"type": "number"}},
        "at": {"anyOf": [{"$ref": "#/$defs/Point"}, {"type": "null"}]},
        "zip": {"anyOf": [{"type": "string", "pattern": "^[0-9]{5}$"}, {"type": "integer"}]},
        "env": {"type": "object", "additionalProperties": {"type": "string"}},
        "either": {"anyOf": [only("integer"), only("number")]},
    }});
    Echo(ToolSpec::new("echo", "Returns its arguments.", schema))
}

fn writing(arguments: &str) -> ScriptedModel {
    let call = adk_core::Part::Call(adk_core::ToolCall::new("", "echo", arguments));
    let message = adk_core::Message::new(adk_core::Role::Assistant, [call]);
    ScriptedModel::new()
        .then(ModelResponse::new(message, adk_core::model::Finish::Stop))
        .say("Done.")
}

/// Returns what the tool got, if it ran, and the arguments that were logged as repaired.
async fn run(written: &str, repair: bool) -> (Option<Value>, Vec<String>) {
    let world = World::new();
    turn(world.agent(&writing(written)).tool(echo()).repair_arguments(repair), "Go").await;
    let result = world.receipts().await.remove(0).result;
    let EventKind::Reply(reply) = &world.events().await[1].kind else { panic!() };
    assert!(reply.repairs.iter().all(|repair| repair.call == result.call));
    let logged = reply.repairs.iter().map(|repair| repair.written.clone()).collect();
    ((!result.is_error).then_some(result.content), logged)
}

#[tokio::test]
async fn a_slip_with_one_reading_is_repaired_and_both_forms_are_logged() {
    let cases = [
        (r#"{"n": "5", "text": "5", "a/b": "true"}"#, json!({"n": 5, "text": "5", "a/b": true})),
        (r#"{"n": 1, "a/b": null, "maybe": null}"#, json!({"n": 1, "maybe": null})),
        (r#""{\"n\": \"-5\"}""#, json!({"n": -5})),
        (r#"{"n": 1, "at": "{\"x\": \"2\"}"}"#, json!({"n": 1, "at": {"x": 2}})),
        (r#"{"n": 1, "list": "[\"1.5\", 2]"}"#, json!({"n": 1, "list": [1.5, 2]})),
        ("{\n\"n\": 1, \"text\": \"a\\\"\n\tb\\\\\"\n}", json!({"n": 1, "text": "a\"\n\tb\\"})),
    ];
    for (written, repaired) in cases {
        assert_eq!(run(written, true).await, (Some(repaired), vec![written.into()]));
        assert_eq!(run(written, false).await, (None, vec![]), "{written}");
    }
}

#[tokio::test]
async fn anything_else_gets_feedback_as_it_was_written() {
    let cases = [
        r#"{"n": null}"#,
        r#"{"n": "five"}"#,
        r#"{"n": "007"}"#,
        r#"{"n": "5.5"}"#,
        r#"{"n": "123456789012345678901234567890"}"#,
        r#"{"n": 1, "list": "[12345678901234567890123]"}"#,
        r#"{"n": 1, "zip": "1234"}"#,
        r#"{"n": 1, "env": {"A": null}}"#,
        r#"{"n": 1, "text": 5}"#,
        r#"{"n": 1, "short": "55"}"#,
        r#"{"n": 1, "list": [1, null, 2]}"#,
        r#"{"n": 1, "either": {"v": "1"}}"#,
        r#"{"n": "1", "text": "cut"#,
    ];
    for written in cases {
        assert_eq!(run(written, true).await, (None, vec![]), "{written}");
    }
    assert_eq!(run(r#"{"n": 1}"#, true).await, (Some(json!({"n": 1})), vec![]));
}

#[tokio::test]
async fn a_person_approves_the_repaired_arguments() {
    let mut tool = echo();
    tool.0.needs_approval = true;
    let agent = World::new().agent(&writing(r#"{"n": "5"}"#)).tool(tool).repair_arguments(true);
    assert_eq!(turn(agent, "Go").await.waiting[0].call.arguments, r#"{"n":5}"#);
}
