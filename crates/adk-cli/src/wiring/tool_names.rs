//! Finds the tools that the configuration names.

use std::sync::Arc;

use adk_core::{Tool, ToolSpec};

use crate::{config::file::nearest, failure::Failure};

/// Tells whether a name in a list stands for this tool. One that ends in `*` stands for all that
/// begin with the rest.
pub(super) fn covers(name: &str, tool: &ToolSpec) -> bool {
    tool.name == name || name.strip_suffix('*').is_some_and(|start| tool.name.starts_with(start))
}

/// Finds the tools that a name in the list `key` stands for, which must be at least one.
pub(super) fn find_all<'a>(
    key: &str,
    name: &str,
    tools: &'a [Arc<dyn Tool>],
) -> Result<Vec<&'a ToolSpec>, Failure> {
    let all: Vec<_> = tools.iter().map(|tool| tool.spec()).filter(|it| covers(name, it)).collect();
    if all.is_empty() { Ok(vec![find(key, name, tools)?]) } else { Ok(all) }
}

/// Finds the tool that the configuration's `key` names.
pub(super) fn find<'a>(
    key: &str,
    name: &str,
    tools: &'a [Arc<dyn Tool>],
) -> Result<&'a ToolSpec, Failure> {
    let specs = || tools.iter().map(|tool| tool.spec());
    specs().find(|spec| spec.name == name).ok_or_else(|| {
        let names = || specs().map(|spec| &*spec.name);
        let advice = match nearest(name, names()) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("it may name: [{}]", names().collect::<Vec<_>>().join(", ")),
        };
        Failure::usage(format!("{key} names the unknown tool {name:?}; {advice}"))
    })
}
