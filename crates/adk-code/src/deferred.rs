//! Lets code call an agent's deferred tools, without listing them in the tool's description.

use std::{collections::HashSet, sync::Arc};

use adk_core::ToolSpec;
use adk_internal::Signature;

use crate::tool::ExecuteCode;

const NOTE: &str = "The code can also await any tool that search_tools finds, as a function.";

/// Returns `code` with these tools granted too, unless its executor cannot call them.
pub(crate) fn granted(code: &ExecuteCode, tools: &[Arc<ToolSpec>]) -> Option<ExecuteCode> {
    let mut callable = code.callable.to_vec();
    let in_python =
        |tool: &ToolSpec| Signature::of_tool(&tool.name, &tool.description, &tool.schema).name;
    let mut names: HashSet<String> = callable.iter().map(in_python).collect();
    for tool in tools {
        // A tool that runs code would wait for the very snippet that called it.
        if !tool.calls.contains(&code.spec.name) && names.insert(in_python(tool)) {
            callable.push(ToolSpec::clone(tool));
        }
    }
    code.pool.sample().ok()?.describe_tools(&callable).ok()?;

    let mut code = code.clone();
    code.spec.description = format!("{}\n{NOTE}", code.spec.description);
    code.spec.calls = callable.iter().map(|tool| tool.name.clone()).collect();
    code.callable = callable.into();
    Some(code)
}
