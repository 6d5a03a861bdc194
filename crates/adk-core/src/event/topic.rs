//! The names under which stores index events.

/// A name under which related events can be read without reading the whole log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic(String);

impl Topic {
    /// The input that carried this idempotency key.
    #[doc(hidden)]
    pub fn input(key: &str) -> Self {
        Self(format!("input:{key}"))
    }

    /// The receipts that left an effect in doubt or failed part way, those that a fork carried
    /// over, and their settlements.
    pub fn doubts() -> Self {
        Self("doubts".into())
    }

    /// The changes to the session's files.
    #[doc(hidden)]
    pub fn files() -> Self {
        Self("files".into())
    }

    /// The standing approvals, and their withdrawals.
    pub fn allowances() -> Self {
        Self("allowances".into())
    }

    /// The answer to one question, or the result of one job.
    #[doc(hidden)]
    pub fn answer(call: &str) -> Self {
        Self(format!("answer:{call}"))
    }

    /// The moves of the window.
    #[doc(hidden)]
    pub fn window() -> Self {
        Self("window".into())
    }

    /// The private records of one tool in one branch.
    #[doc(hidden)]
    pub fn journal(branch: Option<&str>, tool: &str) -> Self {
        Self(format!("journal:{}:{tool}", branch.unwrap_or_default()))
    }

    /// Returns the name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
