//! What the person sees.

mod activity;
pub(crate) mod columns;
pub(crate) mod describe;
mod diff;
pub(crate) mod events;
mod failure;
pub(crate) mod fields;
pub(crate) mod footer;
pub(crate) mod line;
pub(crate) mod live;
pub(crate) mod markdown;
mod reply;
pub(crate) mod screen;
pub(crate) mod status;
pub(crate) mod style;
pub(crate) mod terminal;
mod time;
pub(crate) mod waits;

pub(crate) use self::time::time;
