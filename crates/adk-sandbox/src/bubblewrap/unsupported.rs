//! Takes the place of the sandbox on systems that cannot have one.

use std::sync::Arc;

use adk_core::code::{CodeFile, ExecutionError, ExecutionRequest, ExecutionResult};

use super::Settings;

pub(super) enum Jail {}

impl Jail {
    pub(super) fn new(_: Arc<Settings>) -> Result<Self, ExecutionError> {
        let advice = "bubblewrap needs Linux on x86-64 or AArch64; use Monty or a remote sandbox";
        Err(ExecutionError::Unsupported(advice.into()))
    }

    pub(super) fn packages(&self) -> &[String] {
        match *self {}
    }

    pub(super) fn run(
        &self,
        _: &ExecutionRequest,
        _: &[CodeFile],
        _: Option<&[CodeFile]>,
        _: &dyn Fn() -> bool,
    ) -> Result<ExecutionResult, ExecutionError> {
        match *self {}
    }
}
