//! Makes what a server says fit for an error message or a log.

use std::{
    error::Error,
    sync::{Arc, Mutex},
};

use adk_internal::lock;

const LONGEST_MESSAGE: usize = 2000;

/// The values that were entrusted to a server, which it may repeat in its complaints. Clones
/// share them, since a login adds to them.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Mutex<adk_http::Secrets>>);

impl Secrets {
    pub(crate) fn add(&self, secret: &str) {
        let mut secrets = lock(&self.0);
        if secrets.hide(secret) != "[hidden]" {
            secrets.add_setting(secret);
        }
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        lock(&self.0).hide(text)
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
        while let Some(source) = error.source() {
            error = source;
        }
        self.line(&error.to_string())
    }
}
