//! Runs the real command against a real model. This is outside the hermetic tests.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo::{self, output};

const QUESTION: &str = "What is the sum of the squares of the numbers from 1 to 100?";
const ANSWER: &str = "338350";
const FOLLOW_UP: &str = "What is 7342 multiplied by 918?";
const FOLLOW_UP_ANSWER: &str = "6739956";

pub(crate) fn run(url: &str, litellm: Option<String>) -> Result<()> {
    let programs = cargo::programs()?;
    check_turns(&programs, url)?;
    cargo::run(Command::new(programs.join("check-routes")).args(["live", url]).args(litellm))?;
    cargo::run(Command::new(programs.join("real_policies")).arg(url))
}

/// Runs two turns with Python in one session, with the `adk` that is in `programs`.
pub(crate) fn check_turns(programs: &Path, url: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let adk = |words: &[&str]| adk(programs, folder.path(), url, words);

    for (question, answer) in [(QUESTION, ANSWER), (FOLLOW_UP, FOLLOW_UP_ANSWER)] {
        let reply = adk(&["run", question])?;
        print!("{reply}");
        ensure!(states(&reply, answer), "the reply lacks {answer}");
    }
    let shown = adk(&["sessions", "show", "demo"])?;
    print!("\n{shown}\n");
    ensure!(shown.contains(QUESTION) && shown.contains(FOLLOW_UP), "a turn is not shown");

    let events = adk(&["sessions", "show", "demo", "--json"])?;
    let events: Vec<Value> = events.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    for answer in [ANSWER, FOLLOW_UP_ANSWER] {
        let computed = |event: &Value| {
            event["status"] == "returned"
                && event["result"]["name"] == "execute_code"
                && states(&event["result"]["content"].to_string(), answer)
        };
        ensure!(events.iter().any(computed), "no stored result of execute_code has {answer}");
    }
    for reply in events.iter().filter(|event| event["type"] == "reply") {
        let (admitted, reported) = (&reply["admitted"], &reply["usage"]["input_tokens"]);
        let reported = reported.as_u64().context("the server reported no usage")?;
        println!("admitted {admitted}, and the server reported {reported}");
        ensure!(admitted["counting"] != "estimated", "the count is only an estimate");
        ensure!(admitted["tokens"] == reported, "the admitted count is not the reported one");
    }
    Ok(())
}

/// Tells whether `text` has the whole number, with or without commas between its thousands.
fn states(text: &str, number: &str) -> bool {
    let mut numbers = text.split(|c: char| !matches!(c, '0'..='9' | ',' | '.'));
    numbers.any(|found| found.replace(',', "").trim_end_matches('.') == number)
}

/// Runs `adk` in a process of its own, with none of the user's settings.
fn adk(programs: &Path, home: &Path, url: &str, words: &[&str]) -> Result<String> {
    let mut adk = Command::new(programs.join("adk"));
    adk.env_clear().env("HOME", home).args(words);
    adk.args(["--base-url", url, "--model", "smollm2", "--temperature", "0", "--session", "demo"]);
    output(&mut adk)
}

#[test]
fn a_number_is_not_found_inside_another() {
    for right in ["It is 44100.", "It is 44,100, I think.", r#"{"result":44100,"a":1}"#] {
        assert!(states(right, "44100"), "{right}");
    }
    for wrong in ["It is 441,000.", "It is 144100.", "It is 44100.5.", "It is 0.44100."] {
        assert!(!states(wrong, "44100"), "{wrong}");
    }
}
