//! Reads text as people's editors and shells save it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use adk_internal::Decoded;
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Reads at most `limit_mib`.
pub(crate) fn read_bytes(source: impl Read, limit_mib: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take((limit_mib << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit_mib << 20 {
        return Err(io::Error::other(format!("it is larger than the limit of {limit_mib} MiB")));
    }
    Ok(bytes)
}

/// Reads a file of text.
pub(crate) fn read(path: &Path, limit_mib: u64) -> io::Result<String> {
    let text = decode(&read_bytes(File::open(path)?, limit_mib)?, &format!("{path:?}"));
    text.ok_or_else(|| io::Error::other("it is not text"))
}

/// Returns the text of the bytes from `source`, unless they are binary. A warning says if some could
/// not be read as they are.
pub(crate) fn decode(bytes: &[u8], source: &str) -> Option<String> {
    let Decoded { text, is_lossy, is_utf16 } = decode_saved(bytes);
    if text.contains('\0') && text.contains(|c| matches!(c, '\u{1}'..='\u{6}')) {
        return None;
    }
    if is_lossy && is_utf16 {
        tracing::warn!("{source} has bytes that are not UTF-16. They are read as \u{fffd}");
    } else if is_lossy && let Some(start) = bytes.utf8_chunks().next() {
        let line = start.valid().matches('\n').count() + 1;
        tracing::warn!(
            "{source} has bytes that are not UTF-8, first in line {line}. They are read as \
             Windows-1252; if that is wrong, save it as UTF-8"
        );
    }
    if text.contains('\0') {
        tracing::warn!("{source} has zero bytes, which are left out");
    }
    Some(text.replace('\0', ""))
}

/// Reads what a person saved as text. UTF-16 needs no mark here, and a byte that is not UTF-8
/// stands for its letter in Windows-1252, whatever is around it.
fn decode_saved(bytes: &[u8]) -> Decoded<'_> {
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
    Decoded { text, is_lossy, is_utf16: encoding != UTF_8 }
}
