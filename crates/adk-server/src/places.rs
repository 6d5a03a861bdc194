//! The limits on how many runs and followers there are at once. Nobody waits for a place.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};

use crate::{
    access::Caller,
    refusal::Refusal,
    routes::Service,
    shares::{Holding, Quota, Shares, Shortage},
};

#[derive(Clone)]
pub(crate) struct Places {
    shares: Shares,
    limit: u32,
    /// The most for the sessions of one user, whoever calls. Without it, callers get fair shares.
    per_user: Option<u32>,
    name: &'static str,
}

/// The place of a request's run. It holds nothing until it is occupied, so a body that never
/// arrives keeps no run out. As an extractor, it spares a full server the reading of the body.
pub(crate) struct Place {
    places: Places,
    quota: Quota,
    _held: Option<Holding>,
}

impl Places {
    pub(crate) fn new(limit: u32, per_user: Option<u32>, name: &'static str) -> Self {
        Self { shares: Shares::new(limit as usize), limit, per_user, name }
    }

    /// Takes a place for a session of `user`.
    pub(crate) fn take(&self, quota: Quota, user: &str) -> Result<Holding, Refusal> {
        let quota = self.per_user.map_or(quota, |most| Quota::AtMost(most as usize));
        let mut place = self.shares.open(user, quota);
        place.grow(1).map_err(|shortage| self.refuse(shortage))?;
        Ok(place)
    }

    fn refuse(&self, shortage: Shortage) -> Refusal {
        let Self { limit, name, .. } = self;
        let why = match shortage {
            Shortage::Server => {
                format!("this server is at its limit of {limit} {name}; try again shortly")
            }
            Shortage::User => format!(
                "this user has a whole share of the server's {name}; try again when one has ended"
            ),
        };
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, why)
    }
}

impl Place {
    pub(crate) fn occupy(self, user: &str) -> Result<Self, Refusal> {
        Ok(Self { _held: Some(self.places.take(self.quota, user)?), ..self })
    }
}

impl FromRequestParts<Arc<Service>> for Place {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Refusal> {
        let places = service.runs.places.clone();
        if places.shares.is_exhausted() {
            return Err(places.refuse(Shortage::Server));
        }
        let quota = service.access.quota(Caller::of(&parts.extensions)?);
        Ok(Self { places, quota, _held: None })
    }
}
