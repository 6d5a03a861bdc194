//! Picks a complete call with one token, instead of generating it.

use std::{
    fmt::{self, Write},
    sync::Arc,
};

use adk_core::{
    ModelError, ModelRequest, ModelResponse, Plugin, async_trait,
    model::{ToolChoice, Usage, admit},
    plugin::{RunContext, Step, StepDecision},
};
use serde_json::Value;

use crate::log::surround;

/// Ten choices, and "none of these".
const LABELS: [&str; 11] = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J", "K"];

/// A complete call that the model may pick.
#[derive(Clone, Debug)]
pub struct Choice {
    description: String,
    tool: String,
    arguments: Value,
}

impl Choice {
    /// Makes a choice. The model sees only the description.
    pub fn new(description: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        Self { description: description.into(), tool: tool.into(), arguments }
    }
}

type Propose = dyn Fn(&RunContext) -> Vec<Choice> + Send + Sync;

/// At a turn's first step, lets the model pick among up to ten calls that code proposes.
///
/// The pick passes the gate like any call. With no proposals, more than ten, "none of these" or
/// any failure, the step is generated as usual.
///
/// The pick takes one request without tools, and needs a model that implements
/// [`choose`](adk_core::Model::choose).
pub struct ChoiceLane(Box<Propose>);

impl ChoiceLane {
    /// Makes a lane whose choices come from `propose`.
    pub fn new(propose: impl Fn(&RunContext) -> Vec<Choice> + Send + Sync + 'static) -> Self {
        Self(Box::new(propose))
    }
}

#[async_trait]
impl Plugin for ChoiceLane {
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        if run.steps > 0 {
            return StepDecision::Continue;
        }
        let mut choices = (self.0)(run);
        choices.retain(|choice| step.request().tools.iter().any(|spec| spec.name == choice.tool));
        if choices.is_empty() || choices.len() >= LABELS.len() {
            return StepDecision::Continue;
        }
        match pick(step, &choices).await.map(|(index, used)| (choices.get(index), used)) {
            Ok((Some(Choice { tool, arguments, .. }), used)) => {
                let mut response = ModelResponse::calls([(tool, arguments.clone())]);
                response.usage = Some(used);
                StepDecision::Respond(response)
            }
            Ok((None, _)) => StepDecision::Continue,
            Err(error) => {
                tracing::debug!("the choice lane gave way to generation: {error}");
                StepDecision::Continue
            }
        }
    }
}

/// Returns the pick, and its cost by the size at which its request was admitted.
async fn pick(step: &Step, choices: &[Choice]) -> Result<(usize, Usage), ModelError> {
    let mut request = ballot(step.request().clone(), choices);
    let tokens = admit(&**step.model(), &mut request)
        .await?
        .tokens()
        .unwrap_or_else(|| request.estimated_tokens());
    Ok((step.model().choose(request, &LABELS[..=choices.len()]).await?, Usage::new(tokens, 1)))
}

fn ballot(mut request: ModelRequest, choices: &[Choice]) -> ModelRequest {
    let mut question = String::from("Which action does this request ask for?\n");
    let options = choices.iter().map(|choice| &*choice.description).chain(["None of these"]);
    for (label, option) in LABELS.iter().zip(options) {
        let _ = writeln!(question, "{label}. {}", option.replace(['\n', '\r'], " "));
    }
    question.push_str("Answer with the letter alone.");
    if let Some(last) = Arc::make_mut(&mut request.messages).last_mut() {
        *last = surround(&[], last, Some(&question));
    }
    (request.tools, request.tool_choice) = (Arc::default(), ToolChoice::Auto);
    request.settings.response_schema = None;
    request
}

impl fmt::Debug for ChoiceLane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChoiceLane").finish_non_exhaustive()
    }
}
