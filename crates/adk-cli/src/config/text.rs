//! Reads text as people's editors and shells save it.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Reads at most `limit_mib` of UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark.
pub(crate) fn read(source: impl Read, limit_mib: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take((limit_mib << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit_mib << 20 {
        return Err(io::Error::other(format!("it is larger than the limit of {limit_mib} MiB")));
    }
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or_else(|| (guess(&bytes), 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    let Some(text) = text.filter(|text| !text.contains('\0')) else {
        return Err(io::Error::other("it is not text; save it as UTF-8"));
    };
    if encoding == WINDOWS_1252 {
        tracing::warn!("the input is not UTF-8, so it was read as Windows-1252");
    }
    Ok(text.into_owned())
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
}
