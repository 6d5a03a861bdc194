//! A snippet, which is rewritten for Monty and not run.

use anyhow::{Result, ensure};
use ruff_python_parser::parse_module;

use crate::borrowed::python::rewrite;

pub(crate) fn check(input: &[u8]) -> Result<()> {
    let code = String::from_utf8_lossy(input);
    let Some(rewritten) = rewrite(&code) else { return Ok(()) };
    let error = parse_module(&rewritten).err();
    ensure!(error.is_none(), "{code:?} became {rewritten:?}, which is not Python: {error:?}");
    // A traceback's line numbers must still be those of the snippet.
    let lines = |text: &str| text.matches('\n').count();
    ensure!(lines(&rewritten) == lines(&code), "{code:?} became {rewritten:?}, with other lines");
    Ok(())
}
