//! Chat completions.

mod calls;
mod chunk;
mod events;
mod request;

pub(crate) use self::request::{choice, prompt};
pub(super) use self::{events::Events, request::body};
