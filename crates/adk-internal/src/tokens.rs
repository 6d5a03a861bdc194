//! Bounds on the tokens of a text, without a tokenizer.

/// Errs high for ordinary text.
///
/// Many tokenizers spend a token on every digit and most punctuation, a token on every three to
/// four letters, and up to a token on every byte of a rare script.
pub fn estimated_tokens(text: &str) -> u64 {
    let twelfths = text.bytes().map(|byte| match byte {
        b'a'..=b'z' | b' ' => 4,
        b'A'..=b'Z' | 0x80.. => 8,
        _ => 12,
    });
    twelfths.sum::<u64>().div_ceil(12)
}

/// Errs low, for noticing a prompt that was cut: a word is at least a token,
/// and so are twelve bytes without a space, unless they only repeat, as rules and padding do.
pub fn fewest_tokens(text: &str) -> u64 {
    let words = text.split_ascii_whitespace().map(|word| {
        let changes = word.as_bytes().windows(2).filter(|pair| pair[0] != pair[1]).count();
        1 + changes as u64 / 12
    });
    words.sum()
}
