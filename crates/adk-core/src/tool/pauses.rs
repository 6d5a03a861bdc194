//! How a running tool waits: for a person, for a job or for a time.

use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ToolContext, ToolError, context::nobody_to_ask};
use crate::{event::Wait, json::schema_of};

/// What a tool asks the runner to wait for.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Pause {
    pub waits_for: Wait,
    pub text: String,
    pub schema: Option<Value>,
    /// How long it may last, from when it is first asked for.
    pub limit: Option<Duration>,
}

/// Each of these pauses the call. Until the pause is over, the error is of the kind
/// [`Suspended`](super::ToolErrorKind::Suspended): return it. Nothing of the call then stays in
/// memory. Later the tool is entered again from its start with the same call id, perhaps in another
/// process, and the same `key` gives the outcome at once.
///
/// So what a tool does before a pause, it does again after it. Put effects after the pause, in
/// [`call_tool`](Self::call_tool), or in the start of a [job](Self::wait_for_job). `key` is as for
/// `call_tool`. A question or a description has at most 10,000 characters.
impl ToolContext {
    /// Puts a question to a person, and succeeds once they have approved it.
    pub async fn confirm(&self, key: &str, question: &str) -> Result<(), ToolError> {
        self.pause(key, self.pause_for(Wait::Approval, question)).await.map(drop)
    }

    /// Asks a person, and returns an answer that matches the JSON Schema. It fails if they decline.
    pub async fn ask(
        &self,
        key: &str,
        question: impl Into<String>,
        schema: Value,
    ) -> Result<Value, ToolError> {
        let pause = Pause { schema: Some(schema), ..self.pause_for(Wait::Answer, question) };
        self.pause(key, pause).await
    }

    /// Asks a person for a value of the type `T`, which gives the schema.
    pub async fn ask_for<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        question: impl Into<String>,
    ) -> Result<T, ToolError> {
        let answer = self.ask(key, question, schema_of::<T>().to_value()).await?;
        T::deserialize(answer)
            .map_err(|error| ToolError::failed(format!("the answer cannot be used: {error}")))
    }

    /// Starts a job elsewhere, and returns the result that is delivered with its token.
    ///
    /// `start` gets the token, which is stored by then, so a result cannot come too early. Once
    /// `start` has succeeded it is not called again. If the job is given up, or its deadline passes,
    /// the error is [uncertain](ToolError::uncertain).
    pub async fn wait_for_job<F: Future<Output = Result<(), ToolError>>>(
        &self,
        key: &str,
        description: impl Into<String>,
        start: impl FnOnce(String) -> F,
    ) -> Result<Value, ToolError> {
        let gateway = self.gateway().ok_or_else(nobody_to_ask)?;
        let pause = self.pause_for(Wait::Job, description);
        if let Some(token) = gateway.open_job(key, pause.clone()).await? {
            gateway.job_started(key, start(token).await).await?;
        }
        gateway.pause(key, pause).await
    }

    /// Waits for up to ten years, counted from when the call first came here.
    pub async fn sleep(&self, key: &str, time: Duration) -> Result<(), ToolError> {
        let pause = Pause { limit: Some(time), ..self.pause_for(Wait::Time, "it sleeps") };
        self.pause(key, pause).await.map(drop)
    }

    /// Waits until a time, at most ten years from now.
    pub async fn sleep_until(&self, key: &str, time: SystemTime) -> Result<(), ToolError> {
        // Rounding to milliseconds must not wake the call early.
        let round_up = |left: Duration| left.saturating_add(Duration::from_millis(2));
        let left = time.duration_since(SystemTime::now()).map_or(Duration::ZERO, round_up);
        self.sleep(key, left).await
    }

    fn pause_for(&self, waits_for: Wait, text: impl Into<String>) -> Pause {
        Pause { waits_for, text: text.into(), schema: None, limit: self.pause_limit() }
    }

    async fn pause(&self, key: &str, pause: Pause) -> Result<Value, ToolError> {
        self.gateway().ok_or_else(nobody_to_ask)?.pause(key, pause).await
    }
}
