//! Builds the agent, its Tasks and its commands.

use std::{sync::Arc, time::Duration};

use adk_core::{MemoryStore, Tool, ToolError, Toolset, async_trait, model::Cost};
use adk_runner::{
    Agent, AgentBuilder, Budget, Task,
    policy::{Command, Commands, Memory, RepeatLimit, Slot},
};
use futures_util::future::try_join_all;

use super::{
    Choice, Models, Setup, Store,
    tools::{covers, find, find_all},
};
use crate::{
    config::{self, Mode},
    failure::Failure,
};

const RECALLED_HITS: usize = 5;

/// Every configured toolset, and what they listed at the start.
struct Supply<'a> {
    setup: &'a Setup,
    toolsets: Vec<Arc<dyn Toolset>>,
    listed: Vec<Arc<dyn Tool>>,
}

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
        agent = supply.grant(agent, "agent.tools", config.tools.as_deref())?;
        agent = match (config.mode, &config.result_schema) {
            (Mode::Task, schema) => agent.task(task(schema)),
            (Mode::Conversation, None) => agent,
            (Mode::Conversation, Some(_)) => {
                return Err(Failure::usage("agent.result_schema needs mode = \"task\""));
            }
        };
        for (name, specialist) in &self.config.tasks {
            let own = specialist.model.as_ref();
            let own =
                own.map(|own| self.choice(&format!("tasks.{name}.model"), own)).transpose()?;
            let builder = self
                .base(
                    &mut models,
                    own.as_ref().unwrap_or(&main),
                    specialist.max_steps.map(Into::into),
                )?
                .name(name)
                .description(&specialist.description)
                .instruction(self.task_instruction(name, specialist)?)
                .task(task(&specialist.result_schema));
            let key = format!("tasks.{name}.tools");
            agent = agent.delegate(supply.grant(builder, &key, Some(&specialist.tools))?.build()?);
        }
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

    /// Starts an agent with what the main one and its Tasks have in common.
    fn base(
        &self,
        models: &mut Models<'_>,
        model: &Choice,
        steps: Option<u32>,
    ) -> Result<AgentBuilder, Failure> {
        let config = &self.config.agent;
        let mut budget = steps.into_iter().fold(Budget::default(), Budget::steps);
        budget = config.max_tool_calls.into_iter().fold(budget, Budget::tool_calls);
        budget = config.max_tokens.map_or(budget, |tokens| budget.tokens(tokens.get()));
        budget =
            config.timeout_ms.map_or(budget, |ms| budget.time(Duration::from_millis(ms.get())));
        if let Some(dollars) = config.max_cost {
            if !(dollars > 0.0 && dollars.is_finite()) {
                return Err(Failure::usage("agent.max_cost must be a number of dollars above 0"));
            }
            budget = budget.cost(Cost::from_dollars(dollars));
        }
        let agent = Agent::builder(models.with_fallback(model)?)
            .settings(model.settings()?)
            .budget(budget)
            .repair_arguments(config.repair_arguments.unwrap_or(true));
        self.with_context(agent, models)
    }

    async fn supply(&self, memory: &Memory) -> Result<Supply<'_>, Failure> {
        let servers = self.mcp_servers()?;
        let mut listed = try_join_all(servers.iter().map(|server| server.list())).await?.concat();
        let mut toolsets: Vec<Arc<dyn Toolset>> = Vec::new();
        let mut own = self.waiting_tools();
        if self.config.memory.enabled {
            own.push(Arc::new(memory.tool()));
        }
        for tool in own {
            listed.push(tool.clone());
            toolsets.push(Arc::new(OneTool(tool)));
        }
        let apis = self.config.openapi.iter().map(|(name, config)| self.openapi(name, config));
        for api in try_join_all(apis).await? {
            listed.extend(api.list());
            toolsets.push(Arc::new(api));
        }
        let (skills, mounts) = self.skills()?;
        listed.extend(skills.list());
        toolsets.push(Arc::new(skills));
        let before_servers = toolsets.len();
        toolsets.extend(servers.into_iter().map(|server| Arc::new(server) as Arc<dyn Toolset>));
        self.make_jobs(&mut listed, &mut toolsets)?;
        if let Some(code) = self.code(&listed, mounts)? {
            listed.push(code.tool());
            toolsets.insert(before_servers, Arc::new(code));
        }
        Ok(Supply { setup: self, toolsets, listed })
    }

    fn commands(&self, supply: &Supply<'_>) -> Result<Commands, Failure> {
        let mut commands = Vec::new();
        for config in &self.config.commands {
            if !self.config.tasks.contains_key(&config.tool) {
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
            command = config.arguments.iter().fold(command, |c, (k, v)| c.argument(k, v.clone()));
            commands.push(config.reply.iter().fold(command, Command::reply));
        }
        Ok(Commands::new(commands)?)
    }
}

fn task(result_schema: &Option<serde_json::Value>) -> Task {
    result_schema.clone().into_iter().fold(Task::new(), Task::result_schema)
}

impl Supply<'_> {
    /// Grants the tools that `key` names, with those that they call, or else all tools.
    fn grant(
        &self,
        mut agent: AgentBuilder,
        key: &str,
        names: Option<&[String]>,
    ) -> Result<AgentBuilder, Failure> {
        let mut granted = names.map(<[String]>::to_vec);
        let is_present = |name: &&String| !self.setup.is_absent(name, &self.listed);
        for name in names.into_iter().flatten().filter(is_present) {
            for tool in find_all(key, name, &self.listed)? {
                granted.get_or_insert_default().extend_from_slice(&tool.calls);
            }
        }
        for toolset in &self.toolsets {
            agent = agent.toolset(Grant { toolset: toolset.clone(), names: granted.clone() });
        }
        Ok(agent)
    }
}

struct OneTool(Arc<dyn Tool>);

#[async_trait]
impl Toolset for OneTool {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(vec![self.0.clone()])
    }
}

/// Some or all of the tools of a toolset.
struct Grant {
    toolset: Arc<dyn Toolset>,
    names: Option<Vec<String>>,
}

#[async_trait]
impl Toolset for Grant {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        let mut tools = self.toolset.tools().await?;
        tools.retain(|tool| {
            self.names.as_ref().is_none_or(|all| all.iter().any(|it| covers(it, tool.spec())))
        });
        Ok(tools)
    }

    fn instructions(&self) -> Option<String> {
        self.toolset.instructions()
    }

    fn revision(&self) -> u64 {
        self.toolset.revision()
    }
}
