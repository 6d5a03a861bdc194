//! The token that `hf auth login` saves.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
};

use adk_internal::decode;
use reqwest::header::HeaderValue;

const MAX_BYTES: u64 = 16 << 10;

/// Returns the value of the Authorization header, or nothing if nobody is logged in.
pub(super) fn read(path: &Path) -> io::Result<Option<HeaderValue>> {
    let mut bytes = Vec::new();
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?,
    };
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is over the limit of 16 KiB"));
    }
    let text = decode(&bytes).text;
    let token = text.trim();
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(io::Error::other("it holds something other than one token"));
    }
    Ok(adk_http::secret_header(&format!("Bearer {token}")).filter(|_| !token.is_empty()))
}
