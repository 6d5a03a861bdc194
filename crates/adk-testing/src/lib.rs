//! Tests for what you plug into the agent kit. Add this crate to your `dev-dependencies`.
//!
//! - [`ToolTest`] calls one tool, with a user, state and scripted answers.
//! - [`store_contract!`] and [`executor_contract!`] give a store or an executor of your own the
//!   tests that the kit's pass.
//!
//! ```
//! use adk_core::{FnTool, ToolContext};
//! use adk_testing::ToolTest;
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let close = FnTool::new("close", "Closes the account.", |(), context: ToolContext| async move {
//!     context.confirm("sure", "Close it for good?").await?;
//!     Ok(format!("Goodbye, {}.", context.session().user))
//! });
//!
//! let report = ToolTest::new(close).user("ann").approve().call(json!({})).await?;
//! assert_eq!(report.asked[0].reason, "Close it for good?");
//! assert_eq!(report.result?.content, "Goodbye, ann.");
//! # Ok(())
//! # }
//! ```

mod executor_contract;
#[doc(hidden)]
pub mod rules;
mod store_contract;
mod tool;

pub use crate::tool::{ToolReport, ToolTest};
