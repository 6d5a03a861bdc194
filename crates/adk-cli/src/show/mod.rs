//! What the person sees.

mod activity;
pub(crate) mod columns;
pub(crate) mod describe;
mod diff;
pub(crate) mod fields;
pub(crate) mod footer;
pub(crate) mod line;
pub(crate) mod live;
pub(crate) mod markdown;
mod reply;
pub(crate) mod status;
pub(crate) mod terminal;
pub(crate) mod waits;
