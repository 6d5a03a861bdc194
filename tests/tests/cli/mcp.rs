//! What an MCP server does beyond answering calls.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use adk_tests::home::program;
use serde_json::Value;

use crate::*;

/// Makes a home in which the scripted MCP server, `s`, offers the tool `a`.
fn scripted(replies: impl IntoIterator<Item = Reply>, mut script: Value) -> (Server, Home) {
    let mcp = program("scripted-mcp-server");
    let (server, home) = setup(replies, &format!("[mcp.s]\ncommand = [{mcp:?}, '~/']"));
    script["pages"] = json!([[{"name": "a"}]]);
    home.write("script.json", script.to_string());
    (server, home)
}

fn act(what: &str) -> Reply {
    Reply::call("s_a", json!({"do": what}))
}

#[test]
fn the_model_gets_the_servers_instructions_and_the_tool_that_it_unlocks() {
    let size = json!({"type": "integer", "minimum": 0, "exclusiveMinimum": true});
    let unlocked = json!({"name": "b", "inputSchema": {"properties": {"size": size}}});
    let script = json!({"instructions": "Unlock first.", "unlocked": [[unlocked]]});
    let replies = [act("unlock"), Reply::call("s_b", json!({"size": 1})), Reply::text(".")];
    let (server, home) = scripted(replies, script);

    home.adk(&["run", "Go"]).exits(0);

    assert_has(server.requests()[0].messages()[0]["content"].as_str().unwrap(), "\nUnlock first.");
    assert_eq!(server.requests()[1].tool_names(), ["execute_code", "s_b"]);
    assert_eq!(told(&server), "b");
}

#[test]
fn progress_is_shown_while_the_call_runs() {
    for (flags, shown) in [(&[][..], "… 1/4 Indexing"), (&["--json"], r#""text":"1/4 Indexing""#)]
    {
        let (_server, home) = scripted([act("progress")], json!({}));
        let mut adk = home.start(&[&["run", "Go"], flags].concat());
        let output: Box<dyn std::io::Read> = match flags {
            [] => Box::new(adk.stderr.take().unwrap()),
            _ => Box::new(adk.stdout.take().unwrap()),
        };
        let is_shown = BufReader::new(output).lines().any(|line| line.unwrap().contains(shown));
        adk.kill().and_then(|()| adk.wait()).unwrap();
        assert!(is_shown);
    }
}

#[test]
fn a_server_that_wants_a_login_names_the_command_and_works_after_it() {
    let (server, home) = scripted([act(""), Reply::text(".")], json!({"oauth": {}}));
    let mut mcp = Command::new(program("scripted-mcp-server"));
    let mut mcp = mcp.arg(home.path("")).arg("http").stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(mcp.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let config = format!(
        "[model]\nbase_url = {:?}\n[mcp.s]\nurl = 'http://127.0.0.1:{port}/mcp'",
        server.url()
    );
    home.write(".config/adk/config.toml", config);

    let before = home.adk(&["run", "Go"]);
    let login = home.log_in(&["mcp", "login", "s"]);
    let after = home.adk(&["run", "-vv", "Go"]);
    let logout = home.adk(&["mcp", "logout", "s"]);
    let at_last = home.adk(&["run", "Go"]);
    mcp.kill().and_then(|()| mcp.wait()).unwrap();

    assert_one_error(before, 1, &["401", "run `adk mcp login s`"]);
    assert!(![login.exits(0), after.exits(0)].iter().any(|it| it.stderr.contains("canary")));
    assert_eq!(told(&server), "a");
    assert_has(&logout.exits(0).stderr, "Logged out of s.");
    assert_one_error(at_last, 1, &["run `adk mcp login s`"]);
    assert_one_error(home.adk(&["mcp", "login", "t"]), 2, &[r#"no MCP server "t" among ["s"]"#]);
}
