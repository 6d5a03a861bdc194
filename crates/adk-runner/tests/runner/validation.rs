use std::sync::Arc;

use adk_core::{
    Message, Part, Role, Tool, ToolCall, ToolContext, ToolOutput, ToolSpec, Toolset, model::Finish,
};

use crate::fixture::*;

struct Declared(ToolSpec, Notes);

#[async_trait]
impl Tool for Declared {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        self.1.add(arguments.to_string());
        Ok(ToolOutput::new("ok"))
    }
}

fn declared(name: &str, schema: Value) -> Declared {
    Declared(ToolSpec::new(name, "", schema), Notes::default())
}

fn raw(calls: &[(&str, &str, &str)]) -> ModelResponse {
    let parts = calls.iter().map(|(id, name, text)| Part::Call(ToolCall::new(*id, *name, text)));
    ModelResponse::new(Message::new(Role::Assistant, parts), Finish::Stop)
}

#[tokio::test]
async fn feedback_names_the_field_the_constraint_and_what_was_expected() {
    let schema = json!({
        "type": "object",
        "properties": {
            "amount": {"type": "integer", "maximum": 100},
            "code": {"type": "string", "pattern": "^[A-Z]{3}$"},
            "day": {"type": "string", "format": "date"},
            "lines": {"type": "array", "items": {"properties": {"unit": {"enum": ["kg", "l"]}}}},
        },
        "required": ["amount"],
        "additionalProperties": false,
    });
    for (arguments, expected) in [
        (json!({"amount": 101}), &["`amount`", "101", "maximum: 100"][..]),
        (json!({"amount": "1"}), &["`amount`", "type: \"integer\""]),
        (json!({}), &["\"amount\" is a required property"]),
        (json!({"amount": 1, "code": "eur"}), &["`code`", "pattern: \"^[A-Z]{3}$\""]),
        (json!({"amount": 1, "day": "2025-02-30"}), &["`day`", "format: \"date\""]),
        (json!({"amount": 1, "lines": [{"unit": "t"}]}), &["`lines/0/unit`", "[\"kg\",\"l\"]"]),
        (json!({"amount": 1, "extra": 1}), &["'extra'", "additionalProperties"]),
        (json!([1]), &["must be a JSON object"]),
    ] {
        let (world, model) = (World::new(), ScriptedModel::new().call("pay", arguments).say("."));
        let tool = declared("pay", schema.clone());
        let ran = tool.1.clone();
        turn(world.agent(&model).tool(tool), "Pay").await;

        let receipt = world.receipts().await.remove(0);
        assert_eq!((receipt.status, ran.all().len()), (CallStatus::Rejected, 0));
        for part in expected {
            assert_has(receipt.result.content["error"].as_str().unwrap(), part);
        }
    }
}

