use std::{sync::Arc, time::Duration};

use adk_core::{Effect, tool::wire_name};
use adk_mcp::{McpErrorKind, McpToolsetBuilder};
use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn every_page_is_listed_once_and_then_remembered() {
    let script = Script::new(json!({"pages": [[declare("a"), declare("b")], [], [declare("c")]]}));
    let toolset = script.stdio().build().unwrap();
    let (first, second) = (toolset.list().await.unwrap(), toolset.list().await.unwrap());
    assert_eq!(names(&first), ["s_a", "s_b", "s_c"]);
    assert!(first.iter().zip(&second).all(|(a, b)| Arc::ptr_eq(a, b)));
    assert_eq!(script.received("tools/list").len(), 3);
}

#[tokio::test]
async fn an_announced_change_replaces_only_the_tools_that_changed() {
    let script = Script::offering(&["same", "edited", "removed"]);
    let toolset = script.stdio().build().unwrap();
    let before = toolset.list().await.unwrap();
    let edited = json!({"name": "edited", "description": "New.", "inputSchema": {}});
    script.set(json!({"pages": [[declare("same"), edited, declare("added")]]}));
    call(&before[0], json!({"do": "announce"})).await.unwrap();

    let after = toolset.list().await.unwrap();
    assert_eq!(names(&after), ["s_same", "s_edited", "s_added"]);
    assert!(Arc::ptr_eq(&before[0], &after[0]));
    assert_eq!(after[1].spec().description, "New.");
}

#[tokio::test]
async fn a_malformed_tool_is_skipped_and_spares_the_others() {
    let script = Script::new(json!({"pages": [[
        {"name": "text", "inputSchema": "nonsense"},
        {"name": "none"},
        {"name": "array", "inputSchema": {"type": "array"}},
        {"name": "properties", "inputSchema": {"properties": 3}},
        {"inputSchema": {}},
        7,
        {"name": "good", "inputSchema": {}},
    ]]}));
    let tools = script.stdio().build().unwrap().list().await.unwrap();
    assert_eq!(names(&tools), ["s_good"]);
    assert_eq!(tools[0].spec().schema, json!({"type": "object", "properties": {}}));
}

#[tokio::test]
async fn names_are_made_safe_and_the_server_still_gets_its_own() {
    let long = ["x".repeat(100) + "a", "x".repeat(100) + "b"];
    let declared = ["files/read.all", "größe", &long[0], &long[1]];
    let script = Script::offering(&declared);
    let tools = script.stdio().build().unwrap().list().await.unwrap();
    assert_eq!(names(&tools)[..2], ["s_files_read_all", "s_gr__e"]);
    assert_ne!(tools[2].spec().name, tools[3].spec().name);
    for (tool, name) in tools.iter().zip(declared) {
        assert_eq!(wire_name(&tool.spec().name), tool.spec().name);
        assert_eq!(call(tool, json!({})).await.unwrap().content, name);
    }
}

#[tokio::test]
async fn a_collision_is_an_error_until_one_tool_is_hidden() {
    let script = Script::offering(&["a.b", "a_b", "c"]);
    let error = listing_error(script.stdio()).await.to_string();
    assert!(error.contains(r#""a.b" and "a_b" would both be named `s_a_b`"#), "{error}");
    let tools = script.stdio().except(["a.b"]).build().unwrap().list().await.unwrap();
    assert_eq!(names(&tools), ["s_a_b", "s_c"]);
    let tools = script.stdio().only(["c"]).build().unwrap().list().await.unwrap();
    assert_eq!(names(&tools), ["s_c"]);
}

#[tokio::test]
async fn hints_count_only_when_trusted_and_never_beat_the_settings() {
    use Effect::{Idempotent, Mutating, ReadOnly};
    let hinted =
        |name, hint: &str| json!({"name": name, "inputSchema": {}, "annotations": {hint: true}});
    let page = [hinted("a", "readOnlyHint"), hinted("b", "idempotentHint"), declare("c")];
    let script = Script::new(json!({"pages": [page]}));
    let effects = async |builder: McpToolsetBuilder| -> Vec<_> {
        let tools = builder.build().unwrap().list().await.unwrap();
        tools.iter().map(|tool| (tool.spec().effect, tool.spec().needs_approval)).collect()
    };

    assert_eq!(effects(script.stdio()).await, [(Mutating, false); 3]);
    assert_eq!(
        effects(script.stdio().trust_hints().effects_need_approval()).await,
        [(ReadOnly, false), (Idempotent, true), (Mutating, true)]
    );
    let settings = script.stdio().trust_hints().idempotent(["a"]).read_only(["c"]);
    assert_eq!(
        effects(settings.needs_approval(["c"])).await,
        [(Idempotent, false), (Idempotent, false), (ReadOnly, true)]
    );
}

#[tokio::test]
async fn a_misspelt_name_in_any_list_is_an_error() {
    let script = Script::offering(&["send"]);
    let typo = ["sned"];
    for builder in [
        script.stdio().needs_approval(typo),
        script.stdio().read_only(typo),
        script.stdio().idempotent(typo),
        script.stdio().only(typo),
        script.stdio().except(typo),
    ] {
        let toolset = builder.build().unwrap();
        for _ in 0..2 {
            let error = toolset.list().await.err().unwrap();
            assert_eq!(error.kind(), McpErrorKind::Configuration);
            let expected = r#""sned", which it does not offer; its tools are ["send"]"#;
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}

#[tokio::test]
async fn an_endless_listing_ends() {
    let big = json!({"name": "a", "description": "x".repeat(4 << 20), "inputSchema": {}});
    let script = Script::new(json!({"pages": [[big]], "endless": true}));
    let error = listing_error(script.stdio().connect_timeout(Duration::from_secs(600))).await;
    assert!(error.to_string().contains("more than 33554432 bytes"), "{error}");
}

#[tokio::test]
async fn a_server_without_sessions_is_discovered_and_asked_each_time() {
    let script = Script::new(json!({"pages": [[declare("a")]], "sessionless": true}));
    let toolset = script.stdio().build().unwrap();
    let tools = toolset.list().await.unwrap();
    assert_eq!(call(&tools[0], json!({})).await.unwrap().content, "a");
    script.set(json!({"pages": [[declare("b")]], "sessionless": true}));
    assert_eq!(names(&toolset.list().await.unwrap()), ["s_b"]);
}
