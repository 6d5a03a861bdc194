//! Interrupts the real `adk` at random instants, while a model keeps asking for the same effects.
//!
//! `crash ROUNDS [SEED]`
//!
//! Each round is a SIGKILL, a SIGTERM, or two SIGTERMs. After it the same command is given again.
//! This program also plays the person, who looks in the outbox and answers truthfully. No mail may
//! go twice, and none may be missing when `adk` exits with 0.

mod model;

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    os::fd::AsRawFd,
    process::Child,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use adk_internal::{lock, now_ms};
use adk_tests::{
    home::{Finished, Home},
    server::Server,
};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use self::model::{MAILS, Model, WORKFLOW, addresses, is_for_the_workflow};

const TURNS_PER_SESSION: usize = 10;
const DATABASE: &str = ".local/share/adk/sessions.sqlite3";

struct Harness {
    home: Home,
    server: Server,
    model: Arc<Mutex<Model>>,
    random: fastrand::Rng,
    /// The events that `adk` printed, by session. Each must still be stored at the end.
    acknowledged: BTreeMap<String, Vec<Value>>,
    /// The processes that SIGKILL ended, and those that SIGTERM did.
    struck: [usize; 2],
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let rounds: usize = arguments.next().context("usage: crash ROUNDS [SEED]")?.parse()?;
    let seed = arguments.next().map_or(Ok(now_ms()), |seed| seed.parse())?;
    let mut harness = Harness::new(seed);

    // The first turn is left alone, and shows how long one takes. Signals are spread over that time.
    let began = Instant::now();
    while !harness.attempt(0, None)? {}
    let (mut span, mut turn) = (began.elapsed(), 1);
    while harness.struck.iter().sum::<usize>() < rounds {
        let (before, delay) = (harness.struck, span.mul_f64(harness.random.f64()));
        turn += usize::from(harness.attempt(turn, Some(delay))?);
        // About one process in seven should outlive its signal, however busy the machine is.
        span = span.mul_f64(if harness.struck == before { 0.94 } else { 1.01 });
        harness.check_database()?;
    }
    while !harness.attempt(turn, None)? {}
    let ([kills, terms], audit) = (harness.struck, harness.audit(turn)?);
    println!("seed {seed}: {kills} SIGKILL and {terms} SIGTERM in {} turns; {audit}", turn + 1);
    Ok(())
}

fn wait_for_output(adk: &Child) {
    let fd = adk.stdout.as_ref().map_or(-1, AsRawFd::as_raw_fd);
    // SAFETY: the pointer is to one `pollfd`, which outlives the call.
    unsafe { libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, 60_000) };
}

fn terminate(adk: &Child) {
    // SAFETY: `kill` takes no pointers, and the id is that of a child that has not been waited for.
    unsafe { libc::kill(adk.id() as i32, libc::SIGTERM) };
}

impl Harness {
    fn new(seed: u64) -> Self {
        let (home, model) = (Home::default(), Arc::new(Mutex::new(Model::new(seed))));
        let server = Server::answering({
            let model = model.clone();
            move |request| lock(&model).answer(request)
        });
        let config = format!(
            "[agent]\nmax_steps = 1000\nhandoff = ['deputy']\n[code]\ntools = ['mail_send']\n\
             [agents.deputy]\ntools = ['mail_send']\nstays_in_charge = false\n\
             [workflows.mails]\nscript = 'mails.py'\ntools = ['mail_*', 'clerk']\n\
             [tasks.clerk]\ntools = ['mail_send']\nmax_steps = 1000\n\
             [model]\nbase_url = {:?}\nadmission = 'estimated'\ninput_token_limit = 1000000\n{}",
            server.url(),
            Home::mail(10)
        );
        home.write(".config/adk/config.toml", config);
        home.write(".config/adk/mails.py", WORKFLOW);
        let random = fastrand::Rng::with_seed(!seed);
        Self { home, server, model, random, acknowledged: BTreeMap::new(), struck: [0; 2] }
    }

