//! Lists the sessions that a caller reaches, across apps and users, with how each stands.

use std::cmp::Reverse;

use adk_core::{
    Event, EventKind,
    event::Topic,
    internal::Doubts,
    store::{self, SessionFilter, SessionInfo},
};
use axum::{
    Extension,
    extract::{Query, State, rejection::QueryRejection},
    http::StatusCode,
    response::Response,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{access::Caller, refusal::Refusal, respond, routes::Shared, target::Target};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1_000;
const TITLE_CHARS: usize = 100;
const UNFINISHED: &str = "unfinished";

/// How many events at each end of a log are searched for its title and its status. The
/// first number is enough, unless changes of state are in the way.
const GLANCES: [usize; 3] = [4, 64, 1_024];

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
        let running = service.runs.holder(&info.key).is_some();
        match describe(&Target::new(&service, &caller, info.key.clone())?, &info, running).await {
            Err(deleted) if deleted.status == StatusCode::NOT_FOUND => {}
            described => sessions.push(described?),
        }
    }
    Ok(respond::json(&json!({"user": caller.user(), "total": total, "sessions": sessions})))
}

/// A turn without an ending may be running elsewhere or may have died. The log can't tell which.
async fn describe(target: &Target, info: &SessionInfo, running: bool) -> Result<Value, Refusal> {
    let title = glance(target, store::Query::public(), title).await?;
    let status = glance(target, store::Query::public().newest_first(), status).await?;
    let status = status.map(|it| if running && it == UNFINISHED { "running".into() } else { it });
    let doubts = Doubts::after(&target.read(store::Query::topic(Topic::doubts())).await?);
    let mut session = json!(info);
    (session["title"], session["status"]) = (json!(title), json!(status));
    session["in_doubt"] = json!(doubts.0);
    Ok(session)
}

/// Returns the first thing that `pick` finds from one end of the log.
async fn glance(
    target: &Target,
    query: store::Query,
    pick: fn(&Event) -> Option<String>,
) -> Result<Option<String>, Refusal> {
    for limit in GLANCES {
        let events = target.read(query.clone().limit(limit)).await?;
        let found = events.iter().find_map(|event| pick(event));
        if found.is_some() || events.len() < limit {
            return Ok(found);
        }
    }
    Ok(None)
}

fn title(event: &Event) -> Option<String> {
    let EventKind::Input(input) = &event.kind else { return None };
    Some(input.message.text().trim().chars().take(TITLE_CHARS).collect())
}

fn status(event: &Event) -> Option<String> {
    match &event.kind {
        EventKind::State | EventKind::Settled(_) => None,
        EventKind::Ended(outcome) if event.branch.is_none() => Some(outcome.status.to_string()),
        _ => Some(UNFINISHED.into()),
    }
}
