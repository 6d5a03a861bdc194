//! Says a reasoning effort in the words that each generation of Claude takes.

use adk_core::ModelRequest;
use serde_json::{Value, json};

use crate::wire::{Concession, Concessions, Wire, claude};

const SMALLEST_BUDGET: u64 = 1024;
const MEDIUM_BUDGET: u64 = 4096;
const HIGH_BUDGET: u64 = 16_384;
/// The output that is allowed for thinking without a budget, at the usual efforts and the highest.
const ROOM: u64 = 24_576;
const MOST_ROOM: u64 = 55_808;

/// The `thinking` field, which is null if it is left out, and the effort that goes with it.
#[derive(Default)]
pub(super) struct Thinking<'a> {
    pub(super) field: Value,
    pub(super) effort: Option<&'a str>,
}

impl<'a> Thinking<'a> {
    pub(super) fn of(wire: &Wire, request: &'a ModelRequest, conceded: Concessions) -> Self {
        let Some(effort) = request.settings.reasoning_effort.as_deref() else {
            return Self::default();
        };
        let kind = |kind: &str, effort| Self { field: json!({"type": kind}), effort };
        let tokens = match (effort, effort.parse::<u64>()) {
            ("none" | "0", _) if conceded.has(Concession::AlwaysThinks) => {
                return kind("adaptive", Some("low"));
            }
            ("none" | "0", _) if conceded.has(Concession::ThinksBetweenTools) => {
                return kind("between_tools", None);
            }
            ("none" | "0", _) => return kind("disabled", None),
            (_, Ok(tokens)) if conceded.has(Concession::NoThinkingBudget) => {
                return kind("adaptive", Some(effort_for(tokens)));
            }
            (_, Ok(tokens)) => tokens,
            _ if !claude::needs_budget(&wire.model) => {
                return kind("adaptive", Some(if effort == "minimal" { "low" } else { effort }));
            }
            ("minimal" | "low", _) => SMALLEST_BUDGET,
            ("medium", _) => MEDIUM_BUDGET,
            _ => HIGH_BUDGET,
        };
        // A budget is part of the output limit, and must leave some of it for the answer.
        let limit = wire.extra.get("max_tokens").and_then(Value::as_u64);
        let tokens = match limit.or(request.settings.max_output_tokens) {
            Some(limit) if limit <= SMALLEST_BUDGET => return Self::default(),
            Some(limit) if tokens >= limit || effort.parse::<u64>().is_err() => {
                tokens.min(limit / 2)
            }
            _ => tokens,
        };
        let field = json!({"type": "enabled", "budget_tokens": tokens.max(SMALLEST_BUDGET)});
        Self { field, effort: None }
    }

    /// Tells whether the request asks the model to think.
    pub(super) fn is_on(&self) -> bool {
        self.field["type"] == "enabled" || self.field["type"] == "adaptive"
    }

    /// Returns the output tokens that thinking may take.
    pub(super) fn room(&self, model: &str) -> u64 {
        let thinks = self.is_on() || (self.field.is_null() && claude::thinks_unasked(model));
        match (self.field["budget_tokens"].as_u64(), self.effort) {
            _ if !thinks => 0,
            (Some(budget), _) => budget,
            (None, Some("xhigh" | "max")) => MOST_ROOM,
            (None, _) => ROOM,
        }
    }
}

fn effort_for(budget: u64) -> &'static str {
    match budget {
        ..MEDIUM_BUDGET => "low",
        MEDIUM_BUDGET..HIGH_BUDGET => "medium",
        _ => "high",
    }
}
