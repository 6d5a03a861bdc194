//! Fills the gaps of Monty 0.0.23 that ordinary programs fall into. An upgrade deletes this folder.
//!
//! A snippet is rewritten where it uses what Monty lacks, line for line, to call the Python in
//! `python/`. Each file of that is loaded when a snippet first needs it. All that is remembered
//! lives in the interpreter, so a dump and a replay both bring it back.
//!
//! Stored snippets depend on all this. To change what code can see of it, add a
//! [`Dialect`](crate::record::Dialect).

mod edits;
mod expressions;
mod hints;
mod imports;
mod kinds;
mod library;
mod native;
mod rewriter;
mod statements;
mod traceback;

use monty::MontyRepl;
use monty_types::MontyException;

pub(super) use self::{hints::hint, native::Native, traceback::as_written};
use crate::record::Job;

/// Defines what the job's code needs, and returns the code to run. `notes` gets what the model
/// should know of gaps that raise no error.
pub(super) fn prepare(
    repl: &mut MontyRepl,
    job: &Job,
    notes: &mut Vec<String>,
) -> Result<String, MontyException> {
    // Monty has its own words for a syntax error.
    let Ok(parsed) = ruff_python_parser::parse_module(&job.code) else {
        return Ok(job.code.clone());
    };
    let rewritten = rewriter::rewrite(&job.code, parsed.suite());
    for file in rewritten.files {
        library::load(repl, file, job.seed)?;
    }
    for name in rewritten.builtins {
        library::replace_builtin(repl, name, job.seed)?;
    }
    traceback::remember(repl, &job.code, &rewritten.code)?;
    notes.extend(hints::never_called(&rewritten.ignored));
    Ok(rewritten.code)
}
