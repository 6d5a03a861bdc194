//! A dump of the interpreter, with its place in the journal and a checksum.
//!
//! A dump with a flipped bit can load and give wrong values, so none is loaded unchecked. The bytes
//! are the dump, its header as JSON, the header's length, and the SHA-256 of all that.

use monty_types::MONTY_VERSION;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    /// The dump has every record up to this one in it.
    pub position: u64,
    pub reach: String,
}

pub(super) fn seal(mut bytes: Vec<u8>, header: &Header) -> serde_json::Result<Vec<u8>> {
    let header = serde_json::to_vec(header)?;
    bytes.reserve_exact(header.len() + 4 + 32);
    bytes.extend(&header);
    bytes.extend((header.len() as u32).to_le_bytes());
    bytes.extend(checksum(&bytes));
    Ok(bytes)
}

/// Returns the dump, unless it is damaged or another release of the interpreter made it.
pub(super) fn open(mut bytes: Vec<u8>) -> Option<(Vec<u8>, Header)> {
    bytes.split_last_chunk().filter(|(rest, sum)| checksum(rest) == **sum)?;
    let (start, header) = header(&bytes)?;
    bytes.truncate(start);
    Some((bytes, header))
}

/// Returns where the header starts and what it says, unchecked.
pub(super) fn header(bytes: &[u8]) -> Option<(usize, Header)> {
    let (rest, length) = bytes.split_last_chunk::<32>()?.0.split_last_chunk()?;
    let start = rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?;
    Some((start, serde_json::from_slice(&rest[start..]).ok()?))
}

fn checksum(bytes: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(MONTY_VERSION).chain_update(bytes).finalize().into()
}
