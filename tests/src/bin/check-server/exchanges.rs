//! Replays exchanges that were recorded from Google ADK's `api_server`, and compares each status,
//! content type and shape.

use std::{collections::BTreeSet, fs, path::Path};

use adk_tests::{
    server::{Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};

use crate::{Checked, ensure};

pub(crate) async fn run(data: &Path) -> Checked {
    let recorded = fs::read(data.join("google-adk/api-exchanges.json"))?;
    let recorded: Vec<Value> = serde_json::from_slice(&recorded)?;
    let ok = || Reply::text("ok");
    let lookup = Reply::call("lookup", json!({"key": "k"}));
    let good = Server::start([ok(), lookup, Reply::text(" w000 w001 w002"), ok(), ok()]);
    let bad = Server::answering(|_| Reply::error(500, "boom"));
    let folder = tempfile::tempdir()?;
    let start = async |app: &str, model: &Server| {
        let config = format!("model.base_url = {:?}\nsession.store = 'db'", model.url());
        let mut command = Replica::command(folder.path(), &config)?;
        Replica::start(command.args(["--app", app, "--model", "mock"])).await
    };
    let (good, bad) = (start("demo", &good).await?, start("bad", &bad).await?);

    let mut matching = 0;
    for exchange in &recorded {
        let field = |name| exchange[name].as_str().unwrap_or_default();
        let (method, path, body) = (field("method"), field("path"), &exchange["body"]);
        let replica = if path.contains("/bad/") || body["appName"] == "bad" { &bad } else { &good };
        let response = replica.client().send(method, path, body).await?;
        let (status, kind) = (json!(response.status), json!(response.header("content-type")));
        let ours = shape(&status, &kind, &response.text().await?);
        let theirs = shape(&exchange["status"], &exchange["content_type"], field("response"));
        matching += usize::from(ours == theirs);
        for (sign, has, lacks) in [('-', &theirs, &ours), ('+', &ours, &theirs)] {
            has.difference(lacks).for_each(|fact| println!("  {method} {path}: {sign} {fact}"));
        }
    }
    println!("api_server exchanges: {matching} of {} match", recorded.len());
    ensure(matching > 0 && matching == recorded.len(), "the replay failed")
}

/// Lists the path and type of every value. Pieces of a text are compared without their number.
/// Pieces of a call are left out, since we send each call whole.
fn shape(status: &Value, kind: &Value, body: &str) -> BTreeSet<String> {
    let mut facts = BTreeSet::from([format!("{status} {kind}")]);
    let events = body.lines().filter_map(|line| line.strip_prefix("data: "));
    let (pieces, whole): (Vec<Value>, Vec<Value>) = events
        .chain([body])
        .filter_map(|text| serde_json::from_str(text).ok())
        .partition(|event: &Value| event["partial"] == true);
    for piece in pieces.iter().filter(|piece| piece["content"]["parts"][0]["text"].is_string()) {
        describe("piece", piece, &mut facts);
    }
    describe("whole", &Value::Array(whole), &mut facts);
    facts
}

fn describe(path: &str, value: &Value, facts: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(fields) => {
            // What a response holds is the tool's own affair.
            for (name, value) in fields.iter().filter(|_| !path.ends_with(".response")) {
                describe(&format!("{path}.{name}"), value, facts);
            }
            "an object"
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let index = if item.is_object() || item.is_array() { index } else { 0 };
                describe(&format!("{path}[{index}]"), item, facts);
            }
            "an array"
        }
        Value::String(_) => "a string",
        Value::Number(_) => "a number",
        Value::Bool(true) => "true",
        Value::Bool(false) => "false",
        Value::Null => "null",
    };
    facts.insert(format!("{path} is {kind}"));
}
