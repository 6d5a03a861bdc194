//! From the bytes that a server sends to messages that the protocol library is sure to take.
//!
//! The library drops a message that has one odd field or character, and its caller then waits in
//! vain. So every message is read here first, on every transport, and a result passes through the
//! library as a string that it does not look into.

mod mend;
mod message;

pub(crate) use self::{
    mend::parse,
    message::{Fault, find, is_answer, pack, unpack, unreadable},
};

pub(crate) const LARGEST_MESSAGE: usize = 16 * 1024 * 1024;
