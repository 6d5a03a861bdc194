//! A session's files. The log has their names and versions, and their bytes lie beside it, by digest.
//!
//! ```
//! use adk_core::ToolContext;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), adk_core::StoreError> {
//! let context = ToolContext::detached();
//! let file = context.files().write("totals.csv", "month,total\nMay,12\n").await?;
//! assert_eq!(file.to_string(), r#""totals.csv" (text/csv, 19 bytes)"#);
//! # Ok(())
//! # }
//! ```

mod blob;
mod media_type;
mod memory;
mod name;
mod session;
mod staged;

use std::fmt;

pub use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use self::name::broken_rule;
#[doc(hidden)]
pub use self::{
    blob::copy_blobs,
    staged::{FileHost, Listing},
};
pub use self::{
    blob::{Blob, CHUNK_BYTES},
    name::safe_name,
    session::{FileChanges, SessionFiles},
    staged::Files,
};
use crate::StoreError;

/// The most bytes of one file.
pub const MAX_FILE_BYTES: u64 = 1 << 30;

/// The most files that a session has at one time. Earlier versions do not count.
pub const MAX_FILES: usize = 10_000;

/// A named file. It holds its bytes only on its way into a session or to a model.
#[derive(Clone, Serialize, Deserialize)]
pub struct File {
    #[serde(deserialize_with = "name::deserialize")]
    name: String,
    #[serde(deserialize_with = "media_type::deserialize")]
    media_type: String,
    #[serde(flatten)]
    blob: Blob,
    /// How many versions of this name came before. It is set when the file is committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    /// What the model is shown of a text file: its first lines. The runner sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    #[serde(skip)]
    content: Option<Bytes>,
}

impl File {
    /// Makes a file, whose media type follows from its name and its first bytes.
    ///
    /// The name follows the rules of [`CodeFile::new`](crate::code::CodeFile::new), so it cannot
    /// lead out of a folder.
    pub fn new(name: impl Into<String>, content: impl Into<Bytes>) -> Result<Self, StoreError> {
        let (name, content) = (name.into(), content.into());
        name::check(&name)?;
        blob::check_size(&format!("the file {name:?}"), content.len())?;
        Ok(Self {
            media_type: media_type::of(&name, &content),
            name,
            blob: Blob::of(&content),
            version: None,
            preview: None,
            content: Some(content),
        })
    }

    /// Sets the media type, unless it is malformed or the first bytes show it to be wrong.
    #[must_use]
    pub fn with_media_type(mut self, declared: &str) -> Self {
        let content = self.content.as_deref().unwrap_or_default();
        if let Some(media_type) = media_type::declared(declared, content) {
            self.media_type = media_type;
        }
        self
    }

    /// Returns the name, which is a relative path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the media type, such as `text/csv`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Returns what the bytes are stored under.
    pub fn blob(&self) -> &Blob {
        &self.blob
    }

    /// Returns the number of bytes.
    pub fn size(&self) -> u64 {
        self.blob.size()
    }

    /// Returns the bytes, if the file holds them.
    pub fn content(&self) -> Option<&Bytes> {
        self.content.as_ref()
    }

    /// Puts in or takes out the bytes, which must be those of the file's blob.
    #[doc(hidden)]
    pub fn replace_content(&mut self, content: Option<Bytes>) -> Option<Bytes> {
        std::mem::replace(&mut self.content, content)
    }

    /// Tells whether this is a picture, a PDF or a sound, which some models take as it is.
    pub fn is_media(&self) -> bool {
        media_type::has_signature(&self.media_type) || self.media_type.starts_with("audio/")
    }
}

/// Whether a file holds its bytes makes no difference.
impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.media_type, &self.blob) == (&other.name, &other.media_type, &other.blob)
            && (self.version, &self.preview) == (other.version, &other.preview)
    }
}

impl Eq for File {}

/// Shows the name, the type and the size.
impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = serde_json::Value::from(self.name());
        write!(f, "{name} ({}, {} bytes)", self.media_type, self.size())
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "File({self}, version {:?}, {})", self.version, self.blob.digest())
    }
}
