//! Gets a key that the JSON library reserves past the protocol library, which would drop or change
//! a message that has it. It is disguised on the way in, and restored in the result.

use adk_core::internal::parse_json;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

const RESERVED: &str = "$serde_json::private::";
const DISGUISED: &str = "$serde_json::private;;";

/// Returns a child's output with the key disguised. A line over `longest` bytes passes in pieces.
pub(crate) fn disguise(
    output: impl AsyncRead + Send + Unpin + 'static,
    longest: usize,
) -> DuplexStream {
    let (mut writer, reader) = tokio::io::duplex(64 * 1024);
    tokio::spawn(async move {
        let (mut output, mut line) = (BufReader::new(output), Vec::new());
        while let Ok(1..) = (&mut output).take(longest as u64).read_until(b'\n', &mut line).await {
            if let Some(text) = str::from_utf8(&line).ok().filter(|text| text.contains(RESERVED)) {
                line = text.replace(RESERVED, DISGUISED).into_bytes();
            }
            if writer.write_all(&std::mem::take(&mut line)).await.is_err() {
                break;
            }
        }
    });
    reader
}

pub(crate) fn restore(content: Value) -> Value {
    let text = content.to_string();
    if !text.contains(DISGUISED) {
        return content;
    }
    parse_json(text.replace(DISGUISED, RESERVED)).unwrap_or(content)
}
