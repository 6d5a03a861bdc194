//! Brings a job's result to the call that waits for it.

use adk_core::{
    SessionKey, StoreError,
    event::{Topic, Wait},
    store::Query,
};
use serde_json::Value;

use super::Agent;
use crate::{
    call::Token,
    error::RunError,
    log::View,
    session::{Resume, Session},
};

/// A job's result that is stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// The job's session. Unless a run has it, it is due now: resume it, or leave it to a worker.
    pub session: Session,
    /// False if the job had a result already. That one stands.
    pub is_first: bool,
}

/// Why a job's result was not stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeliveryError {
    /// No job has this token, or its session was deleted.
    #[error("no job has this token")]
    Unknown,
    /// The job's deadline has passed, or it was given up. The model was told that it is uncertain.
    #[error("nothing waits for this job any more")]
    Gone,
    /// The result is over its limit, or the store failed. The job still waits.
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
        let refusal = match session.record(Resume::new().answer(call, result).by("job")).await {
            Ok(()) => return Ok(Delivery { session, is_first: true }),
            Err(refusal @ RunError::Input(_)) => refusal,
            Err(error) => return Err(error.into()),
        };
        let view = View::load(&**store, key, self.0.prompt.folding()).await?;
        if view.all_waiting().any(|it| it.call.id == *call && it.waits_for == Wait::Job) {
            return Err(refusal.into());
        }
        match store.read(key, Query::topic(Topic::answer(call))).await?.is_empty() {
            true => Err(DeliveryError::Gone),
            false => Ok(Delivery { session, is_first: false }),
        }
    }
}
