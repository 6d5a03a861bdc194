//! Schemas are advertised in a form that servers accept.

use std::sync::Arc;

use adk_tests::routes::Kind;
use serde_json::{Value, json};

use crate::{hello, sent, with_tool};

async fn advertised(schema: Value) -> Value {
    sent(Kind::Local, with_tool(hello(), schema)).await["tools"][0]["function"]["parameters"].take()
}

#[tokio::test]
async fn what_a_grammar_cannot_hold_is_left_out_at_any_depth() {
    let around = |field: Value| {
        json!({
            "type": "object",
            "properties": {"pattern": field, "maxLength": {"type": "array", "items": field}},
            "$defs": {"A": {"anyOf": [field]}},
            "default": {"pattern": "abc", "maxLength": 100_000},
        })
    };
    let patterns =
        ["abc", "^a", r"^\d+$", "^a]$", "^a{$", "^(a$", "^(?=a)$", "^a{1,9999}$", "^a$|^b$"];
    let others = [
        json!({"maxLength": 100_000}),
        json!({"minimum": i64::MIN}),
        json!({"$ref": "#"}),
        json!(true),
    ];
    for field in patterns.map(|pattern| json!({"pattern": pattern})).into_iter().chain(others) {
        assert_eq!(advertised(around(field.clone())).await, around(json!({})), "{field}");
    }
    let plain = json!({"maxLength": 64, "minimum": -3, "pattern": r"^([a-z]{2,8}|x+)\.rs$", "$ref": "#/$defs/A"});
    assert_eq!(advertised(around(plain.clone())).await, around(plain));
}

#[tokio::test]
async fn a_hosted_provider_gets_an_object_at_the_top_and_keeps_its_bounds() {
    let kind = |name| json!({"const": name});
    let long = json!({"maxLength": 100_000});
    let schema = json!({"oneOf": [
        {"properties": {"kind": kind("a"), "text": long}},
        {"properties": {"kind": kind("b")}},
    ]});
    let body = sent(Kind::Gemini, with_tool(hello(), schema)).await;
    let fields = json!({"kind": {"anyOf": [kind("a"), kind("b")]}, "text": long});
    let declared = &body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"];
    assert_eq!(declared, &json!({"type": "object", "properties": fields}));
}

#[tokio::test]
async fn a_reply_schema_is_strict_only_if_it_can_be_closed() {
    let fixed = json!({"type": "object", "properties": {"a": {"type": "string"}}});
    let mut closed = fixed.clone();
    (closed["required"], closed["additionalProperties"]) = (json!(["a"]), json!(false));
    let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    for (schema, expected, strict) in [(fixed, closed, true), (map.clone(), map, false)] {
        let mut request = hello();
        request.settings.response_schema = Some(Arc::new(schema));
        let format = sent(Kind::Local, request).await["response_format"]["json_schema"].take();
        assert_eq!(format, json!({"name": "response", "strict": strict, "schema": expected}));
    }
}

#[tokio::test]
async fn every_list_says_what_its_items_are() {
    let around = |field| json!({"type": "object", "properties": {"a": {"anyOf": [field]}}});
    let pair = json!([{"type": "string"}, {"type": "integer"}]);
    for (field, items) in [
        (json!({"type": "array"}), json!({})),
        (json!({"type": ["array", "null"]}), json!({})),
        (json!({"type": "array", "items": true}), json!({})),
        (json!({"type": "array", "items": {"type": "string"}}), json!({"type": "string"})),
        (json!({"type": "array", "prefixItems": pair}), json!({})),
        (json!({"type": "array", "prefixItems": pair, "maxItems": 2}), json!({"anyOf": pair})),
    ] {
        let mut expected = field.clone();
        expected["items"] = items;
        assert_eq!(advertised(around(field.clone())).await, around(expected.clone()));
        let body = sent(Kind::Gemini, with_tool(hello(), around(field))).await;
        let declared = &body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"];
        assert_eq!(declared, &around(expected));
    }
}
