//! How much one turn may spend, and how often it may go wrong.

use std::time::Duration;

use adk_core::{Outcome, Reason, model::Cost};

use crate::log::Progress;

const STRIKES: u32 = 3;
const REJECTIONS: u32 = 3;
const EMPTY_REPLIES: u32 = 2;

/// How much one turn may spend. The default is 24 model steps, 8 handoffs, 100 Tasks at
/// once, and no other limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Budget {
    pub(crate) steps: u32,
    pub(crate) tool_calls: Option<u32>,
    pub(crate) tokens: Option<u64>,
    cost: Option<Cost>,
    pub(crate) time: Option<Duration>,
    pub(crate) handoffs: u32,
    pub(crate) parallel: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            steps: 24,
            tool_calls: None,
            tokens: None,
            cost: None,
            time: None,
            handoffs: 8,
            parallel: 100,
        }
    }
}

impl Budget {
    /// Limits the model steps.
    pub fn steps(self, steps: u32) -> Self {
        Self { steps, ..self }
    }

    /// Limits the dispatched calls, those that tools and delegated Tasks make included.
    pub fn tool_calls(self, calls: u32) -> Self {
        Self { tool_calls: Some(calls), ..self }
    }

    /// Starts no model step once the turn has used this many tokens, in and out, Tasks included.
    pub fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Starts no model step once the turn has cost this much, Tasks included, or once a response's
    /// cost is not known.
    pub fn cost(self, cost: Cost) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Limits the time of one run. It ends inference, and lets a running tool finish.
    pub fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Limits the handoffs. One more fails, and the agent in charge is told to answer.
    pub fn handoffs(self, handoffs: u32) -> Self {
        Self { handoffs, ..self }
    }

    /// Limits how many Tasks of one response, or steps of one workflow, run at once. It holds for
    /// the Tasks that this agent delegates to as well.
    pub fn parallel(self, parallel: u32) -> Self {
        Self { parallel, ..self }
    }

    /// Returns the ending of a turn that may not take another model step.
    pub(crate) fn exhausted(&self, turn: &Progress) -> Option<Outcome> {
        let (reason, detail) = if turn.strikes >= STRIKES {
            (Reason::InvalidCalls, format!("{STRIKES} responses in a row had no valid tool call"))
        } else if turn.rejections >= REJECTIONS {
            (Reason::RejectedCompletions, format!("{REJECTIONS} completions were rejected"))
        } else if turn.empty_replies >= EMPTY_REPLIES {
            (Reason::EmptyReplies, format!("the model gave {EMPTY_REPLIES} empty replies"))
        } else if turn.steps >= self.steps {
            (Reason::StepBudget, format!("the turn used all of its {} model steps", self.steps))
        } else {
            return None;
        };
        Some(Outcome::failed(reason, detail))
    }

    /// Returns the ending of a turn that has used its tokens or its money, and of any Task that
    /// works for it.
    pub(crate) fn spent(&self, turn: &Progress) -> Option<Outcome> {
        if let Some(limit) = self.tokens.filter(|limit| turn.tokens >= *limit) {
            let detail = format!("the turn used {} of its {limit} tokens", turn.tokens);
            return Some(Outcome::failed(Reason::TokenBudget, detail));
        }
        let (limit, cost) = (self.cost?, turn.usage.cost.unwrap_or_default());
        let detail = match &turn.unpriced_model {
            Some(model) => format!(
                "the turn cannot be held to {limit}, because the model {model:?} reports no cost; \
                 set its prices"
            ),
            None if cost >= limit => format!("the turn cost {cost} of its {limit}"),
            None => return None,
        };
        Some(Outcome::failed(Reason::CostBudget, detail))
    }
}
