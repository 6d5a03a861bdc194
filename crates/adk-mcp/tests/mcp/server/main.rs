//! An MCP server that misbehaves on request: `scripted-mcp-server DIRECTORY [http [PORT]]`.
//!
//! It reads `script.json` in the directory for every message, and appends what it receives to
//! `log`. The script's `pages` are the tool listings, and its other keys switch faults on. What a
//! call does is chosen by its `do` argument.

mod http;
mod oauth;
mod questions;

use std::{
    error::Error,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::Path,
    process::{self, Command, Stdio},
    thread,
    time::Duration,
};

use adk_core::json::parse_json;
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let directory = Path::new(arguments.first().ok_or("a directory is needed")?);
    match arguments.get(1).map(String::as_str) {
        Some("http") => http::serve(directory, arguments.get(2).map_or(Ok(0), |p| p.parse())?)?,
        Some("host") => host(directory)?,
        _ => {
            for line in io::stdin().lines() {
                for message in answer(directory, &parse_json(line?)?)? {
                    io::stdout().write_all(&[&bytes(&message)[..], b"\n"].concat())?;
                }
            }
            if script(directory)?["ignore_end_of_input"] == true {
                thread::sleep(Duration::from_secs(120));
            }
        }
    }
    Ok(())
}

/// Plays a program that uses the crate, so that a test can kill it. The server is started from a
/// thread that then ends, behind a launcher, and with SIGTERM ignored.
fn host(directory: &Path) -> Result<(), Box<dyn Error>> {
    let (server, directory) = (std::env::current_exe()?, directory.to_owned());
    let launcher = ["sh", "-c", r#"trap '' TERM; "$0" "$1"; exit"#].map(Into::into);
    let command = launcher.into_iter().chain([server, directory]);
    let toolset = adk_mcp::McpToolset::stdio("s", command).build()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listed = thread::scope(|s| s.spawn(|| runtime.block_on(toolset.list()).map(drop)).join());
    listed.map_err(|_| "the listing panicked")??;
    println!("ready");
    io::stdin().read_line(&mut String::new())?;
    process::exit(0)
}

fn script(directory: &Path) -> io::Result<Value> {
    Ok(serde_json::from_slice(&fs::read(directory.join("script.json"))?)?)
}

/// A string is sent as it is, except that `¿` becomes a byte that is not UTF-8.
fn bytes(message: &Value) -> Vec<u8> {
    match message.as_str() {
        Some(raw) => raw.split('¿').map(str::as_bytes).collect::<Vec<_>>().join(&0xFF),
        None => message.to_string().into_bytes(),
    }
}

fn log(directory: &Path, method: &Value) -> io::Result<()> {
    let entry = json!({"pid": process::id(), "method": method});
    let mut log = OpenOptions::new().create(true).append(true).open(directory.join("log"))?;
    log.write_all(format!("{entry}\n").as_bytes())
}

/// Returns the messages to send in answer to one.
fn answer(directory: &Path, request: &Value) -> io::Result<Vec<Value>> {
    log(directory, &request["method"])?;
    let (script, params) = (script(directory)?, &request["params"]);
    let Some(id) = request.get("id") else { return Ok(Vec::new()) };
    if request.get("method").is_none() {
        return questions::answered(directory, request);
    }
    let result = |result: Value| vec![json!({"jsonrpc": "2.0", "id": id, "result": result})];
    let error = |error: Value| vec![json!({"jsonrpc": "2.0", "id": id, "error": error})];
    let sessionless = script["sessionless"] == true;

    Ok(match request["method"].as_str().unwrap_or_default() {
        method if script["ignore"] == method => Vec::new(),
        method if script["results"][method].is_object() => {
            result(script["results"][method].clone())
        }
        "initialize" if !sessionless => result(json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": true}},
            "serverInfo": {"name": "scripted", "version": "1"},
            "instructions": script["instructions"],
        })),
        "server/discover" if sessionless => result(json!({
            "resultType": "complete",
            "supportedVersions": ["2026-07-28"],
            "capabilities": {"tools": {}},
            "ttlMs": 0,
            "cacheScope": "private",
        })),
        "ping" if !sessionless => result(json!({})),
        "tools/list" if script["pages"].is_array() => {
            let page: usize = params["cursor"].as_str().and_then(|c| c.parse().ok()).unwrap_or(0);
            let mut listing = json!({"tools": script["pages"][page]});
            if script["cursor"] == "stuck" {
                listing["nextCursor"] = json!("0");
            } else if script["cursor"] == "endless" {
                listing =
                    json!({"tools": script["pages"][0], "nextCursor": (page + 1).to_string()});
                if script["fresh_names"] == true {
                    listing["tools"][0]["name"] = json!(format!("t{page}"));
                }
            } else if script["pages"].get(page + 1).is_some() {
                listing["nextCursor"] = json!((page + 1).to_string());
            }
            result(listing)
        }
        "tools/call" => {
            let arguments = &params["arguments"];
            let text = |text: String| result(json!({"content": [{"type": "text", "text": text}]}));
            match arguments["do"].as_str().unwrap_or_default() {
                "return" => result(arguments["result"].clone()),
                "fail" => error(arguments["error"].clone()),
                "ignore" => Vec::new(),
                "raw" => {
                    let raw = arguments["text"].as_str().unwrap_or_default();
                    vec![raw.replace("$ID", &id.to_string()).into()]
                }
                "hold" => questions::hold(id, arguments, &script),
                "give_up" => {
                    [questions::give_up(&arguments["result"]), text("done".into())].concat()
                }
                "require" => questions::require(directory, id, params)?,
                "progress" => {
                    let token = &params["_meta"]["progressToken"];
                    let params = json!({"progressToken": token, "progress": 1, "total": 4, "message": "Indexing"});
                    vec![
                        json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}),
                    ]
                }
                "unlock" => {
                    let mut unlocked = script.clone();
                    unlocked["pages"] = script["unlocked"].clone();
                    fs::write(directory.join("script.json"), unlocked.to_string())?;
                    println!("{}", text("unlocked".into())[0]);
                    thread::sleep(Duration::from_millis(50));
                    vec![json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})]
                }
                "die" => {
                    eprintln!("out of cheese");
                    process::exit(7)
                }
                "freeze" => loop {
                    thread::park();
                },
                "flood" => text("x".repeat(17 << 20)),
                "chatter" => {
                    eprintln!("{}", "noise ".repeat(100_000));
                    println!("this line is not JSON");
                    text("done".into())
                }
                "announce" => {
                    let method = "notifications/tools/list_changed";
                    [vec![json!({"jsonrpc": "2.0", "method": method})], text("done".into())]
                        .concat()
                }
                "environment" => {
                    let variables = std::env::vars().map(|(name, value)| (name, json!(value)));
                    let report = json!({
                        "variables": variables.collect::<Value>(),
                        "directory": std::env::current_dir()?,
                    });
                    result(json!({"content": [], "structuredContent": report}))
                }
                "spawn" => {
                    let mut sleep = Command::new("sleep");
                    sleep.arg("120").stdin(Stdio::null()).stdout(Stdio::null());
                    text(sleep.spawn()?.id().to_string())
                }
                _ => text(params["name"].as_str().unwrap_or_default().into()),
            }
        }
        _ => error(json!({"code": -32601, "message": "no such method"})),
    })
}
