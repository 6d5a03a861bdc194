//! Describes a workflow: its code, and what that may call.

use std::{fmt, sync::Arc};

use adk_core::{
    Effect, FnTool, Model, ModelError, ModelRequest, Tool, ToolError, ToolSpec, Toolset,
    json::schema_of, model::ModelStream,
};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Agent, Flow, grants::Grants};

/// Ordinary code whose steps are in the log, so that it goes on where it was after any stop.
///
/// The code is then run again from its start, and finished steps are answered from the log. So
/// between steps it should only compute: put the clock, randomness and I/O into tools.
///
/// ```
/// use adk_core::ScriptedModel;
/// use adk_runner::{Agent, Flow, Workflow};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let poet = Agent::builder(ScriptedModel::new().say("Rain taps the tin roof.")).name("poet");
/// let count = Workflow::new("count", "Counts a poem's words.", |topic: String, flow: Flow| async move {
///     let poem: String = flow.agent("poet", topic).await?;
///     Ok(poem.split_whitespace().count())
/// });
/// let agent = Agent::from_workflow(count.agent(poet.build()?)).build()?;
/// assert_eq!(agent.run("rain").output::<usize>().await?, 5);
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct Workflow {
    pub(super) code: Arc<dyn Tool>,
    pub(super) spec: ToolSpec,
    pub(super) is_unlisted: bool,
    pub(super) steps: Grants,
}

#[derive(Deserialize, JsonSchema)]
struct Wrapped<I> {
    request: I,
}

impl Workflow {
    /// Makes a workflow of an async function. A model that calls it gives the fields of an input
    /// that is a struct, and any other input as the argument `request`.
    pub fn new<I, O, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        code: impl Fn(I, Flow) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
        O: Serialize,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let schema = schema_of::<I>();
        if schema.get("type").is_some_and(|kind| kind == "object" || kind == "null") {
            let call = move |input: I, context| code(input, Flow(context));
            return Self::from_tool(FnTool::new(name, description, call));
        }
        let call = move |input: Wrapped<I>, context| code(input.request, Flow(context));
        Self::from_tool(FnTool::new(name, description, call))
    }

    /// Makes a workflow of a tool that has no effect but through its context, such as a Python
    /// script. Its inner calls and its pauses are the steps, and their keys do not matter.
    pub fn from_tool(code: impl Tool + 'static) -> Self {
        let own = code.spec();
        let mut spec = ToolSpec::new(&*own.name, &*own.description, own.schema.clone());
        (spec.effect, spec.timeout) = (Effect::ReadOnly, own.timeout);
        Self { code: Arc::new(code), spec, is_unlisted: false, steps: Grants::default() }
    }

    /// Lets the code call a tool. No model is offered it for that.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.steps.tool(Arc::new(tool));
        self
    }

    /// Lets the code call whatever tools a toolset lists.
    pub fn toolset(mut self, toolset: impl Toolset + 'static) -> Self {
        self.steps.toolsets.push(Arc::new(toolset));
        self
    }

    /// Lets the code give work to an agent, by that agent's name.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.steps.agent(agent);
        self
    }

    /// Lets the code call another workflow.
    pub fn workflow(mut self, workflow: Self) -> Self {
        self.steps.workflow(workflow);
        self
    }

    /// Lets a model's calls to this workflow run beside its other parallel calls.
    pub fn parallel(mut self) -> Self {
        self.spec.parallel_safe = true;
        self
    }

    /// Keeps the workflow from the agent's model. Only a [turn](crate::Input::workflow) runs it.
    pub fn unlisted(self) -> Self {
        Self { is_unlisted: true, ..self }
    }
}

impl fmt::Debug for Workflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workflow").field("name", &self.spec.name).finish_non_exhaustive()
    }
}

/// The model of an agent that only runs a workflow.
pub(super) struct NoModel;

impl Model for NoModel {
    fn name(&self) -> &str {
        "none"
    }

    fn stream(&self, _: ModelRequest) -> ModelStream {
        stream::iter([Err(ModelError::Unsupported("answering without a model".into()))]).boxed()
    }
}
