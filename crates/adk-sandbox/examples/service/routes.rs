//! The service's one route.

use adk_sandbox::RemoteService;
use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};

pub(crate) fn router(service: RemoteService) -> Router {
    Router::new().route("/v1/execute", post(execute)).with_state(service)
}

async fn execute(State(service): State<RemoteService>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let shown = head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let shown = shown.unwrap_or_default();
    // A stranger's body is never read, so a stranger cannot fill the service's memory.
    let body = match service.authorizes(shown) {
        true => to_bytes(body, RemoteService::MAX_REQUEST_BYTES).await,
        false => Ok(Bytes::new()),
    };
    let Ok(body) = body else { return StatusCode::PAYLOAD_TOO_LARGE.into_response() };
    let (status, reply) = service.handle(shown, &body).await;
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(header::CONTENT_TYPE, "application/json")], reply).into_response()
}
