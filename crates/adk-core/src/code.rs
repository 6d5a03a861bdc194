//! The seam between the `execute_code` tool and whatever runs the code.

/// Runs code.
pub trait CodeExecutor: Send + Sync {}
