//! Shows the libraries' warnings, and on request their other log lines, on standard error.

use std::fmt::{self, Write};

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{Layer, filter::filter_fn, layer::Context, prelude::*};

use crate::show::{style::Tone, terminal};

pub(crate) fn start(verbosity: u8) {
    let level = [Level::WARN, Level::INFO].get(usize::from(verbosity)).unwrap_or(&Level::DEBUG);
    let ours = filter_fn(move |line| {
        line.is_event() && line.level() <= level && line.target().starts_with("adk")
    });
    let registry = tracing_subscriber::registry();
    #[cfg(feature = "otlp")]
    let registry = registry.with(crate::telemetry::layer());
    registry.with(Lines.with_filter(ours)).init();
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (tone, mut line) = match *event.metadata().level() {
            Level::ERROR | Level::WARN => (Tone::Warning, String::from("warning:")),
            _ => (Tone::Quiet, String::from("note:")),
        };
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        terminal::say(tone, &terminal::one_line(&line));
    }
}
