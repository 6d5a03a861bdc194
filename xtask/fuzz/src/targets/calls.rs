//! An instruction's template on the first line, and then a call's arguments as a model wrote them.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use adk_core::{
    FnTool, Message, ModelResponse, Part, Role, ScriptedModel, ToolCall, model::Finish,
};
use adk_runner::{Agent, Input};
use anyhow::{Result, ensure};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn;

/// Takes whatever passes the schema, so that nothing else refuses it.
#[derive(Deserialize)]
struct Arguments(Value);

impl JsonSchema for Arguments {
    fn schema_name() -> Cow<'static, str> {
        "Arguments".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "required": ["n"], "properties": {
            "n": {"type": "integer"},
            "s": {"type": "string"},
            "b": {"type": "boolean"},
            "l": {"type": "array", "items": {"type": "number"}},
            "o": {"$ref": "#"},
        }})
    }
}

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let input = String::from_utf8_lossy(input);
    let (template, written) = input.split_once('\n').unwrap_or((&input, ""));
    let templated = || turn::agent(json!({})).instruction_template(template);
    if templated().build().is_ok() {
        turn::run(templated(), Input::new("Hi.").state("a", "{b}").state("user:b", 1)).await?;
    }

    let received = Arc::new(OnceLock::new());
    let kept = received.clone();
    let act = FnTool::new("act", "Acts.", move |Arguments(arguments), _| {
        kept.get_or_init(|| arguments.clone());
        async { Ok(arguments) }
    });
    let call = Message::new(Role::Assistant, [Part::Call(ToolCall::new("1", "act", written))]);
    let model = ScriptedModel::new().then(ModelResponse::new(call, Finish::Stop)).say("Done.");
    turn::run(Agent::builder(model).tool(act).repair_arguments(true), "Act.").await?;

    let Some(arguments) = received.get() else { return Ok(()) };
    let is_whole = arguments["n"].as_f64().is_some_and(|number| number.fract() == 0.0);
    ensure!(is_whole, "the tool got {arguments}, which its schema forbids");
    if let Ok(as_written) = serde_json::from_str::<Value>(written) {
        let (meant, got) = (&as_written["s"], &arguments["s"]);
        ensure!(!meant.is_string() || meant == got, "a repair changed {meant} into {got}");
    }
    Ok(())
}
