//! Brings a job's result to the call that waits for it.

use adk_core::{SessionKey, StoreError, event::Decision};
use serde_json::Value;

use super::Agent;
use crate::{
    call::Token,
    error::RunError,
    gate::answers::check_size,
    session::{Resume, Session},
};

/// Who the log says has given a job's result.
const BY: &str = "job";

/// A job's result that is stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// The job's session. If its turn waited for this result, resume it, or leave it to a worker.
    pub session: Session,
    /// False if the job had a result already. That one stands.
    pub is_first: bool,
    /// Whether this is the job's first result, and nothing waited for it any more. Its call stays
    /// as it ended, and the model is told the result at its next step.
    pub is_late: bool,
}

/// Why a job's result was not stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeliveryError {
    /// No job has this token, or its session was deleted.
    #[error("no job has this token")]
    Unknown,
    /// The result is over its limit, the store failed, or the session stayed busy.
    #[error(transparent)]
    Refused(#[from] RunError),
}

impl From<StoreError> for DeliveryError {
    fn from(error: StoreError) -> Self {
        Self::Refused(error.into())
    }
}

/// Returns the session that a job's token names, so that a server can choose the agent.
#[doc(hidden)]
pub fn session_of_job(token: &str) -> Option<SessionKey> {
    Token::parse(token).map(|token| token.session)
}

impl Agent {
    /// Tells whether a token was given out, whether or not its job still waits.
    #[doc(hidden)]
    pub async fn has_job(&self, token: &str) -> Result<bool, StoreError> {
        match (Token::parse(token), self.store()) {
            (Some(token), Some(store)) => token.is_genuine(&**store).await,
            _ => Ok(false),
        }
    }

    /// Stores the result of a [job](adk_core::ToolContext::wait_for_job), of up to 8 MiB. It may come
    /// while the job is still being started, more than once, or to another process.
    pub async fn deliver(&self, token: &str, result: Value) -> Result<Delivery, DeliveryError> {
        let (Some(token), Some(store)) = (Token::parse(token), self.store()) else {
            return Err(DeliveryError::Unknown);
        };
        if !token.is_genuine(&**store).await? {
            return Err(DeliveryError::Unknown);
        }
        let (key, call) = (&token.session, &token.call);
        let session = self.session(&*key.id).app(&*key.app).user(&*key.user);
        check_size(&result, "a result").map_err(|why| RunError::Input(format!("a job {why}")))?;
        match session.record(Resume::new().answer(call, result.clone()).by(BY)).await {
            Ok(()) => Ok(Delivery { session, is_first: true, is_late: false }),
            // A job takes any result of that size, so it has stopped waiting.
            Err(RunError::Input(_)) => {
                let mut late = Decision::new(call, true);
                (late.answer, late.by) = (Some(result), Some(BY.into()));
                let is_first = session.record_late(late).await?;
                Ok(Delivery { session, is_first, is_late: is_first })
            }
            Err(error) => Err(error.into()),
        }
    }
}
