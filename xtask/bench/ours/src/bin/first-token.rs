//! A chat of 30 turns with tools, on a real llama-server: `first-token URL`.
//!
//! A relay between the kit and the server notes when each chat request has gone out and when its
//! first token has come back. All else before the caller's first delta is the kit's, counting too.
//! It also notes how much of that the server took to count.

use std::{
    env,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use adk_core::{EventKind, model::Settings};
use adk_model::Route;
use adk_runner::RunEvent;
use adk_session::SqliteStore;
use anyhow::{Context, Result};
use futures_util::StreamExt;
use reqwest::Url;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use workload::{chat, ms};

const TURNS: usize = 30;
const REPLY_TOKENS: u64 = 60;

/// The first chat request since these were last cleared.
#[derive(Default)]
struct Marks {
    asked: Option<Instant>,
    answered: Option<Instant>,
    /// When the request before it went out, while that has no answer.
    count_asked: Option<Instant>,
    /// The server's time for the requests before it.
    counting: Duration,
}

impl Marks {
    fn note_request(&mut self, bytes: &[u8]) {
        if String::from_utf8_lossy(bytes).contains("/chat/completions HTTP/") {
            self.asked.get_or_insert_with(Instant::now);
        } else if self.asked.is_none() {
            self.count_asked = Some(Instant::now());
        }
    }

    fn note_answer(&mut self, bytes: &[u8]) {
        if let Some(asked) = self.count_asked.take() {
            self.counting += asked.elapsed();
        } else if has_token(&String::from_utf8_lossy(bytes)) {
            self.answered.get_or_insert_with(Instant::now);
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut url = Url::parse(&env::args().nth(1).context("give a URL")?)?;
    let server = url.socket_addrs(|| None)?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    url = Url::parse(&format!("http://{}{}", listener.local_addr()?, url.path()))?;
    let marks = Arc::new(Mutex::new(Marks::default()));
    let shared = marks.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(&server[..]).await?;
            tokio::spawn(relay(client, server, shared.clone()));
        }
        anyhow::Ok(())
    });

    let folder = tempfile::tempdir()?;
    let store = SqliteStore::open(folder.path().join("sessions.sqlite3")).await?;
    let settings = Settings::default().temperature(0.0).max_output_tokens(REPLY_TOKENS);
    let agent = ours::agent(Route::local(url, "").build()?).settings(settings).store(store);
    let session = agent.build()?.session("chat");
    let (mut added, mut own) = (Vec::new(), Vec::new());
    let (mut prompt, mut cached, mut calls, mut summaries) = (0, 0, 0, 0);
    for turn in 0..TURNS {
        *marks.lock().unwrap() = Marks::default();
        let (began, mut run, mut first) = (Instant::now(), session.run(chat::question(turn)), None);
        while let Some(event) = run.next().await {
            match event? {
                RunEvent::Delta { .. } => drop(first.get_or_insert_with(Instant::now)),
                RunEvent::Event(event) => {
                    let usage = match &event.kind {
                        EventKind::Reply(reply) => {
                            calls += reply.message.calls().count();
                            reply.usage
                        }
                        EventKind::Summarised(summary) => {
                            summaries += 1;
                            summary.usage
                        }
                        _ => continue,
                    };
                    let usage = usage.context("the server reported no usage")?;
                    prompt += usage.input_tokens;
                    cached += usage.cached_tokens;
                }
                _ => {}
            }
        }
        let marks = marks.lock().unwrap();
        let waited = marks.answered.zip(marks.asked).context("the relay saw no reply")?;
        added.push((first.context("there was no delta")? - began) - (waited.0 - waited.1));
        own.push(added[turn] - marks.counting);
        let (added, own) = (ms(added[turn]), ms(own[turn]));
        eprintln!("turn {turn}: {added:.2} ms, or {own:.2} ms; {cached} of {prompt} tokens cached");
    }
    report("With the server's counting", &mut added);
    report("Without it", &mut own);
    let share = 100.0 * cached as f64 / prompt as f64;
    println!("{share:.1}% of {prompt} prompt tokens came from the cache.");
    println!("There were {calls} calls and {summaries} summaries.");
    Ok(())
}

/// The first turn also asks the server for its context and its way of counting.
fn report(how: &str, added: &mut [Duration]) {
    let (first, later) = added.split_at_mut(1);
    later.sort();
    let (median, most) = (ms(later[later.len() / 2]), ms(later[later.len() - 1]));
    println!("{how}, the kit added {:.2} ms to the first turn.", ms(first[0]));
    println!("It added a median of {median:.2} ms to the others, and at most {most:.2} ms.");
}

async fn relay(
    mut client: TcpStream,
    mut server: TcpStream,
    marks: Arc<Mutex<Marks>>,
) -> Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            read = client.read(&mut up) => {
                let bytes = &up[..read?];
                if bytes.is_empty() {
                    return Ok(());
                }
                // The write wakes the server, which may take this core before the write returns.
                marks.lock().unwrap().note_request(bytes);
                server.write_all(bytes).await?;
            }
            read = server.read(&mut down) => {
                let bytes = &down[..read?];
                if bytes.is_empty() {
                    return Ok(());
                }
                marks.lock().unwrap().note_answer(bytes);
                client.write_all(bytes).await?;
            }
        }
    }
}

/// The server's first event names only the role.
fn has_token(events: &str) -> bool {
    events.contains(r#""delta":{"content":""#) || events.contains(r#""tool_calls":["#)
}
