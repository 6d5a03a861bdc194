//! A session's log: its one writer, and the views that are folded from it.

mod branch;
mod cache;
mod call;
mod call_id;
mod cover;
mod effect_notes;
mod feed;
mod files;
mod kept;
mod late;
mod ledger;
mod load;
mod one_shots;
mod outbox;
mod preview;
mod progress;
mod run_event;
mod team;
mod transcript;
mod view;
mod writer;

pub use self::run_event::RunEvent;
pub(crate) use self::{
    branch::Branch,
    cache::ViewCache,
    call::{Approval, Call, CallState, first_attempt_of, is_unsettled},
    call_id::{CallId, MAX_CALLS},
    cover::{REHEARSAL, listed_signatures},
    feed::{DetachedRuns, Feed},
    files::ShownMessage,
    late::JOB,
    ledger::Ledger,
    one_shots::OneShots,
    outbox::Outbox,
    preview::{add_preview, preview},
    progress::Progress,
    transcript::{FEWEST_RESULT_CHARS, Folding, Size, Transcript, surround},
    view::View,
    writer::Log,
};
