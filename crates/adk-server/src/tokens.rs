//! Bearer tokens, and whom each one stands for.

use std::{collections::HashMap, fmt, str::FromStr};

use adk_core::{SessionKey, json::digest};
use adk_internal::decode;
use serde_json::Value;

use crate::{caller::Caller, error::ServerError};

/// The bearer tokens that a server accepts. Each has 16 to 4,096 visible ASCII characters.
///
/// Only digests are kept, so the time that a look-up takes tells nothing about a token.
#[derive(Clone, Default)]
pub struct Tokens(HashMap<String, Caller>);

impl Tokens {
    /// Makes an empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a token that reaches the sessions of `user`, and nobody else's.
    pub fn user(self, token: &str, user: impl Into<String>) -> Result<Self, ServerError> {
        let key = SessionKey::new("-", user, "-");
        key.check().map_err(config)?;
        self.add(token, Caller::User(key.user))
    }

    /// Adds a token that reaches every session, and may write `app:` state.
    pub fn admin(self, token: &str) -> Result<Self, ServerError> {
        self.add(token, Caller::Admin)
    }

    fn add(mut self, token: &str, caller: Caller) -> Result<Self, ServerError> {
        if !(16..=4096).contains(&token.len()) || !token.bytes().all(|b| b.is_ascii_graphic()) {
            return Err(config(
                "a token must have 16 to 4,096 visible ASCII characters; \
                 make one with `openssl rand -hex 24`",
            ));
        }
        match self.0.insert(digest(token, &Value::Null), caller) {
            Some(_) => Err(config("this token is given twice; each must stand for one caller")),
            None => Ok(self),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn caller(&self, token: &str) -> Option<&Caller> {
        self.0.get(&digest(token, &Value::Null))
    }
}

/// Reads lines of `TOKEN admin` or `TOKEN user NAME`. Blank lines and lines that start with `#`
/// are skipped. Text without any token is an error, since it would leave a server open.
impl FromStr for Tokens {
    type Err = ServerError;

    fn from_str(text: &str) -> Result<Self, ServerError> {
        let text = decode(text.as_bytes()).text.replace("\r\n", "\n");
        let mut tokens = Self::new();
        for (index, line) in text.split(['\n', '\r']).enumerate() {
            let (token, rest) = first_word(line);
            let added = match first_word(rest) {
                _ if token.is_empty() || token.starts_with('#') => continue,
                ("admin", "") => tokens.admin(token),
                ("user", name) if !name.is_empty() => tokens.user(token, name),
                _ => Err(config("write `TOKEN admin` or `TOKEN user NAME`")),
            };
            tokens = added.map_err(|error| config(format!("line {}: {error}", index + 1)))?;
        }
        if tokens.is_empty() {
            return Err(config("there are no tokens; write `TOKEN admin` or `TOKEN user NAME`"));
        }
        Ok(tokens)
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.values()).finish()
    }
}

fn config(why: impl ToString) -> ServerError {
    ServerError::Config(why.to_string())
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}
