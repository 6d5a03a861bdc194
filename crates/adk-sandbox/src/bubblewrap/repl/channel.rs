//! Messages to and from the interpreter: two lengths, a JSON object, and raw bytes.

use std::io;

use adk_core::json::{exact_list, exact_object, exact_option};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

const MOST_JSON_BYTES: u32 = 32 << 20;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Order<'a> {
    /// A file for the working folder, with its bytes.
    Put {
        name: &'a str,
        digest: &'a str,
    },
    Remove {
        name: &'a str,
    },
    /// Loads a snapshot, if there is one, but for the groups of variables with these numbers.
    Restore {
        root: Option<&'a str>,
        skip: &'a [u32],
    },
    /// The bytes that were fetched, or none if they are lost.
    Chunk,
    Run {
        code: &'a str,
        number: u64,
        seed: &'a str,
        functions: Vec<&'a str>,
        result_bytes: usize,
    },
    Answers {
        answers: Vec<Answer>,
    },
    Save,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Answer {
    Value { value: Value },
    Raise { raise: &'static str, message: String },
}

/// Code can forge any of these.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Report {
    Loading {
        group: u32,
    },
    Fetch {
        digest: String,
    },
    Ready {
        notes: Vec<String>,
    },
    Calls {
        calls: Vec<Call>,
    },
    Ran(Ending),
    Removed {
        names: Vec<String>,
    },
    /// A file that is new or changed, with its bytes.
    File {
        name: String,
    },
    /// A part of a snapshot, with its bytes.
    Chunk {},
    Saved {
        root: String,
        notes: Vec<String>,
    },
}

#[derive(Deserialize)]
pub(super) struct Call {
    pub(super) name: String,
    #[serde(deserialize_with = "exact_list")]
    pub(super) positional: Vec<Value>,
    #[serde(deserialize_with = "exact_object")]
    pub(super) named: Map<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct Ending {
    #[serde(default, deserialize_with = "exact_option")]
    pub(super) output: Option<Value>,
    pub(super) traceback: Option<String>,
    pub(super) symptom: Option<String>,
}

pub(super) struct Channel {
    stream: BufReader<UnixStream>,
    unread: u64,
}

impl Channel {
    /// Returns the host's end and the interpreter's.
    pub(super) fn pair() -> io::Result<(Self, std::os::unix::net::UnixStream)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok((Self { stream: BufReader::new(UnixStream::from_std(ours)?), unread: 0 }, theirs))
    }

    pub(super) async fn send(&mut self, order: Order<'_>) -> io::Result<()> {
        self.begin(order, 0).await
    }

    /// Sends an order whose `size` bytes are yet to be [written](Self::write).
    pub(super) async fn begin(&mut self, order: Order<'_>, size: u64) -> io::Result<()> {
        let text = serde_json::to_vec(&order)?;
        let length = u32::try_from(text.len()).map_err(io::Error::other)?;
        self.write(&[&length.to_be_bytes()[..], &size.to_be_bytes(), &text].concat()).await
    }

    pub(super) async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).await
    }

    /// Returns the next report, and passes over any bytes of the last that were not read.
    pub(super) async fn receive(&mut self) -> io::Result<Report> {
        tokio::io::copy(&mut (&mut self.stream).take(self.unread), &mut tokio::io::sink()).await?;
        let length = self.stream.read_u32().await?;
        if length > MOST_JSON_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.unread = self.stream.read_u64().await?;
        let mut text = vec![0; length as usize];
        self.stream.read_exact(&mut text).await?;
        Ok(serde_json::from_slice(&text)?)
    }

    /// Returns the bytes of the last report, unless they are more than `room`, which they use up.
    pub(super) async fn body(&mut self, room: &mut u64) -> io::Result<Option<Vec<u8>>> {
        let Some(left) = room.checked_sub(self.unread) else { return Ok(None) };
        let mut bytes = vec![0; self.unread as usize];
        self.stream.read_exact(&mut bytes).await?;
        (*room, self.unread) = (left, 0);
        Ok(Some(bytes))
    }
}
