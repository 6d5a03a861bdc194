//! Lists the sessions that a caller reaches, across apps and users, with how each stands.

use std::cmp::Reverse;

use adk_core::store::{SessionFilter, SessionInfo};
use axum::{
    Extension,
    extract::{Query, State, rejection::QueryRejection},
    http::StatusCode,
    response::Response,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    access::Caller,
    refusal::Refusal,
    respond,
    routes::{Service, Shared},
    target::Target,
};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1_000;

#[derive(Deserialize)]
pub(crate) struct Selection {
    limit: Option<usize>,
    /// Text that the session's id or its user must contain.
    #[serde(default)]
    search: String,
}

pub(crate) async fn list(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Query(Selection { limit, search }) = selection?;
    let limit = limit.unwrap_or(DEFAULT_LIMIT);
    if limit > MAX_LIMIT {
        return Err(Refusal::invalid(format!("the limit must be at most {MAX_LIMIT}")));
    }
    let mut found = Vec::new();
    for (name, app) in &service.apps {
        let mut filter = SessionFilter::default();
        (filter.app, filter.user) = (Some(name.clone()), caller.user().map(Into::into));
        found.extend(app.store.list(&filter).await?);
    }
    found.retain(|info| info.key.id.contains(&search) || info.key.user.contains(&search));
    found.sort_by_key(|info| Reverse(info.updated_ms));

    let (total, mut sessions) = (found.len(), Vec::new());
    for info in found.into_iter().take(limit) {
        match describe(&service, &caller, &info).await {
            Err(deleted) if deleted.status == StatusCode::NOT_FOUND => {}
            described => sessions.push(described?),
        }
    }
    Ok(respond::json(&json!({"user": caller.user(), "total": total, "sessions": sessions})))
}

async fn describe(
    service: &Service,
    caller: &Caller,
    info: &SessionInfo,
) -> Result<Value, Refusal> {
    // A run may begin or end during the read, and its calls must not pass for those of a dead one.
    let is_running = || service.runs.holder(&info.key).is_some();
    let was_running = is_running();
    let mut summary = Target::new(service, caller, info.key.clone())?.summary().await?;
    if was_running || is_running() {
        summary.mark_running();
    }
    let mut session = json!(info);
    session["title"] = json!(summary.title());
    session["status"] = json!(summary.standing().map(|standing| standing.to_string()));
    session["in_doubt"] = json!(summary.in_doubt());
    Ok(session)
}
