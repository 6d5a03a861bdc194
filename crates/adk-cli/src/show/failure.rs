//! Prints why the command failed.

use super::{style::Tone, terminal};
use crate::failure::{Exit, Failure};

impl Failure {
    pub(crate) fn report(self) -> Exit {
        terminal::say(Tone::Error, &format!("error: {}", terminal::one_line(&self.message)));
        self.exit
    }
}
