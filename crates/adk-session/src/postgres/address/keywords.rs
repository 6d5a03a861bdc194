//! Reads libpq's other form, `host=db dbname='my agents'`. No message quotes it.

use adk_core::StoreError;

use super::{invalid, parameters::is_known};

pub(super) fn is_this_form(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| is_known(name.trim()))
}

/// Returns the parameters, in order.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, StoreError> {
    let (mut parameters, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let Some((name, after)) = rest.split_once('=').filter(|_| is_this_form(rest)) else {
            let number = parameters.len() + 1;
            return Err(invalid(format!(
                "parameter {number} is unknown or malformed; put a value with spaces in 'quotes'"
            )));
        };
        let (value, after) = value(after.trim_start())?;
        parameters.push((name.trim().into(), value));
        rest = after.trim_start();
    }
    Ok(parameters)
}

/// Returns the value that a text begins with, and the text after it.
fn value(text: &str) -> Result<(String, &str), StoreError> {
    let quoted = text.strip_prefix('\'');
    let (mut value, mut letters) = (String::new(), quoted.unwrap_or(text).chars());
    loop {
        match (letters.next(), quoted.is_some()) {
            (None, true) => return Err(invalid("a quote is not closed")),
            (None, false) | (Some('\''), true) => break,
            (Some(letter), false) if letter.is_ascii_whitespace() => break,
            (Some('\\'), _) => value.extend(letters.next()),
            (Some(letter), _) => value.push(letter),
        }
    }
    Ok((value, letters.as_str()))
}
