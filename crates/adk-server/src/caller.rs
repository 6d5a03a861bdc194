//! Whom a request stands for, and what they may reach.

use adk_core::{Scope, State};
use axum::http::{Extensions, StatusCode};

use crate::refusal::Refusal;

/// Whom a request stands for. A program that serves the [router](crate::Api::router) without tokens
/// puts one in the extensions of each request that it has authenticated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caller {
    /// Reaches every session, and may write `app:` state.
    Admin,
    /// Reaches the sessions of this user, and nobody else's.
    User(String),
}

impl Caller {
    /// Returns the caller of a request that has been authenticated.
    pub(crate) fn of(request: &Extensions) -> Result<&Self, Refusal> {
        request.get().ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "the caller is unknown"))
    }

    /// Returns the one user whose sessions the caller reaches, unless it reaches all.
    pub(crate) fn user(&self) -> Option<&str> {
        match self {
            Self::Admin => None,
            Self::User(user) => Some(user),
        }
    }

    pub(crate) fn may_act_as(&self, user: &str) -> Result<(), Refusal> {
        match self.user() {
            Some(own) if own != user => {
                Err(Refusal::forbidden(format!("this token reaches only the sessions of {own:?}")))
            }
            _ => Ok(()),
        }
    }

    /// Every user sees `app:` state, so one user must not write it.
    pub(crate) fn may_write(&self, state: &State) -> Result<(), Refusal> {
        if self.user().is_some() && state.keys().any(|key| Scope::of(key) == Scope::App) {
            return Err(Refusal::forbidden("only an administrator's token may write `app:` state"));
        }
        Ok(())
    }
}
