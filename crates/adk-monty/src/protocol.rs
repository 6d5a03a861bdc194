//! What the host and the interpreter say to each other.
//!
//! On a pipe, a frame is two little-endian 32-bit lengths, a message as JSON, and raw bytes. The
//! host trusts nothing that it reads: both lengths are capped, and the JSON reader caps depth.

use std::{io, mem, sync::Arc};

use adk_core::{
    code::ExecutionStatus,
    json::{exact_list, exact_object, exact_option},
};
use monty_types::OsFunctionCall;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::record::{Answer, Job};

/// Rises with every change to the messages, because a worker may be of another build.
pub(crate) const VERSION: u32 = 4;
/// The cap on the JSON part of a report.
pub(crate) const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// The cap on a file that is read or written in one go, and so on the raw part of a report.
pub(crate) const MAX_FILE_BYTES: usize = 32 << 20;
/// The cap on a dump of the interpreter. Larger state is restored from the journal alone.
pub(crate) const MAX_DUMP_BYTES: usize = 256 << 20;

/// A message from the host.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Opens the conversation. A worker confines itself before it answers.
    Hello {
        version: u32,
        memory: Option<u64>,
    },
    Run(Arc<Job>),
    /// Runs a snippet that has run within the limits before. It gets room to spare, so that a
    /// heap that is laid out differently cannot cost the session its state.
    Replay(Arc<Job>),
    /// One answer for each question of the last report. The raw part is the file that one names.
    Answers(Vec<Arc<Answer>>),
    Dump,
    /// The raw part is a dump.
    Load,
}

/// A message from the interpreter.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// `Hello`, `Dump` or `Load` succeeded. After `Dump`, the raw part is the dump.
    Ready,
    Refused(String),
    /// The raw part is printed text.
    Printed,
    /// The same for standard error.
    PrintedError,
    /// The raw part is the data to write, if there is any.
    Os(OsFunctionCall),
    /// The code waits for all of these.
    Calls(Vec<Call>),
    Done(Ending),
}

/// A call of a host function or a tool.
#[derive(Serialize, Deserialize)]
pub(crate) struct Call {
    pub name: String,
    #[serde(deserialize_with = "exact_list")]
    pub positional: Vec<Value>,
    #[serde(deserialize_with = "exact_object")]
    pub named: Map<String, Value>,
}

/// How a snippet ended.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: ExecutionStatus,
    #[serde(deserialize_with = "exact_option")]
    pub output: Option<Value>,
    pub traceback: Option<String>,
    pub notes: Vec<String>,
}

pub(crate) struct Frame<T> {
    pub message: T,
    pub raw: Vec<u8>,
}

impl<T> From<T> for Frame<T> {
    fn from(message: T) -> Self {
        Self { message, raw: Vec::new() }
    }
}

impl<T: Serialize> Frame<T> {
    /// Returns all that precedes the raw part.
    pub(crate) fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = Vec::with_capacity(256);
        head.extend([0; 8]);
        serde_json::to_writer(&mut head, &self.message)?;
        for (index, length) in [head.len() - 8, self.raw.len()].into_iter().enumerate() {
            let length = u32::try_from(length).map_err(io::Error::other)?;
            head[index * 4..][..4].copy_from_slice(&length.to_le_bytes());
        }
        Ok(head)
    }
}

/// Returns the lengths of a frame's message and raw part.
pub(crate) fn lengths([a, b, c, d, e, f, g, h]: [u8; 8]) -> (usize, usize) {
    (u32::from_le_bytes([a, b, c, d]) as usize, u32::from_le_bytes([e, f, g, h]) as usize)
}

/// Exchanges the data that `call` writes with `raw`, which is how it gets in and out of a frame.
pub(crate) fn swap_data(call: &mut OsFunctionCall, raw: Vec<u8>) -> Vec<u8> {
    use OsFunctionCall::{AppendBytes, AppendText, WriteBytes, WriteText};
    match call {
        WriteBytes(write) | AppendBytes(write) => mem::replace(&mut write.data, raw),
        WriteText(write) | AppendText(write) => {
            mem::replace(&mut write.data, String::from_utf8_lossy(&raw).into_owned()).into_bytes()
        }
        _ => Vec::new(),
    }
}
