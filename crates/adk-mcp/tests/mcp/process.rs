use std::{fs, process::Stdio};

use serde_json::json;
use tokio::process::Command;

use crate::fixture::*;

/// Returns the state, parent and group of a process, unless it has ended.
fn status(pid: u64) -> Option<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').take(3).map(String::from).collect();
    (fields[0] != "Z").then_some(fields)
}

#[tokio::test]
async fn a_child_gets_only_the_variables_named_for_it() {
    // Cargo sets both variables for a test, so one can serve as the canary.
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    let script = Script::offering(&["a"]);
    let settings = script.stdio().pass_env(["CARGO_PKG_NAME"]).env("MODE", "test");
    let tool = first_tool(settings.cwd(script.path())).await;
    let report = call(&tool, json!({"do": "environment"})).await.unwrap().content;

    let usual = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"];
    let mut variables = report["variables"].as_object().unwrap().clone();
    variables.retain(|name, _| !usual.contains(&&**name));
    assert_eq!(json!(variables), json!({"CARGO_PKG_NAME": "adk-mcp", "MODE": "test"}));
    assert_eq!(report["directory"], json!(script.path().canonicalize().unwrap()));
}

#[tokio::test]
async fn a_child_is_outside_the_hosts_group_and_ends_with_its_offspring_when_dropped() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio()).await;
    let output = call(&tool, json!({"do": "spawn"})).await.unwrap();
    let pids =
        [script.received("initialize")[0], output.content.as_str().unwrap().parse().unwrap()];
    let own_group = status(std::process::id().into()).unwrap().remove(2);
    assert!(pids.iter().all(|pid| status(*pid).unwrap()[2] != own_group));

    drop(tool);
    eventually("both ended", async || pids.iter().all(|pid| status(*pid).is_none())).await;
}

#[tokio::test]
async fn a_stubborn_server_behind_a_launcher_ends_when_its_host_exits_or_is_killed() {
    for killed in [true, false] {
        let script = Script::new(json!({"pages": [[]], "ignore_end_of_input": true}));
        let mut host = Command::new(SERVER);
        host.arg(script.path()).arg("host").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut host = host.kill_on_drop(true).spawn().unwrap();
        assert_eq!(first_line(&mut host).await, "ready");
        let server = script.received("initialize")[0];
        assert!(status(server).is_some(), "it must outlive the thread that started it");

        if killed {
            host.start_kill().unwrap();
        }
        assert_eq!(host.wait().await.unwrap().success(), !killed);
        eventually("the server ended", async || status(server).is_none()).await;
    }
}
