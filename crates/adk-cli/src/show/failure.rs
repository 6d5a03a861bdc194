//! Prints why the command failed.

use super::terminal::{self, Tone};
use crate::failure::{Exit, Failure};

impl Failure {
    pub(crate) fn report(self) -> Exit {
        terminal::say(Tone::Error, &format!("error: {}", terminal::one_line(&self.message)));
        self.exit
    }
}
