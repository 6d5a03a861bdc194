//! Stops a model that goes round in circles.

use adk_core::{
    Plugin, async_trait,
    plugin::{CallContext, CallDecision, RunContext},
};

/// Refuses the third identical call of a turn, consecutive or not, unless its tool is declared as
/// polling. Every [`Task`](crate::Task) has this.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct RepeatLimit;

impl RepeatLimit {
    /// Makes the policy.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Plugin for RepeatLimit {
    async fn before_tool(&self, _: &RunContext, call: &CallContext<'_>) -> CallDecision {
        if call.repeats < 2 || call.spec.polling {
            return CallDecision::Allow;
        }
        let why = "This exact call was made twice already. Use its results, or do something else.";
        CallDecision::Refuse(why.into())
    }
}
