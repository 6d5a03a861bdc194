//! Turns bytes into text. They are UTF-8, unless a byte-order mark says UTF-16, and the mark is dropped.

use std::{borrow::Cow, io::Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The text of some bytes.
#[derive(Debug)]
pub struct Decoded<'a> {
    /// The text.
    pub text: Cow<'a, str>,
    /// Whether U+FFFD stands for any bytes that are not text.
    pub is_lossy: bool,
    /// Whether the bytes were UTF-16.
    pub is_utf16: bool,
}

impl<'a> Decoded<'a> {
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

/// Reads a stream as UTF-8. One that is not UTF-16 is passed on unchecked.
pub fn decode_stream(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}
