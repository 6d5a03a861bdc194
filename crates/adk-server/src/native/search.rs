//! Finds what was said in one user's sessions.

use adk_core::store::Search;
use axum::{
    Extension,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    response::Response,
};
use serde::Deserialize;
use serde_json::json;

use crate::{caller::Caller, refusal::Refusal, respond, service::Shared};

#[derive(Deserialize)]
pub(crate) struct Question {
    #[serde(alias = "q")]
    query: String,
    limit: Option<usize>,
    session: Option<String>,
}

pub(crate) async fn messages(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    owner: Result<Path<(String, String)>, PathRejection>,
    question: Result<Query<Question>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Path((app, user)) = owner?;
    caller.may_act_as(&user)?;
    let Query(Question { query, limit, session }) = question?;
    let mut search = Search::new(query).app(&app).user(user);
    search.limit = limit.unwrap_or(search.limit);
    search.filter.id = session;
    Ok(respond::json(&json!(service.app(&app)?.store.search(&search).await?)))
}
