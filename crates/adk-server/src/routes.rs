//! Every route.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    middleware::from_fn_with_state,
    response::Response,
    routing::{delete, get, post},
};
use serde_json::json;

use crate::{
    access,
    google::{artifacts, run, sessions},
    inspector,
    native::{
        events, files, fork, jobs, overview, queue, receipts, requests, search, turns, waits,
    },
    readiness,
    refusal::Refusal,
    respond,
    service::{Service, Shared},
};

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
        .route(&session("/resume"), post(waits::resume))
        .route(&session("/approve"), post(waits::decide::<true>))
        .route(&session("/deny"), post(waits::decide::<false>))
        .route(&session("/answer"), post(waits::answer))
        .route(&session("/withdraw"), post(waits::withdraw))
        .route(&session("/steer"), post(turns::steer))
        .route(&session("/cancel"), post(turns::cancel))
        .route(&session("/queue"), get(queue::list))
        .route(&session("/queue/{*key}"), delete(queue::withdraw))
        .route(&session("/fork"), post(fork::create))
        .route(&session("/summary"), get(overview::summary))
        .route(&session("/events"), get(events::read))
        .route(&session("/receipts"), get(receipts::list))
        .route(&session("/requests/{seq}"), get(requests::read))
        .route(&session("/files"), get(files::list))
        .route(
            &session("/files/{*name}"),
            get(files::download).put(files::upload).delete(files::remove),
        )
        .route(&session("/artifacts"), get(artifacts::list).post(artifacts::save))
        .route(&session("/artifacts/{*name}"), get(artifacts::read).delete(artifacts::delete))
        .route("/apps/{app}/users/{user}/search", get(search::messages))
        .route("/sessions", get(overview::list));
    #[cfg(feature = "opentelemetry")]
    let api = api.route_layer(axum::middleware::from_fn(crate::trace::follow));
    let api = api.route_layer(from_fn_with_state(service.access.clone(), access::authenticate));

    let router = api
        .merge(inspector::router())
        .route("/jobs/{token}", post(jobs::deliver))
        .route("/health", get(async || respond::json(&json!({"status": "ok"}))))
        .route("/ready", get(readiness::check))
        .route("/version", get(version))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed")
        });
    let guard = from_fn_with_state(service.access.clone(), access::guard);
    // In a program's own router, the paths that are not ours are the program's.
    let router = if service.access.is_embedded {
        router.route_layer(guard)
    } else {
        router.fallback(async || Refusal::not_found("Not Found")).layer(guard)
    };
    router.with_state(service)
}

async fn list_apps(State(service): Shared) -> Response {
    respond::json(&service.apps.keys().map(String::as_str).collect())
}

async fn version() -> Response {
    respond::json(&json!({"version": env!("CARGO_PKG_VERSION"), "language": "rust"}))
}
