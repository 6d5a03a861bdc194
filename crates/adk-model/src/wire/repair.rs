//! Mends the halves of surrogate pairs, which JSON allows and Rust's strings do not.
//!
//! A server that slices its text in UTF-16 can end one delta with `\ud83d` and start the next
//! with `\ude00`.

/// A first half that ended a string, waiting for its second.
#[derive(Default)]
pub(super) struct Surrogates(Option<u16>);

impl Surrogates {
    /// Returns `json` with split pairs joined, and any other lone half replaced.
    pub(super) fn mend(&mut self, json: &str) -> String {
        let mut mended = String::with_capacity(json.len());
        let mut waiting = self.0.take();
        let mut rest = json;
        while let Some(at) = rest.find('\\') {
            mended.push_str(&rest[..at]);
            rest = &rest[at..];
            let after = rest.get(6..).unwrap_or_default();
            let copied = match (unit(rest), unit(after)) {
                (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
                (Some(half @ 0xd800..=0xdfff), _) => {
                    match waiting.take() {
                        Some(first) if half >= 0xdc00 => {
                            mended.push_str(&String::from_utf16_lossy(&[first, half]));
                        }
                        _ if half < 0xdc00 && after.starts_with('"') => self.0 = Some(half),
                        _ => mended.push(char::REPLACEMENT_CHARACTER),
                    }
                    rest = after;
                    0
                }
                _ => rest.ceil_char_boundary(2),
            };
            mended.push_str(&rest[..copied]);
            rest = &rest[copied..];
        }
        mended + rest
    }
}

fn unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}
