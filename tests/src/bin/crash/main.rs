//! Kills the real `adk` at random instants while a model keeps asking for the same effects.
//!
//! `crash ROUNDS [SEED]`
//!
//! Each turn is to mail four addresses, through an MCP server. After each kill the same command is
//! given again, and the model first asks once more for every mail that has already gone. This
//! program also plays the person, who looks in the outbox and settles what is uncertain.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use adk_core::internal::{lock, now_ms};
use adk_tests::{
    home::{Finished, Home},
    server::{Reply, Server},
};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

const MAILS: usize = 4;
const TURNS_PER_SESSION: usize = 25;
const DATABASE: &str = ".local/share/adk/sessions.sqlite3";

struct Harness {
    home: Arc<Home>,
    server: Server,
    /// The turn, and the addresses that the model asks for again.
    script: Arc<Mutex<(usize, Vec<String>)>>,
    /// The events that `adk` printed, by session. Each must still be stored at the end.
    acknowledged: BTreeMap<String, Vec<Value>>,
}

fn addresses(turn: usize) -> impl Iterator<Item = String> {
    (0..MAILS).map(move |mail| format!("{turn}-{mail}"))
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let rounds: usize = arguments.next().context("usage: crash ROUNDS [SEED]")?.parse()?;
    let seed = arguments.next().map_or(Ok(now_ms()), |seed| seed.parse())?;
    let (mut random, mut harness) = (fastrand::Rng::with_seed(seed), Harness::new());

    // The first turn is left alone, and shows how long one takes. Kills are spread over that time.
    let began = Instant::now();
    while !harness.attempt(0, None)?.1 {}
    let mut span = began.elapsed();
    let (mut turn, mut kills) = (1, 0);
    while kills < rounds {
        let (killed, completed) = harness.attempt(turn, Some(span.mul_f64(random.f64())))?;
        kills += usize::from(killed);
        turn += usize::from(completed);
        // About one process in seven should outlive its kill, however busy the machine is.
        span = span.mul_f64(if killed { 1.01 } else { 0.94 });
        harness.check_database()?;
    }
    while !harness.attempt(turn, None)?.1 {}
    println!("seed {seed}: {kills} kills in {} turns; {}", turn + 1, harness.audit(turn)?);
    Ok(())
}

impl Harness {
    fn new() -> Self {
        let (home, script) =
            (Arc::new(Home::default()), Arc::<Mutex<(usize, Vec<String>)>>::default());
        let server = Server::answering({
            let (home, script) = (home.clone(), script.clone());
            move |_| {
                let (turn, again) = &mut *lock(&script);
                let unsent = addresses(*turn).filter(|to| !home.outbox().contains(to)).take(2);
                let wanted: Vec<_> =
                    if again.is_empty() { unsent.collect() } else { std::mem::take(again) };
                if wanted.is_empty() {
                    return Reply::text("All sent.");
                }
                Reply::calls(wanted.into_iter().map(|to| ("mail_send", json!({ "to": to }))))
            }
        });
        let config = format!(
            "[agent]\nmax_steps = 1000\n[code]\nexecutor = 'none'\n\
             [model]\nbase_url = {:?}\nadmission = 'estimated'\ninput_token_limit = 1000000\n{}",
            server.url(),
            Home::mail(5)
        );
        home.write(".config/adk/config.toml", config);
        Self { home, server, script, acknowledged: BTreeMap::new() }
    }

