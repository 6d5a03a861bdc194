//! One step of a workflow, and the attempts at it.
//!
//! A workflow has no model to decide what follows an effect that was cut off. So such a step is
//! attempted again, as an inner call of its own, which the gate puts to a person if it could repeat
//! the effect. The code sees only the last attempt.

use adk_core::{
    State, ToolCall, ToolError, ToolOutput, ToolResult,
    event::{CallStatus, Receipt},
    json::digest,
    tool::Pause,
};
use serde_json::Value;

use super::{RESULT, is_suspension};
use crate::{
    call::{
        finish::FOUND_ABSENT,
        inner::{Caller, IN_DOUBT, result_as_closed},
    },
    log::{Approval, Call},
    text::excerpt,
};

const MAX_ATTEMPTS: u32 = 3;
/// The hexadecimal digits of a step's signature that name it.
const NAME_DIGITS: usize = 12;

pub(super) type StepResult = Result<ToolOutput, ToolError>;

/// Wakes the code that waits for a step.
pub(super) type Answer = Box<dyn FnOnce(StepResult) + Send + Sync>;

pub(super) enum Work {
    Call { tool: String, arguments: Value },
    Pause(Pause),
}

pub(super) struct Step {
    /// The same at every entry: what the step asks for, and how many such steps came before it.
    pub(super) name: String,
    pub(super) work: Work,
    pub(super) answer: Answer,
    /// How many attempts came before the current one.
    attempt: u32,
    /// The log's position when the current attempt was last entered.
    pub(super) entered_at: u64,
}

impl Work {
    pub(super) fn signature(&self) -> String {
        let mut signature = match self {
            Self::Call { tool, arguments } => digest(tool, arguments),
            Self::Pause(pause) => digest("", &serde_json::json!([pause.waits_for, pause.text])),
        };
        signature.truncate(NAME_DIGITS);
        signature
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Call { tool, arguments } => describe(tool, &arguments.to_string()),
            Self::Pause(pause) => describe("a wait:", &pause.text),
        }
    }
}

pub(super) fn describe(tool: &str, arguments: &str) -> String {
    format!("{tool} {}", excerpt(arguments, 200))
}

/// Splits the key of an inner call into its step's name and the number of earlier attempts.
pub(super) fn split_key(key: &str) -> (&str, u32) {
    let (name, attempt) = key.split_once('_').unwrap_or((key, "0"));
    (name, attempt.parse().unwrap_or(0))
}

/// Tells whether an attempt has been closed with the step's result.
pub(super) fn is_last_attempt(call: &Call, attempt: u32) -> bool {
    call.receipt().is_some_and(|receipt| {
        let was_cut = receipt.uncertain
            || receipt.status == CallStatus::Interrupted
            || receipt.result.content.get(FOUND_ABSENT).is_some();
        !(receipt.result.is_error && was_cut && call.can_have_acted())
            || attempt + 1 >= MAX_ATTEMPTS
    })
}

impl Step {
    pub(super) fn new(name: String, work: Work, answer: Answer) -> Self {
        Self { name, work, answer, attempt: 0, entered_at: 0 }
    }

    fn key(&self, attempt: u32) -> String {
        if attempt == 0 { self.name.clone() } else { format!("{}_{attempt}", self.name) }
    }

    /// Returns the id of the current attempt.
    pub(super) fn id(&self, caller: &Caller<'_>) -> String {
        self.id_of(caller, self.attempt)
    }

    fn id_of(&self, caller: &Caller<'_>, attempt: u32) -> String {
        caller.inner_id(&self.key(attempt)).map(|id| id.as_str().into()).unwrap_or_default()
    }

    /// Goes past the attempts that were cut off. Returns the result and the position of its
    /// receipt, if the log has them.
    pub(super) fn logged_result(&mut self, caller: &Caller<'_>) -> Option<(u64, StepResult)> {
        loop {
            let known = caller.dispatcher.gate.branch.log.call(&self.id(caller))?;
            let (closing, key) = (known.closing()?, self.key(self.attempt));
            match &mut self.work {
                Work::Pause(pause) => {
                    return Some((closing.seq, caller.pause(key, pause).map(ToolOutput::new)));
                }
                Work::Call { tool, .. } if is_last_attempt(&known, self.attempt) => {
                    // What became known later must not change the path that the code has taken.
                    let result = result_as_closed(&closing.receipt);
                    return Some((closing.seq, result.map(|it| unwrap_result(caller, tool, it))));
                }
                // A person may have edited them.
                Work::Call { arguments, .. } => *arguments = known.call.parsed_arguments().ok()?,
            }
            self.attempt += 1;
        }
    }

    /// Takes the current attempt as far as it goes.
    pub(super) async fn attempt(self, caller: &Caller<'_>) -> (Self, StepResult) {
        let key = self.key(self.attempt);
        let result = match &self.work {
            Work::Pause(pause) => caller.pause(key, pause).map(ToolOutput::new),
            Work::Call { .. } if self.close_as_done(caller) => Ok(ToolOutput::new(Value::Null)),
            Work::Call { tool, .. } if self.is_denied_in_doubt(caller) => {
                Err(ToolError::suspend(format!("`{tool}` {IN_DOUBT}")))
            }
            Work::Call { tool, arguments } => {
                let result = caller.call(key.clone(), tool, arguments.clone()).await;
                if result.as_ref().is_err_and(is_suspension) {
                    caller.release(&key);
                }
                result.map(|output| unwrap_result(caller, tool, output))
            }
        };
        (self, result)
    }

    fn earlier_attempts(&self, caller: &Caller<'_>) -> Vec<Call> {
        let log = caller.dispatcher.gate.branch.log;
        (0..self.attempt).filter_map(|attempt| log.call(&self.id_of(caller, attempt))).collect()
    }

    /// To deny the repeat of an uncertain effect does not say what became of that.
    fn is_denied_in_doubt(&self, caller: &Caller<'_>) -> bool {
        let is_in_doubt = |call: &Call| {
            call.receipt().is_some_and(|receipt| receipt.uncertain) && call.settlement().is_none()
        };
        let own = || caller.dispatcher.gate.branch.log.call(&self.id(caller));
        self.earlier_attempts(caller).iter().any(is_in_doubt)
            && own().is_some_and(|own| own.approval == Approval::Denied)
    }

    /// Closes this attempt without running it, if one before it is now known to have taken effect.
    fn close_as_done(&self, caller: &Caller<'_>) -> bool {
        let (log, id) = (caller.dispatcher.gate.branch.log, self.id(caller));
        let earlier = self.earlier_attempts(caller).into_iter().rfind(Call::succeeded);
        let Some(earlier) = earlier else { return false };
        let is_wanted = |own: Call| own.started.is_some() || own.approval == Approval::Approved;
        if log.call(&id).is_some_and(is_wanted) {
            return false;
        }
        if caller.dispatcher.rehearsal.is_none() {
            let call = ToolCall::new(id, &*earlier.call.name, &earlier.call.arguments);
            let mut receipt =
                Receipt::new(CallStatus::Undispatched, ToolResult::new(&call, Value::Null));
            receipt.replay_of = Some(earlier.call.id);
            caller.dispatcher.receipts().close(receipt, State::new());
        }
        true
    }
}

/// Gives the code the bare result of a workflow that it has called.
fn unwrap_result(caller: &Caller<'_>, tool: &str, mut output: ToolOutput) -> ToolOutput {
    if caller.dispatcher.gate.catalog.get(tool).is_some_and(|entry| entry.steps.is_some()) {
        output.content = output.content.get_mut(RESULT).map(Value::take).unwrap_or_default();
    }
    output
}
