//! What a suite says.

use std::collections::{BTreeMap, HashSet};

use adk_core::Effect;
use serde::Deserialize;

use super::case::Case;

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

impl Suite {
    /// Runs each case this many times, whatever the suite said.
    pub fn repetitions(self, repetitions: u32) -> Self {
        Self { repetitions, ..self }
    }

    /// Refuses a suite that would pass without testing what it seems to.
    pub(super) fn check(&self, tools: &[(String, Effect)], agents: &[&str]) -> Result<(), String> {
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
            let fault = |what: String| format!("the case {:?} {what}", case.name());
            case.check().map_err(fault)?;
            if !names.insert(case.name()) {
                return Err(fault("has the name of another".into()));
            }
            if let Some(name) = case.tools().find(unknown) {
                return Err(fault(format!(
                    "names {name:?}, but the agent's tools are: {}",
                    known()
                )));
            }
            if let Some(name) = case.agents().find(|name| !agents.contains(&name.as_str())) {
                let known = agents.join(", ");
                return Err(fault(format!("names {name:?}, but the agents are: {known}")));
            }
        }
        Ok(())
    }
}
