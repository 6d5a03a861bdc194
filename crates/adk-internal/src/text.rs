//! Turns bytes into text. They are UTF-8, unless a byte-order mark says UTF-16, and the mark is dropped.

use std::borrow::Cow;

use encoding_rs::UTF_8;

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
    /// Returns the text, unless the bytes were anything else.
    pub fn exact(self) -> Option<Cow<'a, str>> {
        (!self.is_lossy && !self.text.contains('\0')).then_some(self.text)
    }
}

/// Reads bytes as text. U+FFFD stands for those that are not.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let (text, encoding, is_lossy) = UTF_8.decode(bytes);
    Decoded { text, is_lossy, is_utf16: encoding != UTF_8 }
}

#[test]
fn a_mark_chooses_the_encoding_and_a_bad_byte_spoils_nothing_else() {
    let cases: [(&[u8], _, _, _); 8] = [
        (b"", "", false, false),
        (b"\xef\xbb\xbf\xc3\xa9", "é", false, false),
        (b"\xef\xbf\xbd", "\u{fffd}", false, false),
        (b"a\xe9b", "a\u{fffd}b", true, false),
        (b"\xff\xfea\0\x3d\xd8\x00\xde", "a😀", false, true),
        (b"\xfe\xff\0a\xd8\x3d\xde\x00", "a😀", false, true),
        (b"\xff\xfe\x3d\xd8a\0", "\u{fffd}a", true, true),
        (b"\xff\xfea\0b", "a\u{fffd}", true, true),
    ];
    for (bytes, text, is_lossy, is_utf16) in cases {
        let read = decode(bytes);
        assert_eq!((&*read.text, read.is_lossy, read.is_utf16), (text, is_lossy, is_utf16));
    }
}
