//! A model that says what a test tells it to.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex},
};

use adk_internal::lock;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{Delta, Model, ModelError, ModelEvent, ModelRequest, ModelResponse, ModelStream};
use crate::Part;

type Answer = Result<ModelResponse, ModelError>;
type Rule = dyn Fn(&ModelRequest) -> Answer + Send + Sync;

/// A model for tests. It plays a script, keeps the requests that it was sent, and fails any
/// request whose calls and results do not pair up. Clones share the script and the requests.
///
/// ```
/// use adk_core::ScriptedModel;
/// use serde_json::json;
///
/// let model = ScriptedModel::new().call("add", json!({"a": 2, "b": 3})).say("It is 5.");
/// assert!(model.requests().is_empty());
/// ```
#[derive(Clone, Default)]
pub struct ScriptedModel {
    /// `None` stands for a response that never comes.
    script: Arc<Mutex<VecDeque<Option<Answer>>>>,
    rule: Option<Arc<Rule>>,
    requests: Arc<Mutex<Vec<ModelRequest>>>,
}

impl ScriptedModel {
    /// Makes a model with an empty script. A request past the script's end fails.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a model that computes its answer to every request past the script's end.
    pub fn from_fn(rule: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> Self {
        Self { rule: Some(Arc::new(rule)), ..Self::default() }
    }

    /// Adds a reply of plain text.
    pub fn say(self, text: impl Into<String>) -> Self {
        self.then(ModelResponse::text(text))
    }

    /// Adds a response that calls one tool.
    pub fn call(self, tool: &str, arguments: Value) -> Self {
        self.then(ModelResponse::calls([(tool, arguments)]))
    }

    /// Adds any response.
    pub fn then(self, response: ModelResponse) -> Self {
        self.push(Some(Ok(response)))
    }

    /// Adds a failure.
    pub fn fail(self, error: ModelError) -> Self {
        self.push(Some(Err(error)))
    }

    /// Adds a response that never comes.
    pub fn hang(self) -> Self {
        self.push(None)
    }

    /// Returns the requests so far, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        lock(&self.requests).clone()
    }

    fn push(self, step: Option<Answer>) -> Self {
        lock(&self.script).push_back(step);
        self
    }

    fn answer(&self, request: &ModelRequest) -> Option<Answer> {
        if let Err(fault) = request.check() {
            return Some(Err(ModelError::Provider(format!("invalid history: {fault}"))));
        }
        let next = lock(&self.script).pop_front();
        next.unwrap_or_else(|| match &self.rule {
            Some(rule) => Some(rule(request)),
            None => Some(Err(ModelError::Provider("the script has no more responses".into()))),
        })
    }
}

impl Model for ScriptedModel {
    fn name(&self) -> &str {
        "scripted"
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let answer = self.answer(&request);
        lock(&self.requests).push(request);
        match answer {
            None => stream::pending().boxed(),
            Some(Err(error)) => stream::iter([Err(error)]).boxed(),
            Some(Ok(response)) => {
                let deltas: Vec<_> = response.message.parts().iter().flat_map(deltas).collect();
                let events = deltas.into_iter().map(ModelEvent::Delta);
                stream::iter(events.chain([ModelEvent::Done(response)]).map(Ok)).boxed()
            }
        }
    }
}

/// Text arrives word by word, as it would from a server.
fn deltas(part: &Part) -> Vec<Delta> {
    match part {
        Part::Text(text) => text.split_inclusive(' ').map(|w| Delta::Text(w.into())).collect(),
        Part::Reasoning(text) => vec![Delta::Reasoning(text.clone())],
        Part::Call(call) => vec![Delta::Call(call.arguments.clone())],
        _ => Vec::new(),
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").field("script", &self.script).finish_non_exhaustive()
    }
}
