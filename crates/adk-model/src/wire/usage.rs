//! Reads the usage of chat completions and of Responses, which differ only in their names.

use adk_core::model::{Cost, Usage};
use serde_json::Value;

use super::reply::count;

/// xAI counts money in these.
const TICKS_PER_DOLLAR: f64 = 1e10;

/// `input` and `output` start the protocol's names, as `prompt` does in `prompt_tokens`.
pub(super) fn read(report: &Value, input: &str, output: &str) -> Usage {
    let tokens = |side: &str| count(&report[format!("{side}_tokens")]);
    let detail = |side: &str, name: &str| count(&report[format!("{side}_tokens_details")][name]);
    let mut usage = Usage::new(tokens(input), tokens(output));
    usage.cached_tokens =
        detail(input, "cached_tokens").max(count(&report["prompt_cache_hit_tokens"]));
    usage.cache_write_tokens =
        detail(input, "cache_write_tokens").max(count(&report["cache_creation_input_tokens"]));
    usage.reasoning_tokens = detail(output, "reasoning_tokens");
    usage.cost = cost(report);
    usage
}

pub(super) fn cost(report: &Value) -> Option<Cost> {
    let ticks = report["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / TICKS_PER_DOLLAR);
    let dollars = report["cost"].as_f64().or(report["cost"]["total_cost"].as_f64()).or(ticks)?;
    // With the user's own key for the provider behind it, OpenRouter's cost is only its fee.
    let upstream = report["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| report["is_byok"] == true);
    Some(Cost::from_dollars(dollars + upstream.unwrap_or(0.0)))
}
