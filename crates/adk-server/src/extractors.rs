//! Gives handlers a request's fields, and a place for its run.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};

use crate::{
    body, caller::Caller, fields::Fields, places::Place, refusal::Refusal, service::Service,
};

impl FromRequest<Arc<Service>> for Fields {
    type Rejection = Refusal;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Refusal> {
        let caller = Caller::of(request.extensions())?.clone();
        let (bytes, _) = service.read_body(request.into_body(), &service.bodies, &caller).await?;
        Fields::body(body::parse(&bytes)?)
    }
}

impl FromRequestParts<Arc<Service>> for Place {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Refusal> {
        service.runs.places.offer(service.access.quota(Caller::of(&parts.extensions)?))
    }
}
