//! A response's body, read up to a limit.

use reqwest::Response;

/// Reads until the body ends or `body` has `most` bytes, and tells whether that was all of it.
/// After an error or a timeout, `body` has what arrived.
pub async fn read_body(
    response: &mut Response,
    body: &mut Vec<u8>,
    most: usize,
) -> Result<bool, reqwest::Error> {
    while let Some(chunk) = response.chunk().await? {
        let room = most.saturating_sub(body.len());
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(false);
        }
    }
    Ok(true)
}
