//! The grammar of tool calls, which decoding is held to.
//!
//! ```text
//! <tool_call>[{"name": "NAME", "arguments": {…}}, …]</tool_call>
//! ```
//!
//! Each name is that of an offered tool, and the arguments are a JSON object. The judge of that is
//! the parser that reads them later, so the two cannot disagree.

use serde_json::{Deserializer, Value};

pub(super) const OPEN: &str = "<tool_call>";
pub(super) const CLOSE: &str = "</tool_call>";
/// A small model can repeat itself without end.
const MAX_CALLS: usize = 16;

/// Returns a call's text up to its arguments.
pub(super) fn call_head(name: &str) -> String {
    format!("{{\"name\": \"{name}\", \"arguments\": ")
}

pub(super) struct Grammar {
    /// For each tool, the text that starts the list with a call to it.
    firsts: Vec<String>,
    /// For each tool, the text that ends a call and starts one to it; and last, the list's end.
    nexts: Vec<String>,
}

/// How a text after [`OPEN`] stands with the grammar.
#[derive(Debug, PartialEq)]
pub(super) enum State {
    /// Nothing can make it valid.
    Invalid,
    /// It is unfinished, and every valid continuation starts with these bytes.
    Open(Vec<u8>),
    Complete,
}

/// A tool's index and the arguments written so far.
pub(super) type Call<'a> = (usize, &'a [u8]);

impl Grammar {
    pub(super) fn new(names: &[String]) -> Self {
        let heads = |before| names.iter().map(move |name| format!("{before}{}{{", call_head(name)));
        Self { firsts: heads("[").collect(), nexts: heads("}, ").chain(["}]".into()]).collect() }
    }

    pub(super) fn scan<'a>(&self, text: &'a [u8]) -> (State, Vec<Call<'a>>) {
        let mut calls = Vec::new();
        (self.scan_into(text, &mut calls).err().unwrap_or(State::Complete), calls)
    }

    fn scan_into<'a>(&self, mut rest: &'a [u8], calls: &mut Vec<Call<'a>>) -> Result<(), State> {
        let end = self.firsts.len();
        let mut options = &self.firsts;
        loop {
            let tool = one_of(options, rest)?;
            if tool == end {
                return Ok(());
            }
            // The option's last byte is the brace that opens the arguments.
            rest = &rest[options[tool].len() - 1..];
            let length = object_length(rest);
            calls.push((tool, &rest[..*length.as_ref().unwrap_or(&rest.len())]));
            rest = &rest[length?..];
            options = &self.nexts;
            if calls.len() == MAX_CALLS {
                return one_of(&options[end..], rest).map(drop);
            }
        }
    }
}

/// Returns the index of the option that `text` starts with.
fn one_of(options: &[String], text: &[u8]) -> Result<usize, State> {
    if let Some(index) = options.iter().position(|option| text.starts_with(option.as_bytes())) {
        return Ok(index);
    }
    let endings = options.iter().filter_map(|option| option.as_bytes().strip_prefix(text));
    let shared = endings.reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()]);
    Err(shared.map_or(State::Invalid, |shared| State::Open(shared.into())))
}

/// Returns the length of the JSON object that `text` starts with.
fn object_length(text: &[u8]) -> Result<usize, State> {
    let mut values = Deserializer::from_slice(text).into_iter::<Value>();
    match values.next() {
        Some(Ok(_)) => Ok(values.byte_offset()),
        _ if can_continue(text) => Err(State::Open(Vec::new())),
        _ => Err(State::Invalid),
    }
}

/// Tells whether the only fault of some JSON is that it stops. The parser checks a string's
/// encoding and a `\u` escape only once they are whole, so those two are looked at here.
fn can_continue(text: &[u8]) -> bool {
    let only_stops = |text: &[u8]| serde_json::from_slice::<Value>(text).is_err_and(|e| e.is_eof());
    if str::from_utf8(text).is_err_and(|error| error.error_len().is_some()) {
        return false;
    }
    let digits = (0..4).find(|digits| {
        let before = text[..text.len().saturating_sub(*digits)].strip_suffix(b"u").unwrap_or(b"");
        before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
    });
    match digits {
        None => only_stops(text),
        // One filling suits a character of its own, and the other the end of a surrogate pair.
        Some(digits) => {
            [b"0000", b"dc00"].iter().any(|f| only_stops(&[text, &f[digits..]].concat()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = r#"[{"name": "add", "arguments": "#;

    fn grammar() -> Grammar {
        Grammar::new(&["add".into(), "add_all".into()])
    }

    #[test]
    fn every_prefix_of_valid_calls_is_open() {
        let arguments =
            r#"{"a": [-1.5e+3, true, null], "b": "é\n\\u\ud83d\ude00 </tool_call>\\u"}"#;
        let text = format!(r#"{HEAD}{arguments}}}, {{"name": "add_all", "arguments": {{}}}}]"#);
        for end in 0..text.len() {
            match grammar().scan(&text.as_bytes()[..end]).0 {
                State::Open(forced) => assert!(text.as_bytes()[end..].starts_with(&forced)),
                other => panic!("{other:?} after {end} bytes"),
            }
        }
        let calls = vec![(0, arguments.as_bytes()), (1, b"{}")];
        assert_eq!(grammar().scan(text.as_bytes()), (State::Complete, calls));
    }

    #[test]
    fn a_fault_is_refused_at_its_first_byte() {
        let faults: [&[u8]; 10] = [
            b"[",
            b"{'",
            b"{\"a\": 01",
            b"{\"a\": 1,}",
            b"{\"a\": \"\n",
            b"{\"\\x",
            b"{\"\\u1z",
            b"{\"\\ud83dx",
            b"{\"\xff",
            b"{}]",
        ];
        for fault in faults {
            let text = [HEAD.as_bytes(), fault].concat();
            assert_eq!(grammar().scan(&text).0, State::Invalid, "{}", fault.escape_ascii());
            assert_ne!(grammar().scan(&text[..text.len() - 1]).0, State::Invalid);
        }
        assert_eq!(grammar().scan(br#"[{"name": "s"#).0, State::Invalid);
    }

    #[test]
    fn what_all_tools_share_is_forced() {
        assert_eq!(grammar().scan(b"").0, State::Open(br#"[{"name": "add"#.into()));
    }

    #[test]
    fn the_list_must_end_at_its_limit() {
        let more = r#"}, {"name": "add", "arguments": {}"#.repeat(MAX_CALLS - 1);
        let full = format!("{HEAD}{{}}{more}");
        assert_eq!(grammar().scan(full.as_bytes()).0, State::Open(b"}]".into()));
    }
}
