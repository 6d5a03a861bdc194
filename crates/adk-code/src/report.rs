//! A result as the model reads it. Whatever is empty is left out.

use adk_core::{
    ToolError, ToolOutput,
    code::{ExecutionResult, ExecutionStatus},
    file::Files,
    json::too_deep,
};
use serde_json::{Map, Value, json};

const MAX_FILES_LISTED: usize = 100;
/// Told nothing, a small model makes up the value that it meant to look at.
const NO_OUTPUT: &str = "The code printed nothing and gave no value. Print what you need to see.";

/// Returns the report, or says why the result can't be passed on.
pub(crate) fn report(
    mut result: ExecutionResult,
    files: &Files,
    limit: usize,
) -> Result<Value, String> {
    let is_silent = result.stdout.is_empty() && result.stderr.is_empty() && result.output.is_none();
    if is_silent && result.status == ExecutionStatus::Success {
        result.notes.push(NO_OUTPUT.into());
    }
    let (mut saved, mut removed, changes) = (Vec::new(), Vec::new(), files.changes());
    for (name, file) in changes.iter().take(MAX_FILES_LISTED) {
        match file {
            Some(file) => saved.push(json!({"name": name, "bytes": file.size()})),
            None => removed.push(json!(name)),
        }
    }
    if changes.len() > MAX_FILES_LISTED {
        result.notes.push(format!("{} more files changed.", changes.len() - MAX_FILES_LISTED));
    }

    let text = |text: String| (!text.is_empty()).then(|| text.into());
    let list = |items: Vec<Value>| (!items.is_empty()).then(|| items.into());
    let flag = |set: bool| set.then_some(Value::Bool(true));
    let fields = [
        ("status", Some(json!(result.status))),
        ("exit_code", result.exit_code.filter(|code| *code != 0).map(Value::from)),
        ("stdout", text(result.stdout)),
        ("stdout_truncated", flag(result.stdout_truncated)),
        ("stderr", text(result.stderr)),
        ("stderr_truncated", flag(result.stderr_truncated)),
        ("result", result.output),
        ("traceback", result.traceback.and_then(text)),
        ("files", list(saved)),
        ("removed", list(removed)),
        ("note", text(result.notes.join(" "))),
    ];
    let fields = fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let report = Value::Object(fields.collect::<Map<_, _>>());
    if too_deep(&report) {
        return Err("the code ran, but its result is nested too deeply to return".into());
    }
    match serde_json::to_vec(&report).map_or(usize::MAX, |text| text.len()) {
        bytes if bytes > limit => Err(format!(
            "the code ran, but its result has {bytes} bytes, and the limit is {limit}; output less"
        )),
        _ => Ok(report),
    }
}

/// Words a report for an error's message, which would otherwise be JSON quoted inside JSON. The note
/// comes early, so that it is still there if a long message is cut.
pub(crate) fn as_text(report: &Value) -> String {
    let mut fields: Vec<_> = report.as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| !matches!(name.as_str(), "status" | "note"));
    let line = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) => format!("{name}: {text}"),
        None => format!("{name}: {value}"),
    };
    fields.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Says whether rehearsed code got to its end. Its output is of no use, as it rests on made-up results.
pub(crate) fn rehearsed(result: &ExecutionResult) -> Result<ToolOutput, ToolError> {
    if result.status == ExecutionStatus::Success {
        return Ok(ToolOutput::new(Value::Null));
    }
    let raised = result.traceback.as_deref().and_then(|lines| lines.trim_end().lines().last());
    Err(ToolError::failed(match raised {
        Some(raised) => format!("the code raised {raised}, perhaps over a result that was made up"),
        None => format!("the code was cut short. {}", result.notes.first().map_or("", |it| it)),
    }))
}
