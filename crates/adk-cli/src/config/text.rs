//! Reads text as people's editors and shells save it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use adk_core::internal::{self, Decoded};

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

/// Returns the text of the bytes from `source`, unless they are binary. A warning names the first
/// line that could not be read as it is.
pub(crate) fn decode(bytes: &[u8], source: &str) -> Option<String> {
    let Decoded { text, is_lossy, .. } = internal::decode(bytes);
    if text.contains('\0') && text.contains(|c| matches!(c, '\u{1}'..='\u{6}')) {
        return None;
    }
    if let Some(at) = text.find(|c| c == '\0' || (is_lossy && c == '\u{fffd}')) {
        let line = text[..at].matches('\n').count() + 1;
        tracing::warn!(
            "{source} has bytes that are not UTF-8 text, first in line {line}. They are read as \
             \u{fffd}, or left out if zero. Save it as UTF-8"
        );
    }
    Some(text.replace('\0', ""))
}
