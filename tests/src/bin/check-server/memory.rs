//! Fills a server with sessions that hold much, and reads the memory of it and of its workers.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use adk_tests::{
    server::{Reply, Request, Server},
    serving::{Client, Replica},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::{Checked, ensure};

const MB: u64 = 1_000_000;
const PICTURES: usize = 64;
const PICTURE_BYTES: usize = 8_000_000;
const PICTURES_LIMIT: u64 = 300 * MB;

const STATES: usize = 5;
/// The loop makes the snippet slow enough for the state to be dumped, which is when memory peaks.
const STATE: &str = "rows = [str(i % 10) * 1000 for i in range(100000)]\n\
    for i in range(1000000):\n    pass\nlen(rows)";

const ROUNDS: usize = 5;

pub(crate) async fn run() -> Checked {
    let peaks = [pictures(false).await?, pictures(true).await?];
    states().await?;
    for sessions in [16, 17, 64, 128] {
        rotation(sessions).await?;
    }
    ensure(peaks.iter().all(|peak| *peak < PICTURES_LIMIT), "the pictures took 300 MB or more")
}

struct Subject {
    server: Replica,
    client: Client,
    _model: Server,
    _folder: TempDir,
}

/// A message that begins with `>>> ` is run as Python.
fn script(request: &Request) -> Reply {
    match request.last_text().strip_prefix(">>> ").filter(|_| request.last_role() == "user") {
        Some(code) => Reply::call("execute_code", json!({"code": code})),
        None => Reply::text("Done."),
    }
}

fn path(session: usize) -> String {
    format!("/apps/assistant/users/u/sessions/s{session}")
}

impl Subject {
    async fn start() -> Checked<Self> {
        let (model, folder) = (Server::answering(script), tempfile::tempdir()?);
        let config = format!("model.base_url = {:?}\nsession.store = 'db'", model.url());
        let server = Replica::start(&mut Replica::command(folder.path(), &config)?).await?;
        Ok(Self { client: server.client(), server, _model: model, _folder: folder })
    }

    async fn turn(&self, session: usize, body: &Value) -> Checked<Value> {
        self.client
            .fetch("POST", &format!("{}/turns", path(session)), body)
            .await
            .map_err(Into::into)
    }

    async fn python(&self, session: usize, code: &str, expected: usize) -> Checked {
        let events = self.turn(session, &json!({"text": format!(">>> {code}")})).await?;
        let mut events = events.as_array().into_iter().flatten();
        let receipt = events.find(|event| event["type"] == "receipt").ok_or("no code ran")?;
        ensure(receipt["result"]["content"]["result"] == expected, receipt.to_string())
    }

    /// Does the work, deletes its sessions, and prints the memory. Returns the peak.
    async fn measure(&self, sessions: usize, work: impl Future<Output = Checked>) -> Checked<u64> {
        let sampled = Cell::new(0);
        let sample = async {
            while let Ok(now) = self.server.memory() {
                sampled.update(|peak| peak.max(now));
                sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            done = work => done?,
            () = sample => return Err("the server has ended".into()),
        }
        let (peak, held) = (sampled.get().max(self.server.peak_memory()?), self.server.memory()?);
        for session in 0..sessions {
            self.client.fetch("DELETE", &path(session), &Value::Null).await?;
        }
        sleep(Duration::from_millis(500)).await;
        let (held, left) = (held / MB, self.server.memory()? / MB);
        println!("  peak {} MB, afterwards {held} MB, once deleted {left} MB", peak / MB);
        Ok(peak)
    }
}

/// A picture is either a file of the session, or a part of a message as tools and imports make it.
async fn pictures(is_inline: bool) -> Checked<u64> {
    let form = if is_inline { "inside a message" } else { "as a file" };
    println!("{PICTURES} sessions, each with a picture of 8 MB {form}");
    let mut picture = vec![0; PICTURE_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut picture);
    picture[..8].copy_from_slice(b"\x89PNG\r\n\x1a\n");
    let (subject, data) = (Subject::start().await?, STANDARD.encode(picture));
    let work = async {
        for session in 0..PICTURES {
            let mut turn = json!({"text": "What is this?"});
            if is_inline {
                let part = json!({"inlineData": {"mimeType": "image/png", "data": data}});
                let event = json!({"author": "user", "content": {"parts": [part]}});
                let body = json!({"sessionId": format!("s{session}"), "events": [event]});
                subject.client.fetch("POST", "/apps/assistant/users/u/sessions", &body).await?;
            } else {
                turn["files"] = json!([{"name": "picture.png", "base64": data}]);
            }
            subject.turn(session, &turn).await?;
        }
        Ok(())
    };
    subject.measure(PICTURES, work).await
}

async fn states() -> Checked {
    println!("{STATES} sessions, each with 100 MB of Python state, in two rounds");
    let subject = Subject::start().await?;
    let work = async {
        for code in [STATE, "len(rows)"] {
            for session in 0..STATES {
                subject.python(session, code, 100_000).await?;
            }
        }
        Ok(())
    };
    subject.measure(STATES, work).await.map(drop)
}

async fn rotation(sessions: usize) -> Checked {
    let subject = Subject::start().await?;
    for session in 0..sessions {
        subject.python(session, "n = 0\nn", 0).await?;
    }
    let began = Instant::now();
    for round in 1..=ROUNDS {
        for session in 0..sessions {
            subject.python(session, "n += 1\nn", round).await?;
        }
    }
    let mean = began.elapsed() / (ROUNDS * sessions) as u32;
    let (workers, held) = (subject.server.children()?.len(), subject.server.memory()? / MB);
    println!(
        "{sessions} Python sessions in rotation: {mean:.1?} a turn, {workers} workers, {held} MB"
    );
    Ok(())
}
