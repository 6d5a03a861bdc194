//! How variables outlive their interpreter.
//!
//! The journal is the record: each snippet, with every answer that the host gave it. A live
//! interpreter and a checkpoint are both caches of the journal up to some position, and either can
//! be brought up to date by replaying what follows.

mod checkpoint;
mod live;
mod local;
mod replay;
mod session;

pub(crate) use self::session::Session;
