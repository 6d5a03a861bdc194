use std::{sync::Arc, time::Duration};

use adk_core::{Effect, Toolset, tool::wire_name};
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
async fn every_way_to_declare_no_arguments_is_taken() {
    let script = Script::new(json!({"pages": [[
        {"name": "a"},
        {"name": "b", "inputSchema": null, "description": null, "annotations": []},
        {"name": "c", "inputSchema": []},
        {"name": "d", "inputSchema": {"type": "OBJECT", "properties": null}},
        {"name": "e", "inputSchema": {"type": ["object", "null"], "properties": []}},
        {"name": "f", "input_schema": "{\"type\": \"object\"}"},
    ]]}));
    let tools = script.stdio().build().unwrap().list().await.unwrap();
    let schemas: Vec<_> = tools.iter().map(|tool| &tool.spec().schema).collect();
    assert_eq!(schemas, [&json!({"type": "object", "properties": {}}); 6]);
}

#[tokio::test]
async fn names_that_would_collide_are_told_apart() {
    let declared = ["查询天气", "发送邮件", "a.b", "a_b"];
    let script = Script::offering(&declared);
    let tools = script.stdio().build().unwrap().list().await.unwrap();
    assert_eq!(names(&tools).into_iter().collect::<std::collections::HashSet<_>>().len(), 4);
    assert_eq!((names(&tools)[3], &*tools[0].spec().description), ("s_a_b", "查询天气: "));
    for (tool, name) in tools.iter().zip(declared) {
        assert_eq!(wire_name(&tool.spec().name), tool.spec().name);
        assert_eq!(call(tool, json!({})).await.unwrap().content, name);
    }

    let reversed = Script::offering(&["发送邮件", "查询天气"]);
    let others = reversed.stdio().build().unwrap().list().await.unwrap();
    assert_eq!(names(&others), [names(&tools)[1], names(&tools)[0]]);
    let tools = script.stdio().only(["a.b", "a_b"]).except(["a_b"]).build().unwrap();
    assert_eq!(names(&tools.list().await.unwrap()), ["s_a_b"]);
}

#[tokio::test]
async fn a_cursor_that_brings_nothing_new_is_not_followed_for_long() {
    for (cursor, pages) in [("stuck", 2), ("endless", 21)] {
        let script =
            Script::new(json!({"pages": [[declare("a"), declare("b")]], "cursor": cursor}));
        assert_eq!(names(&script.stdio().build().unwrap().list().await.unwrap()), ["s_a", "s_b"]);
        assert_eq!(script.received("tools/list").len(), pages);
    }
}

#[tokio::test]
async fn a_change_that_is_announced_just_after_its_call_is_seen() {
    let unlocked = json!([[declare("a"), declare("b")]]);
    let script = Script::new(json!({"pages": [[declare("a")]], "unlocked": unlocked}));
    let toolset = script.stdio().build().unwrap();
    let (tools, before) = (toolset.list().await.unwrap(), toolset.revision());
    call(&tools[0], json!({"do": "unlock"})).await.unwrap();
    assert!(toolset.revision() > before);
    assert_eq!(names(&toolset.list().await.unwrap()), ["s_a", "s_b"]);
}

#[tokio::test]
async fn instructions_are_passed_on_as_the_servers_own_even_from_an_odd_greeting() {
    let greeting = json!({
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": true, "logging": [], "experimental": null},
        "serverInfo": {"name": "odd", "version": 1},
        "instructions": "Search before you send.\n",
    });
    let script =
        Script::new(json!({"pages": [[declare("a")]], "results": {"initialize": greeting}}));
    let toolset = script.stdio().build().unwrap();
    assert_eq!(names(&toolset.list().await.unwrap()), ["s_a"]);
    let expected =
        "The server whose tools begin with `s_` says this about them:\nSearch before you send.";
    assert_eq!(toolset.instructions().unwrap(), expected);
}

#[tokio::test]
async fn an_optional_server_that_fails_offers_nothing_and_is_tried_again_later() {
    let script = Script::new(json!({"results": {"tools/list": {}}}));
    let toolset = script.stdio().optional().build().unwrap();
    assert!(toolset.list().await.unwrap().is_empty());
    script.set(json!({"pages": [[declare("a")]]}));
    assert!(toolset.list().await.unwrap().is_empty());

    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(3600)).await;
    tokio::time::resume();
    assert_eq!(names(&toolset.list().await.unwrap()), ["s_a"]);
    let misspelt = listing_error(script.stdio().optional().needs_approval(["b"])).await;
    assert_eq!(misspelt.kind(), McpErrorKind::Configuration);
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
    let script = Script::new(json!({"pages": [[big]], "cursor": "endless", "fresh_names": true}));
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
