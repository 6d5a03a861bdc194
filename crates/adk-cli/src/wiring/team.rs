//! Builds the Tasks, the other agents and the workflows, which may name each other.

use std::collections::{HashMap, HashSet};

use adk_code::{MontyExecutorBuilder, Worker};
use adk_runner::{Agent, AgentBuilder, Task, Workflow};

use super::{Choice, Models, Setup, supply::Supply};
use crate::{
    config::{self, file::nearest, team},
    failure::Failure,
    show::{style::Tone, terminal},
};

pub(super) struct Team<'a> {
    setup: &'a Setup,
    models: Models<'a>,
    main_model: &'a Choice,
    supply: &'a Supply<'a>,
    /// The Tasks and the agents that have been built to be called.
    callees: HashMap<&'a str, Agent>,
    /// Those that are being built to be called, the outermost first.
    callers: Vec<&'a str>,
    /// The agents that have a place among the handoffs.
    members: HashSet<&'a str>,
}

/// What a name in a list of tools stands for, if not for a tool.
enum Callee {
    Agent(Agent),
    Workflow(Box<Workflow>),
}

impl<'a> Team<'a> {
    pub(super) fn new(
        setup: &'a Setup,
        models: Models<'a>,
        main_model: &'a Choice,
        supply: &'a Supply<'a>,
    ) -> Result<Self, Failure> {
        let config = &setup.config;
        let mut seen = HashSet::new();
        let mut names =
            config.tasks.keys().chain(config.agents.keys()).chain(config.workflows.keys());
        if let Some(name) = names.find(|name| !seen.insert(*name)) {
            let why = format!("{name:?} is in more than one of [tasks], [agents] and [workflows]");
            return Err(Failure::usage(why + "; rename one"));
        }
        if config.agents.contains_key(setup.agent_name()) {
            let why =
                format!("agents.{} has the main agent's name; rename one", setup.agent_name());
            return Err(Failure::usage(why));
        }
        let (callees, callers) = Default::default();
        let members = HashSet::from([setup.agent_name()]);
        Ok(Self { setup, models, main_model, supply, callees, callers, members })
    }

    /// Gives the main agent its tools, every Task and workflow, and its handoffs.
    pub(super) fn join(mut self, mut agent: AgentBuilder) -> Result<AgentBuilder, Failure> {
        let all = &self.setup.config;
        let config = &all.agent;
        let is_own = |name: &&String| !self.is_callee(name) || all.agents.contains_key(*name);
        agent = match &config.tools {
            Some(names) => self.grant(agent, "agent", names.iter().filter(is_own).collect())?,
            None => self.supply.share("", None)?.into_iter().fold(agent, AgentBuilder::toolset),
        };
        for name in all.tasks.keys().chain(all.workflows.keys()) {
            let is_listed = config.tools.as_ref().is_none_or(|names| names.contains(name));
            agent = match self.callee(name)? {
                Callee::Agent(task) => agent.delegate(task),
                Callee::Workflow(workflow) if is_listed => agent.workflow(*workflow),
                Callee::Workflow(workflow) => agent.workflow(workflow.unlisted()),
            };
        }
        agent = agent.description(&config.description);
        agent = with_state(agent, &config.instruction_template, &config.output_key);
        agent = self.with_handoffs(agent, "agent", &config.handoff)?;
        for name in all.agents.keys().map(String::as_str) {
            if !self.members.contains(name) && !self.callees.contains_key(name) {
                let why = format!("Nothing leads to agents.{name}; add it to a `handoff` list.");
                terminal::note(Tone::Warning, &why);
            }
        }
        Ok(agent)
    }

    fn with_handoffs(
        &mut self,
        mut agent: AgentBuilder,
        table: &str,
        targets: &'a [String],
    ) -> Result<AgentBuilder, Failure> {
        let agents = &self.setup.config.agents;
        for name in targets {
            agent = match agents.get(name) {
                _ if self.members.contains(&**name) => agent.handoff_by_name(name),
                Some(config) => {
                    self.members.insert(name);
                    let member = self.member(name, config)?;
                    let member = member.stays_in_charge(config.stays_in_charge.unwrap_or(true));
                    let table = format!("agents.{name}");
                    let member = self.with_handoffs(member, &table, &config.handoff)?;
                    agent.handoff(build(member, &table)?)
                }
                None => return Err(self.unknown_target(table, name)),
            };
        }
        Ok(agent)
    }

