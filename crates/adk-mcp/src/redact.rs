//! Makes what a server says fit for an error message or a log.

use std::error::Error;

const LONGEST_MESSAGE: usize = 2000;

/// The values that were entrusted to a server, which it may repeat in its complaints.
#[derive(Clone, Default)]
pub(crate) struct Secrets(adk_http::Secrets);

impl Secrets {
    pub(crate) fn add(&mut self, secret: &str) {
        self.0.add_setting(secret);
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        self.0.hide(text)
    }

    /// Returns one bounded line with no secrets and no control characters.
    pub(crate) fn line(&self, text: &str) -> String {
        let mut line = String::new();
        for c in self.hide(text).trim().chars() {
            match c {
                _ if line.len() >= LONGEST_MESSAGE => return line + "…",
                '\n' | '\r' | '\t' => line.push(' '),
                '"' | '\'' | '\\' => line.push(c),
                _ => line.extend(c.escape_debug()),
            }
        }
        line
    }

    /// Describes an error by its innermost cause. The outer ones name types of the MCP library.
    pub(crate) fn cause(&self, mut error: &(dyn Error + 'static)) -> String {
        use rmcp::transport::streamable_http_client::StreamableHttpError as Http;
        loop {
            error = match (error.downcast_ref::<Http<reqwest::Error>>(), error.source()) {
                (Some(Http::AuthRequired(_) | Http::InsufficientScope(_)), _) => {
                    return "it refused the credentials; check the bearer token".into();
                }
                (Some(Http::Client(inner)), _) => inner,
                (_, Some(source)) => source,
                (_, None) => return self.line(&error.to_string()),
            };
        }
    }
}
