//! Anthropic Messages.

mod events;
mod request;

pub(crate) use self::request::prompt;
pub(super) use self::{events::Events, request::body};
