//! Lists the sessions that a caller reaches, across apps and users, with how each stands.

use std::{cmp::Reverse, collections::HashMap};

use adk_core::{
    SessionKey,
    store::{Search, SessionFilter, SessionInfo},
};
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

/// A search lists the sessions of this many of the best messages in each app.
const MESSAGES: usize = 200;

#[derive(Deserialize)]
pub(crate) struct Selection {
    limit: Option<usize>,
    /// Text that the session's id or its user must contain, or else words of its messages.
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
    let (mut found, mut hits) = (Vec::new(), Vec::new());
    for (name, app) in &service.apps {
        let mut filter = SessionFilter::default();
        (filter.app, filter.user) = (Some(name.clone()), caller.user().map(Into::into));
        found.extend(app.store.list(&filter).await?);
        if !search.is_empty() {
            let mut words = Search::new(&search).limit(MESSAGES);
            words.filter = filter;
            hits.extend(app.store.search(&words).await?);
        }
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut best = HashMap::new();
    for (rank, hit) in hits.iter().enumerate() {
        best.entry(SessionKey::new(&hit.app, &hit.user, &hit.session)).or_insert(rank);
    }
    let is_named = |key: &SessionKey| key.id.contains(&search) || key.user.contains(&search);
    found.retain(|info| is_named(&info.key) || best.contains_key(&info.key));
    found.sort_by_key(|info| {
        let rank = if is_named(&info.key) { None } else { best.get(&info.key) };
        (rank, Reverse(info.updated_ms))
    });

    let (total, mut sessions) = (found.len(), Vec::new());
    for info in found.into_iter().take(limit) {
        match describe(&service, &caller, &info).await {
            Err(deleted) if deleted.status == StatusCode::NOT_FOUND => {}
            described => {
                let mut session = described?;
                if let Some(rank) = best.get(&info.key) {
                    session["hit"] = json!(hits[*rank]);
                }
                sessions.push(session);
            }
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
