//! Makes a job of a tool that takes a callback's address.

use std::{fmt, sync::Arc, time::Duration};

use adk_core::{
    SessionKey, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, tool::ReadBack,
};
use serde_json::Value;

use crate::error::BuildError;

/// A tool that only starts some work, whose result is posted to an address later.
///
/// The model does not see the argument that takes the address. It is filled in with a prefix and
/// the job's token, and the call returns what is [delivered](crate::Agent::deliver) with that token.
pub struct Job {
    tool: Arc<dyn Tool>,
    spec: ToolSpec,
    path: Vec<String>,
    prefix: String,
    timeout: Option<Duration>,
}

impl Job {
    /// Wraps `tool`, whose `argument` is to get `prefix` followed by the token. One inside another
    /// is named by a path, such as `body/callback_url`.
    pub fn new(
        tool: impl Tool + 'static,
        argument: &str,
        prefix: impl Into<String>,
    ) -> Result<Self, BuildError> {
        let path: Vec<String> =
            argument.trim_start_matches('/').split('/').map(Into::into).collect();
        let mut spec = tool.spec().clone();
        spec.schema = tool.whole_schema().unwrap_or(spec.schema);
        if hide(&mut spec.schema, &path).is_none() {
            let tool = &spec.name;
            return Err(BuildError(format!("the tool {tool:?} has no argument {argument:?}")));
        }
        Ok(Self { tool: Arc::new(tool), spec, path, prefix: prefix.into(), timeout: None })
    }

    /// Sets how long the result is waited for. After that, the call is uncertain.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

/// Takes the argument at `path` out of a schema, if it is there.
fn hide(schema: &mut Value, path: &[String]) -> Option<()> {
    let (name, outer_names) = path.split_last()?;
    let mut pointer = String::new();
    for outer in outer_names {
        pointer = format!("{pointer}/properties/{}", outer.replace('~', "~0"));
        if let Some(reference) = schema.pointer(&pointer)?.get("$ref").and_then(Value::as_str) {
            pointer = reference.strip_prefix('#')?.into();
        }
    }
    let object = schema.pointer_mut(&pointer)?;
    object.get_mut("properties")?.as_object_mut()?.shift_remove(name)?;
    if let Some(Value::Array(required)) = object.get_mut("required") {
        required.retain(|required| required != name);
    }
    Some(())
}

#[async_trait]
impl Tool for Job {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError> {
        let start = async |token: String| {
            let mut arguments = arguments;
            let place = self.path.iter().try_fold(&mut arguments, |outer, name| {
                (outer.is_object() || outer.is_null()).then(|| &mut outer[name])
            });
            let place =
                place.ok_or_else(|| ToolError::failed("the callback has no place to go"))?;
            *place = format!("{}{token}", self.prefix).into();
            // A service may quote its request in an error, which the model reads.
            let started = self.tool.call(arguments, context.clone()).await;
            started.map(drop).map_err(|error| error.hiding(&token))
        };
        let waits = self.timeout.map_or_else(|| context.clone(), |limit| context.within(limit));
        waits.wait_for_job("job", &*self.spec.name, start).await.map(ToolOutput::new)
    }

    async fn read_back(&self, arguments: Value, context: ToolContext) -> ReadBack {
        self.tool.read_back(arguments, context).await
    }

    fn forget(&self, session: &SessionKey) {
        self.tool.forget(session);
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("spec", &self.spec).finish_non_exhaustive()
    }
}
