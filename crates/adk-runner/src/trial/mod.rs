//! Evaluation trials: the real loop on sessions in memory, with frozen tool results.
//!
//! ```
//! use adk_core::ScriptedModel;
//! use adk_runner::{Agent, trial::Suite};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = Agent::builder(ScriptedModel::new().say("Hello there.")).build()?;
//! let case = json!({"name": "greets", "prompt": "Hi", "contains": ["hello"]});
//! let suite: Suite = serde_json::from_value(json!({"case": [case]}))?;
//!
//! let trials = suite.run(&agent, |_| {}).await?;
//! assert!(trials.iter().all(|trial| trial.passed()));
//! # Ok(())
//! # }
//! ```

mod case;
mod fixtures;
mod play;
mod suite;
mod trace;

use std::{sync::Arc, time::Instant};

use adk_core::{Effect, MemoryStore, Status, model::Usage};
use serde::Serialize;

pub use self::suite::Suite;
use self::{case::Case, fixtures::Fixtures, play::Play};
use crate::{agent::Agent, error::RunError};

/// One run of one case.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The case's name.
    pub case: String,
    /// The name of the instruction under test, if the suite compares some.
    pub instruction: Option<String>,
    /// Which repetition this was, from 1.
    pub repetition: u32,
    /// The expectations that were not met.
    pub failures: Vec<String>,
    /// What kept the trial from being judged, such as a missing fixture or a failure of the model.
    pub error: Option<String>,
    /// How the last run ended, if it did.
    pub status: Option<Status>,
    /// The last reply.
    pub text: String,
    /// The tools that were called in all turns, in order, refused calls included.
    pub calls: Vec<String>,
    /// The agents that got a message, a handoff or a Task, in order.
    pub agents: Vec<String>,
    /// The tokens that the server reported for all turns.
    pub usage: Usage,
    /// How long the trial took.
    pub duration_ms: u64,
}

impl Trial {
    /// Tells whether the trial was judged and met every expectation.
    pub fn passed(&self) -> bool {
        self.error.is_none() && self.failures.is_empty()
    }
}

impl Suite {
    /// Runs every case, under each instruction, as often as the suite says. `progress` sees each
    /// trial as it ends. The agent's store is not touched.
    ///
    /// A suite that does not fit the agent is a [`RunError::Input`].
    pub async fn run(
        &self,
        agent: &Agent,
        mut progress: impl FnMut(&Trial),
    ) -> Result<Vec<Trial>, RunError> {
        let (tools, defers) = tools_of(agent).await.map_err(RunError::Tools)?;
        let agents: Vec<_> = agent.0.all_agents().into_iter().map(|it| &*it.name).collect();
        self.check(&tools, &agents).map_err(RunError::Input)?;
        let mut live = self.live.clone();
        live.extend(crate::catalog::COMPANIONS.into_iter().filter(|_| defers).map(String::from));
        let named = self.instructions.iter().map(Some);
        let mut trials = Vec::new();
        for instruction in named.chain(self.instructions.is_empty().then_some(None)) {
            for case in &self.cases {
                for repetition in 1..=self.repetitions {
                    let mut trial = self.trial(agent, instruction, case, &live).await;
                    trial.repetition = repetition;
                    progress(&trial);
                    trials.push(trial);
                }
            }
        }
        Ok(trials)
    }

    async fn trial(
        &self,
        agent: &Agent,
        instruction: Option<(&String, &String)>,
        case: &Case,
        live: &[String],
    ) -> Trial {
        let mut definition = (*agent.0).clone();
        definition.store = Some(Arc::new(MemoryStore::new()));
        definition.views = Arc::default();
        if let Some((_, text)) = instruction {
            definition.instructor = None;
            definition.prompt.request.instruction = match &definition.output {
                Some(output) if definition.converses => {
                    format!("{text}\n\n{}", output.demand()).into()
                }
                _ => text.as_str().into(),
            };
        }
        let fixtures = Arc::new(Fixtures::new(live.to_vec()));
        let mut session = Agent(Arc::new(definition)).session("trial");
        let frozen = fixtures.clone();
        session.stand_in = Some(Arc::new(move |tool| frozen.freeze(tool)));

        let (began, mut play) = (Instant::now(), Play::default());
        let error = play.run(&session, case, &fixtures).await.err();
        Trial {
            case: case.name().into(),
            instruction: instruction.map(|(name, _)| name.clone()),
            repetition: 1,
            error: fixtures.missing().or(error.map(|error| error.to_string())),
            usage: play.usage(),
            failures: play.failures,
            status: play.outcome.as_ref().map(|outcome| outcome.status),
            text: play.outcome.map(|outcome| outcome.text).unwrap_or_default(),
            calls: play.trace.calls,
            agents: play.trace.agents,
            duration_ms: began.elapsed().as_millis() as u64,
        }
    }
}

/// Lists the tools of an agent and of all that work for it, and tells whether any is deferred.
async fn tools_of(agent: &Agent) -> Result<(Vec<(String, Effect)>, bool), String> {
    let (mut tools, mut defers) = (Vec::new(), false);
    for sources in agent.0.all_tools() {
        let catalog = sources.catalog().await?;
        let specs = catalog.specs.iter().chain(&*catalog.deferred);
        tools.extend(specs.map(|spec| (spec.name.clone(), spec.effect)));
        defers |= !catalog.deferred.is_empty();
    }
    Ok((tools, defers))
}
