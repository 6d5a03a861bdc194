//! Lists the sessions that a caller reaches, across apps and users, with how each stands.

use std::collections::{HashMap, hash_map::Entry};

use adk_core::{
    SessionKey,
    store::{
        Hit, Page, PageRequest, Search, SessionFilter, SessionInfo, listed_json, listed_summary,
    },
    summary::Standing,
};
use axum::{
    Extension,
    extract::{Query, State, rejection::QueryRejection},
    http::StatusCode,
    response::Response,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    refusal::Refusal,
    respond,
    service::{Service, Shared},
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
    status: Option<String>,
    #[serde(default, alias = "needsPerson")]
    needs_person: bool,
    /// The `next` of the page before.
    cursor: Option<String>,
}

impl Selection {
    fn request(self, caller: &Caller) -> Result<PageRequest, Refusal> {
        let mut request =
            PageRequest::new(SessionFilter::default(), self.limit.unwrap_or(DEFAULT_LIMIT));
        if request.limit > MAX_LIMIT {
            return Err(Refusal::invalid(format!("the limit must be at most {MAX_LIMIT}")));
        }
        request.filter.user = caller.user().map(Into::into);
        request.containing = Some(self.search).filter(|text| !text.is_empty());
        request.standing = self.status.map(|status| status.parse()).transpose()?;
        request.needs_person = self.needs_person;
        if let Some(cursor) = self.cursor {
            let bytes =
                URL_SAFE_NO_PAD.decode(cursor).ok().filter(|_| request.containing.is_none());
            let after = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok());
            let wrong =
                || Refusal::invalid("the cursor must be the `next` of a page without a search");
            request.after = Some(after.ok_or_else(wrong)?);
        }
        Ok(request)
    }
}

pub(crate) async fn list(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Refusal> {
    let mut request = selection?.0.request(&caller)?;
    let limit = request.limit;
    // One more shows whether there is a next page.
    request.limit += 1;
    let (mut found, mut total, mut hits) = (Vec::new(), 0, Vec::new());
    for (name, app) in &service.apps {
        request.filter.app = Some(name.clone());
        let page = app.store.page(&request).await?;
        found.extend(page.sessions);
        total += page.total;
        if let Some(text) = &request.containing {
            let mut words = Search::new(text).limit(MESSAGES);
            words.filter = request.filter.clone();
            hits.extend(app.store.search(&words).await?);
        }
    }
    let is_last = found.len() <= limit || request.containing.is_some();
    let mut found = Page::new(found, limit, total).sessions;
    let next = found.last().filter(|_| !is_last).map(cursor_after);

    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut best: HashMap<SessionKey, Hit> = HashMap::new();
    for hit in hits {
        let key = SessionKey::new(&hit.app, &hit.user, &hit.session);
        if let Entry::Vacant(first) = best.entry(key) {
            let more = found_by_words(&service, &request, first.key()).await?;
            total += more.len() as u64;
            found.extend(more);
            first.insert(hit);
        }
    }

    let mut sessions = Vec::new();
    for info in found.iter().take(limit) {
        match describe(&service, &caller, info).await {
            Err(deleted) if deleted.status == StatusCode::NOT_FOUND => {}
            described => {
                let mut session = described?;
                if let Some(hit) = best.get(&info.key) {
                    session["hit"] = json!(hit);
                }
                sessions.push(session);
            }
        }
    }
    let mut page = json!({"user": caller.user(), "total": total, "sessions": sessions});
    if let Some(next) = next {
        page["next"] = next.into();
    }
    Ok(respond::json(&page))
}

/// Describes one session as the list does.
pub(crate) async fn summary(State(service): Shared, target: Target) -> Result<Response, Refusal> {
    Ok(respond::json(&describe(&service, target.caller(), &target.info().await?).await?))
}

fn cursor_after(last: &SessionInfo) -> String {
    URL_SAFE_NO_PAD.encode(json!([last.updated_ms, last.key]).to_string())
}

/// Returns the session of a hit, unless its name has found it already or it stands otherwise.
async fn found_by_words(
    service: &Service,
    request: &PageRequest,
    key: &SessionKey,
) -> Result<Vec<SessionInfo>, Refusal> {
    if request.containing.iter().any(|text| key.id.contains(text) || key.user.contains(text)) {
        return Ok(Vec::new());
    }
    let mut found = service.app(&key.app)?.store.list(&SessionFilter::only(key)).await?;
    found.retain(|info| request.standing.is_none() || info.outline.standing() == request.standing);
    found.retain(|info| !request.needs_person || info.outline.needs_person());
    Ok(found)
}

async fn describe(
    service: &Service,
    caller: &Caller,
    info: &SessionInfo,
) -> Result<Value, Refusal> {
    let target = Target::new(service, caller, info.key.clone())?;
    // A run may begin or end during the read, and its calls must not pass for those of a dead one.
    let is_running = || service.runs.holder(&target.session()).is_some();
    let was_running = is_running();
    let mut summary = listed_summary(target.store(), info).await?;
    if was_running || is_running() {
        summary.mark_running();
    }
    let mut session = listed_json(info, &summary);
    session["needs_person"] = info.outline.needs_person().into();
    if summary.standing() == Some(Standing::Unfinished) {
        // A writer that has left since the listing has added its ending.
        let is_held = target.store().has_writer(target.key()).await?;
        session["runs_elsewhere"] = (is_held || target.info().await?.events > info.events).into();
    }
    Ok(session)
}
