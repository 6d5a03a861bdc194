//! What an import did.

use std::fmt::{self, Write};

use adk_core::SessionKey;

/// What an [`import`](crate::import) did. It displays as lines for a person.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "some sessions may not have been imported"]
pub struct ImportReport {
    /// The sessions that were added.
    pub imported: Vec<SessionKey>,
    /// The sessions that the store already had, perhaps with more turns by now.
    pub unchanged: Vec<SessionKey>,
    /// For each session that was not imported, the reason.
    pub failures: Vec<String>,
    /// Whatever else did not carry over as it was.
    pub notes: Vec<String>,
}

impl ImportReport {
    /// Tells whether every session of the file is in the store now.
    pub fn is_complete(&self) -> bool {
        self.failures.is_empty()
    }
}

impl fmt::Display for ImportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.imported.len();
        write!(f, "imported {count} session{}", if count == 1 { "" } else { "s" })?;
        if !self.unchanged.is_empty() {
            write!(f, ", {} already there", self.unchanged.len())?;
        }
        if !self.is_complete() {
            write!(f, ", {} not imported", self.failures.len())?;
        }
        for (label, lines) in [("not imported", &self.failures), ("note", &self.notes)] {
            for line in lines {
                write!(f, "\n{label}: ")?;
                // A reader's complaint can quote the file, which must not drive a terminal.
                line.chars()
                    .try_for_each(|c| f.write_char(if c.is_control() { ' ' } else { c }))?;
            }
        }
        Ok(())
    }
}
