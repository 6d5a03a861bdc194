//! What a case says to the agent, and what it expects.

use std::{iter, slice};

use adk_core::{Outcome, State, Status};
use serde::Deserialize;
use serde_json::Value;

use super::{fixtures::Fixture, trace::Trace};

const MAX_TURNS: usize = 1_000;

/// A case, or one of its turns. Both expect the same kinds of things.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    name: Option<String>,
    pub(super) prompt: Option<String>,
    /// What a person says to every call that waits for approval, in place of a prompt.
    pub(super) approve: Option<bool>,
    /// What a person says to the first question or job that waits, in place of a prompt.
    pub(super) answer: Option<Value>,
    /// What is written to the session's state together with the prompt.
    #[serde(default)]
    pub(super) state: State,
    #[serde(default, rename = "turn")]
    turns: Vec<Case>,
    pub(super) status: Option<Status>,
    #[serde(default)]
    requires: Vec<String>,
    #[serde(default)]
    forbids: Vec<String>,
    #[serde(default)]
    order: Vec<String>,
    agents: Option<Vec<String>>,
    #[serde(default)]
    contains: Vec<String>,
    #[serde(default)]
    contains_any: Vec<String>,
    #[serde(default)]
    lacks: Vec<String>,
    #[serde(default, rename = "fixture")]
    pub(super) fixtures: Vec<Fixture>,
}

impl Case {
    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// A case with a prompt is its own one turn.
    pub(super) fn turns(&self) -> &[Self] {
        if self.has_turns() { &self.turns } else { slice::from_ref(self) }
    }

    pub(super) fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    fn with_its_turns(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(&self.turns)
    }

    /// Returns every tool that the case or one of its turns names.
    pub(super) fn tools(&self) -> impl Iterator<Item = &String> {
        self.with_its_turns().flat_map(|part| {
            let frozen = part.fixtures.iter().map(|fixture| &fixture.tool);
            part.requires.iter().chain(&part.forbids).chain(&part.order).chain(frozen)
        })
    }

    /// Returns every agent that the case or one of its turns names.
    pub(super) fn agents(&self) -> impl Iterator<Item = &String> {
        self.with_its_turns().flat_map(|part| part.agents.iter().flatten())
    }

    /// Refuses a case that is malformed, with words that follow its name.
    pub(super) fn check(&self) -> Result<(), String> {
        let fault = if self.name.is_none() {
            "needs a `name`"
        } else if self.approve.is_some() || self.answer.is_some() {
            "has `approve` or `answer`, which belong in a [[case.turn]]"
        } else if self.prompt.is_some() == self.has_turns() {
            "needs either a `prompt` or turns, and not both"
        } else if self.turns.len() > MAX_TURNS {
            "has more than 1,000 turns"
        } else if self.turns.iter().any(|turn| turn.name.is_some() || turn.has_turns()) {
            "has a turn with a `name`, or with turns of its own"
        } else if !self.turns.iter().all(Self::says_one_thing) {
            "has a turn without exactly one of `prompt`, `approve` and `answer`"
        } else if self.turns.first().is_some_and(|turn| turn.prompt.is_none()) {
            "has a first turn without a `prompt`"
        } else if self.turns.iter().any(|turn| turn.prompt.is_none() && !turn.state.is_empty()) {
            "has a turn with `state` but no `prompt`"
        } else if self.with_its_turns().any(Self::has_empty_text) {
            "has an empty prompt or expected text"
        } else if !self
            .with_its_turns()
            .flat_map(|part| &part.fixtures)
            .all(Fixture::has_one_answer)
        {
            "has a fixture without exactly one of `result` and `error`"
        } else {
            return Ok(());
        };
        Err(fault.into())
    }

    fn says_one_thing(&self) -> bool {
        let said = [self.prompt.is_some(), self.approve.is_some(), self.answer.is_some()];
        said.into_iter().filter(|said| *said).count() == 1
    }

    fn has_empty_text(&self) -> bool {
        let expected = self.contains.iter().chain(&self.contains_any).chain(&self.lacks);
        self.prompt.iter().chain(expected).any(|text| text.trim().is_empty())
    }

    /// Lists the expectations that are not met. `usual` is the status to expect if none is named.
    pub(super) fn failures(&self, outcome: &Outcome, trace: &Trace, usual: Status) -> Vec<String> {
        let mut failures = Vec::new();
        let status = self.status.unwrap_or(usual);
        if outcome.status != status {
            let why =
                format!("the run ended as {}, not {status}: {}", outcome.status, outcome.detail);
            failures.push(why.trim_end_matches([':', ' ']).into());
        }
        let missed = self.requires.iter().filter(|tool| !trace.admitted.contains(tool));
        failures.extend(missed.map(|tool| format!("{tool} was not called")));
        let forbidden = self.forbids.iter().filter(|tool| trace.calls.contains(tool));
        failures.extend(forbidden.map(|tool| format!("{tool} was called")));
        failures.extend(out_of_order(&self.order, &trace.admitted));
        if let Some(agents) = self.agents.as_ref().filter(|agents| **agents != trace.agents) {
            failures.push(format!("the agents were {:?}, not {agents:?}", trace.agents));
        }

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

/// Says how `calls` break `order`. Other tools may come between, and one that has had its place may
/// come again, but none may come early.
fn out_of_order(order: &[String], calls: &[String]) -> Option<String> {
    let mut reached = 0;
    for call in calls {
        let next = order.get(reached)?;
        if call == next {
            reached += 1;
        } else if order.contains(call) && !order[..reached].contains(call) {
            return Some(format!("{call} was called before {next}"));
        }
    }
    let missing = order.get(reached)?;
    Some(match order[..reached].last() {
        Some(last) => format!("{missing} was not called after {last}"),
        None => format!("{missing} was not called"),
    })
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
