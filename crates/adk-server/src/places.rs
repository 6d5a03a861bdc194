//! The limits on how many runs and followers there are at once. Nobody waits for a place.

use axum::http::StatusCode;

use crate::{
    refusal::Refusal,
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

    /// Returns a place that is not yet occupied, unless there are none left.
    pub(crate) fn offer(&self, quota: Quota) -> Result<Place, Refusal> {
        if self.shares.is_exhausted() {
            return Err(self.refuse(Shortage::Server));
        }
        Ok(Place { places: self.clone(), quota, _held: None })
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
