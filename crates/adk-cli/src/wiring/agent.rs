//! Builds the main agent and its commands.

use std::time::Duration;

use adk_core::{MemoryStore, model::Cost};
use adk_runner::{
    Agent, AgentBuilder, Budget,
    policy::{Command, Commands, Memory, RepeatLimit, Slot},
};

use super::{
    Choice, Models, Setup, Store,
    supply::Supply,
    team::{Team, task},
    tool_names::find,
};
use crate::{
    config::{self, Mode},
    failure::Failure,
};

const RECALLED_HITS: usize = 5;

impl Setup {
    /// Builds the agent. Without a store, its sessions are in memory.
    pub(crate) async fn agent(&self, store: Option<&Store>) -> Result<Agent, Failure> {
        let (config, main) = (&self.config.agent, self.main_choice()?);
        let mut models = Models::new(self);
        let mut agent = self.base(&mut models, &main, config.max_steps.map(Into::into))?;
        let memory = match store {
            Some(store) => Memory::new(store.sessions.clone()),
            None => Memory::new(MemoryStore::new()),
        };
        let supply = self.supply(&memory).await?;
        agent = agent.name(self.agent_name()).instruction(self.main_instruction()?);
        agent = Team::new(self, models, &main, &supply)?.join(agent)?;
        agent = match (config.mode, &config.result_schema) {
            (Mode::Task, schema) => agent.task(task(schema)),
            (Mode::Conversation, None) => agent,
            (Mode::Conversation, Some(_)) => {
                return Err(Failure::usage("agent.result_schema needs mode = \"task\""));
            }
        };
        if !self.config.commands.is_empty() {
            agent = agent.plugin(self.commands(&supply)?);
        }
        if config.refuse_repeats {
            agent = agent.plugin(RepeatLimit::new());
        }
        if self.config.memory.recall {
            let hits = self.config.memory.recall_hits.map_or(RECALLED_HITS, |n| n.get().into());
            agent = agent.plugin(memory.recall(hits));
        }
        if let Some(mb) = self.config.session.cache_mb {
            agent = agent.cache_bytes(usize::from(mb).saturating_mul(1 << 20));
        }
        agent = agent.keep_waiting(config.keep_waiting);
        if let Some(ms) = config.pause_timeout_ms {
            agent = agent.pause_timeout(Duration::from_millis(ms.get()));
        }
        if let Some(store) = store {
            agent = agent.store(store.sessions.clone());
        }
        Ok(agent.build()?)
    }

    /// Starts an agent with what all have in common.
    pub(super) fn base(
        &self,
        models: &mut Models<'_>,
        model: &Choice,
        steps: Option<u32>,
    ) -> Result<AgentBuilder, Failure> {
        let config = &self.config.agent;
        let agent = Agent::builder(models.with_fallback(model)?)
            .settings(model.settings()?)
            .budget(budget(config, steps)?)
            .repair_arguments(config.repair_arguments.unwrap_or(true));
        self.with_context(agent, models)
    }

    fn commands(&self, supply: &Supply<'_>) -> Result<Commands, Failure> {
        let mut commands = Vec::new();
        for config in &self.config.commands {
            let tool = &config.tool;
            if !self.config.tasks.contains_key(tool) && !self.config.workflows.contains_key(tool) {
                if self.is_absent(&config.tool, &supply.listed) {
                    continue;
                }
                find("commands.tool", &config.tool, &supply.listed)?;
            }
            let mut command = Command::new(&config.tool, &config.sentences);
            for (name, slot) in &config.slots {
                let slot = match slot {
                    config::Slot::List(phrases) => Slot::list(phrases),
                    config::Slot::Map(pairs) => Slot::map(pairs.clone()),
                    config::Slot::Range([from, to]) => Slot::range(*from..=*to),
                    config::Slot::Wildcard => Slot::wildcard(),
                };
                command = command.slot(name, slot);
            }
            for (name, value) in &config.arguments {
                command = command.argument(name, value.clone());
            }
            if let Some(reply) = &config.reply {
                command = command.reply(reply);
            }
            commands.push(command);
        }
        Ok(Commands::new(commands)?)
    }
}

fn budget(config: &config::Agent, steps: Option<u32>) -> Result<Budget, Failure> {
    let mut budget = Budget::default();
    if let Some(steps) = steps {
        budget = budget.steps(steps);
    }
    if let Some(calls) = config.max_tool_calls {
        budget = budget.tool_calls(calls);
    }
    if let Some(tokens) = config.max_tokens {
        budget = budget.tokens(tokens.get());
    }
    if let Some(ms) = config.timeout_ms {
        budget = budget.time(Duration::from_millis(ms.get()));
    }
    if let Some(handoffs) = config.max_handoffs {
        budget = budget.handoffs(handoffs);
    }
    if let Some(parallel) = config.max_parallel {
        budget = budget.parallel(parallel);
    }
    if let Some(dollars) = config.max_cost {
        if !(dollars > 0.0 && dollars.is_finite()) {
            return Err(Failure::usage("agent.max_cost must be a number of dollars above 0"));
        }
        budget = budget.cost(Cost::from_dollars(dollars));
    }
    Ok(budget)
}
