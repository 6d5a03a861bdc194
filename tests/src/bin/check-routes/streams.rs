//! Replays odd and recorded streams over a socket, cut in several ways.

use std::path::Path;

use adk_core::{Message, Model, ModelError, ModelRequest, ModelResponse, model::Finish};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::{Value, json};

use crate::{Checked, Tally, ensure, items, read, read_json, text};

/// The sizes of read that each stream is cut into, besides the way it came.
const READS: [usize; 5] = [usize::MAX, 1, 7, 61, 1024];

pub(crate) async fn run(data: &Path) -> Checked<Vec<Tally>> {
    let mut odd = Tally::new("stream cases");
    for case in items(&read_json(&data.join("stream-cases.json"))?) {
        let reads = items(&case["reads"]).iter().map(bytes).collect::<Checked<Vec<_>>>()?;
        odd.record(text(&case["name"]), replay(&Kind::CHAT, reads, &case["expect"]).await);
    }
    let mut tallies = vec![odd];
    let folders: [(_, &[Kind]); 4] = [
        ("chat", &Kind::CHAT),
        ("responses", &[Kind::Responses]),
        ("anthropic", &[Kind::Anthropic]),
        ("gemini", &[Kind::Gemini]),
    ];
    for (folder, kinds) in folders {
        let mut tally = Tally::new(format!("recorded {folder} streams"));
        let folder = data.join("recorded-streams").join(folder);
        let files = folder.read_dir().map_err(|e| format!("cannot list {}: {e}", folder.display()));
        let mut files: Vec<_> = files?.flatten().map(|entry| entry.path()).collect();
        files.sort();
        for file in files.iter().filter(|file| file.extension().is_some_and(|end| end == "sse")) {
            let (body, expected) = (read(file)?, read_json(&file.with_extension("json"))?);
            let lines = body.split_inclusive(|byte| *byte == b'\n').map(Vec::from).collect();
            tally.record(&file.display().to_string(), replay(kinds, lines, &expected).await);
        }
        tallies.push(tally);
    }
    Ok(tallies)
}

fn bytes(read: &Value) -> Checked<Vec<u8>> {
    let Some(hex) = read["hex"].as_str() else {
        return Ok(text(read).into());
    };
    let pairs = hex.as_bytes().chunks(2);
    pairs.map(|pair| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?)).collect()
}

async fn replay(kinds: &[Kind], reads: Vec<Vec<u8>>, expected: &Value) -> Checked {
    let server = Server::start([]);
    let whole = reads.concat();
    let cuts = READS.map(|size| (format!("reads of {size}"), Reply::reads(whole.chunks(size))));
    let cuts = [("its own reads".into(), Reply::reads(reads))].into_iter().chain(cuts);
    for ((cut, reply), kind) in cuts.zip(kinds.iter().cycle()) {
        server.push(reply);
        let route = kind.builder(&server.url(), "model").build()?;
        let result = route.respond(ModelRequest::new([Message::user("Hello")])).await;
        compare(result, expected).map_err(|error| format!("on {kind:?}, in {cut}, {error}"))?;
    }
    Ok(())
}

fn compare(result: Result<ModelResponse, ModelError>, expected: &Value) -> Checked {
    let response = match (result, expected["error"].as_str()) {
        (Ok(response), None) => response,
        // A route reports a cut reply by its finish, and the runner makes that the run's error.
        (Ok(response), Some("truncated")) if response.finish == Finish::Length => {
            return ensure(response.message.calls().next().is_none(), "a cut reply has calls");
        }
        (Err(error), Some(words)) if error.to_string().contains(words) => return Ok(()),
        (result, _) => return Err(format!("expected {expected}, but got {result:?}").into()),
    };
    let calls = response.message.calls().map(|call| {
        Ok(json!({"name": call.name, "arguments": serde_json::from_str::<Value>(&call.arguments)?}))
    });
    let calls = calls.collect::<Checked<Vec<_>>>()?;
    let finish = match text(&expected["finish"]) {
        _ if expected["truncated"] == true => Finish::Length,
        "content_filter" | "SAFETY" | "RECITATION" | "PROHIBITED_CONTENT" => Finish::ContentFilter,
        "refusal" => Finish::Refusal,
        _ => Finish::Stop,
    };
    let got = (response.message.text(), calls, response.finish);
    let wanted = (text(&expected["text"]).into(), items(&expected["calls"]).into(), finish);
    ensure(got == wanted, format!("expected {wanted:?}, but got {got:?}"))
}
