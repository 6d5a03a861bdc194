//! Holds many streaming runs on one server at once, and reads its peak memory.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use adk_tests::{
    server::{Reply, Server},
    serving::{Client, Replica},
};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::{Checked, ensure};

const RUNS: usize = 1_000;
const WORDS: usize = 200;
const PACE: Duration = Duration::from_millis(250);
const MEMORY_LIMIT: u64 = 300_000_000;

/// How many runs are between their first piece of text and their last.
#[derive(Default)]
struct Streaming {
    now: AtomicUsize,
    most: AtomicUsize,
}

pub(crate) async fn run() -> Checked {
    let text: Vec<_> = (0..WORDS).map(|word| format!("word{word}")).collect();
    let text = text.join(" ");
    let reply = Reply::text(&text).paced(PACE);
    let model = Server::answering(move |_| reply.clone());
    let folder = tempfile::tempdir()?;
    let config = format!("model.base_url = {:?}\nsession.store = 'db'", model.url());
    let replica = Replica::start(&mut Replica::command(folder.path(), &config)?).await?;
    let (client, idle) = (replica.client(), replica.peak_memory()?);

    let (began, streaming) = (Instant::now(), Streaming::default());
    let runs = try_join_all((0..RUNS).map(|run| stream(&client, run, &text, &streaming))).await;
    eprint!("{}", replica.log());
    let pieces: usize = runs?.into_iter().sum();
    let (most, peak) = (streaming.most.into_inner(), replica.peak_memory()?);
    println!("runs streaming at once: {most}");
    println!("pieces delivered: {pieces} in {:.0?}, every reply whole", began.elapsed());
    println!("peak resident memory: {} MB ({} MB idle)", peak / 1_000_000, idle / 1_000_000);
    ensure(most == RUNS, format!("only {most} of {RUNS} runs were streaming at once"))?;
    ensure(peak < MEMORY_LIMIT, "the server took 300 MB or more")
}

/// Makes a session, reads one run to its end, and returns how many pieces it had.
async fn stream(client: &Client, run: usize, text: &str, streaming: &Streaming) -> Checked<usize> {
    let path = format!("/apps/assistant/users/u{run}/sessions/s");
    ensure(client.send("POST", &path, &Value::Null).await?.status == 200, "no session was made")?;
    let message = json!({"role": "user", "parts": [{"text": "Count."}]});
    let body = json!({"userId": format!("u{run}"), "sessionId": "s", "newMessage": message, "streaming": true});
    let mut response = client.send("POST", "/run_sse", &body).await?;
    ensure(response.status == 200, format!("run {run} got the status {}", response.status))?;

    let (mut joined, mut pieces) = (String::new(), 0);
    while let Some(event) = response.event().await? {
        let said = event["content"]["parts"][0]["text"].as_str().unwrap_or_default();
        if event["partial"] != true {
            ensure(joined == text && said == text, format!("run {run} ended with {event}"))?;
            return Ok(pieces);
        }
        if pieces == 0 {
            streaming.most.fetch_max(streaming.now.fetch_add(1, Relaxed) + 1, Relaxed);
        }
        (joined, pieces) = (joined + said, pieces + 1);
        if joined == text {
            streaming.now.fetch_sub(1, Relaxed);
        }
    }
    Err(format!("run {run} had no reply").into())
}
