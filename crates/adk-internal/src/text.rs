//! Turns bytes into text. They are UTF-8, unless a byte-order mark says UTF-16, and the mark is dropped.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The text of some bytes.
#[derive(Debug)]
pub struct Decoded<'a> {
    /// The text.
    pub text: Cow<'a, str>,
    /// Whether any bytes were not text in that encoding.
    pub is_lossy: bool,
    /// Whether the bytes were UTF-16.
    pub is_utf16: bool,
}

impl<'a> Decoded<'a> {
    /// Reads what a person saved as text. UTF-16 needs no mark here, and a byte that is not UTF-8
    /// stands for its letter in Windows-1252, whatever is around it.
    pub fn saved(bytes: &'a [u8]) -> Self {
        let assumed = match bytes {
            [1..=255, 0, ..] => UTF_16LE,
            [0, 1..=255, ..] => UTF_16BE,
            _ => UTF_8,
        };
        let (mut text, encoding, is_lossy) = assumed.decode(bytes);
        if is_lossy && encoding == UTF_8 {
            let mut mended = String::new();
            for chunk in bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).utf8_chunks() {
                mended += chunk.valid();
                mended += &WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0;
            }
            text = mended.into();
        }
        Self { text, is_lossy, is_utf16: encoding != UTF_8 }
    }

    /// Returns the text, unless the bytes were anything else.
    pub fn exact(self) -> Option<Cow<'a, str>> {
        (!self.is_lossy && !self.text.contains('\0')).then_some(self.text)
    }
}

/// Reads bytes as text.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let (text, encoding, is_lossy) = UTF_8.decode(bytes);
    Decoded { text, is_lossy, is_utf16: encoding != UTF_8 }
}
