//! A run's answer as a value of the caller's type.

use adk_core::{Outcome, Status};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Run, driver::Start};
use crate::{error::RunError, turn::Output};

/// Why [`Run::output`] has no value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OutputError {
    /// The run could not start or could not go on.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The turn ended in any other way than [`Status::Completed`]. An uncertain one has its result.
    #[error("the turn ended as {}: {}", .0.status, .0.detail)]
    Incomplete(Box<Outcome>),
    /// The result has another type: it is a workflow's, or that of a turn which asked for no type.
    #[error("the turn's result has another type: {0}")]
    Type(#[from] serde_json::Error),
}

impl Run {
    /// Runs the turn, and returns its answer as a `T`. The model is shown the type's schema, and an
    /// answer that does not deserialise goes back to it. The third such answer fails the turn.
    ///
    /// The schema is stored with the input, so it holds for whoever resumes the turn.
    ///
    /// ```
    /// # use adk_core::ScriptedModel;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let agent = adk_runner::Agent::builder(ScriptedModel::new().say("[2, 3, 5]")).build()?;
    /// let primes: Vec<u32> = agent.run("List three primes.").output().await?;
    /// assert_eq!(primes, [2, 3, 5]);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn output<T: DeserializeOwned + JsonSchema>(mut self) -> Result<T, OutputError> {
        let output = Output::of::<T>();
        if let Some(Start::Input(input)) = &mut self.start {
            input.schema = Some(output.schema.clone());
        }
        self.session.output = Some(output);
        let outcome = self.await?;
        if outcome.status != Status::Completed {
            return Err(OutputError::Incomplete(Box::new(outcome)));
        }
        Ok(match outcome.result {
            Some(result) => T::deserialize(result)?,
            // That is how a workflow's outcome has both an empty string and nothing.
            None if outcome.text.is_empty() => {
                T::deserialize(Value::Null).or_else(|_| T::deserialize(Value::from("")))?
            }
            None => T::deserialize(Value::from(outcome.text))?,
        })
    }
}
