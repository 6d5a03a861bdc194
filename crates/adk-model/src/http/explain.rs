//! Errors in one line that names the cause and the fix, and holds no secret.

use adk_core::{ModelError, model::Refused};
use reqwest::Url;

use super::{
    Complaint, Transport,
    endpoint::shown,
    overflow::{never_fits, overflow},
    reader::{Interruption, Rejection},
};

/// The most characters of a server's words that an error repeats.
const MAX_QUOTE: usize = 400;

impl Transport {
    /// Makes a server's words fit to print: short, on one line, without secrets or escapes.
    pub(crate) fn quote(&self, text: &str) -> String {
        self.secrets.quote(text, MAX_QUOTE)
    }

    /// Explains an HTTP error. `limit` is the one that the request asked the server to enforce.
    pub(crate) fn explain(&self, rejection: &Rejection, limit: Option<u64>) -> ModelError {
        let Rejection { complaint, url, location, retry_after, .. } = rejection;
        let status = rejection.status.as_u16();
        if complaint.is_bad_call() {
            return ModelError::MalformedCall(self.quote(&complaint.message));
        }
        // Rate limits and credit are counted in tokens too.
        let overflow = overflow(complaint, limit).filter(|_| !matches!(status, 401..=403 | 429));
        if let Some(overflow) = never_fits(complaint).or(overflow) {
            return overflow;
        }
        let said = self.quote(&complaint.message);
        let is_moderated = status == 451
            || (status == 403
                && ["moderation", "flagged"].iter().any(|word| complaint.words().contains(word)));
        let fix = match (status, location, retry_after) {
            _ if is_moderated => "say it another way".into(),
            (300..=399, Some(to), _) => format!(
                "it redirects to {}, so change the base URL if you trust that address",
                self.quote(&shown(to))
            ),
            (401 | 403, ..) if !self.has_credentials => "no API key was sent, so set one".into(),
            (401, ..) => "check the API key".into(),
            (403, ..) => "check that the API key may use this model".into(),
            (400 | 404, ..) if said.contains("v1/responses") => {
                "use the openai or responses route".into()
            }
            (404, ..) if said.to_lowercase().contains("model") => "check the model's name".into(),
            (404 | 405, ..) => self.url_fix(),
            (429 | 500.., _, Some(wait)) => format!("try again in {} s", wait.as_secs_f64().ceil()),
            (429 | 502.., ..) => "try again later, or allow retries".into(),
            (500.., ..) => "see the server's log".into(),
            _ => "check the model's name and settings".into(),
        };
        let reason = rejection.status.canonical_reason().map(|reason| format!(" {reason}"));
        let said = if said.is_empty() { said } else { format!(": {}", said.trim_end_matches('.')) };
        let (url, reason) = (self.quote_url(url), reason.unwrap_or_default());
        let message = format!("the model server at {url} answered {status}{reason}{said}; {fix}");
        // llama-server answers 500 to a picture, and OpenRouter 404.
        match complaint
            .blames()
            .filter(|_| matches!(status, 400 | 404 | 413 | 415 | 422 | 500 | 501))
        {
            Some(what) => ModelError::refusal(status, message, what),
            None if is_moderated => ModelError::refusal(status, message, Refused::Unknown),
            None => ModelError::status(status, message, *retry_after),
        }
    }

