//! Where an agent's tools come from.

use std::sync::{Arc, Mutex};

use adk_core::{SessionKey, Tool, Toolset};
use adk_internal::lock;
use futures_util::future::try_join_all;

use super::{Action, Catalog, Current, Entry};

/// A toolset's tool and its entry, which a tool with an unusable declaration lacks.
type Listed = (Arc<dyn Tool>, Option<Arc<Entry>>);

/// An agent's own tools and its toolsets. The catalog is rebuilt only when a listing changes.
#[derive(Default)]
pub(crate) struct ToolSources {
    own: Vec<Arc<Entry>>,
    toolsets: Vec<Arc<dyn Toolset>>,
    latest: Mutex<(Vec<Listed>, Arc<Catalog>)>,
}

impl ToolSources {
    pub(crate) fn new(own: Vec<Entry>, toolsets: Vec<Arc<dyn Toolset>>) -> Result<Self, String> {
        Self::of(own.into_iter().map(Arc::new).collect(), toolsets)
    }

    /// Returns the same sources, with another tool for handing off or with none.
    pub(crate) fn with_transfer(&self, transfer: Option<Entry>) -> Result<Self, String> {
        let others = self.own.iter().filter(|it| !matches!(it.action, Action::Transfer { .. }));
        Self::of(others.cloned().chain(transfer.map(Arc::new)).collect(), self.toolsets.clone())
    }

    fn of(own: Vec<Arc<Entry>>, toolsets: Vec<Arc<dyn Toolset>>) -> Result<Self, String> {
        let catalog = Catalog::new(own.iter().cloned())?;
        if toolsets.is_empty() {
            catalog.check_grants()?;
        }
        Ok(Self { own, toolsets, latest: Mutex::new((Vec::new(), Arc::new(catalog))) })
    }

    pub(crate) fn workflow_names(&self) -> impl Iterator<Item = &str> {
        self.own.iter().filter(|entry| entry.steps.is_some()).map(|entry| &*entry.spec.name)
    }

    /// Returns the sources of each workflow's steps.
    pub(crate) fn of_workflows(&self) -> impl Iterator<Item = &Self> {
        self.own.iter().filter_map(|entry| entry.steps.as_deref())
    }

    /// Tells every tool that a session has been deleted.
    pub(crate) fn forget(&self, session: &SessionKey) {
        let catalog = lock(&self.latest).1.clone();
        for entry in catalog.by_wire_name.values() {
            if let Action::Tool(tool) = &entry.action {
                tool.forget(session);
            }
        }
    }

    /// Lists the tools for a new turn.
    pub(crate) async fn catalog(&self) -> Result<Current, String> {
        let revision = self.revision();
        Ok(Current::new(self.list().await?, revision))
    }

    pub(super) fn revision(&self) -> u64 {
        self.toolsets.iter().map(|toolset| toolset.revision()).fold(0, u64::wrapping_add)
    }

    pub(super) async fn list(&self) -> Result<Arc<Catalog>, String> {
        let listings = try_join_all(self.toolsets.iter().map(|toolset| toolset.tools())).await;
        let listings = listings.map_err(|error| error.to_string())?;
        let offering = self.toolsets.iter().zip(&listings).filter(|(_, tools)| !tools.is_empty());
        let instructions = offering.filter_map(|(toolset, _)| toolset.instructions());
        let instructions = instructions.collect::<Vec<_>>().join("\n\n");
        let tools = listings.concat();

        let (known, catalog) = &mut *lock(&self.latest);
        let unchanged = instructions == catalog.instructions
            && tools.len() == known.len()
            && tools.iter().zip(&*known).all(|(tool, (old, _))| Arc::ptr_eq(tool, old));
        if !unchanged {
            let listed: Vec<Listed> = tools.into_iter().map(|tool| compile(tool, known)).collect();
            let entries = listed.iter().filter_map(|(_, entry)| entry.as_ref());
            let mut rebuilt = Catalog::new(entries.chain(&self.own).cloned())?;
            rebuilt.check_grants()?;
            rebuilt.instructions = instructions;
            (*known, *catalog) = (listed, Arc::new(rebuilt));
        }
        Ok(catalog.clone())
    }
}

fn compile(tool: Arc<dyn Tool>, known: &[Listed]) -> Listed {
    known.iter().find(|(old, _)| Arc::ptr_eq(old, &tool)).cloned().unwrap_or_else(|| {
        let entry = Entry::listed(&tool, &tool.spec().schema)
            .inspect_err(|why| tracing::warn!("skipped: {why}"));
        (tool, entry.ok().map(Arc::new))
    })
}
