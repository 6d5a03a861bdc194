use adk_runner::trial::{Suite, Trial};

use crate::fixture::*;

/// Calls `send` unless told to be lazy, and then repeats the result.
async fn try_out(world: &World, suite: Value) -> Result<Vec<Trial>, String> {
    let model =
        ScriptedModel::from_fn(|request| match request.messages.last().unwrap().results().next() {
            Some(result) => Ok(ModelResponse::text(format!("Got {}", result.text()))),
            None if &*request.instruction == "Be lazy." => Ok(ModelResponse::text("No.")),
            None => Ok(ModelResponse::calls([(request.messages[0].text(), to("a"))])),
        });
    let agent = world.agent(&model).tool(world.send()).tool(world.tool("look").read_only());
    let agent = agent.tool(world.tool("pay").needs_approval()).build().unwrap();
    let suite: Suite = serde_json::from_value(suite).unwrap();
    suite.run(&agent, |_| {}).await.map_err(|error| error.to_string())
}

fn case(mut fields: Value) -> Value {
    let fixtures = json!([
        {"tool": "send", "arguments": {"to": "b"}, "result": "wrong"},
        {"tool": "send", "arguments": {"to": "a"}, "result": "Ticket 1234"},
    ]);
    for (name, value) in [("name", json!("c")), ("prompt", json!("send")), ("fixture", fixtures)] {
        fields.as_object_mut().unwrap().entry(name).or_insert(value);
    }
    fields
}

#[tokio::test]
async fn each_expectation_is_judged_and_nothing_is_dispatched_or_stored() {
    let world = World::new();
    for (fields, failure) in [
        (
            json!({"requires": ["send"], "forbids": ["pay"], "contains": ["ticket 1234"], "lacks": ["wrong"]}),
            None,
        ),
        (json!({"prompt": "pay", "status": "waiting", "requires": ["pay"]}), None),
        (json!({"contains_any": ["x", "1234"]}), None),
        (json!({"prompt": "pay"}), Some("ended as waiting, not completed")),
        (json!({"requires": ["look"]}), Some("look was not called")),
        (json!({"forbids": ["send"]}), Some("send was called")),
        (json!({"contains": ["123"]}), Some("lacks \"123\"")),
        (json!({"contains_any": ["x", "y"]}), Some("none of")),
        (json!({"lacks": ["TICKET"]}), Some("has \"TICKET\"")),
    ] {
        let trial = try_out(&world, json!({"case": [case(fields)]})).await.unwrap().remove(0);
        assert_eq!(trial.passed(), failure.is_none(), "{trial:?}");
        assert_has(&trial.failures.concat(), failure.unwrap_or_default());
    }
    assert_eq!(
        (world.effects.all().len(), world.store.list(&Default::default()).await.unwrap().len()),
        (0, 0)
    );
}

#[tokio::test]
async fn a_missing_fixture_is_an_error_and_a_live_tool_needs_none() {
    let (world, case) = (World::new(), case(json!({"prompt": "look"})));

    let frozen = try_out(&world, json!({"case": [case]})).await.unwrap().remove(0);
    assert_eq!(
        (frozen.passed(), frozen.error.as_deref()),
        (false, Some(r#"no fixture for look {"to":"a"}"#))
    );

    assert!(try_out(&world, json!({"live": ["look"], "case": [case]})).await.unwrap()[0].passed());
    assert_eq!(world.effects.all(), ["a"]);
}

#[tokio::test]
async fn instructions_are_compared_over_repetitions() {
    let instructions = json!({"eager": "Work.", "lazy": "Be lazy."});
    let suite = json!({"repetitions": 2, "instructions": instructions, "case": [case(json!({"requires": ["send"]}))]});

    let trials = try_out(&World::new(), suite).await.unwrap();

    let rows: Vec<_> = trials
        .iter()
        .map(|t| (t.instruction.as_deref().unwrap(), t.repetition, t.passed()))
        .collect();
    assert_eq!(
        rows,
        [("eager", 1, true), ("eager", 2, true), ("lazy", 1, false), ("lazy", 2, false)]
    );
}

#[tokio::test]
async fn a_suite_that_could_not_fail_is_refused() {
    let plain = case(json!({}));
    for (suite, why) in [
        (json!({}), "no cases"),
        (json!({"repetitions": 0, "case": [plain]}), "from 1 to"),
        (json!({"live": ["send"], "case": [plain]}), "cannot be live"),
        (json!({"case": [plain, plain]}), "name of another"),
        (json!({"case": [case(json!({"forbids": ["sned"]}))]}), "names \"sned\""),
        (json!({"case": [case(json!({"contains": [""]}))]}), "empty"),
        (json!({"case": [case(json!({"fixture": [{"tool": "send"}]}))]}), "exactly one"),
    ] {
        assert_has(&try_out(&World::new(), suite).await.unwrap_err(), why);
    }
}
