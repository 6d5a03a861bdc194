//! What an MCP server prints, which may be messages, almost messages, or anything else.

use adk_core::json::parse_json;
use anyhow::{Result, ensure};

use crate::borrowed::wire::{find, parse, unreadable};

pub(crate) fn check(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    for message in find(&text) {
        let again = find(&message.to_string());
        ensure!(again.len() == 1, "{message} is found again as {again:?}");
    }
    // However a result is cut short, its request must not wait in vain.
    let cut = format!(r#"{{"jsonrpc":"2.0","id":7,"result":{text}"#);
    let errors = unreadable(&cut, "It broke off.", None);
    ensure!(errors.iter().any(|error| error["id"] == 7), "{cut} fails no request");

    // Only an integer that is too large for a number is read otherwise than as plain JSON.
    let has_long_number = text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 18);
    let read = parse(&text);
    if let Ok(plain) = parse_json(&*text) {
        ensure!(has_long_number || read.as_ref() == Some(&plain), "{plain} is read as {read:?}");
    }
    Ok(())
}
