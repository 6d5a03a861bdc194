//! The client that the official MCP conformance suite runs: `mcp_client URL`.
//!
//! It plays a person at the real `adk`. The model calls each tool once, and the person logs in when
//! told to and accepts each form as it stands.

use adk_tests::{
    home::Home,
    server::{Reply, Request, Server},
    serving::Replica,
};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

/// How often the person logs in before giving up. `adk` never does so by itself.
const MOST_LOGINS: usize = 3;

fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("the server's URL is needed")?;
    let given = std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into());
    let given: Value = serde_json::from_str(&given)?;
    let mut oauth = json!({"clientId": given["client_id"], "clientSecret": given["client_secret"]});
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default();
    if scenario == "auth/basic-cimd" {
        // The suite expects this id. Nobody fetches it.
        oauth["clientId"] = "https://conformance-test.local/client-metadata.json".into();
    }

    let model = Server::answering(call_each_tool);
    let settings = "[agent]\nmcp_config = ['~/mcp.json']\n[code]\nexecutor = 'none'\n\
                    [mcp.s]\noptional = false\napprove_effects = false";
    let home = Home::with_model(&model.url(), settings);
    home.write("mcp.json", json!({"mcpServers": {"s": {"url": url, "oauth": oauth}}}).to_string());

    if scenario.starts_with("elicitation") {
        return tokio::runtime::Runtime::new()?.block_on(answer_in_a_server(&home));
    }
    for logins in 0.. {
        let finished = home.adk(&["run", "--json", "Go."]);
        eprintln!("{}{}", finished.stdout, finished.stderr);
        if !(finished.stdout + &finished.stderr).contains("adk mcp login s") {
            ensure!(finished.code == Some(0), "the run failed");
            return Ok(());
        }
        if logins == MOST_LOGINS {
            break;
        }
        log_in(&home)?;
    }
    bail!("the server still wants a login")
}

fn call_each_tool(request: &Request) -> Reply {
    let tools = request.body["tools"].as_array().filter(|_| request.last_role() == "user");
    let Some(tools) = tools.filter(|tools| !tools.is_empty()) else { return Reply::text("Done.") };
    Reply::calls(tools.iter().map(|tool| {
        let fields = tool["function"]["parameters"]["properties"].as_object().into_iter().flatten();
        let sample = |field: &Value| if field["type"] == "number" { json!(2) } else { json!("a") };
        let arguments: Map<_, _> = fields.map(|(name, it)| (name.clone(), sample(it))).collect();
        (tool["function"]["name"].as_str().unwrap_or_default(), arguments.into())
    }))
}

/// `adk run` ends at a question, and the suite counts the call that it leaves open as a failure.
async fn answer_in_a_server(home: &Home) -> Result<()> {
    let serve = home.command(&["serve", "--app", "a", "--listen", "127.0.0.1:0"]);
    let replica = Replica::start(tokio::process::Command::from(serve).kill_on_drop(true)).await?;
    let (client, session) = (replica.client(), "/apps/a/users/u/sessions/s");
    let post = async |route: &str, body: Value| {
        client.send("POST", &format!("{session}/{route}"), &body).await?.text().await?;
        let events = client.fetch("GET", &format!("{session}/events"), &Value::Null).await?;
        events.as_array().and_then(|events| events.last().cloned()).context("there is no event")
    };
    let paused = post("turns", json!({"text": "Go."})).await?;
    let answer = json!({"call": paused["waiting"][0]["call"]["id"], "answer": {}});
    let ending = post("answer", answer).await?;
    ensure!(ending["status"] == "completed", "the turn ended so: {ending}");
    Ok(())
}

fn log_in(home: &Home) -> Result<()> {
    let finished = home.log_in(&["mcp", "login", "s"]);
    ensure!(finished.code == Some(0), "{}", finished.stderr);
    Ok(())
}
