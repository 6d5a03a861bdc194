//! From a transcript to the request that the model gets.

use std::sync::Arc;

use adk_core::{
    Model, ModelRequest, Plugin, ToolSpec,
    model::Priority,
    plugin::{RunContext, Step, StepDecision},
};

use super::{Summariser, WindowRule};
use crate::{
    catalog::Catalog,
    log::{Folding, Transcript},
};

/// What a fixed window shows of each result of an earlier turn, unless the agent says otherwise.
const EARLIER_RESULT_CHARS: usize = 1_500;

/// An agent's model, and how it is asked.
#[derive(Clone)]
pub(crate) struct Prompt {
    pub(crate) model: Arc<dyn Model>,
    /// What every request has: the instruction and the settings.
    pub(crate) request: ModelRequest,
    pub(crate) window: WindowRule,
    /// What is shown of each result of an earlier turn, if the agent says.
    pub(crate) earlier_result_chars: Option<usize>,
    pub(crate) summariser: Option<Summariser>,
    pub(crate) repairs_arguments: bool,
}

impl Prompt {
    pub(crate) fn folding(&self) -> Folding {
        let usual = matches!(self.window, WindowRule::Fixed(_)).then_some(EARLIER_RESULT_CHARS);
        Folding {
            windowed: self.window != WindowRule::Whole,
            earlier_result_chars: self.earlier_result_chars.or(usual),
        }
    }
}

pub(crate) fn project(
    prompt: &Prompt,
    catalog: &Catalog,
    transcript: &Transcript,
    priority: Priority,
) -> ModelRequest {
    let mut request = prompt.request.clone();
    if !catalog.instructions.is_empty() {
        let both = format!("{}\n\n{}", request.instruction, catalog.instructions);
        request.instruction = both.trim_start().into();
    }
    request.messages = transcript.messages();
    request.stale_messages = transcript.stale_messages();
    let with_history = catalog.specs_with_history.as_ref().filter(|_| transcript.is_partial());
    request.tools = with_history.unwrap_or(&catalog.specs).clone();
    request.priority = priority;
    request
}

/// Lets each plugin shape the step, until one decides it. They may withhold `deferred` tools too.
pub(crate) async fn consult(
    plugins: &[Arc<dyn Plugin>],
    run: &RunContext,
    request: ModelRequest,
    deferred: &mut Arc<Vec<Arc<ToolSpec>>>,
    model: &Arc<dyn Model>,
) -> (ModelRequest, StepDecision) {
    let mut step = Step::new(request, model.clone());
    step.deferred = deferred.clone();
    let mut decision = StepDecision::Continue;
    for plugin in plugins {
        decision = plugin.before_model(run, &mut step).await;
        if !matches!(decision, StepDecision::Continue) {
            break;
        }
    }
    *deferred = step.deferred.clone();
    (step.into_request(), decision)
}
