//! A small MCP server on standard input and output, whose effects can be counted.
//!
//! `mail_server OUTBOX [DELAY_MS]`
//!
//! `send {to}` appends the address to `OUTBOX` as one line, waits `DELAY_MS`, and then answers. So
//! a test that sees the line knows that the effect has happened and that its result is on the way.
//! For the addresses `is-error` and `bad-result` it then fails, as the official SDKs do when a
//! handler's result is invalid. For `odd-key` its result has a key that the JSON library reserves.
//! For an address that begins with `file:`, it has the bytes `sent` as a resource of that address.
//! `search {query?}` lists the addresses that contain `query`, and changes nothing.
//!
//! While the server lives it shares a lock on `OUTBOX.lock`, so a test can wait until it is gone.

use std::{
    error::Error,
    fs::{self, OpenOptions},
    io::{self, Write},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let outbox = arguments.next().ok_or("usage: mail_server OUTBOX [DELAY_MS]")?;
    let delay = Duration::from_millis(arguments.next().map_or(Ok(0), |ms| ms.parse())?);
    let alive = OpenOptions::new().create(true).append(true).open(format!("{outbox}.lock"))?;
    alive.lock_shared()?;

    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let reply = match answer(&request, &outbox, delay)? {
            Some(_) if request["params"]["arguments"]["to"] == "bad-result" => {
                let error = json!({"code": -32602, "message": "the result is invalid"});
                json!({"jsonrpc": "2.0", "id": id, "error": error})
            }
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => {
                let error = json!({"code": -32601, "message": "no such method or tool"});
                json!({"jsonrpc": "2.0", "id": id, "error": error})
            }
        };
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}

fn answer(request: &Value, outbox: &str, delay: Duration) -> io::Result<Option<Value>> {
    let params = &request["params"];
    let argument = |name: &str| params["arguments"][name].as_str().unwrap_or_default();
    let text = |text: String| json!({"content": [{"type": "text", "text": text}]});

    Ok(Some(match (request["method"].as_str(), params["name"].as_str()) {
        (Some("initialize"), _) => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mail", "version": "1"},
        }),
        (Some("ping"), _) => json!({}),
        (Some("tools/list"), _) => tools(),
        (Some("tools/call"), Some("send")) => {
            let mut file = OpenOptions::new().create(true).append(true).open(outbox)?;
            file.write_all(format!("{}\n", argument("to").escape_debug()).as_bytes())?;
            thread::sleep(delay);
            let mut result = text(format!("sent to {}", argument("to")));
            result["isError"] = (argument("to") == "is-error").into();
            if argument("to") == "odd-key" {
                result["structuredContent"] = json!({"$serde_json::private::RawValue": "x y"});
            }
            if argument("to").starts_with("file:") {
                let resource = json!({"uri": argument("to"), "blob": "c2VudA=="});
                result["content"] = json!([{"type": "resource", "resource": resource}]);
            }
            result
        }
        (Some("tools/call"), Some("search")) => {
            let sent = fs::read_to_string(outbox).unwrap_or_default();
            let found: Vec<_> = sent.lines().filter(|to| to.contains(argument("query"))).collect();
            text(json!(found).to_string())
        }
        _ => return Ok(None),
    }))
}

fn tools() -> Value {
    json!({"tools": [
        {
            "name": "send",
            "description": "Sends a message.",
            "inputSchema": {
                "type": "object",
                "properties": {"to": {"type": "string"}},
                "required": ["to"],
            },
        },
        {
            "name": "search",
            "description": "Lists the addresses that messages were sent to.",
            "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}},
            "annotations": {"readOnlyHint": true},
        },
    ]})
}
