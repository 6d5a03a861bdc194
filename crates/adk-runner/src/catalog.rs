//! The tools that an agent is granted, each with its compiled schema.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use adk_core::{Effect, Tool, ToolSpec, Toolset, internal::lock, tool::wire_name};
use futures_util::future::try_join_all;

use crate::{Agent, Task, delegation, schema::Schema, task::COMPLETE};

/// One granted tool.
pub(crate) struct Entry {
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) schema: Schema,
    pub(crate) action: Action,
}

/// What dispatching a call does.
pub(crate) enum Action {
    Tool(Arc<dyn Tool>),
    Delegate(Agent),
    Complete,
}

impl Entry {
    pub(crate) fn tool(tool: Arc<dyn Tool>) -> Result<Self, String> {
        if tool.spec().name == COMPLETE {
            return Err(format!("the tool name `{COMPLETE}` is reserved"));
        }
        Self::new(tool.spec().clone(), Action::Tool(tool))
    }

    pub(crate) fn delegation(specialist: Agent) -> Result<Self, String> {
        Self::new(delegation::spec(&specialist), Action::Delegate(specialist))
    }

    pub(crate) fn completion(task: &Task) -> Result<Self, String> {
        Self::new(task.spec(), Action::Complete)
    }

    fn new(spec: ToolSpec, action: Action) -> Result<Self, String> {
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
        Ok(Self { spec: Arc::new(spec), schema, action })
    }
}

/// The tools of one run.
#[derive(Default)]
pub(crate) struct Catalog {
    pub(crate) specs: Arc<Vec<Arc<ToolSpec>>>,
    by_wire_name: HashMap<String, Arc<Entry>>,
}

impl Catalog {
    fn new(entries: impl Iterator<Item = Arc<Entry>>) -> Result<Self, String> {
        let (mut specs, mut by_wire_name) = (Vec::new(), HashMap::new());
        for entry in entries {
            let spec = entry.spec.clone();
            if let Some(other) = by_wire_name.insert(wire_name(&spec.name).into_owned(), entry) {
                let (one, other) = (&other.spec.name, &spec.name);
                return Err(format!(
                    "the tools {one:?} and {other:?} have the same name for a model; rename one"
                ));
            }
            specs.push(spec);
        }
        Ok(Self { specs: Arc::new(specs), by_wire_name })
    }

    /// Finds a tool by its own name or by the name that a model knows.
    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        let entry = self.by_wire_name.get(&*wire_name(name))?;
        (entry.spec.name == name || self.by_wire_name.contains_key(name)).then_some(entry)
    }

    fn check_grants(&self) -> Result<(), String> {
        for spec in self.specs.iter() {
            let unusable = |name: &&String| self.get(name).is_none() || *name == COMPLETE;
            if let Some(name) = spec.calls.iter().find(unusable) {
                let tool = &spec.name;
                return Err(format!("{tool:?} may call {name:?}, but the agent has no such tool"));
            }
        }
        Ok(())
    }
}

/// A toolset's tool and its entry, which a tool with an unusable declaration lacks.
type Listed = (Arc<dyn Tool>, Option<Arc<Entry>>);

/// An agent's own tools and its toolsets. The catalog is rebuilt only when a listing changes.
#[derive(Default)]
pub(crate) struct Shelf {
    own: Vec<Arc<Entry>>,
    toolsets: Vec<Arc<dyn Toolset>>,
    latest: Mutex<(Vec<Listed>, Arc<Catalog>)>,
}

impl Shelf {
    pub(crate) fn new(own: Vec<Entry>, toolsets: Vec<Arc<dyn Toolset>>) -> Result<Self, String> {
        let own: Vec<_> = own.into_iter().map(Arc::new).collect();
        let catalog = Catalog::new(own.iter().cloned())?;
        if toolsets.is_empty() {
            catalog.check_grants()?;
        }
        Ok(Self { own, toolsets, latest: Mutex::new((Vec::new(), Arc::new(catalog))) })
    }

    pub(crate) async fn catalog(&self) -> Result<Arc<Catalog>, String> {
        let listings = try_join_all(self.toolsets.iter().map(|toolset| toolset.tools())).await;
        let tools = listings.map_err(|error| error.to_string())?.concat();
        let (known, catalog) = &mut *lock(&self.latest);
        let unchanged = tools.len() == known.len()
            && tools.iter().zip(&*known).all(|(tool, (old, _))| Arc::ptr_eq(tool, old));
        if !unchanged {
            let listed: Vec<Listed> = tools.into_iter().map(|tool| compile(tool, known)).collect();
            let entries = listed.iter().filter_map(|(_, entry)| entry.as_ref());
            let rebuilt = Catalog::new(entries.chain(&self.own).cloned())?;
            rebuilt.check_grants()?;
            (*known, *catalog) = (listed, Arc::new(rebuilt));
        }
        Ok(catalog.clone())
    }
}

fn compile(tool: Arc<dyn Tool>, known: &[Listed]) -> Listed {
    known.iter().find(|(old, _)| Arc::ptr_eq(old, &tool)).cloned().unwrap_or_else(|| {
        let entry = Entry::tool(tool.clone()).inspect_err(|why| tracing::warn!("skipped: {why}"));
        (tool, entry.ok().map(Arc::new))
    })
}
