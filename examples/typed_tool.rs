//! A tool whose schema comes from a type, and whose effect waits for approval.
//!
//! `cargo run -p adk-tests --example typed_tool`

use adk_core::{FnTool, ScriptedModel, Status, ToolError};
use adk_runner::{Agent, Resume};
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    /// The order's number.
    order: u32,
    /// The amount in cents.
    #[schemars(range(min = 1, max = 50_000))]
    cents: u32,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let refund = FnTool::new("refund", "Refunds an order.", |refund: Refund, _| async move {
        if refund.order == 0 {
            // `failed` says that nothing happened. An error passed on with `?` would be uncertain.
            return Err(ToolError::failed("there is no such order"));
        }
        Ok(json!({"refunded_cents": refund.cents}))
    });
    let model = ScriptedModel::new()
        .call("refund", json!({"order": 7, "cents": 990_000})) // The gate sends this back.
        .call("refund", json!({"order": 7, "cents": 9_900}))
        .say("Order 7 is refunded.");
    let session = Agent::builder(model).tool(refund.needs_approval()).build()?.session("shop");

    let paused = session.run("Refund order 7.").await?;
    println!("Waiting for approval: {}", paused.waiting[0].call.arguments);

    let outcome = session.resume(Resume::new().approve_all()).await?;
    println!("{}", outcome.text);
    assert_eq!(outcome.status, Status::Completed);
    Ok(())
}
