//! Bearer tokens, and whom each one stands for.

use std::{collections::HashMap, fmt};

use adk_core::{SessionKey, internal::digest};
use serde_json::Value;

use crate::{ServerError, access::Caller};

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

    /// Reads a file whose lines are `TOKEN admin` or `TOKEN user NAME`. Blank lines and lines that
    /// start with `#` are skipped. The text is UTF-8, or UTF-16 with a byte order mark.
    pub fn parse(file: &[u8]) -> Result<Self, ServerError> {
        let text = decode(file).ok_or_else(|| config("the tokens are not text; save as UTF-8"))?;
        let mut tokens = Self::new();
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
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

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn caller(&self, token: &str) -> Option<&Caller> {
        self.0.get(&digest(token, &Value::Null))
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

fn decode(file: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = bytes.as_chunks() else { return None };
        char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect()
    };
    match file {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).ok().map(Into::into),
    }
}
