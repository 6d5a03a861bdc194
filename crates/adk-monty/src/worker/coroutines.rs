//! Makes each host function a real coroutine function.
//!
//! Monty's own pending calls all fall due at the first `await`, whether or not they are the ones
//! awaited. Behind a coroutine, a call that is never awaited never reaches the host.

use std::fmt::Write;

use monty::MontyRepl;
use monty_types::{MontyException, MontyObject, PrintWriter};

use super::{compat, gather};

/// Calls the host, with a name, a tuple and a dict. The prelude of [`gather`] defines it anew.
pub(super) const START: &str = "_adk_start";

const PRELUDE: &str = "
_adk_made = []
async def _adk_run(name, args, kwargs):
    if name in _adk_made:
        _adk_made.remove(name)
    return await _adk_start(name, args, kwargs)
def _adk_define(name):
    def _adk_call(*args, **kwargs):
        _adk_made.append(name)
        return _adk_run(name, args, kwargs)
    return _adk_call
def _adk_forgotten():
    names = _adk_made[:]
    _adk_made.clear()
    return names
";

/// Defines those of `names` that the code has not taken for something else.
pub(super) fn define(repl: &mut MontyRepl, names: &[String]) -> Result<(), MontyException> {
    let mut code = String::new();
    for name in names.iter().filter(|name| !repl.has_function(name)) {
        let _ = writeln!(code, "try: {name}\nexcept NameError: {name} = _adk_define('{name}')");
    }
    if !code.is_empty() && !repl.has_function("_adk_define") {
        code.insert_str(0, PRELUDE);
    }
    repl.feed_run(&code, Vec::new(), PrintWriter::Disabled).map(drop)
}

/// Returns the name of each call that was made since the last look and not awaited.
pub(super) fn forgotten(repl: &mut MontyRepl) -> Vec<MontyObject> {
    match repl.call_function("_adk_forgotten", Vec::new(), PrintWriter::Disabled) {
        Ok(MontyObject::List(names)) => names,
        _ => Vec::new(),
    }
}

/// Returns the traceback with only the snippets' own code in it.
pub(super) fn traceback(repl: &mut MontyRepl, error: &MontyException) -> String {
    let frames = error
        .traceback()
        .iter()
        .filter(|frame| !frame.frame_name.as_deref().is_some_and(|name| name.starts_with("_adk_")));
    let message = error.message().map(String::from);
    let frames = frames.cloned().map(gather::as_written);
    let frames = frames.filter_map(|frame| compat::as_written(repl, frame)).collect();
    MontyException::with_traceback(error.exc_type(), message, frames).to_string()
}
