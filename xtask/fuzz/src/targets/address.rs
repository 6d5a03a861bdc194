//! A PostgreSQL address, and also a password for one.

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::borrowed::address::parse;

pub(crate) fn check(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let _ = parse(&text);
    if text.is_empty() {
        return Ok(());
    }
    let in_a_url = utf8_percent_encode(&text, NON_ALPHANUMERIC);
    let in_quotes = text.replace('\\', r"\\").replace('\'', r"\'");
    let expected = [("user", "u"), ("password", &*text), ("host", "h")];
    let expected = expected.map(|(name, value)| (name.to_owned(), value.to_owned()));
    for address in
        [format!("postgres://u:{in_a_url}@h"), format!("user=u password='{in_quotes}' host=h")]
    {
        let read = parse(&address)?;
        ensure!(read == expected, "{address:?} is read as {read:?}");
    }
    Ok(())
}
