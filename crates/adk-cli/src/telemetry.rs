//! Exports spans over OTLP, if the environment names a collector.

use std::{
    env,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use opentelemetry::{Array, Value, trace::TracerProvider};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tracing_subscriber::{Layer, Registry, filter::filter_fn};

use crate::show::{style::Tone, terminal};

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// How long a collector can delay the end of the command.
const LAST_EXPORT: Duration = Duration::from_secs(5);

/// Returns the layer that exports. A wrong setting is a warning, since the agent can still work.
pub(crate) fn layer() -> Option<impl Layer<Registry>> {
    variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_ENDPOINT"))?;
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return None;
    }
    let provider = provider().inspect_err(|why| warn(why)).ok()?;
    let tracer = PROVIDER.get_or_init(|| provider).tracer("adk");
    // Log lines stay out, because a warning may quote a model's server or a tool.
    let spans = filter_fn(|item| item.is_span() && item.target().starts_with("adk"));
    let layer = tracing_opentelemetry::layer().with_tracer(tracer).with_target(false);
    let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false);
    Some(layer.with_filter(spans))
}

/// Sends the spans that are still queued.
pub(crate) fn finish() {
    if let Some(provider) = PROVIDER.get() {
        let _ = provider.shutdown_with_timeout(LAST_EXPORT);
    }
}

fn provider() -> Result<SdkTracerProvider, String> {
    let protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL");
    let protocol = protocol.or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
    if protocol.is_some_and(|protocol| protocol != "http/protobuf") {
        return Err("the only OTLP protocol is http/protobuf, usually on port 4318".into());
    }
    // The exporter's HTTP client takes the process's default.
    let _ = adk_http::tls::provider().install_default();
    let otlp = opentelemetry_otlp::SpanExporter::builder().with_http().build();
    // The error quotes the collector's URL, and so any password in it.
    let wrong = "the exporter cannot start; check OTEL_EXPORTER_OTLP_ENDPOINT and its companions, \
                 and ask for no compression";
    let exporter = Exporter { otlp: otlp.map_err(|_| wrong)?, failing: false.into() };

    let attributes = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    let named = variable("OTEL_SERVICE_NAME").is_some() || attributes.contains("service.name=");
    let resource = Resource::builder();
    let resource = if named { resource } else { resource.with_service_name("adk") };
    let provider = SdkTracerProvider::builder().with_resource(resource.build());
    Ok(provider.with_batch_exporter(exporter).build())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn warn(why: &str) {
    terminal::note(Tone::Warning, &terminal::one_line(&format!("warning: spans are lost: {why}")));
}

/// Gives spans the types that `tracing` lacks, and warns once of each outage.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    failing: AtomicBool,
}

impl SpanExporter for Exporter {
    async fn export(&self, mut batch: Vec<SpanData>) -> OTelSdkResult {
        for attribute in batch.iter_mut().flat_map(|span| &mut span.attributes) {
            if attribute.key.as_str() == "gen_ai.response.finish_reasons" {
                let only = attribute.value.to_string().into();
                attribute.value = Value::Array(Array::String(vec![only]));
            }
        }
        let sent = self.otlp.export(batch).await;
        // The error may hold the collector's URL, and so a password.
        if !self.failing.swap(sent.is_err(), Ordering::Relaxed) && sent.is_err() {
            warn("the collector did not take them; check OTEL_EXPORTER_OTLP_ENDPOINT");
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
