//! What kind of file some bytes are.

use serde::{Deserialize, Deserializer, de::Error as _};

const UNKNOWN: &str = "application/octet-stream";
const MAX_BYTES: usize = 255;

/// Providers refuse a whole request over one mislabelled picture or PDF, so these types go by the
/// bytes at an offset, and never by a name.
const SIGNATURES: [(&str, usize, &[u8]); 9] = [
    ("image/png", 0, b"\x89PNG\r\n"),
    ("image/jpeg", 0, b"\xff\xd8\xff"),
    ("image/gif", 0, b"GIF87a"),
    ("image/gif", 0, b"GIF89a"),
    ("image/webp", 8, b"WEBPVP8"),
    ("image/heic", 4, b"ftypheic"),
    ("image/heic", 4, b"ftypheix"),
    ("image/heif", 4, b"ftypmif1"),
    ("application/pdf", 0, b"%PDF-"),
];

pub(super) fn has_signature(media_type: &str) -> bool {
    SIGNATURES.iter().any(|(known, ..)| *known == media_type)
}

fn by_signature(content: &[u8]) -> Option<&'static str> {
    let found = SIGNATURES.iter().find(|(_, offset, signature)| {
        content.get(*offset..).is_some_and(|rest| rest.starts_with(signature))
    });
    found.map(|(media_type, ..)| *media_type)
}

pub(super) fn of(name: &str, content: &[u8]) -> String {
    let by_name = mime_guess::from_path(name).first_raw().filter(|guess| !has_signature(guess));
    by_signature(content).or(by_name).unwrap_or(UNKNOWN).to_ascii_lowercase()
}

/// Returns a declared type without its parameters, if it tells more than the bytes do.
pub(super) fn declared(text: &str, content: &[u8]) -> Option<String> {
    let essence = text.split(';').next()?.trim().to_ascii_lowercase();
    let is_believed = by_signature(content).is_none() && !has_signature(&essence);
    (is_valid(&essence) && essence != UNKNOWN && is_believed).then_some(essence)
}

/// The table lists a type's extensions by the alphabet, so the usual one is rarely the first.
pub(super) fn extension(media_type: &str) -> Option<&'static str> {
    let all =
        mime_guess::get_mime_extensions_str(media_type).filter(|_| !media_type.contains('*'))?;
    let subtype = media_type.rsplit('/').next();
    let usual = ["txt", "jpg", "mp3", "bin"].into_iter().find(|usual| all.contains(usual));
    usual.or_else(|| all.iter().copied().find(|own| Some(*own) == subtype)).or(all.first().copied())
}

fn is_valid(text: &str) -> bool {
    let is_token = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"!#$&^_.+-".contains(&b))
    };
    text.len() <= MAX_BYTES && text.split_once('/').is_some_and(|(a, b)| is_token(a) && is_token(b))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    is_valid(&text).then_some(text).ok_or_else(|| D::Error::custom("a media type is malformed"))
}
