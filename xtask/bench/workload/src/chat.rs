//! One session, in which each turn is a tool call and then a reply.

use std::{env, path::PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::{cpu, ms, peak_mb};

pub const MODEL: &str = "scripted";
pub const INSTRUCTION: &str = "You look after orders. Use the tools, and then answer.";
pub const DESCRIPTION: &str = "Acts on one order, and returns its new status.";
/// The server calls the first.
pub const TOOLS: [&str; 8] =
    ["ship", "hold", "cancel", "refund", "split", "merge", "invoice", "archive"];

pub const CALL_DELTAS: usize = 8;
pub const REPLY_DELTAS: usize = 200;
const LAST_TURNS: usize = 10;

/// Returns the pieces of every reply.
pub fn reply() -> impl Iterator<Item = &'static str> {
    let words = [" The", " order", " has", " left", " the", " store", " on", " time"];
    words.into_iter().cycle().take(REPLY_DELTAS)
}

pub fn question(turn: usize) -> String {
    format!("Please ship order {turn}, and tell me how it went.")
}

pub fn arguments(turn: usize) -> Value {
    json!({"order": turn, "note": "Leave it at the door."})
}

/// Returns what every tool answers.
pub fn result(order: u64) -> Value {
    json!({"status": format!("shipped-{order}"), "carrier": "post"})
}

/// What a contestant is asked to do: `PROGRAM URL TURNS [FILE]`.
pub struct Job {
    pub url: String,
    pub turns: usize,
    /// The database. Without one, the session is kept in memory.
    pub file: Option<PathBuf>,
}

impl Job {
    pub fn from_arguments() -> Result<Self> {
        let mut words = env::args().skip(1);
        let (Some(url), Some(turns)) = (words.next(), words.next()) else {
            bail!("give a URL, a number of turns and, if wanted, a file");
        };
        Ok(Self { url, turns: turns.parse()?, file: words.next().map(Into::into) })
    }

    /// Takes the turns and prints the figures. `turn` returns the reply that it read.
    pub async fn run(&self, mut turn: impl AsyncFnMut(usize) -> Result<String>) -> Result<()> {
        let expected: String = reply().collect();
        self.time(async |number| {
            let reply = turn(number).await?;
            ensure!(reply.trim() == expected.trim(), "turn {number} ended with {reply:?}");
            Ok(())
        })
        .await
    }

    /// Does the same for a program that reads no replies.
    pub async fn time(&self, mut turn: impl AsyncFnMut(usize) -> Result<()>) -> Result<()> {
        let mut marks = vec![cpu()];
        for number in 0..self.turns {
            turn(number).await?;
            marks.push(cpu());
        }
        let per_step =
            |turns: usize| ms(marks[self.turns] - marks[self.turns - turns]) / (2 * turns) as f64;
        let (step, last) = (per_step(self.turns), per_step(self.turns.min(LAST_TURNS)));
        println!("{}", json!({"step": step, "last": last, "peak": peak_mb()?}));
        Ok(())
    }
}
