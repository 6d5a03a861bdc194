//! Reads text as people's editors and shells save it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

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

/// Returns the text of the bytes from `source`, unless they are something else.
pub(crate) fn decode(bytes: &[u8], source: &str) -> Option<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    let text = text.filter(|text| !text.contains('\0'))?;
    if encoding == WINDOWS_1252 {
        tracing::warn!("{source} is not UTF-8, so it was read as Windows-1252");
    }
    Some(text.into_owned())
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
}
