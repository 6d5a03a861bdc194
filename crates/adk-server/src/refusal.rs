//! An error as a client sees it: a status and `{"detail": …}`.

use adk_core::StoreError;
use adk_runner::{DeliveryError, RunError, SteerError};
use axum::{
    extract::rejection::{PathRejection, QueryRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) detail: Value,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, detail: why.into().into() }
    }

    pub(crate) fn not_found(why: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, why)
    }

    pub(crate) fn forbidden(why: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, why)
    }

    /// Refuses a request that is well formed and asks for something that can't be done.
    pub(crate) fn invalid(why: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, why)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, "1")])
            }
            _ => None,
        };
        let body = json!({"detail": self.detail}).to_string();
        (self.status, advice, [(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        let (status, why) = match error {
            StoreError::NotFound(_) => return Self::not_found("Session not found"),
            StoreError::Invalid(why) => return Self::invalid(why),
            StoreError::Conflict(_) | StoreError::Idle(_) => {
                return Self::new(StatusCode::CONFLICT, error.to_string());
            }
            _ if error.is_unreadable_session() => return Self::invalid(error.to_string()),
            StoreError::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "is unavailable"),
            StoreError::Full(_) => (StatusCode::INSUFFICIENT_STORAGE, "is full"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "cannot be used"),
        };
        // The store's own words name files and hosts, and only the operator can act on them.
        tracing::warn!("{error}");
        Self::new(status, format!("the session store {why}; the server's log has the cause"))
    }
}

impl From<RunError> for Refusal {
    fn from(error: RunError) -> Self {
        let status = match error {
            RunError::Store(error) => return error.into(),
            RunError::Input(why) => return Self::invalid(why),
            RunError::Tools(_) | RunError::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        tracing::warn!("a run failed: {error}");
        Self::new(status, error.to_string())
    }
}

impl From<SteerError> for Refusal {
    fn from(error: SteerError) -> Self {
        match error {
            SteerError::Ended => Self::new(StatusCode::CONFLICT, error.to_string()),
            _ => Self::invalid(error.to_string()),
        }
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl From<DeliveryError> for Refusal {
    fn from(error: DeliveryError) -> Self {
        match error {
            DeliveryError::Refused(error) => error.into(),
            _ => Self::not_found(error.to_string()),
        }
    }
}
