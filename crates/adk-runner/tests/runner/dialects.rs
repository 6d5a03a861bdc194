//! A toolset's schemas are read in the dialects, and with the slips, that their authors have.

use std::sync::Arc;

use adk_core::{Tool, ToolContext, ToolOutput, ToolSpec, Toolset};

use crate::fixture::*;

#[derive(Clone)]
struct Declared(ToolSpec);

#[async_trait]
impl Tool for Declared {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, _: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new("ran"))
    }
}

#[async_trait]
impl Toolset for Declared {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(vec![Arc::new(self.clone())])
    }
}

/// Returns the schema that the model is shown, and whether a call with these arguments runs.
async fn tried(schema: &Value, arguments: Value) -> (Value, bool) {
    let model = ScriptedModel::new().then(ModelResponse::calls([("t", arguments)])).say(".");
    let toolset = Declared(ToolSpec::new("t", "", schema.clone()));
    turn(Agent::builder(model.clone()).repair_arguments(false).toolset(toolset), "Go.").await;
    let shown = model.requests()[0].tools.first().map(|spec| spec.schema.clone());
    (shown.unwrap_or_else(|| panic!("{schema} was skipped")), results(&model) == ["ran"])
}

#[tokio::test]
async fn a_field_means_what_its_author_meant() {
    // As written, as shown, a value that it takes, and one that it refuses if there is any.
    let cases = json!([
        [{"minimum": 0, "exclusiveMinimum": true}, {"exclusiveMinimum": 0}, 1, 0],
        [{"maximum": 5, "exclusiveMaximum": false}, {"maximum": 5}, 5, 6],
        [{"minimum": "1", "maxLength": -1}, {"minimum": 1}, 1, 0],
        [{"type": "int"}, {"type": "integer"}, 1, "a"],
        [{"type": ["STRING", "str", null]}, {"type": ["string", "null"]}, null, 1],
        [{"type": "any"}, {}, 1],
        ["string", {"type": "string"}, "a", 1],
        [{"type": "string", "enum": ["a"], "nullable": true}, {"type": ["string", "null"], "enum": ["a", null]}, null, "b"],
        [{"type": "string", "description": null, "enum": [], "examples": "a"}, {"type": "string"}, "a", 1],
        [{"items": [{"type": "int"}], "additionalItems": false}, {"prefixItems": [{"type": "integer"}], "items": false}, [1], [1, 2]],
        [{"items": "string"}, {"items": {"type": "string"}}, ["a"], [1]],
        [{"properties": [], "additionalProperties": "false"}, {"properties": {}, "additionalProperties": false}, {}, {"a": 1}],
        [{"properties": {"b": {"required": true}, "c": {"required": false}}}, {"properties": {"b": {}, "c": {}}, "required": ["b"]}, {"b": 1}, {"c": 1}],
        [{"required": ["b", "b"]}, {"required": ["b"]}, {"b": 1}, {}],
        [{"$id": "#/properties/a", "type": "string"}, {"type": "string"}, "a", 1],
        [{"type": "string", "pattern": "*.txt("}, {"type": "string"}, "a", 1],
        [{"$ref": "#/$defs/Missing", "type": "object"}, {"type": "object"}, {}, 1],
        [{"$ref": "other.json"}, {}, 1],
        [{"properties": {"b": {}, "required": ["b"]}}, {"properties": {"b": {}}, "required": ["b"]}, {"b": 1}, {}],
        [{"properties": {"b": {"required": "true"}}}, {"properties": {"b": {}}, "required": ["b"]}, {"b": {}}, {}],
        [{"anyOf": ["int", {"type": "null"}]}, {"anyOf": [{"type": "integer"}, {"type": "null"}]}, 1, "a"],
        [{"minimum": 1, "maximum": "Infinity", "multipleOf": 0, "maxLength": 1.5}, {"minimum": 1}, 1, 0],
        [{"type": "string", "enum": "a,b", "oneOf": {}, "not": 1, "$comment": 1}, {"type": "string"}, "c", 1],
        [{"properties": {"b": 1, "c": {"type": "int"}}}, {"properties": {"b": {}, "c": {"type": "integer"}}}, {"b": "a"}, {"c": "a"}],
    ]);
    let around = |field: &Value| json!({"type": "object", "properties": {"a": field}});
    for case in cases.as_array().unwrap() {
        let written = around(&case[0]);
        assert_eq!(tried(&written, json!({"a": case[2]})).await, (around(&case[1]), true));
        if let Some(refused) = case.get(3) {
            assert!(!tried(&written, json!({"a": refused})).await.1, "{case}");
        }
    }
}

#[tokio::test]
async fn a_sound_schema_is_left_as_it_is() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "required": [],
        "properties": {
            "required": {"type": "boolean", "default": null},
            "type": {"const": {"type": "int", "minimum": "1"}},
            "pattern": {"$ref": "#/definitions/Word"},
        },
        "definitions": {"Word": {"type": ["string"], "pattern": "^a"}},
    });
    assert_eq!(tried(&schema, json!({"pattern": "a"})).await, (schema.clone(), true));
    assert!(!tried(&schema, json!({"pattern": "b"})).await.1);
}

#[tokio::test]
async fn the_name_of_a_dialect_goes_with_the_repair() {
    let meant = json!({"properties": {"a": {"exclusiveMinimum": 0}}});
    for (dialect, field) in [
        (
            "http://json-schema.org/draft-04/schema#",
            json!({"minimum": 0, "exclusiveMinimum": true}),
        ),
        ("our-own-dialect", json!({"exclusiveMinimum": 0})),
    ] {
        let schema = json!({"$schema": dialect, "properties": {"a": field}});
        assert_eq!(tried(&schema, json!({"a": 0})).await, (meant.clone(), false));
    }
}
