//! Gives code an `asyncio.gather` that fails as Python's does.
//!
//! Monty's own has no `return_exceptions`, and drops a failed coroutine's siblings when the snippet
//! ends. A future that fails ends its task past every `except` and `finally`. So here a call's
//! failure arrives as a value and is raised in Python, and a gather raises once all of it has ended.
//!
//! Stored snippets depend on all this. To change what code can see of it, add a
//! [`Dialect`](crate::record::Dialect).

use monty::MontyRepl;
use monty_types::{BuiltinsFunctions, MontyException, MontyObject, PrintWriter, StackFrame};
use ruff_python_ast::{
    Alias, Stmt,
    statement_visitor::{StatementVisitor, walk_stmt},
};

/// Takes what [`START`](super::coroutines::START) takes, and gives `(failed, value or exception)`.
pub(super) const SEND: &str = "_adk_send";
/// Takes an exception, and gives a future that fails with it.
pub(super) const FAIL: &str = "_adk_fail";
const MODULE: &str = "_adk_asyncio";
const GATHER: &str = "_adk_gather";

/// Monty's `raise` begins a new traceback, but a failed gather repeats its own when it is awaited
/// again. So each item runs in a gather of its own. A bare call has no frame of the code's to show,
/// and a failing future is the one way to name the line that awaits the whole gather.
///
/// The last lines replace what snippets of the first dialect have imported.
const PRELUDE: &str = "
import asyncio as _adk_native
async def _adk_start(name, args, kwargs):
    failed, answer = await _adk_send(name, args, kwargs)
    if failed:
        raise answer
    return answer
async def _adk_watch(item, running, failures, return_exceptions):
    task = _adk_native.gather(item)
    try:
        result = (await task)[0]
    except BaseException as error:
        result = error
        failures.append((item, task, error))
    running.pop()
    if failures and not running and not return_exceptions:
        item, task, result = failures[0]
        await (_adk_fail(result) if '_adk_run' in f'{item}' else task)
    return result
def _adk_gather(*items, return_exceptions=False):
    _adk_native.gather(*items)
    watchers, running, failures = {}, [], []
    for item in items:
        if _adk_id(item) not in watchers:
            watchers[_adk_id(item)] = _adk_watch(item, running, failures, return_exceptions)
            running.append(True)
    return _adk_native.gather(*[watchers[_adk_id(item)] for item in items])
def _adk_module():
    class module:
        pass
    made = module()
    made.gather = _adk_gather
    made.run = _adk_native.run
    return made
_adk_asyncio = _adk_module()
try:
    if asyncio.gather == _adk_native.gather: asyncio = _adk_asyncio
except Exception: pass
try:
    if gather == _adk_native.gather: gather = _adk_gather
except Exception: pass
";

/// Defines the prelude, unless the interpreter has it.
pub(super) fn define(repl: &mut MontyRepl) -> Result<(), MontyException> {
    if repl.has_function(GATHER) {
        return Ok(());
    }
    // Code is free to take the name `id` for something else.
    let id = ("_adk_id".into(), MontyObject::BuiltinFunction(BuiltinsFunctions::Id));
    repl.feed_run(PRELUDE, vec![id], PrintWriter::Disabled).map(drop)
}

/// Follows each import of `asyncio` or its `gather` with an assignment of ours, on the same line.
/// Monty makes a module anew for each import, and lets nobody change it.
pub(super) fn redirect_imports(code: &str) -> String {
    let mut imports = Imports::default();
    if let Ok(parsed) = ruff_python_parser::parse_module(code) {
        imports.visit_body(parsed.suite());
    }
    let (mut redirected, mut copied) = (String::new(), 0);
    for (end, assignment) in imports.0 {
        redirected.extend([&code[copied..end], &assignment]);
        copied = end;
    }
    redirected + &code[copied..]
}

/// Where each assignment goes, and its text, in the order of the code.
#[derive(Default)]
struct Imports(Vec<(usize, String)>);

impl Imports {
    fn redirect(&mut self, end: usize, imported: &[Alias], name: &str, ours: &str) {
        for alias in imported.iter().filter(|alias| alias.name.as_str() == name) {
            let variable = alias.asname.as_ref().unwrap_or(&alias.name);
            self.0.push((end, format!("; {variable} = {ours}")));
        }
    }
}

impl<'a> StatementVisitor<'a> for Imports {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                self.redirect(import.range.end().into(), &import.names, "asyncio", MODULE);
            }
            Stmt::ImportFrom(import) if import.module.as_deref() == Some("asyncio") => {
                self.redirect(import.range.end().into(), &import.names, "gather", GATHER);
            }
            _ => walk_stmt(self, statement),
        }
    }
}

/// Takes the assignments of [`redirect_imports`] out of a traceback's line.
pub(super) fn as_written(mut frame: StackFrame) -> StackFrame {
    for ours in [MODULE, GATHER] {
        let tail = format!(" = {ours}");
        while let Some(line) = frame.preview_line.clone()
            && let Some((head, after)) = line.split_once(&tail)
            && let Some((before, _)) = head.rsplit_once("; ")
        {
            let kept = before.chars().count() as u32;
            let removed = (head.chars().count() + tail.len()) as u32 - kept;
            for place in [&mut frame.start, &mut frame.end] {
                if place.column > kept + removed {
                    place.column -= removed;
                }
            }
            frame.preview_line = Some([before, after].concat().into());
        }
    }
    frame
}
