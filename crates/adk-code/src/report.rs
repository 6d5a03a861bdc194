//! A result as the model reads it. Whatever is empty is left out.

use adk_core::{
    code::{CodeFile, ExecutionResult},
    internal::too_deep,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value, json};

/// Returns the report, or says why the result can't be passed on.
pub(crate) fn report(result: ExecutionResult, limit: usize) -> Result<Value, String> {
    let text = |text: String| (!text.is_empty()).then(|| text.into());
    let flag = |set: bool| set.then_some(Value::Bool(true));
    let listing = |file: &CodeFile| json!({"name": file.name(), "bytes": file.content().len()});
    let fields = [
        ("status", Some(json!(result.status))),
        ("exit_code", result.exit_code.filter(|code| *code != 0).map(Value::from)),
        ("stdout", text(result.stdout)),
        ("stdout_truncated", flag(result.stdout_truncated)),
        ("stderr", text(result.stderr)),
        ("stderr_truncated", flag(result.stderr_truncated)),
        ("result", result.output),
        ("traceback", result.traceback.and_then(text)),
        ("files", (!result.files.is_empty()).then(|| result.files.iter().map(listing).collect())),
        ("note", text(result.notes.join(" "))),
    ];
    let fields = fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let mut report = Value::Object(fields.collect::<Map<_, _>>());
    if too_deep(&report) {
        return Err("the code ran, but its result is nested too deeply to return".into());
    }
    let bytes = size(&report);
    let mut room = limit.checked_sub(bytes).ok_or_else(|| {
        format!(
            "the code ran, but its result has {bytes} bytes, and the limit is {limit}; output less"
        )
    })?;
    // A file that does not fit is still listed, with its size in place of its content.
    for (index, file) in result.files.iter().enumerate() {
        if file.content().len() <= room {
            let (listed, whole) = (&mut report["files"][index], with_content(file));
            if let Some(left) = (room + size(listed)).checked_sub(size(&whole)) {
                (room, *listed) = (left, whole);
            }
        }
    }
    Ok(report)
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

fn with_content(file: &CodeFile) -> Value {
    match str::from_utf8(file.content()) {
        Ok(text) => json!({"name": file.name(), "content": text}),
        Err(_) => json!({"name": file.name(), "base64": STANDARD.encode(file.content())}),
    }
}

fn size(value: &Value) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |text| text.len())
}
