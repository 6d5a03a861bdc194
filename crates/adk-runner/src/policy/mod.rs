//! Optional policies. Each is a plugin, or a wrapper around the model, that uses public seams.

mod choice;
mod commands;
mod lease;
mod provisional;
mod repeats;
mod speech;

pub use self::{
    choice::{Choice, ChoiceLane},
    commands::{Command, Commands, Slot},
    lease::Leased,
    provisional::Provisional,
    repeats::RepeatLimit,
    speech::{EarlySpeech, Speech},
};
