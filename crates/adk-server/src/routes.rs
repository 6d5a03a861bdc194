//! Every route, and what the handlers share.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    middleware::from_fn_with_state,
    response::Response,
    routing::{get, post},
};
use serde_json::json;

use crate::{
    access::{self, Access},
    body::Room,
    google::{artifacts, run, sessions},
    inspector,
    native::{events, files, overview, receipts, search, turns},
    refusal::Refusal,
    respond,
    runs::{Places, Runs},
    target::App,
};

pub(crate) struct Service {
    pub(crate) apps: BTreeMap<String, App>,
    pub(crate) access: Access,
    pub(crate) runs: Arc<Runs>,
    pub(crate) followers: Places,
    pub(crate) bodies: Room,
    pub(crate) uploads: Room,
    /// How long a client may keep the server waiting.
    pub(crate) patience: Duration,
}

pub(crate) type Shared = State<Arc<Service>>;

impl Service {
    pub(crate) fn app(&self, name: &str) -> Result<&App, Refusal> {
        self.apps.get(name).ok_or_else(|| {
            let known: Vec<_> = self.apps.keys().collect();
            Refusal::not_found(format!("App not found: {name}; this server has {known:?}"))
        })
    }
}

pub(crate) fn router(service: Arc<Service>) -> Router {
    let session = |rest| format!("/apps/{{app}}/users/{{user}}/sessions/{{id}}{rest}");
    let api = Router::new()
        .route("/list-apps", get(list_apps))
        .route("/run", post(run::collect))
        .route("/run_sse", post(run::stream))
        .route("/apps/{app}/users/{user}/sessions", get(sessions::list).post(sessions::create))
        .route(
            &session(""),
            get(sessions::get)
                .post(sessions::create_named)
                .patch(sessions::patch)
                .delete(sessions::delete),
        )
        .route(&session("/turns"), post(turns::start))
        .route(&session("/resume"), post(turns::resume))
        .route(&session("/approve"), post(turns::decide::<true>))
        .route(&session("/deny"), post(turns::decide::<false>))
        .route(&session("/steer"), post(turns::steer))
        .route(&session("/cancel"), post(turns::cancel))
        .route(&session("/fork"), post(crate::native::fork::create))
        .route(&session("/events"), get(events::read))
        .route(&session("/receipts"), get(receipts::list))
        .route(&session("/files"), get(files::list))
        .route(
            &session("/files/{*name}"),
            get(files::download).put(files::upload).delete(files::remove),
        )
        .route(&session("/artifacts"), get(artifacts::list).post(artifacts::save))
        .route(&session("/artifacts/{*name}"), get(artifacts::read).delete(artifacts::delete))
        .route("/apps/{app}/users/{user}/search", get(search::messages))
        .route("/sessions", get(overview::list))
        .route_layer(from_fn_with_state(service.clone(), access::authenticate));

    api.merge(inspector::router())
        .route("/health", get(async || respond::json(&json!({"status": "ok"}))))
        .route("/version", get(version))
        .fallback(async || Refusal::not_found("Not Found"))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed")
        })
        .layer(from_fn_with_state(service.clone(), access::guard))
        .with_state(service)
}

async fn list_apps(State(service): Shared) -> Response {
    respond::json(&service.apps.keys().map(String::as_str).collect())
}

async fn version() -> Response {
    respond::json(&json!({"version": env!("CARGO_PKG_VERSION"), "language": "rust"}))
}