    /// Runs a turn once more. Returns whether the process was killed, and whether the turn is over.
    fn attempt(&mut self, turn: usize, kill_after: Option<Duration>) -> Result<(bool, bool)> {
        let (session, key) = (format!("s{}", turn / TURNS_PER_SESSION), turn.to_string());
        let mut words = vec!["run".into(), "--key".into(), key, "Send them.".into()];
        let last = self.acknowledged.get(&session).and_then(|events| events.last());
        if let Some(ending) =
            last.filter(|e| e["status"] == "waiting" || e["status"] == "uncertain")
        {
            words = self.as_a_person(&session, ending)?;
        }
        let (sent, after_a_kill) = (self.home.outbox(), words[0] == "run");
        let again = addresses(turn).filter(|to| after_a_kill && sent.contains(to));
        *lock(&self.script) = (turn, again.collect());
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let mut adk = self.home.start(&[&words[..], &["--json", "--session", &session]].concat());
        // A person's command is left alone, so that it is known to have been taken.
        if let Some(delay) = kill_after.filter(|_| after_a_kill) {
            std::thread::sleep(delay);
            // One that has already ended needs no kill.
            let _ = adk.kill();
        }
        let finished = Finished::of(adk);
        // A request that was already in its pipe may reach the mail server after the kill.
        File::create(self.home.path("outbox.lock"))?.lock()?;

        let stored = finished.lines().into_iter().filter(|line| line["seq"].is_u64());
        self.acknowledged.entry(session).or_default().extend(stored);
        let sent = self.home.outbox();
        ensure!(
            sent.iter().collect::<HashSet<_>>().len() == sent.len(),
            "an effect was repeated in turn {turn}: {:?}",
            &sent[sent.len().saturating_sub(8)..]
        );
        match finished.code {
            None => Ok((true, false)),
            Some(0) if addresses(turn).all(|to| sent.contains(&to)) => Ok((false, true)),
            Some(3) => Ok((false, false)),
            Some(1) if finished.stderr.contains("uncertain: ") => Ok((false, false)),
            _ => bail!("adk {words:?} ended as {finished:?}"),
        }
    }

    /// Settles each uncertain call by the outbox, and allows only the mails that have not gone.
    fn as_a_person(&self, session: &str, ending: &Value) -> Result<Vec<String>> {
        let (sent, events) = (self.home.outbox(), self.home.events(session));
        let has_gone = |call: &Value| {
            sent.iter()
                .any(|to| call["arguments"].as_str() == Some(&json!({ "to": to }).to_string()))
        };
        let list = |name: &str| ending[name].as_array().cloned().unwrap_or_default();
        let mut words = vec!["resume".to_owned()];
        for id in list("uncertain") {
            let started = events.iter().find(|e| e["type"] == "started" && e["call"]["id"] == id);
            let verdict = if has_gone(&started.context("no start")?["call"]) { "" } else { "not-" };
            words.push(format!("--settle={}={verdict}happened", id.as_str().unwrap_or_default()));
        }
        for call in list("waiting").iter().map(|request| &request["call"]) {
            let flag = if has_gone(call) { "deny" } else { "approve" };
            words.push(format!("--{flag}={}", call["id"].as_str().unwrap_or_default()));
        }
        Ok(words)
    }

    /// Checks a copy, so that the next `adk` still has to recover the files as the kill left them.
    fn check_database(&self) -> Result<()> {
        let copy = tempfile::tempdir()?;
        for suffix in ["", "-wal"] {
            let file = self.home.path(&format!("{DATABASE}{suffix}"));
            if file.exists() {
                std::fs::copy(file, copy.path().join(format!("copy{suffix}")))?;
            }
        }
        let database = rusqlite::Connection::open(copy.path().join("copy"))?;
        let verdict: String = database.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
        ensure!(verdict == "ok", "the database is damaged: {verdict}");
        Ok(())
    }

    fn audit(&self, last_turn: usize) -> Result<String> {
        let rejections = self.server.take_rejections();
        ensure!(rejections.is_empty(), "invalid requests: {rejections:?}");
        let effects = self.home.outbox().len();
        ensure!(effects == (last_turn + 1) * MAILS, "there were {effects} effects");
        let mut stored = Vec::new();
        for (session, acknowledged) in &self.acknowledged {
            let events = self.home.events(session);
            if let Some(lost) = acknowledged.iter().find(|event| !events.contains(event)) {
                bail!("an acknowledged event of {session} was lost: {lost}");
            }
            stored.extend(events);
        }
        let count = |test: fn(&Value) -> bool| stored.iter().filter(|event| test(event)).count();
        ensure!(count(|event| event["type"] == "input") == last_turn + 1, "a turn was begun twice");
        Ok(format!(
            "{effects} effects, each once; {} calls left uncertain, {} repeats answered from the \
             log, {} held for approval; {} requests, all valid; no event lost; database sound",
            count(|event| event["uncertain"] == true),
            count(|event| event["replay_of"].is_string()),
            count(|event| event["type"] == "approval_requested"),
            self.server.requests().len(),
        ))
    }
}
