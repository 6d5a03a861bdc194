//! Optional policies. Each is a plugin, a tool or a wrapper around the model, which a program could have
//! written itself. Only [`Provisional`] needs more, because it projects the log.

mod choice;
mod commands;
mod instruction;
mod job;
mod lease;
mod memory;
mod provisional;
mod repeats;
mod speech;
mod waiting;

pub(crate) use self::instruction::Instructor;
pub use self::{
    choice::{Choice, ChoiceLane},
    commands::{Command, Commands, Slot},
    job::Job,
    lease::Leased,
    memory::Memory,
    provisional::Provisional,
    repeats::RepeatLimit,
    speech::{EarlySpeech, Speech},
    waiting::{ask_user, sleep},
};
