//! Tools made from async functions.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Effect, OwnError, ReadBack, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
    own_error::passed_on,
};
use crate::json::schema_of;

type Erased<A, R> = Box<dyn Fn(A, ToolContext) -> BoxFuture<'static, R> + Send + Sync>;

/// An async function as a [`Tool`]. The type of its arguments gives the schema, and the doc
/// comments of that type's fields describe them to the model.
///
/// The tool counts as mutating until it is declared otherwise.
pub struct FnTool<A> {
    spec: ToolSpec,
    call: Erased<A, Result<Value, ToolError>>,
    read_back: Option<Erased<A, ReadBack>>,
}

impl<A: DeserializeOwned + JsonSchema> FnTool<A> {
    /// Makes a tool from a name, a description for the model and a function.
    pub fn new<F, R>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
        R: Serialize,
    {
        let call = move |arguments, context| {
            function(arguments, context).map(|result| Ok(serde_json::to_value(result?)?)).boxed()
        };
        let spec = ToolSpec::new(name, description, schema::<A>());
        Self { spec, call: Box::new(call), read_back: None }
    }

    /// Makes a tool from a function with an error type of its own: a standard error, a boxed one,
    /// one of `anyhow`, or a `String`.
    ///
    /// `classify` says what each error means, and what the model reads. Pass
    /// [`ToolError::uncertain`], or [`ToolError::failed`] if after any error nothing has happened,
    /// or a function that tells them apart.
    ///
    /// A [`ToolError`] that the function passes on with `?` stays as it is, so pauses work as in any
    /// tool. If the function adds words to it, `classify` decides, unless it is a suspension or
    /// uncertain.
    ///
    /// ```
    /// use adk_core::{FnTool, ToolContext, ToolError};
    ///
    /// async fn archive((): (), context: ToolContext) -> anyhow::Result<()> {
    ///     context.confirm("sure", "Archive the report?").await?;
    ///     Ok(std::fs::rename("report.pdf", "archive/report.pdf")?)
    /// }
    ///
    /// let tool = FnTool::with_errors("archive", "Files the report.", archive, ToolError::failed);
    /// ```
    pub fn with_errors<F, R, E, Form>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
        classify: impl Fn(E) -> ToolError + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
        E: OwnError<Form>,
    {
        let classify = Arc::new(classify);
        Self::new(name, description, move |arguments, context| {
            let (call, classify) = (function(arguments, context), classify.clone());
            async move {
                call.await.map_err(|error| passed_on(&error).unwrap_or_else(|| classify(error)))
            }
        })
    }

    /// Declares that the tool changes nothing.
    pub fn read_only(mut self) -> Self {
        self.spec.effect = Effect::ReadOnly;
        self
    }

    /// Declares that repeating a call is harmless. See [`ToolContext::idempotency_key`].
    pub fn idempotent(mut self) -> Self {
        self.spec.effect = Effect::Idempotent;
        self
    }

    /// Lets calls run at the same time as other parallel-safe calls.
    pub fn parallel_safe(mut self) -> Self {
        self.spec.parallel_safe = true;
        self
    }

    /// Sets the deadline of one call.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.timeout = Some(timeout);
        self
    }

    /// Makes each call wait for a person's approval.
    pub fn needs_approval(mut self) -> Self {
        self.spec.needs_approval = true;
        self
    }

    /// Sets how long a call waits for approval. After that it is closed without running.
    pub fn approval_timeout(mut self, timeout: Duration) -> Self {
        self.spec.approval_timeout = Some(timeout);
        self
    }

    /// Names the argument that says what a call acts on, by its field or by a JSON Pointer.
    pub fn target(mut self, argument: impl Into<String>) -> Self {
        self.spec.target = Some(argument.into());
        self
    }

    /// Declares a read-only tool whose result is a witness of its target.
    pub fn observes(mut self) -> Self {
        self.spec.observes = true;
        self.read_only()
    }

    /// Makes each call need a fresh witness of its target.
    pub fn needs_witness(mut self) -> Self {
        self.spec.needs_witness = true;
        self
    }

    /// Exempts the tool from a limit on identical calls.
    pub fn polling(mut self) -> Self {
        self.spec.polling = true;
        self
    }

    /// Leaves the tool out of requests, for the model to find with `search_tools`.
    pub fn deferred(mut self) -> Self {
        self.spec.deferred = true;
        self
    }

    /// Grants tools that this one may call with [`ToolContext::call_tool`].
    pub fn calls(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.calls = tools.into_iter().map(Into::into).collect();
        self
    }

    /// Declares that a call can be rehearsed, as [`ToolSpec::rehearses`] describes.
    pub fn rehearses(mut self) -> Self {
        self.spec.rehearses = true;
        self
    }

    /// Gives the tool a read-back, as [`Tool::read_back`] describes.
    pub fn with_read_back<F>(
        mut self,
        look: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ReadBack> + Send + 'static,
    {
        self.spec.read_back = true;
        self.read_back = Some(Box::new(move |arguments, context| look(arguments, context).boxed()));
        self
    }
}

fn schema<A: JsonSchema>() -> Value {
    let mut schema = schema_of::<A>();
    match schema.get("type") {
        Some(Value::String(name)) if name == "null" => json!({"type": "object", "properties": {}}),
        None => {
            schema.insert("type".into(), "object".into());
            schema.to_value()
        }
        Some(_) => schema.to_value(),
    }
}

/// A tool without arguments takes `()`, which is read from `null` rather than from an object.
fn parse<A: DeserializeOwned>(arguments: Value) -> Result<A, serde_json::Error> {
    A::deserialize(arguments).or_else(|error| match size_of::<A>() {
        0 => A::deserialize(Value::Null).map_err(|_| error),
        _ => Err(error),
    })
}

#[async_trait]
impl<A: DeserializeOwned> Tool for FnTool<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError> {
        let call = parse(arguments)
            .map(|arguments| (self.call)(arguments, context))
            .map_err(|error| ToolError::failed(format!("invalid arguments: {error}")))?;
        call.await.map(ToolOutput::new)
    }

    async fn read_back(&self, arguments: Value, context: ToolContext) -> ReadBack {
        let look = self.read_back.as_ref().and_then(|f| Some(f(parse(arguments).ok()?, context)));
        match look {
            Some(look) => look.await,
            None => ReadBack::Unknown,
        }
    }
}

impl<A> fmt::Debug for FnTool<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FnTool").field("spec", &self.spec).finish_non_exhaustive()
    }
}
