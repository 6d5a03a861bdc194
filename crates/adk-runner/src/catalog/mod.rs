//! The tools that an agent is granted, each with its compiled schema.

mod current;
mod deferred;
mod dialect;
mod repair;
mod schema;
mod sources;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use adk_core::{Effect, Tool, ToolSpec, tool::wire_name};
use serde_json::Value;

use self::schema::Schema;
pub(crate) use self::{
    current::Current,
    deferred::COMPANIONS,
    schema::{check_schema, check_value},
    sources::ToolSources,
};

/// The name of the call that finishes a Task.
pub(crate) const COMPLETE: &str = "task.complete";

/// The name of the tool with which a model asks the user.
pub(crate) const ASK_USER: &str = "ask_user";

/// The name of the tool with which a model hands the conversation to another agent.
pub(crate) const TRANSFER: &str = "transfer_to_agent";

/// One granted tool.
pub(crate) struct Entry {
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) schema: Schema,
    pub(crate) action: Action,
    /// What the tool may call, if it is a workflow.
    pub(crate) steps: Option<Arc<ToolSources>>,
    /// Whether it is a workflow that only a turn can run, and no model.
    pub(crate) is_unlisted: bool,
    /// A deferred tool's entry with its whole schema, once that was needed.
    whole: OnceLock<Option<Arc<Self>>>,
}

/// What dispatching a call does.
pub(crate) enum Action {
    Tool(Arc<dyn Tool>),
    /// Runs the specialist that has this id.
    Delegate(u64),
    Transfer {
        /// The targets that are in charge only until the turn ends.
        returning: Vec<String>,
    },
    Complete,
    /// Reads what the model is no longer shown. Any other tool of its name takes its place.
    ReadHistory {
        /// Whether an agent that has no other tool has it too.
        even_alone: bool,
    },
}

impl Entry {
    pub(crate) fn tool(tool: Arc<dyn Tool>) -> Result<Self, String> {
        Self::declared(tool.spec().clone(), tool)
    }

    /// Makes the entry of a toolset's tool, whose schema is repaired as far as its meaning is plain.
    fn listed(tool: &Arc<dyn Tool>, schema: &Value) -> Result<Self, String> {
        let with = |schema| {
            let mut spec = tool.spec().clone();
            spec.schema = schema;
            Self::declared(spec, tool.clone())
        };
        let modern = || dialect::modernise(schema);
        with(modern()).or_else(|_| with(dialect::loosen(&modern())))
    }

    fn declared(spec: ToolSpec, tool: Arc<dyn Tool>) -> Result<Self, String> {
        if spec.name == COMPLETE {
            return Err(format!("the tool name `{COMPLETE}` is reserved"));
        }
        Self::new(spec, Action::Tool(tool))
    }

    pub(crate) fn new(mut spec: ToolSpec, action: Action) -> Result<Self, String> {
        let fault = |what: &str| format!("the tool {:?} {what}", spec.name);
        if !(1..=64).contains(&spec.name.len()) || spec.name.contains(char::is_control) {
            return Err(fault("needs a name of 1 to 64 bytes without control characters"));
        }
        if (spec.observes || spec.needs_witness) && spec.target.is_none() {
            return Err(fault("gives or needs a witness, so it must declare its target"));
        }
        if spec.observes && spec.effect != Effect::ReadOnly {
            return Err(fault("observes its target, so it must be read-only"));
        }
        let schema = Schema::compile(&spec.schema).map_err(|why| fault(&why))?;
        // A witness counts only for its own caller, and each `call_tool` would be another.
        spec.deferred &= !spec.observes && !spec.needs_witness;
        let (spec, whole) = (Arc::new(spec), OnceLock::new());
        Ok(Self { spec, schema, action, steps: None, is_unlisted: false, whole })
    }

    /// Tells whether a call is a Task or a workflow, which only makes other calls.
    pub(crate) fn only_directs(&self) -> bool {
        self.steps.is_some() || matches!(self.action, Action::Delegate(_))
    }
}

/// The tools of one step.
#[derive(Default)]
pub(crate) struct Catalog {
    pub(crate) specs: Arc<Vec<Arc<ToolSpec>>>,
    /// The same, and the tool that reads the history, if the agent has it.
    pub(crate) specs_with_history: Option<Arc<Vec<Arc<ToolSpec>>>>,
    /// The tools that no request lists.
    pub(crate) deferred: Arc<Vec<Arc<ToolSpec>>>,
    /// What the toolsets tell the model, after the agent's own instruction.
    pub(crate) instructions: String,
    by_wire_name: HashMap<String, Arc<Entry>>,
}

impl Catalog {
    fn new(entries: impl Iterator<Item = Arc<Entry>>) -> Result<Self, String> {
        let (mut specs, mut by_wire_name) = (Vec::new(), HashMap::new());
        let (mut deferred, mut history) = (Vec::new(), None);
        for entry in deferred::with_companions(entries.collect())? {
            if let Action::ReadHistory { even_alone } = entry.action {
                history = Some((entry, even_alone));
                continue;
            }
            let (spec, is_unlisted) = (entry.spec.clone(), entry.is_unlisted);
            if let Some(other) = by_wire_name.insert(wire_name(&spec.name).into_owned(), entry) {
                let (one, other) = (&other.spec.name, &spec.name);
                return Err(format!(
                    "the tools {one:?} and {other:?} have the same name for a model; rename one"
                ));
            }
            if !is_unlisted {
                if spec.deferred { &mut deferred } else { &mut specs }.push(spec);
            }
        }
        // The model of an agent without tools may be one that cannot call any.
        let mut specs_with_history = None;
        if let Some((entry, even_alone)) = history
            && (even_alone || !specs.is_empty())
            && !by_wire_name.contains_key(&entry.spec.name)
        {
            specs_with_history =
                Some(Arc::new([&specs[..], std::slice::from_ref(&entry.spec)].concat()));
            by_wire_name.insert(entry.spec.name.clone(), entry);
        }
        let (specs, deferred) = (Arc::new(specs), Arc::new(deferred));
        Ok(Self { specs, deferred, specs_with_history, by_wire_name, ..Self::default() })
    }

    /// Finds a tool by its own name or by the name that a model knows.
    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.find(name).map(Entry::whole)
    }

    fn find(&self, name: &str) -> Option<&Arc<Entry>> {
        let entry = self.by_wire_name.get(&*wire_name(name))?;
        (entry.spec.name == name || self.by_wire_name.contains_key(name)).then_some(entry)
    }

    /// Tells whether these are a Task's tools.
    pub(crate) fn completes(&self) -> bool {
        self.get(COMPLETE).is_some_and(|entry| matches!(entry.action, Action::Complete))
    }

    fn check_grants(&self) -> Result<(), String> {
        for spec in self.specs.iter().chain(&*self.deferred) {
            let is_for_models = |entry: &Arc<Entry>| {
                matches!(entry.action, Action::Complete | Action::Transfer { .. })
            };
            let unusable = |name: &&String| self.find(name).is_none_or(is_for_models);
            if let Some(name) = spec.calls.iter().find(unusable) {
                let tool = &spec.name;
                return Err(format!("{tool:?} may call {name:?}, but the agent has no such tool"));
            }
        }
        Ok(())
    }
}
