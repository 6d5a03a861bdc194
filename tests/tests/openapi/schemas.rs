use adk_core::ScriptedModel;
use adk_runner::Agent;

use crate::*;

/// Returns which of these bodies the gate lets through to the server, for the schema `Root`.
async fn accepted<const N: usize>(schemas: &str, bodies: [Value; N]) -> [bool; N] {
    let mut verdicts = Vec::new();
    for deferred in [false, true] {
        let (server, api) = api(&format!(
            "paths: {{/p: {{post: {{operationId: o, requestBody: {{required: true, content: \
             {{application/json: {{schema: {{$ref: '#/components/schemas/Root'}}}}}}}}}}}}}}\n\
             components:\n schemas:\n{schemas}"
        ));
        let model = bodies.iter().fold(ScriptedModel::new(), |model, body| {
            model.call("api_o", json!({"body": body})).say("Next.")
        });
        let toolset = api.deferred(deferred).load().await.unwrap();
        let agent = Agent::builder(model).toolset(toolset).build().unwrap();
        for _ in 0..N {
            agent.run("Go").await.unwrap();
        }
        let sent = server.probes();
        verdicts.push(bodies.each_ref().map(|body| sent.iter().any(|it| it.body == *body)));
    }
    assert_eq!(verdicts[0], verdicts[1]);
    verdicts[0]
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_is_checked_at_every_depth() {
    let tree = "
  Root:
    type: object
    properties:
      size: {type: integer}
      twigs: {type: array, items: {$ref: '#/components/schemas/Root'}}";
    let deep = |size: Value| json!({"twigs": [{"twigs": [{"twigs": [{"size": size}]}]}]});
    assert_eq!(accepted(tree, [deep(json!(1)), deep(json!("big"))]).await, [true, false]);
}

#[tokio::test]
async fn a_type_and_its_subtypes_may_refer_to_each_other() {
    let pets = "
  Root:
    required: [kind]
    oneOf: [{$ref: '#/components/schemas/Cat'}, {$ref: '#/components/schemas/A~1dog%20x'}]
    properties: {friend: {$ref: '#/components/schemas/Cat'}, odd: {$ref: '#/components/schemas/Loop'}}
  Cat: {allOf: [{$ref: '#/components/schemas/Root'}, {properties: {lives: {maximum: 9}}}]}
  A/dog x: {allOf: [{$ref: '#/components/schemas/Root'}, {required: [bark]}]}
  Loop: {$ref: '#/components/schemas/Loop'}";
    let bodies = [
        json!({"kind": "dog", "bark": 1, "odd": 1, "friend": {"kind": "cat"}}),
        json!({"kind": "cat", "lives": 10}),
        json!({"kind": "cat", "friend": {}}),
    ];
    assert_eq!(accepted(pets, bodies).await, [true, false, false]);
}

#[tokio::test]
async fn the_keywords_of_both_versions_keep_their_meaning() {
    let order = "
  Root:
    required: [id, id]
    properties:
      id: {type: string, readOnly: true}
      old: {type: string, enum: [NO, 0123, 7], nullable: true}
      new: {type: [string, 'null'], const: x}
      price: {type: number, minimum: 0, exclusiveMinimum: true, required: true}
      note: {$ref: '#/components/schemas/Note', nullable: true}
      day: {type: string, format: date-time, maxLength: '10'}
      far: {$ref: 'other.yaml#/Far'}
      sloppy: {type: text, maxLength: many, enum: []}
  Note: {type: object, properties: {a: {}}, additionalProperties: false}";
    let bodies = [
        json!({"old": null, "new": "x", "price": 0.5, "note": null, "far": 1, "sloppy": 1}),
        json!({"old": "NO", "day": "2024-05-01"}),
        json!({"old": "0123"}),
        json!({"old": "7"}),
        json!({"old": "8"}),
        json!({"new": "y"}),
        json!({"price": 0}),
        json!({"day": "the first of May"}),
        json!({"note": {"b": 1}}),
    ];
    let verdicts = accepted(order, bodies).await;
    assert_eq!((&verdicts[..4], &verdicts[4..]), (&[true; 4][..], &[false; 5][..]));
}

#[tokio::test]
async fn a_pattern_that_cannot_be_read_is_left_to_the_server() {
    let named = "  Root: {properties: {a: {pattern: '(?<'}, b: {type: integer}}}";
    assert_eq!(accepted(named, [json!({"a": "x"}), json!({"b": "x"})]).await, [true, false]);
}

#[tokio::test]
async fn references_that_multiply_make_a_schema_of_bounded_size() {
    let level = |n: usize| {
        let next = format!("{{$ref: '#/components/schemas/Root{}'}}", "x".repeat(n + 1));
        format!("  Root{}: {{allOf: [{next}, {next}, {next}]}}\n", "x".repeat(n))
    };
    assert_eq!(accepted(&(0..60).map(level).collect::<String>(), [json!({})]).await, [true]);
}
