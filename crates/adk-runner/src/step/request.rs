//! From a transcript to the request that the model gets.

use std::sync::Arc;

use adk_core::{
    Model, ModelRequest, Plugin,
    model::Priority,
    plugin::{RunContext, Step, StepDecision},
};

use super::Window;
use crate::{catalog::Catalog, log::Transcript};

/// An agent's model, and how it is asked.
#[derive(Clone)]
pub(crate) struct Prompt {
    pub(crate) model: Arc<dyn Model>,
    /// What every request has: the instruction and the settings.
    pub(crate) request: ModelRequest,
    pub(crate) window: Option<Window>,
    pub(crate) repairs_arguments: bool,
}

pub(crate) fn project(
    prompt: &Prompt,
    catalog: &Catalog,
    transcript: &Transcript,
    priority: Priority,
) -> ModelRequest {
    let mut request = prompt.request.clone();
    request.messages = transcript.messages();
    request.stale_messages = transcript.stale_messages();
    request.tools = catalog.specs.clone();
    request.priority = priority;
    request
}

/// Lets each plugin shape the step, until one decides it.
pub(crate) async fn consult(
    plugins: &[Arc<dyn Plugin>],
    run: &RunContext,
    request: ModelRequest,
    model: &Arc<dyn Model>,
) -> (ModelRequest, StepDecision) {
    let mut step = Step::new(request, model.clone());
    for plugin in plugins {
        match plugin.before_model(run, &mut step).await {
            StepDecision::Continue => {}
            decision => return (step.into_request(), decision),
        }
    }
    (step.into_request(), StepDecision::Continue)
}
