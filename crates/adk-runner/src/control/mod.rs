//! How a run is reached from outside: by its owner, and by the clock.

mod dropped;
mod handle;
mod interrupts;
mod woken;

pub use self::handle::RunHandle;
pub(crate) use self::{
    dropped::DroppedRuns,
    handle::Phase,
    interrupts::{GRACE, Interrupts, Setback, cancelled, failed},
    woken::when_woken,
};
