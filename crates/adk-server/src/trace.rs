//! Continues the trace that a request names in its W3C `traceparent` and `tracestate` headers.

use std::collections::HashMap;

use axum::{extract::Request, middleware::Next, response::Response};
use opentelemetry::{Context, propagation::TextMapPropagator, trace::TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::{Instrument, Span, field::Empty, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Wraps the API. A run that the request starts is inside the span, and keeps it open.
pub(crate) async fn follow(request: Request, next: Next) -> Response {
    let Some(parent) = remote_parent(&request) else { return next.run(request).await };
    let method = request.method().as_str();
    let span = info_span!(
        "request",
        otel.name = method,
        otel.kind = "server",
        otel.status_code = Empty,
        http.request.method = method,
        http.response.status_code = Empty,
    );
    // This fails only if nothing exports spans.
    let _ = span.set_parent(parent);
    let response = next.run(request).instrument(span.clone()).await;
    span.record("http.response.status_code", i64::from(response.status().as_u16()));
    if response.status().is_server_error() {
        span.record("otel.status_code", "error");
    }
    response
}

fn remote_parent(request: &Request) -> Option<Context> {
    let header = |name: &str| {
        let values = request.headers().get_all(name).iter().filter_map(|it| it.to_str().ok());
        (name.to_owned(), values.collect::<Vec<_>>().join(","))
    };
    let headers = HashMap::from(["traceparent", "tracestate"].map(header));
    let remote = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    let trace = remote.span().span_context().trace_id();
    // A program that serves the router may have continued the trace already.
    let is_continued = Span::current().context().span().span_context().trace_id() == trace;
    (remote.has_active_span() && !is_continued).then_some(remote)
}
