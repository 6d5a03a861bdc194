//! Makes what a server says fit for an error message or a log.

use std::cmp::Reverse;

/// Shorter keys are placeholders, and hiding them would only garble a message.
const SHORTEST_SECRET: usize = 4;
/// Shorter settings, such as `true` or `debug`, are not secrets.
const SHORTEST_SECRET_SETTING: usize = 6;

/// The values that were entrusted to a server, which it may repeat in its complaints.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Adds a key, a token or a password.
    pub fn add(&mut self, secret: &str) {
        self.add_lines(secret, SHORTEST_SECRET);
    }

    /// Adds a value that may or may not be a secret, such as that of an environment variable.
    pub fn add_setting(&mut self, value: &str) {
        self.add_lines(value, SHORTEST_SECRET_SETTING);
    }

    /// A program's output is read line by line, so a key of several lines must match in parts.
    fn add_lines(&mut self, secret: &str, shortest: usize) {
        self.0.extend(secret.lines().filter(|line| line.len() >= shortest).map(String::from));
        // The longest go first, so that none is left half hidden.
        self.0.sort_by_key(|secret| Reverse(secret.len()));
    }

    /// Returns `text` with each secret replaced.
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, secret| text.replace(secret, "[hidden]"))
    }

    /// Returns the first `most` characters of `text` on one line, without secrets, and without
    /// anything that a terminal would act on.
    pub fn quote(&self, text: &str, most: usize) -> String {
        let text = self.hide(text);
        let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let words = text.split(|c: char| c.is_whitespace() || c.is_control() || reorders(c));
        let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = line.char_indices().nth(most) {
            line.replace_range(end.., "…");
        }
        line
    }
}
