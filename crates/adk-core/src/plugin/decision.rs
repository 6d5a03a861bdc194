//! What a hook answers.

use std::fmt;

use crate::{Message, ModelResponse, model::ModelStream};

/// The answer of [`Plugin::check_input`](super::Plugin::check_input).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum InputDecision {
    /// This plugin has no objection.
    Allow,
    /// Take this instead. Later plugins, the log and the model see only this.
    Replace(Message),
    /// Store nothing, and tell the sender this.
    Refuse(String),
}

/// The answer of [`Plugin::before_run`](super::Plugin::before_run).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunDecision {
    /// Go on.
    Continue,
    /// Fail the run with this explanation.
    Stop(String),
}

/// The answer of [`Plugin::before_model`](super::Plugin::before_model).
#[non_exhaustive]
pub enum StepDecision {
    /// Ask the model.
    Continue,
    /// Take this in the model's place. Its calls pass the gate, and its text the completion checks.
    Respond(ModelResponse),
    /// Take this stream, which the agent's model has already begun for the very same request.
    #[doc(hidden)]
    Adopt(ModelStream),
    /// Fail the run with this explanation.
    Stop(String),
}

impl fmt::Debug for StepDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Continue => f.write_str("Continue"),
            Self::Respond(response) => f.debug_tuple("Respond").field(response).finish(),
            Self::Adopt(_) => f.debug_tuple("Adopt").finish_non_exhaustive(),
            Self::Stop(why) => f.debug_tuple("Stop").field(why).finish(),
        }
    }
}

/// The answer of [`Plugin::on_model_error`](super::Plugin::on_model_error).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ErrorDecision {
    /// Let the error fail the run.
    Fail,
    /// Take this in the model's place.
    Respond(ModelResponse),
}

/// The answer of [`Plugin::before_tool`](super::Plugin::before_tool).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallDecision {
    /// This plugin has no objection.
    Allow,
    /// A person must approve the call, for this reason.
    Ask(String),
    /// The call is refused, and the model is told this.
    Refuse(String),
}

/// The answer of [`Plugin::check_completion`](super::Plugin::check_completion).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// This plugin has no objection.
    Accept,
    /// The run goes on, and the model is told this.
    Reject(String),
}