#[tokio::test]
async fn malformed_json_and_unknown_tools_get_feedback_in_a_valid_history() {
    let world = World::new();
    let bad =
        raw(&[("x", "send", "{\"to\": "), ("x", "sned", "{}"), ("", "send", r#"{"to":"a"}"#)]);
    let model = ScriptedModel::new().then(bad).say("Done.");

    let outcome = turn(world.agent(&model).tool(world.send()), "Send").await;

    assert_eq!((outcome.status, world.effects.all()), (Status::Completed, vec!["a".into()]));
    assert_has(&results(&model)[0], "not valid JSON");
    assert_has(&results(&model)[1], "`sned` is not available. Available tools: [send]");
    let request = model.requests().pop().unwrap();
    let replayed: Vec<_> = request.messages[1].calls().map(ToolCall::replayed_arguments).collect();
    assert_eq!(replayed, ["{}", "{}", r#"{"to":"a"}"#]);
    let plain = |id: &str| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
    assert!(request.messages[1].calls().all(|call| plain(&call.id)));
}

#[tokio::test]
async fn the_signature_ignores_key_order_spacing_and_whole_fractions() {
    let world = World::new();
    let texts =
        [r#"{"a":1,"b":{"c":2,"d":3}}"#, r#"{ "b": {"d":3.0,"c":2}, "a": 1 }"#, r#"{"a":2}"#];
    let model = ScriptedModel::new().then(raw(&texts.map(|text| ("", "t", text)))).say(".");
    turn(world.agent(&model).tool(declared("t", json!({"type": "object"}))), "Go").await;

    let signatures: Vec<_> =
        world.receipts().await.into_iter().filter_map(|r| r.signature).collect();
    // The SHA-256 of ["t",{"a":1,"b":{"c":2,"d":3}}]. Stored logs depend on this value.
    assert_eq!(signatures[0], "8894dce1e10bc536a2a533cd5259a6a58c2d036124f511d7a3df96f7a1aa481c");
    assert_eq!(signatures[0], signatures[1]);
    assert_ne!(signatures[0], signatures[2]);
}

#[test]
fn an_invalid_schema_for_a_result_is_not_blamed_on_a_tool() {
    let task = adk_runner::Task::new().result_schema(json!({"type": "text"}));
    let error = Agent::builder(ScriptedModel::new()).task(task).build().unwrap_err();
    assert_has(&error.to_string(), "the result has an invalid schema");
}

#[test]
fn unusable_tools_are_refused_when_the_agent_is_built() {
    let build = |tools: Vec<Declared>| {
        let agent =
            tools.into_iter().fold(Agent::builder(ScriptedModel::new()), AgentBuilder::tool);
        agent.build().unwrap_err().to_string()
    };
    let object = || json!({"type": "object"});
    assert_has(&build(vec![declared("t", json!({"properties": 5}))]), "invalid schema");
    assert_has(
        &build(vec![declared("t", json!({"$ref": "file:///schema.json"}))]),
        "invalid schema",
    );
    assert_has(&build(vec![declared("t", json!({"type": "string"}))]), "must take an object");
    assert_has(&build(vec![declared("a.b", object()), declared("a_b", object())]), "same name");
    assert_has(&build(vec![declared("", object())]), "1 to 64 bytes");
    assert_has(&build(vec![declared("task.complete", object())]), "reserved");
    let lone_script = Agent::builder(ScriptedModel::new()).tool(script()).build();
    assert_has(&lone_script.unwrap_err().to_string(), "may call \"send\"");
}

#[tokio::test]
async fn a_toolset_is_listed_for_each_run_and_a_bad_tool_of_it_is_skipped() {
    struct Growing(Notes);

    #[async_trait]
    impl Toolset for Growing {
        async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
            self.0.add(format!("t{}", self.0.all().len()));
            let good = self.0.all().into_iter().map(|name| declared(&name, json!({})));
            let tools = good.chain([declared("bad", json!({"properties": 5}))]);
            Ok(tools.map(|tool| Arc::new(tool) as _).collect())
        }
    }

    let model = ScriptedModel::new().say("1").say("2");
    let agent = Agent::builder(model.clone()).toolset(Growing(Notes::default())).build().unwrap();
    agent.run("a").await.unwrap();
    agent.run("b").await.unwrap();

    let names = |r: &ModelRequest| r.tools.iter().map(|t| t.name.clone()).collect::<Vec<_>>();
    assert_eq!(
        model.requests().iter().map(names).collect::<Vec<_>>(),
        [vec!["t0"], vec!["t0", "t1"]]
    );
}

#[tokio::test]
async fn a_tool_without_arguments_takes_the_unit_type() {
    let model = ScriptedModel::new().then(raw(&[("", "now", "")])).say(".");
    let now = FnTool::new("now", "Tells the time.", |(): (), _| async { Ok("noon") });
    turn(World::new().agent(&model).tool(now), "Time?").await;
    assert_eq!(results(&model), ["noon"]);
}

#[tokio::test]
async fn bad_input_is_refused_before_a_session_is_made() {
    let world = World::new();
    let session = world.agent(&ScriptedModel::new()).build().unwrap().session("s");
    for (input, cause) in [
        (Input::new(" \n"), "empty"),
        (Input::new("x".repeat((32 << 20) + 1)), "32 MiB"),
        (Input::new("x").key("k".repeat(257)), "256 bytes"),
        (Input::from_parts([Part::Reasoning("x".into())]), "only text and images"),
    ] {
        assert_has(&session.run(input).await.unwrap_err().to_string(), cause);
    }
    assert!(matches!(session.resume(Resume::new()).await, Err(RunError::Store(_))));
    assert_eq!(world.store.list(&Default::default()).await.unwrap(), []);
}

#[tokio::test]
async fn a_result_too_deep_to_read_back_is_stored_as_text() {
    let (world, model) = (World::new(), ScriptedModel::new().call("deep", json!({})).say("."));
    let deep = FnTool::new("deep", "", |(): (), _| async {
        Ok((0..200).fold(json!(1), |v, _| json!([v])))
    });

    assert_eq!(turn(world.agent(&model).tool(deep), "Go").await.status, Status::Completed);

    for event in world.events().await {
        let stored = serde_json::to_string(&event).unwrap();
        assert_eq!(serde_json::from_str::<Event>(&stored).unwrap(), *event);
    }
    assert_eq!(results(&model), [format!("{}1{}", "[".repeat(200), "]".repeat(200))]);
}
