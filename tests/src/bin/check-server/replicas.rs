//! Drives many sessions through two replicas, while one is killed and the database is restarted.
//!
//! The caller owns the database. It names it in `ADK_DB`, restarts it when this program prints the
//! line `restart the database`, and then answers with a line.

use std::{
    cell::{Cell, RefCell},
    fs,
    time::{Duration, Instant},
};

use adk_tests::{
    home::program,
    server::{Reply, Request, Server},
    serving::{Client, Replica},
};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::{process::Command, time::sleep};

use crate::{Checked, audit::Audit, ensure};

const SESSIONS: usize = 200;
const TURNS: usize = 5;

/// The mail server answers this long after its effect, so that the kill finds a call in flight.
const MAIL_DELAY_MS: &str = "40";

struct Fleet {
    replicas: RefCell<[Client; 2]>,
    acknowledged: Cell<usize>,
    broken: Cell<usize>,
    refused: Cell<usize>,
    denied: Cell<usize>,
}

pub(crate) async fn run() -> Checked {
    let model = Server::answering(script);
    let folder = tempfile::tempdir()?;
    let outbox = folder.path().join("outbox");
    let mail = json!([program("mail_server"), outbox, MAIL_DELAY_MS]);
    let config = format!("model.base_url = {:?}\nmcp.mail.command = {mail}", model.url());
    let mut command = Replica::command(folder.path(), &config)?;
    command.env("ADK_DB", std::env::var("ADK_DB")?);
    let (mut first, second) =
        (Replica::start(&mut command).await?, Replica::start(&mut command).await?);
    let fleet = Fleet {
        replicas: RefCell::new([first.client(), second.client()]),
        acknowledged: Cell::new(0),
        broken: Cell::new(0),
        refused: Cell::new(0),
        denied: Cell::new(0),
    };

    let began = Instant::now();
    let sessions = try_join_all((0..SESSIONS).map(|session| fleet.converse(session)));
    let (acknowledged, ()) = tokio::try_join!(sessions, fleet.disturb(&mut first, &mut command))?;
    println!("turns acknowledged: {} in {:.0?}", fleet.acknowledged.get(), began.elapsed());
    println!("requests sent again: {} broken, {} refused", fleet.broken.get(), fleet.refused.get());
    println!("retries of an uncertain effect that the gate held: {}", fleet.denied.get());
    ensure(fleet.broken.get() > 0, "the kill broke no request, so nothing was shown")?;

    let mut audit = Audit::new(&fs::read_to_string(outbox)?);
    for (session, turns) in acknowledged.iter().enumerate() {
        let path = format!("{}/events", path(session));
        let log = second.client().send("GET", &path, &Value::Null).await?.json().await?;
        audit.session(turns, log.as_array().ok_or("a log could not be read")?);
    }
    audit.report()
}

/// In each turn the model notes the turn in a Python list and sends one mail. If the mail fails or
/// is uncertain, it tries the same mail once more, as a careless model would.
fn script(request: &Request) -> Reply {
    let messages = request.messages();
    let text = |message: &Value| message["content"].as_str().unwrap_or_default().to_owned();
    let asks = |message: &Value| message["role"] == "user" && text(message).starts_with("mail-");
    let Some(start) = messages.iter().rposition(asks) else { return Reply::error(400, "no input") };
    let to = text(&messages[start]);
    let results = messages[start..].iter().filter(|message| message["role"] == "tool").count();
    let code =
        format!("try:\n    turns\nexcept NameError:\n    turns = []\nturns.append({to:?})\nturns");
    let reply = match results {
        0 => Reply::call("execute_code", json!({"code": code})),
        1 => Reply::call("mail_send", json!({"to": to})),
        2 if !request.last_text().contains("sent to") => {
            Reply::call("mail_send", json!({"to": to}))
        }
        _ => Reply::text("That is all that I was asked to do."),
    };
    reply.paced(Duration::from_millis(10))
}

fn path(session: usize) -> String {
    format!("/apps/assistant/users/u{session}/sessions/s")
}

impl Fleet {
    /// Returns the events with which each turn was acknowledged.
    async fn converse(&self, session: usize) -> Checked<Vec<Vec<Value>>> {
        let mut turns = Vec::new();
        for turn in 0..TURNS {
            turns.push(self.turn(session, turn).await?);
            self.acknowledged.update(|count| count + 1);
        }
        Ok(turns)
    }

    /// Sends one input, under one idempotency key, to each replica in turn until it has ended.
    async fn turn(&self, session: usize, turn: usize) -> Checked<Vec<Value>> {
        let input = format!("mail-{session}-{turn}");
        let mut waiting: Option<Value> = None;
        let mut attempt = session + turn;
        loop {
            attempt += 1;
            let client = self.replicas.borrow()[attempt % 2].with("idempotency-key", &input);
            let (route, body) = match waiting.take() {
                Some(call) => ("deny", json!({"call": call})),
                None => ("turns", json!({"text": input})),
            };
            let exchange = async {
                let response =
                    client.send("POST", &format!("{}/{route}", path(session)), &body).await?;
                Ok::<_, std::io::Error>((response.status, response.json().await?))
            };
            match exchange.await {
                Err(_) => self.broken.update(|count| count + 1),
                Ok((409 | 503, _)) => self.refused.update(|count| count + 1),
                Ok((200, _)) if route == "deny" => self.denied.update(|count| count + 1),
                Ok((200, Value::Array(events))) => {
                    let ending = events.last().ok_or("a run had no events")?;
                    match ending["status"].as_str() {
                        Some("completed" | "uncertain") => return Ok(events),
                        Some("waiting") => {
                            waiting = Some(ending["waiting"][0]["call"]["id"].clone())
                        }
                        _ => return Err(format!("{input} ended with {ending}").into()),
                    }
                }
                Ok((status, body)) => return Err(format!("{input} got {status}: {body}").into()),
            }
            sleep(Duration::from_millis(500)).await;
        }
    }

    async fn disturb(&self, victim: &mut Replica, command: &mut Command) -> Checked {
        let turns = SESSIONS * TURNS;
        self.reach(turns / 5).await;
        victim.kill().await?;
        println!("a replica was killed after {} turns", self.acknowledged.get());
        *victim = Replica::start(command).await?;
        self.replicas.borrow_mut()[0] = victim.client();

        self.reach(turns * 3 / 5).await;
        let before = self.acknowledged.get();
        println!("restart the database");
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().read_line(&mut String::new()));
        ensure(answer.await?? > 0, "the database was not restarted")?;
        println!("the database was restarted after {before} turns");
        ensure(self.acknowledged.get() < turns, "the turns ended before the database's restart")
    }

    async fn reach(&self, turns: usize) {
        while self.acknowledged.get() < turns {
            sleep(Duration::from_millis(5)).await;
        }
    }
}
