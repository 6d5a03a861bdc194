//! The inspector's files, which are part of the binary.

use axum::{Router, http::header, routing::get};

/// The page may load and call nothing but this server, and may not turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal: $kind:expr,)*) => {
        [$((concat!("/inspector/", $name), $kind, include_str!(concat!("../inspector/", $name))),)*]
    };
}

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let script = "text/javascript; charset=utf-8";
    let page = ("/", "text/html; charset=utf-8", include_str!("../inspector/index.html"));
    let files = files![
        "icon.svg": "image/svg+xml",
        "style.css": "text/css; charset=utf-8",
        "answers.js": script,
        "waits.js": script,
        "api.js": script,
        "call.js": script,
        "conversation.js": script,
        "dom.js": script,
        "files.js": script,
        "main.js": script,
        "sessions.js": script,
        "text.js": script,
        "timeline.js": script,
        "turns.js": script,
    ];
    files.into_iter().chain([page]).fold(Router::new(), |router, (path, kind, text)| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path, get(move || async move { (headers, text) }))
    })
}