    /// Explains an error inside a stream. One that says "not now" keeps its status, for retries.
    pub(crate) fn explain_event(&self, complaint: &Complaint, limit: Option<u64>) -> ModelError {
        let said = ModelError::Provider(self.quote(&complaint.message));
        if complaint.is_bad_call() {
            return ModelError::MalformedCall(self.quote(&complaint.message));
        }
        let status = match complaint.fields["code"].as_u64() {
            _ if let Some(overflow) = never_fits(complaint) => return overflow,
            Some(code @ (429 | 502 | 503 | 529)) => code as u16,
            _ if complaint.is(&["overloaded_error", "server_is_overloaded"]) => 529,
            _ if complaint.is(&["rate_limit_error", "rate_limit_exceeded"]) => 429,
            _ if let Some(overflow) = overflow(complaint, limit) => return overflow,
            _ if let Some(what) = complaint.blames() => {
                return ModelError::refusal(400, said.to_string(), what);
            }
            _ if complaint.is(&["invalid_request_error", "invalid_prompt"]) => {
                return ModelError::refusal(400, said.to_string(), Refused::Unknown);
            }
            Some(code @ (400 | 422 | 451)) => {
                return ModelError::refusal(code as u16, said.to_string(), Refused::Unknown);
            }
            // llama-server gives a code to its own `server_error`, which would only come again.
            None if complaint.is(&["api_error", "server_error"]) => 500,
            _ => return said,
        };
        let message = format!("{said}; try again later, or allow retries");
        ModelError::status(status, message, complaint.retry_delay())
    }

    /// Explains a successful answer that is not a stream.
    pub(crate) fn explain_page(&self, url: &Url, body: &str) -> ModelError {
        let complaint = Complaint::parse(body);
        let whole = ["choices", "candidates", "content"].map(|key| complaint.fields.get(key));
        let (what, fix) = match whole.iter().any(Option::is_some) {
            true => {
                ("a whole reply that has no ending".into(), "use a server that can stream".into())
            }
            false => (self.quote(&complaint.message), self.url_fix()),
        };
        let url = self.quote_url(url);
        ModelError::Protocol(format!(
            "the server at {url} did not answer with a stream, but with {what}; {fix}"
        ))
    }

    pub(crate) fn interrupted(&self, interruption: Interruption) -> ModelError {
        let server = &self.endpoint;
        match interruption {
            Interruption::Idle => ModelError::Timeout(format!(
                "the model server at {server} timed out, having sent nothing for {:?}; \
                 check that it is not stuck, or raise the idle timeout",
                self.timeouts.idle
            )),
            Interruption::Stalled(time) => ModelError::Timeout(format!(
                "the model server at {server} timed out, having sent only keep-alives for \
                 {time:?}; check that it is not stuck, or raise the idle timeout"
            )),
            Interruption::Broken(error) => ModelError::Connection(format!(
                "unfinished stream: the connection to the model server at {server} broke ({}); \
                 see the server's log",
                self.cause(error)
            )),
        }
    }

    pub(super) fn unanswered(&self, error: reqwest::Error) -> ModelError {
        let server = &self.endpoint;
        let connecting = error.is_connect();
        let cause = match error.is_timeout() && connecting {
            true => format!("timed out after {:?}", self.timeouts.connect),
            false => self.cause(error),
        };
        let fix = if cause.contains("certificate") {
            "add its issuer to the system's certificates, or name it in SSL_CERT_FILE"
        } else if cause.contains("corrupt message") {
            "it does not speak TLS, so start the base URL with http://"
        } else if connecting && server.is_https() && server.is_loopback() {
            "check that it is running, and whether the base URL should start with http://"
        } else if connecting {
            "check that it is running and that the base URL is right"
        } else {
            "check the base URL's scheme and port, and the server's log"
        };
        let what = if connecting { "cannot connect to" } else { "got no answer from" };
        ModelError::Connection(format!("{what} the model server at {server}: {cause}; {fix}"))
    }

    fn cause(&self, error: reqwest::Error) -> String {
        self.quote(&adk_http::cause(error))
    }

    /// After a redirect, the path is the server's choice.
    fn quote_url(&self, url: &Url) -> String {
        let url = shown(url);
        if url.starts_with(&self.endpoint.to_string()) { url } else { self.quote(&url) }
    }

    fn url_fix(&self) -> String {
        if !self.endpoint.path().split('/').any(|segment| segment.starts_with("v1")) {
            format!("a base URL usually ends in /v1, so try {}", shown(&self.endpoint.root("v1")))
        } else {
            "check the base URL, and that the server speaks this route's protocol".into()
        }
    }
}
