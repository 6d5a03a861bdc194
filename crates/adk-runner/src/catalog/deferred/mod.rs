//! Tools that no request lists. The model finds them with `search_tools`.
//!
//! It may then call one by its name. But most servers let a model name only a listed tool, and a
//! list that grew would lose their cache, so `call_tool` makes the call for it, through the gate.

mod call;
mod describe;
mod ranking;
mod search;

use std::sync::Arc;

use adk_core::{ToolSpec, json::parse_json};

use self::{call::CallTool, search::SearchTools};
use super::{Action, Catalog, Entry};

/// The tools that come with deferred ones. They have no effect of their own.
pub(crate) const COMPANIONS: [&str; 2] = [search::NAME, call::NAME];

/// If any of these tools is deferred, adds the ways to reach it.
pub(super) fn with_companions(mut entries: Vec<Arc<Entry>>) -> Result<Vec<Arc<Entry>>, String> {
    let deferred: Vec<_> = entries.iter().filter(|entry| entry.spec.deferred).cloned().collect();
    if deferred.is_empty() {
        return Ok(entries);
    }
    let specs: Vec<Arc<ToolSpec>> = deferred.iter().map(|entry| entry.spec.clone()).collect();
    for entry in entries.iter_mut().filter(|entry| !entry.spec.deferred) {
        if let Action::Tool(tool) = &entry.action
            && let Some(granted) = tool.with_deferred(&specs)
        {
            *entry = Arc::new(Entry::tool(granted)?);
        }
    }
    let search = Arc::new(SearchTools::new(deferred));
    let call = Arc::new(CallTool::new(search.clone()));
    entries.extend([Arc::new(Entry::tool(search)?), Arc::new(Entry::tool(call)?)]);
    Ok(entries)
}

impl Entry {
    /// Returns this entry with its whole schema, which a deferred tool may work out only now. If
    /// that is unusable, the outline stands, and the tool judges the rest.
    pub(super) fn whole(self: &Arc<Self>) -> &Arc<Self> {
        let resolve = || {
            let Action::Tool(tool) = &self.action else { return None };
            let entry = Self::listed(tool, &tool.whole_schema()?);
            let warn = |why: &String| tracing::warn!("only partly checked: {why}");
            entry.inspect_err(warn).ok().map(Arc::new)
        };
        match self.spec.deferred {
            true => self.whole.get_or_init(resolve).as_ref().unwrap_or(self),
            false => self,
        }
    }
}

impl Catalog {
    /// Repairs a call's arguments as its schema does, and those that it has for a deferred tool.
    pub(crate) fn repair(&self, entry: &Entry, written: &str) -> Option<String> {
        let repaired = entry.schema.repair(written);
        let inner = || {
            let mut outer = parse_json(repaired.as_deref().unwrap_or(written)).ok()?;
            let tool = self.get(outer["name"].as_str()?).filter(|tool| tool.spec.deferred)?;
            let arguments = outer.get_mut("arguments")?;
            *arguments = parse_json(tool.schema.repair(&arguments.to_string())?).ok()?;
            Some(outer.to_string())
        };
        (entry.spec.name == call::NAME && !self.deferred.is_empty())
            .then(inner)
            .flatten()
            .or(repaired)
    }
}
