//! Warns of a request with more tools than its provider takes.

use adk_core::ModelRequest;

use crate::{route::Route, wire::Host};

/// Warns once for each route. The request is still sent, since providers raise their limits.
pub(crate) fn warn_of_many_tools(route: &Route, request: &ModelRequest) {
    let (wire, count) = (&route.0.wire, request.tools.len());
    let (most, who) = match (wire.protocol.name(), wire.host) {
        ("anthropic", _) | (_, Host::Ollama) => return,
        ("gemini", _) => (512, "this provider takes"),
        (_, Host::OpenAi | Host::Strict | Host::DeepSeek) => (128, "this provider takes"),
        _ => (128, "many providers take"),
    };
    if count > most {
        route.0.warned_of_tools.call_once(|| {
            tracing::warn!(
                "the request has {count} tools, and {who} at most {most}; make some of them \
                 `deferred`, or leave some out with `only`"
            );
        });
    }
}
