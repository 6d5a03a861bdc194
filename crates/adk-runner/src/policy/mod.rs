//! Optional policies. Each is a plugin or a wrapper around the model, which a program could have
//! written itself. Only [`Provisional`] needs more, because it projects the log.

mod choice;
mod commands;
mod lease;
mod memory;
mod provisional;
mod repeats;
mod speech;

pub use self::{
    choice::{Choice, ChoiceLane},
    commands::{Command, Commands, Slot},
    lease::Leased,
    memory::Memory,
    provisional::Provisional,
    repeats::RepeatLimit,
    speech::{EarlySpeech, Speech},
};
