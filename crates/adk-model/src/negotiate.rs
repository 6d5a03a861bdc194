//! Sends a request, and words it again if the server insists on another form.

use adk_core::{Model, ModelError};
use adk_internal::lock;
use reqwest::Url;

use crate::{
    http::{Reader, Rejection},
    route::Route,
    wire::{Concession, Concessions},
};

impl Route {
    /// Posts what `write` makes, and returns the server's answer or its last refusal. The same body
    /// is never sent twice, and a concession is remembered only once it has helped.
    pub(crate) async fn post(
        &self,
        url: &Url,
        write: impl Fn(Concessions) -> Vec<u8>,
    ) -> Result<Result<Reader, Rejection>, ModelError> {
        let mut conceded = *lock(&self.0.conceded);
        let mut tried = Vec::new();
        loop {
            let reader = self.0.transport.send(url.clone(), Some(write(conceded))).await?;
            if reader.is_success() {
                tried.into_iter().for_each(|concession| self.remember(concession));
                return Ok(Ok(reader));
            }
            let rejection = reader.rejection().await;
            let is_about_form = matches!(rejection.status.as_u16(), 400 | 404 | 422 | 500)
                && !rejection.complaint.is_bad_call();
            let words = if is_about_form { rejection.complaint.words() } else { String::new() };
            let changes = |next: &Concession| write(conceded.with(*next)) != write(conceded);
            let Some(next) = Concession::answering(&words).find(changes) else {
                return Ok(Err(rejection));
            };
            tracing::debug!("asking again, differently: {}", self.0.transport.quote(&words));
            conceded = conceded.with(next);
            tried.push(next);
        }
    }

    fn remember(&self, concession: Concession) {
        let mut known = lock(&self.0.conceded);
        if let Some(loss) = concession.loss().filter(|_| !known.has(concession)) {
            tracing::warn!("the model {} {loss}", self.name());
        }
        *known = known.with(concession);
    }
}