    /// Runs a turn once more, and returns whether it is over.
    fn attempt(&mut self, turn: usize, signal_after: Option<Duration>) -> Result<bool> {
        let session = format!("s{}", turn / TURNS_PER_SESSION);
        let shown = self.home.adk(&["sessions", "show", &session, "--json"]).lines();
        let ending =
            shown.last().filter(|event| event["type"] == "ended" && event["branch"].is_null());
        let status = ending.and_then(|ending| ending["status"].as_str()).unwrap_or_default();
        let words = match ending {
            Some(ending) if matches!(status, "waiting" | "uncertain") => {
                self.as_a_person(&shown, ending)?
            }
            _ => {
                let mut words = vec!["run".into(), format!("--key={turn}"), format!("Turn {turn}")];
                words.extend(is_for_the_workflow(turn).then(|| "--workflow=mails".into()));
                words
            }
        };
        let interrupted = !matches!(status, "waiting" | "uncertain" | "completed");
        let sent = self.home.outbox().into_iter().filter(|to| addresses(turn).contains(to));
        lock(&self.model).prepare(turn, sent.filter(|_| interrupted).collect());

        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let mut adk = self.home.start(&[&words[..], &["--json", "--session", &session]].concat());
        let kills = self.random.bool();
        if let Some(delay) = signal_after {
            // Starting takes longer than the work does, and would draw most of the signals.
            if self.random.usize(..5) > 0 {
                wait_for_output(&adk);
            }
            std::thread::sleep(delay);
            self.strike(&mut adk, kills);
        }
        let finished = Finished::of(adk);
        // A request that was already in its pipe may reach the mail server after the kill.
        File::create(self.home.path("outbox.lock"))?.lock()?;

        let stored = finished.lines().into_iter().filter(|line| line["seq"].is_u64());
        self.acknowledged.entry(session.clone()).or_default().extend(stored);
        let story = || self.home.adk(&["sessions", "show", &session]).stdout;
        let sent = self.home.outbox();
        let distinct: HashSet<_> = sent.iter().collect();
        ensure!(
            distinct.len() == sent.len(),
            "an effect was repeated in turn {turn}:\n{}",
            story()
        );
        match finished.code {
            Some(0) => {
                let all = addresses(turn).iter().all(|to| sent.contains(to));
                ensure!(all, "turn {turn} completed, and lost an effect:\n{}", story());
                return Ok(true);
            }
            None | Some(130 | 143) => self.struck[usize::from(!kills)] += 1,
            Some(3) => {}
            Some(1) if ["uncertain: ", "429"].iter().any(|why| finished.stderr.contains(why)) => {}
            _ => bail!("adk {words:?} ended as {finished:?}"),
        }
        Ok(false)
    }

    /// A process that has ended already takes no notice.
    fn strike(&mut self, adk: &mut Child, kills: bool) {
        if kills {
            let _ = adk.kill();
            return;
        }
        terminate(adk);
        if self.random.usize(..3) == 0 {
            std::thread::sleep(Duration::from_millis(2));
            terminate(adk);
        }
    }

    /// Settles each uncertain call by the outbox, and allows only the mails that have not gone.
    fn as_a_person(&mut self, events: &[Value], ending: &Value) -> Result<Vec<String>> {
        let sent = self.home.outbox();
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
        for request in list("waiting") {
            // To settle a doubt answers the question about it, but a person may answer both.
            if !list("uncertain").contains(&request["repeats"]) || self.random.bool() {
                let flag = if has_gone(&request["call"]) { "deny" } else { "approve" };
                words.push(format!(
                    "--{flag}={}",
                    request["call"]["id"].as_str().unwrap_or_default()
                ));
            }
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
        let turns = count(|event| event["type"] == "input" && event["branch"].is_null());
        ensure!(turns == last_turn + 1, "a turn was begun twice");
        Ok(format!(
            "{effects} effects, each once; {} calls left uncertain, {} repeats answered from the \
             log, {} held for approval; {} scripts and Tasks suspended; {} handoffs; {} workflows; \
             {} requests, all valid; no event lost; database sound",
            count(|event| event["uncertain"] == true),
            count(|event| event["replay_of"].is_string()),
            count(|event| event["type"] == "approval_requested"),
            count(|event| event["type"] == "suspended"),
            count(|event| event["type"] == "handoff"),
            count(|event| event["workflow"].is_string()),
            self.server.requests().len(),
        ))
    }
}