    fn unknown_target(&self, table: &str, name: &str) -> Failure {
        let others = self.setup.config.agents.keys().map(String::as_str);
        let advice = match nearest(name, others.chain([self.setup.agent_name()])) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("describe it in [agents.{name}]"),
        };
        Failure::usage(format!("{table}.handoff names the unknown agent {name:?}; {advice}"))
    }

    fn member(&mut self, name: &str, config: &'a team::Member) -> Result<AgentBuilder, Failure> {
        let table = format!("agents.{name}");
        let file = config.instruction_file.as_deref();
        let steps = self.setup.config.agent.max_steps.map(Into::into);
        let agent = (self.start(&table, config.model.as_ref(), steps)?)
            .name(name)
            .description(&config.description)
            .instruction(self.setup.instruction_of(&table, &config.instruction, file)?);
        let agent = with_state(agent, &config.instruction_template, &config.output_key);
        self.grant(agent, &table, config.tools.iter().collect())
    }

    fn task(&mut self, name: &str, config: &'a team::Task) -> Result<Agent, Failure> {
        let table = format!("tasks.{name}");
        let file = config.instruction_file.as_deref();
        let mut agent =
            (self.start(&table, config.model.as_ref(), config.max_steps.map(Into::into))?)
                .task(task(&config.result_schema))
                .name(name)
                .description(&config.description)
                .instruction(self.setup.instruction_of(&table, &config.instruction, file)?);
        if config.parallel {
            agent = agent.parallel();
        }
        agent = with_state(agent, &config.instruction_template, &config.output_key);
        build(self.grant(agent, &table, config.tools.iter().collect())?, &table)
    }

    fn start(
        &mut self,
        table: &str,
        model: Option<&String>,
        steps: Option<u32>,
    ) -> Result<AgentBuilder, Failure> {
        let own = model.map(|own| self.setup.choice(&format!("{table}.model"), own)).transpose()?;
        self.setup.base(&mut self.models, own.as_ref().unwrap_or(self.main_model), steps)
    }

    fn workflow(&mut self, name: &str, config: &'a team::Workflow) -> Result<Workflow, Failure> {
        let (table, path) = (format!("workflows.{name}"), self.setup.path(&config.script));
        let fault = |why: String| Failure::usage(format!("{table}.script: {why}"));
        let code = config::file::read(&path).map_err(|it| fault(it.message))?;
        let mut monty = MontyExecutorBuilder::new().worker(Worker::current_exe()).clock(true);
        if let Some(mb) = self.setup.config.code.memory_mb {
            monty = monty.max_memory_bytes(u64::from(mb.get()) << 20);
        }
        let script = monty.build_script(name, &config.description, code);
        let mut workflow =
            Workflow::from_tool(script.map_err(|why| fault(format!("{}: {why}", path.display())))?);
        if config.parallel {
            workflow = workflow.parallel();
        }
        let (callees, tools) = self.split(config.tools.iter().collect());
        for toolset in self.supply.share(&format!("{table}.tools"), Some(&tools))? {
            workflow = workflow.toolset(toolset);
        }
        for name in callees {
            workflow = match self.callee(name)? {
                Callee::Agent(agent) => workflow.agent(agent),
                Callee::Workflow(inner) => workflow.workflow(*inner),
            };
        }
        Ok(workflow)
    }

    /// Grants what the list `tools` of a table names.
    fn grant(
        &mut self,
        mut agent: AgentBuilder,
        table: &str,
        names: Vec<&'a String>,
    ) -> Result<AgentBuilder, Failure> {
        let (callees, tools) = self.split(names);
        for toolset in self.supply.share(&format!("{table}.tools"), Some(&tools))? {
            agent = agent.toolset(toolset);
        }
        for name in callees {
            agent = match self.callee(name)? {
                Callee::Agent(callee) => agent.delegate(callee),
                Callee::Workflow(workflow) => agent.workflow(*workflow),
            };
        }
        Ok(agent)
    }

    fn split(&self, names: Vec<&'a String>) -> (Vec<&'a String>, Vec<String>) {
        let (mut callees, tools): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|it| self.is_callee(it));
        callees.sort_unstable();
        callees.dedup();
        (callees, tools.into_iter().cloned().collect())
    }

    fn is_callee(&self, name: &str) -> bool {
        let config = &self.setup.config;
        let has_table = config.tasks.contains_key(name)
            || config.agents.contains_key(name)
            || config.workflows.contains_key(name);
        has_table && self.supply.listed.iter().all(|tool| tool.spec().name != name)
    }

    /// Builds something to be called. An agent then only answers, and hands nothing off.
    fn callee(&mut self, name: &'a str) -> Result<Callee, Failure> {
        if let Some(built) = self.callees.get(name) {
            return Ok(Callee::Agent(built.clone()));
        }
        if self.callers.contains(&name) {
            let circle = self.callers.join(" > ");
            return Err(Failure::usage(format!(
                "these name each other as tools, in a circle: {circle} > {name}; only `handoff` may do that"
            )));
        }
        self.callers.push(name);
        let config = &self.setup.config;
        let callee = if let Some(workflow) = config.workflows.get(name) {
            Callee::Workflow(Box::new(self.workflow(name, workflow)?))
        } else if let Some(task) = config.tasks.get(name) {
            Callee::Agent(self.task(name, task)?)
        } else {
            Callee::Agent(build(
                self.member(name, &config.agents[name])?,
                &format!("agents.{name}"),
            )?)
        };
        self.callers.pop();
        if let Callee::Agent(agent) = &callee {
            self.callees.insert(name, agent.clone());
        }
        Ok(callee)
    }
}

fn with_state(
    mut agent: AgentBuilder,
    template: &Option<String>,
    output_key: &Option<String>,
) -> AgentBuilder {
    if let Some(template) = template {
        agent = agent.instruction_template(template);
    }
    if let Some(key) = output_key {
        agent = agent.output_key(key);
    }
    agent
}

fn build(agent: AgentBuilder, table: &str) -> Result<Agent, Failure> {
    agent.build().map_err(|why| Failure::usage(format!("in [{table}]: {why}")))
}

pub(super) fn task(result_schema: &Option<serde_json::Value>) -> Task {
    match result_schema {
        Some(schema) => Task::new().result_schema(schema.clone()),
        None => Task::new(),
    }
}
