//! The tool that the peers share.

use serde_json::{Value, json};

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct Order {
    /// The order's number.
    order: u64,
    /// A note for the carrier.
    note: String,
}

/// Answers a call. The server refuses the result of one whose arguments were wrong.
pub fn act(arguments: Value) -> Value {
    match serde_json::from_value::<Order>(arguments) {
        Ok(order) => workload::chat::result(order.order),
        Err(error) => json!({"error": error.to_string()}),
    }
}
