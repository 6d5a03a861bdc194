//! How much a model may send and receive.

use std::time::Duration;

use adk_core::code::ExecutionError;

/// A stored result must fit in one event of the session's log.
const MAX_OUTPUT_BYTES: usize = 8 << 20;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// The limits of one call. Each is inclusive, and sizes are in bytes of UTF-8.
///
/// ```
/// let mut limits = adk_code::Limits::default();
/// limits.max_files = 4;
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How long the code may run: 30 seconds by default, and at most a day.
    pub timeout: Duration,
    /// The size of `code`: 64 KiB by default.
    pub max_code_bytes: usize,
    /// The size of `stdin`: 64 KiB by default.
    pub max_stdin_bytes: usize,
    /// The number of `files`: 16 by default.
    pub max_files: usize,
    /// The size of one file's content: 1 MiB by default.
    pub max_file_bytes: usize,
    /// The size of all files' contents: 4 MiB by default.
    pub max_total_file_bytes: usize,
    /// The size of the result as JSON: 1 MiB by default, and at most 8 MiB. Executors are asked to
    /// keep a quarter of that of each output stream.
    pub max_output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            max_code_bytes: 64 << 10,
            max_stdin_bytes: 64 << 10,
            max_files: 16,
            max_file_bytes: 1 << 20,
            max_total_file_bytes: 4 << 20,
            max_output_bytes: 1 << 20,
        }
    }
}

impl Limits {
    pub(crate) fn check(&self) -> Result<(), ExecutionError> {
        let values = [
            ("timeout", self.timeout.as_millis()),
            ("max_code_bytes", self.max_code_bytes as u128),
            ("max_stdin_bytes", self.max_stdin_bytes as u128),
            ("max_files", self.max_files as u128),
            ("max_file_bytes", self.max_file_bytes as u128),
            ("max_total_file_bytes", self.max_total_file_bytes as u128),
            ("max_output_bytes", self.max_output_bytes as u128),
        ];
        let rule = match values.into_iter().find(|(_, value)| *value == 0) {
            Some((name, _)) => &format!("`{name}` must be above zero"),
            None if self.timeout > MAX_TIMEOUT => "`timeout` must be at most 24 hours",
            None if self.max_output_bytes > MAX_OUTPUT_BYTES => {
                "`max_output_bytes` must be at most 8 MiB"
            }
            None if self.max_file_bytes > self.max_total_file_bytes => {
                "`max_file_bytes` must be at most `max_total_file_bytes`"
            }
            None => return Ok(()),
        };
        Err(ExecutionError::Invalid(format!("the code limit {rule}")))
    }
}
