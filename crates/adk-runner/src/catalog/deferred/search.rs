//! The tool `search_tools`.

use std::sync::{Arc, OnceLock};

use adk_core::{
    Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, tool::wire_name,
};
use serde_json::{Value, json};

use super::{describe, ranking::ToolIndex};
use crate::catalog::Entry;

pub(super) const NAME: &str = "search_tools";

const QUERY: &str = "What you want to do, in a few words. A tool's name gives its whole schema.";
const USUAL_HITS: usize = 5;
const MAX_HITS: usize = 20;
/// How many of the beginnings of the tools' names the description gives.
const MAX_GROUPS: usize = 30;

pub(super) struct SearchTools {
    spec: ToolSpec,
    pub(super) tools: Vec<Arc<Entry>>,
    index: OnceLock<ToolIndex>,
}

impl SearchTools {
    pub(super) fn new(tools: Vec<Arc<Entry>>) -> Self {
        // This names servers and not their tools, so it stays the same when one adds a tool.
        let names = tools.iter().filter_map(|tool| tool.spec.name.split(['_', '.']).next());
        let mut groups: Vec<&str> = names.collect();
        groups.sort_unstable();
        groups.dedup();
        let more = if groups.len() > MAX_GROUPS { " and others" } else { "" };
        groups.truncate(MAX_GROUPS);
        let description = format!(
            "Finds more tools, and returns their signatures. Their names begin with: {}{more}.",
            groups.join(", ")
        );
        let schema = json!({
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": QUERY},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_HITS},
            },
            "required": ["query"],
        });
        let mut spec = ToolSpec::new(NAME, description, schema);
        (spec.effect, spec.parallel_safe) = (Effect::ReadOnly, true);
        Self { spec, tools, index: OnceLock::new() }
    }

    /// Finds a tool by its own name, or by the one that a provider or Python knows.
    pub(super) fn named(&self, name: &str) -> Option<&Arc<Entry>> {
        let plain = |name: &str| wire_name(name).replace('-', "_");
        let exact = self.tools.iter().find(|tool| tool.spec.name == name);
        exact.or_else(|| {
            let mut alike = self.tools.iter().filter(|tool| plain(&tool.spec.name) == plain(name));
            alike.next().filter(|_| name.is_ascii() && alike.next().is_none())
        })
    }

    /// Returns the tools that match, best first.
    pub(super) fn ranked(&self, query: &str) -> impl ExactSizeIterator<Item = &Arc<Entry>> {
        let index =
            self.index.get_or_init(|| ToolIndex::new(self.tools.iter().map(|tool| &*tool.spec)));
        index.search(query).into_iter().map(|place| &self.tools[place])
    }

    fn answer(&self, query: &str, limit: usize) -> String {
        // A name that is an ordinary word may have been meant as one.
        let is_word = query.chars().all(char::is_lowercase);
        if let Some(tool) = self.named(query).filter(|_| !is_word || self.ranked(query).len() < 2) {
            return describe::in_full(&tool.whole().spec);
        }
        let found = self.ranked(query);
        let matches = found.len();
        if matches == 0 {
            let some: Vec<_> = self.tools.iter().take(MAX_HITS).map(|t| &*t.spec.name).collect();
            let (all, some) = (self.tools.len(), some.join(", "));
            return format!("No tool matches. Try other words. Among the {all} tools are: {some}.");
        }
        let hits: Vec<_> =
            found.take(limit).map(|hit| describe::briefly(&hit.whole().spec)).collect();
        let (shown, hits) = (hits.len(), hits.join("\n\n"));
        format!(
            "{hits}\n\nThese are {shown} of {matches} matches. To use one, call call_tool with its \
             name and its arguments."
        )
    }
}

#[async_trait]
impl Tool for SearchTools {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let query = arguments["query"].as_str().unwrap_or_default().trim();
        let limit = arguments["limit"].as_f64().map_or(USUAL_HITS, |limit| limit as usize);
        Ok(ToolOutput::new(self.answer(query, limit)))
    }
}
