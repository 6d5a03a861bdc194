//! Builds the contestants, and runs them in turn.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{OURS, PEERS, SCRIPT};
use crate::{
    cargo::{cargo, output, run, target},
    install::cache,
    programs::google_adk,
    python,
};

/// A peer gets no further round of a job on which it has spent this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// In a longer session Google's ADK would need many minutes, and adk-rust gigabytes of memory.
const MOST_TURNS_OF_AN_ADK: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Who {
    Us,
    Floor,
    Rig,
    AdkRust,
    GoogleAdk,
}

pub(super) const ALL_PEERS: [Who; 3] = [Who::Rig, Who::AdkRust, Who::GoogleAdk];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Chat {
    pub(super) turns: u32,
    /// The scripted server's first argument.
    pub(super) pace: &'static str,
    /// Its second.
    pub(super) shape: &'static str,
    pub(super) stored: bool,
}

pub(super) const USUAL: Chat = Chat { turns: 50, pace: "0", shape: "openai", stored: false };

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Work {
    Chat(Chat),
    LongSession,
    Tasks,
    Search,
    Indexing,
    Python {
        case: &'static str,
        stored: bool,
    },
    /// A data frame with these columns, in the CPython REPL.
    Frame(&'static str),
    Crates,
}

/// The figures of each contestant, one object for each round.
pub(super) type Runs = HashMap<Who, Vec<Value>>;

pub(super) struct Contest {
    ours: PathBuf,
    /// The folder of the Rust peers, and the Python for the other.
    peers: Option<(PathBuf, PathBuf)>,
    rounds: usize,
    /// It is in the cache, because `/tmp` may be in memory, where syncing is free.
    scratch: TempDir,
}

impl Contest {
    pub(super) fn prepare(with_peers: bool, rounds: usize) -> Result<Self> {
        run(&mut build(OURS))?;
        let cache = cache()?;
        let peers = with_peers.then(|| {
            run(build(PEERS).arg("--target-dir").arg(cache.join("peers")))?;
            anyhow::Ok((cache.join("peers/release"), google_adk()?))
        });
        Ok(Self {
            ours: target(OURS)?.join("release"),
            peers: peers.transpose()?,
            rounds,
            scratch: tempfile::tempdir_in(&cache)?,
        })
    }

    /// Contestants take turns within a round, so that a change of load falls on them all.
    pub(super) fn hold(&self, work: Work) -> Result<Runs> {
        if matches!(work, Work::Frame(_)) {
            run(build(OURS).args(["--features", "ours/cpython", "--bin", "cpython"]))?;
        }
        let (mut runs, mut spent) = (Runs::new(), HashMap::<Who, Duration>::new());
        for _ in 0..self.rounds {
            // The floor comes after us, because it repeats the sizes of our requests.
            for who in [Who::Us, Who::Floor].into_iter().chain(ALL_PEERS) {
                let (spent, began) = (spent.entry(who).or_default(), Instant::now());
                if !(ALL_PEERS.contains(&who) && *spent > PATIENCE) {
                    let figures =
                        self.enter(who, work).with_context(|| format!("{who:?} failed"))?;
                    runs.entry(who).or_default().extend(figures);
                    *spent += began.elapsed();
                }
            }
        }
        Ok(runs)
    }

    /// Returns nothing if the contestant has no part in this work.
    fn enter(&self, who: Who, work: Work) -> Result<Option<Value>> {
        let folder = tempfile::tempdir_in(&self.scratch)?;
        let database = folder.path().join("sessions.sqlite3");
        let ours = |name| program(&self.ours.join(name));
        let figures = match (work, who, &self.peers) {
            (Work::Chat(chat), ..) => {
                let mut command = match (who, &self.peers) {
                    (Who::Us, _) => ours("chat"),
                    (Who::Floor, _) => ours("floor"),
                    (Who::Rig, Some((peers, _))) if !chat.stored => program(&peers.join("rig")),
                    _ if chat.turns > MOST_TURNS_OF_AN_ADK => return Ok(None),
                    (Who::AdkRust, Some((peers, _))) => program(&peers.join("adk-rust")),
                    (Who::GoogleAdk, Some((_, python))) => {
                        let mut python = program(python);
                        python.arg(SCRIPT);
                        python
                    }
                    _ => return Ok(None),
                };
                self.chat(who, &mut command, chat, &database)?
            }
            (Work::LongSession, Who::Us | Who::Floor, _) => {
                let events = if who == Who::Us { "100000" } else { "100" };
                let original = self.scratch.path().join(events);
                if !original.exists() {
                    run(ours("stored").arg(&original).arg(events))?;
                }
                fs::copy(original, &database)?;
                fs::File::open(&database)?.sync_all()?;
                figures(ours("stored").arg(database))?
            }
            (Work::Tasks, Who::Us, _) => {
                self.served(USUAL, |url| figures(ours("tasks").arg(url).arg(database)))?.0
            }
            (Work::Search, Who::Us, _) => {
                let sessions = self.scratch.path().join("many-sessions");
                if !sessions.exists() {
                    run(ours("search").arg(&sessions).arg("100000"))?;
                }
                figures(ours("search").arg(sessions))?
            }
            (Work::Indexing, Who::Us, _) => {
                let added = figures(ours("indexing").arg(folder.path()))?["added"].as_f64();
                let stored = Chat { stored: true, ..USUAL };
                let chat = self.chat(who, &mut ours("chat"), stored, &database)?;
                let both = added.zip(chat["step"].as_f64());
                json!({"share": both.map(|(added, step)| 100.0 * added / (step - added))})
            }
            (Work::Python { case, stored }, Who::Us, _) => {
                figures(ours("python").arg(case).args(stored.then_some(database)))?
            }
            (Work::Python { case, stored: false }, Who::AdkRust, Some((peers, _))) => {
                figures(program(&peers.join("adk-rust-python")).arg(case))?
            }
            (Work::Frame(columns), Who::Us, _) => {
                figures(ours("cpython").arg(columns).arg(python::for_analysis()?).arg(database))?
            }
            (Work::Crates, Who::Us, _) => json!({"crates": crates()?}),
            _ => return Ok(None),
        };
        Ok(Some(figures))
    }

    fn chat(&self, who: Who, command: &mut Command, chat: Chat, database: &Path) -> Result<Value> {
        let sizes = self.scratch.path().join("sizes.json");
        let file = if who == Who::Floor { Some(&*sizes) } else { chat.stored.then_some(database) };
        let mut began = 0.0;
        let (mut figures, seen) = self.served(chat, |url| {
            command.arg(url).arg(chat.turns.to_string()).args(file);
            began = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64() * 1e3;
            figures(command)
        })?;
        figures["start"] = seen["first"].as_f64().map(|first| first - began).into();
        if who == Who::Us {
            fs::write(sizes, seen["sizes"].to_string())?;
        }
        Ok(figures)
    }

    /// Runs a contestant with the scripted server's URL. Returns its figures, and the server's.
    fn served(
        &self,
        chat: Chat,
        contestant: impl FnOnce(String) -> Result<Value>,
    ) -> Result<(Value, Value)> {
        // The server ends when its input closes, so it never outlives this function.
        let mut server = program(&self.ours.join("server"));
        server.args([chat.pace, chat.shape]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = server.spawn()?;
        let mut lines = BufReader::new(server.stdout.take().context("no pipe")?).lines();
        let mut line = || anyhow::Ok(lines.next().context("the scripted server ended early")??);
        let figures = contestant(line()?);
        server.wait()?;
        Ok((figures?, serde_json::from_str(&line()?)?))
    }
}

pub(super) fn build(manifest: &str) -> Command {
    cargo(&format!("build --locked --release --manifest-path {manifest}"))
}

/// A contestant gets no proxy and no key from the environment, and may not call home.
pub(super) fn program(path: &Path) -> Command {
    let mut command = Command::new(path);
    command.env_clear().env("OTEL_SDK_DISABLED", "true");
    for list in ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS"] {
        command.env(format!("LITELLM_LOCAL_{list}"), "True");
    }
    command
}

fn figures(command: &mut Command) -> Result<Value> {
    let printed = output(command)?;
    serde_json::from_str(&printed).with_context(|| format!("these are not figures: {printed}"))
}

/// Counts what a program links or expands, the kit's three crates included.
fn crates() -> Result<usize> {
    let tree = "tree --locked -p adk-core -p adk-model -p adk-runner --no-default-features \
                --edges normal --prefix none";
    let tree = output(&mut cargo(tree))?;
    let crates = tree.lines().map(|line| line.trim_end_matches(" (*)")).filter(|l| !l.is_empty());
    Ok(crates.collect::<BTreeSet<_>>().len())
}
