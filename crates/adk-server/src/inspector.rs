//! The inspector's files, which are part of the binary.

use axum::{Router, http::header, routing::get};

/// The page may load and call nothing but this server, and may not turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal,)*) => {
        &[$((concat!("/inspector/", $name), include_str!(concat!("../inspector/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = files![
    "icon.svg",
    "main.js",
    "state/address.js",
    "state/api.js",
    "state/calls.js",
    "state/changes.js",
    "state/conversation.js",
    "state/draft.js",
    "state/edits.js",
    "state/follower.js",
    "state/json.js",
    "state/log.js",
    "state/time.js",
    "state/wording.js",
    "state/workspace.js",
    "style/base.css",
    "style/page.css",
    "style/text.css",
    "style/timeline.css",
    "vendor/LICENSES",
    "vendor/markdown-it.js",
    "vendor/preact.js",
    "view/answers.js",
    "view/call.js",
    "view/composer.js",
    "view/details.js",
    "view/dialog.js",
    "view/dom.js",
    "view/files.js",
    "view/focus.js",
    "view/form.js",
    "view/format.js",
    "view/inbox.js",
    "view/markdown.js",
    "view/page.js",
    "view/question.js",
    "view/request.js",
    "view/response.js",
    "view/row.js",
    "view/sidebar.js",
    "view/sign-in.js",
    "view/steps.js",
    "view/text.js",
    "view/thread.js",
    "view/turn.js",
];

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for &(path, text) in FILES.iter().chain(&[("/", include_str!("../inspector/index.html"))]) {
        let headers =
            [(header::CONTENT_TYPE, media_type(path)), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router = router.route(path, get(move || async move { (headers, text) }));
    }
    router
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("/") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}
