//! Shows code in a traceback as it was written.

use monty::MontyRepl;
use monty_types::{MontyException, MontyObject, PrintWriter, StackFrame};

use super::library::MARK;

const REMEMBER: &str = "_adk_remember";
const RECALL: &str = "_adk_recall";
const PRELUDE: &str = "
_adk_lines = {}
def _adk_recall(line): return _adk_lines.get(line)
def _adk_remember(lines): _adk_lines.update(lines)
";

/// Keeps the lines that were rewritten, since a function can fail in a later snippet.
pub(super) fn remember(
    repl: &mut MontyRepl,
    written: &str,
    rewritten: &str,
) -> Result<(), MontyException> {
    if written == rewritten || written.lines().count() != rewritten.lines().count() {
        return Ok(());
    }
    if !repl.has_function(REMEMBER) {
        repl.feed_run(PRELUDE, Vec::new(), PrintWriter::Disabled)?;
    }
    let text = |line: &str| MontyObject::String(line.trim().into());
    let changed = rewritten.lines().zip(written.lines()).filter(|(new, _)| new.contains("_adk_"));
    let lines = MontyObject::Dict(changed.map(|(new, old)| (text(new), text(old))).collect());
    repl.call_function(REMEMBER, vec![lines], PrintWriter::Disabled).map(drop)
}

/// Returns the frame with its lines as they were written, or `None` if it is the library's.
pub(in crate::worker) fn as_written(
    repl: &mut MontyRepl,
    mut frame: StackFrame,
) -> Option<StackFrame> {
    let Some(preview) = frame.preview_line.clone().filter(|text| text.contains("_adk_")) else {
        return Some(frame);
    };
    if preview.contains(MARK) {
        return None;
    }
    let recall = |line: &str| {
        let key = vec![MontyObject::String(line.trim().into())];
        match repl.call_function(RECALL, key, PrintWriter::Disabled) {
            Ok(MontyObject::String(written)) => line.replacen(line.trim(), &written, 1),
            _ => line.into(),
        }
    };
    frame.preview_line = Some(preview.lines().map(recall).collect::<Vec<_>>().join("\n").into());
    frame.hide_caret = true;
    Some(frame)
}
