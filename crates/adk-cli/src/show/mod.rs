//! What the person sees.

pub(crate) mod describe;
pub(crate) mod live;
pub(crate) mod terminal;
pub(crate) mod waits;
