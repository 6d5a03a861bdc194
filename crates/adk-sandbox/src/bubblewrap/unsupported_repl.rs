//! Takes the place of the REPL on systems that cannot have a sandbox.

use std::sync::Arc;

use adk_core::code::CodeExecutor;

use super::BubblewrapExecutor;

pub(super) fn new(sandbox: BubblewrapExecutor) -> Arc<dyn CodeExecutor> {
    match *sandbox.jail {}
}
