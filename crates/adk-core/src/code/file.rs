//! Files that go into or come out of an execution.

use std::fmt;

use super::ExecutionError;
use crate::file::broken_rule;

/// A file in an execution's working area. Its name cannot lead out of that area.
#[derive(Clone, PartialEq, Eq)]
pub struct CodeFile {
    name: String,
    content: Vec<u8>,
}

impl CodeFile {
    /// Makes a file, or says which rule its name breaks.
    ///
    /// A name is a relative path of at most 1,024 bytes. `/` separates its segments, which have 1
    /// to 255 bytes and are not `.` or `..`. It has no `\`, `:` or control character.
    ///
    /// ```
    /// use adk_core::code::CodeFile;
    ///
    /// assert!(CodeFile::new("data/sales 2024.csv", "a,b\n").is_ok());
    /// assert!(CodeFile::new("../secrets", "").is_err());
    /// ```
    pub fn new(
        name: impl Into<String>,
        content: impl Into<Vec<u8>>,
    ) -> Result<Self, ExecutionError> {
        let name = name.into();
        match broken_rule(&name) {
            Some(rule) => {
                let shown: String = name.chars().take(80).collect();
                Err(ExecutionError::Invalid(format!("the file name {shown:?} {rule}")))
            }
            None => Ok(Self { name, content: content.into() }),
        }
    }

    /// Returns the path, relative to the working area.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the content.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    /// Returns the content without copying it.
    pub fn into_content(self) -> Vec<u8> {
        self.content
    }
}

impl fmt::Debug for CodeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeFile({:?}, {} bytes)", self.name, self.content.len())
    }
}
