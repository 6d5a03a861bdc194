//! The transport that every route shares. It moves bytes and words errors, and knows no message.

mod complaint;
mod endpoint;
mod explain;
mod overflow;
mod reader;
mod transport;

pub(crate) use self::{
    complaint::Complaint,
    endpoint::Endpoint,
    reader::{Reader, Rejection},
    transport::{Headers, Timeouts, Transport},
};
