//! What a suite says, and what its cases expect.

use std::collections::{BTreeMap, HashSet};

use adk_core::{Effect, Outcome, Status};
use serde::Deserialize;

use super::fixtures::Fixture;

const MAX_REPETITIONS: u32 = 1_000;

/// Cases to try an agent on. Read one with any serde format; `docs/trials.md` lists the fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    #[serde(default = "once")]
    pub(super) repetitions: u32,
    /// The read-only tools that really run.
    #[serde(default)]
    pub(super) live: Vec<String>,
    /// Instructions to compare, by name, in place of the agent's own.
    #[serde(default)]
    pub(super) instructions: BTreeMap<String, String>,
    #[serde(default, rename = "case")]
    pub(super) cases: Vec<Case>,
}

fn once() -> u32 {
    1
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    pub(super) name: String,
    pub(super) prompt: String,
    status: Option<Status>,
    #[serde(default)]
    requires: Vec<String>,
    #[serde(default)]
    forbids: Vec<String>,
    #[serde(default)]
    contains: Vec<String>,
    #[serde(default)]
    contains_any: Vec<String>,
    #[serde(default)]
    lacks: Vec<String>,
    #[serde(default, rename = "fixture")]
    pub(super) fixtures: Vec<Fixture>,
}

impl Suite {
    /// Runs each case this many times, whatever the suite said.
    pub fn repetitions(self, repetitions: u32) -> Self {
        Self { repetitions, ..self }
    }

    /// Refuses a suite that would pass without testing what it seems to.
    pub(super) fn check(&self, tools: &[(String, Effect)]) -> Result<(), String> {
        if self.cases.is_empty() {
            return Err("the suite has no cases; add a [[case]] with a name and a prompt".into());
        }
        if !(1..=MAX_REPETITIONS).contains(&self.repetitions) {
            return Err(format!("`repetitions` must be from 1 to {MAX_REPETITIONS}"));
        }
        let unknown = |name: &&String| !tools.iter().any(|(tool, _)| tool == *name);
        let known = || tools.iter().map(|(tool, _)| &**tool).collect::<Vec<_>>().join(", ");
        if let Some(name) = self.live.iter().find(unknown) {
            return Err(format!("`live` names {name:?}, but the agent's tools are: {}", known()));
        }
        if let Some((name, _)) =
            tools.iter().find(|(t, effect)| self.live.contains(t) && *effect != Effect::ReadOnly)
        {
            return Err(format!("{name:?} can have an effect, so it cannot be live in a trial"));
        }
        let mut names = HashSet::new();
        for case in &self.cases {
            let fault = |what: String| Err(format!("the case {:?} {what}", case.name));
            let fixtures = case.fixtures.iter().map(|fixture| &fixture.tool);
            let mut texts = case.contains.iter().chain(&case.contains_any).chain(&case.lacks);
            if !names.insert(&case.name) {
                return fault("has the name of another".into());
            } else if case.prompt.trim().is_empty() || texts.any(|text| text.trim().is_empty()) {
                return fault("has an empty prompt or expected text".into());
            } else if !case.fixtures.iter().all(Fixture::has_one_answer) {
                return fault("has a fixture without exactly one of `result` and `error`".into());
            } else if let Some(name) =
                case.requires.iter().chain(&case.forbids).chain(fixtures).find(unknown)
            {
                return fault(format!("names {name:?}, but the agent's tools are: {}", known()));
            }
        }
        Ok(())
    }
}

impl Case {
    /// `calls` names every call that was made, and `admitted` those that the gate let through.
    pub(super) fn failures(
        &self,
        outcome: &Outcome,
        calls: &[String],
        admitted: &HashSet<String>,
    ) -> Vec<String> {
        let mut failures = Vec::new();
        let status = self.status.unwrap_or(Status::Completed);
        if outcome.status != status {
            let why =
                format!("the run ended as {}, not {status}: {}", outcome.status, outcome.detail);
            failures.push(why.trim_end_matches([':', ' ']).into());
        }
        let missed = self.requires.iter().filter(|tool| !admitted.contains(*tool));
        failures.extend(missed.map(|tool| format!("{tool} was not called")));
        let forbidden = self.forbids.iter().filter(|tool| calls.contains(tool));
        failures.extend(forbidden.map(|tool| format!("{tool} was called")));

        let reply = outcome.text.to_lowercase();
        let has = |text: &&String| mentions(&reply, &text.to_lowercase());
        let absent = self.contains.iter().filter(|text| !has(text));
        failures.extend(absent.map(|text| format!("the reply lacks {text:?}")));
        if !self.contains_any.is_empty() && !self.contains_any.iter().any(|text| has(&text)) {
            failures.push(format!("the reply has none of {:?}", self.contains_any));
        }
        failures
            .extend(self.lacks.iter().filter(has).map(|text| format!("the reply has {text:?}")));
        failures
    }
}

/// Tells whether `text` is in `reply`, and not just as part of a longer number.
fn mentions(reply: &str, text: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    reply.match_indices(text).any(|(start, _)| {
        let runs_on = text.ends_with(digit) && reply[start + text.len()..].starts_with(digit);
        let runs_in = text.starts_with(digit) && reply[..start].ends_with(digit);
        !runs_on && !runs_in
    })
}
