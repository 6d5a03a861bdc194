//! Files that go into or come out of an execution.

use std::fmt;

use super::ExecutionError;

/// Common file systems take no longer name for one entry.
const MAX_SEGMENT_BYTES: usize = 255;
const MAX_NAME_BYTES: usize = 1024;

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
}

fn broken_rule(name: &str) -> Option<&'static str> {
    let has_segment = |test: fn(&str) -> bool| name.split('/').any(test);
    let rules = [
        (name.is_empty(), "must not be empty"),
        (name.len() > MAX_NAME_BYTES, "must be at most 1024 bytes long"),
        (name.contains('\0'), "must not contain NUL"),
        (name.contains(char::is_control), "must not contain a control character"),
        (name.starts_with('/'), "must be relative, not absolute"),
        (name.contains('\\'), "must not contain a backslash; separate folders with `/`"),
        (name.contains(':'), "must not contain a colon, as a drive or a URI does"),
        (has_segment(str::is_empty), "must not have an empty segment"),
        (has_segment(|s| s == "."), "must not have a `.` segment"),
        (has_segment(|s| s == ".."), "must not have a `..` segment"),
        (has_segment(|s| s.len() > MAX_SEGMENT_BYTES), "must not have a segment over 255 bytes"),
    ];
    rules.into_iter().find_map(|(broken, rule)| broken.then_some(rule))
}

impl fmt::Debug for CodeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeFile({:?}, {} bytes)", self.name, self.content.len())
    }
}
