//! Describes an agent, and checks the description.

use std::{
    any::Any,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use adk_core::{
    MemoryStore, Model, ModelRequest, Plugin, SessionKey, SessionStore, Tool, ToolSpec, Toolset,
    model::Settings, plugin::RunContext,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Agent, Workflow, grants::Grants, team};
use crate::{
    catalog::{Action, Entry},
    error::BuildError,
    log::ViewCache,
    policy::{Instructor, RepeatLimit},
    step::{Prompt, Summariser, Window, WindowRule, history},
    turn::{Budget, Definition, Output, Task, TaskPolicy},
};

const MAX_PARALLEL: u32 = 10_000;
const MAX_WITNESS_LIFETIME: Duration = Duration::from_secs(10);

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Describes an [`Agent`].
#[must_use]
pub struct AgentBuilder {
    definition: Definition,
    grants: Grants,
    /// The agents that were given as targets of handoffs.
    targets: Vec<Arc<Definition>>,
    instructor: Option<Result<Instructor, String>>,
    task: Option<Task>,
    reads_history: Option<bool>,
}

impl AgentBuilder {
    pub(super) fn new(model: Arc<dyn Model>) -> Self {
        let definition = Definition {
            id: NEXT_ID.fetch_add(1, Relaxed),
            name: "assistant".into(),
            description: String::new(),
            prompt: Prompt {
                model,
                request: ModelRequest::default(),
                window: WindowRule::Fitted,
                earlier_result_chars: None,
                summariser: None,
                repairs_arguments: false,
            },
            tools: Arc::default(),
            specialists: Vec::new(),
            is_parallel: false,
            converses: true,
            targets: Vec::new(),
            stays: true,
            team: Vec::new(),
            workflow: None,
            instructor: None,
            output: None,
            output_key: None,
            dependencies: Vec::new(),
            plugins: Vec::new(),
            store: None,
            budget: Budget::default(),
            tool_timeout: Duration::from_secs(300),
            witness_lifetime: MAX_WITNESS_LIFETIME,
            pause_timeout: None,
            keeps_waiting: false,
            views: Arc::default(),
            dropped: Arc::default(),
            detached: Arc::default(),
            one_shots: None,
        };
        Self {
            definition,
            grants: Grants::default(),
            targets: Vec::new(),
            instructor: None,
            task: None,
            reads_history: None,
        }
    }

    pub(super) fn running(mut self, workflow: Workflow) -> Self {
        let ToolSpec { name, description, .. } = workflow.spec.clone();
        self.definition.workflow = Some(name.clone());
        self.name(name).description(description).workflow(workflow)
    }

    /// Sets the name, which is `assistant` by default. It is the app of the agent's sessions, and
    /// the tool's name when another agent delegates to this one.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.definition.name = name.into();
        self
    }

    /// Says what the agent is good for, to an agent that may delegate or hand off to it.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.definition.description = description.into();
        self
    }

    /// Sets the system instruction, which is used as it is.
    pub fn instruction(mut self, instruction: impl Into<String>) -> Self {
        self.definition.prompt.request.instruction = instruction.into().into();
        self
    }

    /// Adds to the instruction a text with values from the session's state, as of each step.
    ///
    /// `{key}` stands for a value, and the turn fails if that is missing or null. `{key?}` then
    /// stands for nothing. `{{` and `}}` stand for braces.
    pub fn instruction_template(mut self, template: &str) -> Self {
        self.instructor = Some(Instructor::template(template));
        self
    }

    /// Adds to the instruction what a function returns at each step, in place of a template.
    pub fn instruction_fn(
        mut self,
        function: impl Fn(&RunContext) -> String + Send + Sync + 'static,
    ) -> Self {
        self.instructor = Some(Ok(Instructor::Function(Box::new(function))));
        self
    }

    /// Requires each answer, or a Task's result, to be a `T` as JSON. One that is not goes back to
    /// the model. The value arrives in [`Outcome::result`](adk_core::Outcome::result).
    pub fn output<T: DeserializeOwned + JsonSchema>(mut self) -> Self {
        self.definition.output = Some(Output::of::<T>());
        self
    }

    /// Stores each accepted answer under a key of the session's state: its typed result, or else
    /// its text.
    pub fn output_key(mut self, key: impl Into<String>) -> Self {
        self.definition.output_key = Some(key.into());
        self
    }

    /// Gives every run a value, such as a pool of connections, that
    /// [tools](adk_core::ToolContext::dependency) and [plugins](RunContext::dependency) find by its
    /// type. The agents that work for this one have it too, unless they have one of their own.
    pub fn dependency(mut self, value: impl Any + Send + Sync) -> Self {
        self.definition.dependencies.insert(0, Arc::new(value));
        self
    }

    /// Sets how the model samples.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.definition.prompt.request.settings = settings;
        self
    }

    /// Grants a tool.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.grants.tool(Arc::new(tool));
        self
    }

    /// Grants whatever tools a toolset lists at the start of each run.
    pub fn toolset(mut self, toolset: impl Toolset + 'static) -> Self {
        self.grants.toolsets.push(Arc::new(toolset));
        self
    }

    /// Lets the model hand work to another agent, usually a [`Task`], as it would call a tool.
    ///
    /// The work is logged in a branch of this agent's session, and this agent's plugins see the
    /// other's tool calls too.
    ///
    /// If the other's model fails, the whole turn pauses and can be resumed. But if its request is
    /// refused as too large or invalid, and again on resuming, it fails and this agent is told.
    pub fn delegate(mut self, specialist: Agent) -> Self {
        self.grants.agent(specialist);
        self
    }

    /// Lets a model's delegations to this agent run beside its other parallel calls, up to the
    /// [budget's limit](Budget::parallel). Tools that are not parallel-safe still run one at a time.
    pub fn parallel(mut self) -> Self {
        self.definition.is_parallel = true;
        self
    }

    /// Grants a workflow. The model can call it as a tool, and a [turn](crate::Input::workflow) can
    /// run it.
    pub fn workflow(mut self, workflow: Workflow) -> Self {
        self.grants.workflow(workflow);
        self
    }

    /// Lets the model give the conversation, with its history, to another agent. That agent, and
    /// all that it can hand off to, are then this one's team.
    ///
    /// The store, the budget, the window and the plugins of the team's first agent hold for all of
    /// them. Another's own plugins see its steps, its calls and its answers.
    pub fn handoff(mut self, target: Agent) -> Self {
        let name = target.name().to_owned();
        self.targets.push(target.0);
        self.handoff_by_name(name)
    }

    /// Lets the model hand off to an agent that is elsewhere in the team, such as the one that
    /// handed off to this one. A run fails before it begins if the team has no such agent.
    pub fn handoff_by_name(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        if !self.definition.targets.contains(&name) {
            self.definition.targets.push(name);
        }
        self
    }

    /// Says whether this agent gets the later turns of a conversation that it is handed, as it does
    /// by default. If not, those go to the agent that was in charge before.
    ///
    /// One that stays, and names nobody to hand off to, can hand back to the team's first agent.
    pub fn stays_in_charge(mut self, stays: bool) -> Self {
        self.definition.stays = stays;
        self
    }

    /// Adds a plugin after those added before.
    pub fn plugin(mut self, plugin: impl Plugin + 'static) -> Self {
        self.definition.plugins.push(Arc::new(plugin));
        self
    }

    /// Keeps sessions in `store` rather than in memory.
    pub fn store(mut self, store: impl SessionStore + 'static) -> Self {
        self.definition.store = Some(Arc::new(store));
        self
    }

    /// Sets the memory in which recent sessions are kept between their turns, 64 MiB by default.
    /// Any other session is read from the store again.
    pub fn cache_bytes(mut self, bytes: usize) -> Self {
        self.definition.views = Arc::new(ViewCache::new(bytes));
        self
    }

    /// Sets how much one turn may spend.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.definition.budget = budget;
        self
    }

    /// Sets fixed marks for how much of the conversation the model sees. With `None` it sees every
    /// turn. Without this call, it sees as much as fits well within its input limit.
    ///
    /// One large message costs less history than a usual move of the window:
    ///
    /// | Case | What happens |
    /// |---|---|
    /// | A long text was pasted or written. | Its turn stays until a request is over the limit itself. |
    /// | A new result is too large. | Its head and tail are shown, and no earlier turn goes. |
    /// | One response has too many calls. | Each result becomes a note on where to read it. If that is still too much, the calls are left out. |
    /// | An input can't fit on its own. | The turn fails, and the window stays. If the server's refusal has no counts, earlier turns are summarised first, in case that helps. |
    /// | An input leaves no room for the summary. | The summary is hidden for that turn. |
    pub fn window(mut self, window: impl Into<Option<Window>>) -> Self {
        self.definition.prompt.window = window.into().map_or(WindowRule::Whole, WindowRule::Fixed);
        self
    }

    /// Cuts each result to this many characters once its turn is over. The default is 1,500 with a
    /// [`Window`], and otherwise a result stays whole while there is room.
    pub fn earlier_result_chars(mut self, chars: usize) -> Self {
        self.definition.prompt.earlier_result_chars = Some(chars);
        self
    }

    /// Has the agent's model summarise what leaves the window. Each summary is one more request,
    /// which counts against the turn's tokens and cost.
    ///
    /// The model sees the previous summary, and 2,000 characters of each result. If it can't read
    /// all that at once, it reads up to 8 pieces: the first, and the latest seven. If the run stops
    /// during a summary, the window has not moved, and the next run asks again.
    pub fn summarise(mut self) -> Self {
        self.definition.prompt.summariser = Some(Summariser::Own);
        self
    }

    /// Has another model summarise what leaves the window, with settings of its own.
    pub fn summarise_with(mut self, model: impl Model + 'static, settings: Settings) -> Self {
        self.definition.prompt.summariser = Some(Summariser::Other(Arc::new(model), settings));
        self
    }

    /// Says whether the model is offered the tool `read_history` once something is not shown to it.
    /// By default it is, if the agent has any other tool.
    ///
    /// Each cut names an `entry`, which is the position in the log that has the whole.
    ///
    /// | Arguments | Returns |
    /// |---|---|
    /// | none | The start of each entry |
    /// | `find` | The text around each match of a word or phrase, in any case |
    /// | `entry` | That entry, with its pictures |
    /// | `entry` and `find` | Each match in that entry |
    ///
    /// A result that is cut names the `offset` at which to go on. In a Task, the tool reads only
    /// that Task. It never returns a rejected answer, or an input that a plugin withheld.
    pub fn read_history(mut self, offered: bool) -> Self {
        self.reads_history = Some(offered);
        self
    }

    /// Repairs a model's invalid arguments where the tool's schema leaves one reading, such as `"5"`
    /// for an integer. The gate and any approval see the repaired ones, and the log has both. This
    /// is off by default.
    ///
    /// | Written | Read as |
    /// |---|---|
    /// | `null` for a declared, optional field that cannot be null | The field is absent. |
    /// | A string that holds a number, a boolean, a list or an object, where no string is allowed | What it holds |
    /// | The whole object, encoded twice | The object |
    /// | A bare line break or tab in a string | That character |
    pub fn repair_arguments(mut self, repair: bool) -> Self {
        self.definition.prompt.repairs_arguments = repair;
        self
    }

    /// Sets the deadline of calls to tools that declare none. The default is five minutes.
    pub fn tool_timeout(mut self, timeout: Duration) -> Self {
        self.definition.tool_timeout = timeout;
        self
    }

    /// Sets how long a call waits for an approval, an answer or a job, unless its tool says. The
    /// model is then told that none came. By default a call waits for ever.
    pub fn pause_timeout(mut self, timeout: Duration) -> Self {
        self.definition.pause_timeout = Some(timeout);
        self
    }

    /// Says whether a turn that waits goes on waiting when a new message comes. By default its calls
    /// are closed without running.
    ///
    /// The model is told that a kept call is pending, and each outcome
    /// [lists it](adk_core::Outcome::pending). Once it is decided it runs, and the model gets its
    /// result. Up to 100 turns can be kept. One that only waits for
    /// [`ask_user`](crate::policy::ask_user) is not, since the message is most likely the answer.
    ///
    /// A turn whose answer is stored but not yet acted on is kept even without this. When a kept
    /// call is decided, a later turn goes first if it is running, is to be retried or is parked.
    /// One that was cancelled or has failed for good is closed.
    ///
    /// A kept script and the other turns don't repeat each other's effects without asking. A kept
    /// Python script runs again on the variables as they are by then.
    pub fn keep_waiting(mut self, keep: bool) -> Self {
        self.definition.keeps_waiting = keep;
        self
    }

    /// Shortens the time for which a witness is good, from 10 seconds.
    pub fn witness_lifetime(mut self, lifetime: Duration) -> Self {
        self.definition.witness_lifetime = lifetime;
        self
    }

    /// Makes the agent a specialist that works through calls until it calls `task.complete`.
    pub fn task(mut self, task: Task) -> Self {
        self.task = Some(task);
        self
    }

    /// Checks the description and compiles the tools' schemas.
    pub fn build(self) -> Result<Agent, BuildError> {
        let Self { mut definition, mut grants, targets, instructor, task, reads_history } = self;
        SessionKey::new(&*definition.name, "-", "-").check().map_err(|_| {
            BuildError("an agent's name must have 1 to 256 bytes and no control characters".into())
        })?;
        if definition.budget.steps == 0 {
            return Err(BuildError("the budget must allow at least one model step".into()));
        }
        if !(1..=MAX_PARALLEL).contains(&definition.budget.parallel) {
            return Err(BuildError(format!("1 to {MAX_PARALLEL} Tasks may run at once")));
        }
        if definition.witness_lifetime > MAX_WITNESS_LIFETIME {
            return Err(BuildError("a witness cannot be good for more than 10 seconds".into()));
        }
        if let Some(instructor) = instructor.transpose().map_err(BuildError)? {
            definition.instructor = Some(Arc::new(instructor));
        }
        if let (Some(output), None) = (&definition.output, &task) {
            let instruction = &mut definition.prompt.request.instruction;
            *instruction = format!("{instruction}\n\n{}", output.demand()).trim_start().into();
        }
        definition.converses = task.is_none() && definition.workflow.is_none();
        if let Some(mut task) = task {
            if let Some(output) = &definition.output {
                task = task.result_schema((*output.schema).clone());
            }
            let complete = Entry::new(task.spec(), Action::Complete);
            if complete.is_err() {
                task.check().map_err(BuildError)?;
            }
            grants.entries.push(complete);
            let policies: [Arc<dyn Plugin>; 2] =
                [Arc::new(TaskPolicy(task)), Arc::new(RepeatLimit::new())];
            definition.plugins.splice(..0, policies);
        } else if definition.store.is_none() {
            definition.store = Some(Arc::new(MemoryStore::new()));
            definition.one_shots = Some(Arc::default());
        }
        if reads_history != Some(false) {
            let even_alone = reads_history.is_some();
            grants.entries.push(Entry::new(history::spec(), Action::ReadHistory { even_alone }));
        }
        let (tools, specialists) = grants.build().map_err(BuildError)?;
        (definition.tools, definition.specialists) = (Arc::new(tools), specialists);
        team::form(&mut definition, &targets).map_err(BuildError)?;
        Ok(Agent(Arc::new(definition)))
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("name", &self.definition.name).finish_non_exhaustive()
    }
}
