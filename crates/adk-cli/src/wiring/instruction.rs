//! An agent's instruction: its text, followed by its file.

use std::path::Path;

use super::Setup;
use crate::{
    config::{self, Executor},
    failure::Failure,
};

/// Small models follow a short instruction best.
const USUAL: &str = "Use execute_code for any calculation.";

impl Setup {
    pub(super) fn main_instruction(&self) -> Result<String, Failure> {
        let agent = &self.config.agent;
        let text = agent.instruction.as_deref();
        match (&self.flags.instruction_file, &agent.instruction_file) {
            (Some(file), _) => {
                join(text, "--instruction-file", &config::resolve(Path::new(""), file))
            }
            (_, Some(file)) => join(text, "agent.instruction_file", &self.path(file)),
            _ if self.config.code.executor == Executor::None => Ok(text.unwrap_or_default().into()),
            _ => Ok(text.unwrap_or(USUAL).into()),
        }
    }

    /// Returns the instruction of the Task or the agent that has this table.
    pub(super) fn instruction_of(
        &self,
        table: &str,
        text: &str,
        file: Option<&Path>,
    ) -> Result<String, Failure> {
        let Some(file) = file else { return Ok(text.into()) };
        join(Some(text), &format!("{table}.instruction_file"), &self.path(file))
    }
}

fn join(text: Option<&str>, key: &str, file: &Path) -> Result<String, Failure> {
    let rest =
        config::file::read(file).map_err(|it| Failure::usage(format!("{key}: {}", it.message)))?;
    if rest.trim().is_empty() {
        tracing::warn!("{key}: {file:?} is empty");
    }
    Ok(format!("{}\n\n{}", text.unwrap_or_default(), rest.trim()).trim().into())
}
