//! Makes a session from the first turns of another.

use adk_core::SessionKey;
use adk_internal::random_id;
use axum::{extract::State, http::StatusCode, response::Response};
use serde_json::json;

use crate::{
    fields::Fields, places::Place, refusal::Refusal, respond, service::Shared, target::Target,
};

/// A fork holds its events in memory, as a run does, and so takes a run's place.
pub(crate) async fn create(
    State(service): Shared,
    source: Target,
    place: Place,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let turns: Option<u64> = body.optional("at")?;
    let id = body.optional("sessionId")?.unwrap_or_else(random_id);
    body.finish()?;
    let _place = place.occupy(&source.key().user)?;
    let from = source.key();
    let new =
        Target::new(&service, source.caller(), SessionKey::new(&*from.app, &*from.user, &*id))?;
    if new.find().await?.is_some_and(|info| info.events > 0) {
        return Err(Refusal::new(StatusCode::CONFLICT, format!("Session already exists: {id}")));
    }
    let forked = adk_runner::fork(service.app(&from.app)?.store.clone(), from, &id, turns).await?;
    Ok(respond::json(
        &json!({"id": id, "turns": forked.turns, "undone_turns": forked.undone_turns}),
    ))
}
