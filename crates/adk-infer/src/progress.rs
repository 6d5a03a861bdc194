//! What the model reports while it gets ready.

use std::{fmt, path::PathBuf, sync::Arc};

use adk_core::ModelError;
use tokio_util::sync::CancellationToken;

use crate::Result;

/// A step in getting the model ready. It displays as one line for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// A download is about to begin. Nothing has been fetched yet.
    #[non_exhaustive]
    WillDownload {
        /// The repository's name.
        repository: String,
        /// The bytes still to fetch.
        bytes: u64,
        /// Where they go.
        folder: PathBuf,
    },
    /// The download has advanced. This comes at most once for each thousandth of the whole.
    #[non_exhaustive]
    Downloading {
        /// The bytes on disk, including those of an earlier attempt.
        done: u64,
        /// The bytes of all the files.
        total: u64,
    },
    /// Another process is downloading or quantising the same model.
    Waiting,
    /// The quantisation, which happens once, has advanced.
    #[non_exhaustive]
    Quantising {
        /// The bytes written.
        done: u64,
        /// The size of the result.
        total: u64,
    },
    /// The weights are being read into memory.
    Loading,
    /// The model can answer. Nothing is reported after this.
    Ready,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WillDownload { repository, bytes, folder } => {
                let (size, folder) = (Size(*bytes), folder.display());
                write!(f, "Downloading {repository} ({size}) once, into {folder}")
            }
            Self::Downloading { done, total } => {
                write!(f, "Downloaded {} of {}", Size(*done), Size(*total))
            }
            Self::Waiting => f.write_str("Waiting for another process that is preparing the model"),
            Self::Quantising { done, total } => {
                write!(f, "Quantising the model, once: {}%", done * 100 / total.max(&1))
            }
            Self::Loading => f.write_str("Loading the model"),
            Self::Ready => f.write_str("The model is ready"),
        }
    }
}

/// A number of bytes that displays in decimal units.
pub(crate) struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 as f64 {
            bytes @ 1e9.. => write!(f, "{:.1} GB", bytes / 1e9),
            bytes @ 1e6.. => write!(f, "{:.0} MB", bytes / 1e6),
            bytes => write!(f, "{:.0} kB", (bytes / 1e3).ceil()),
        }
    }
}

pub(crate) type Callback = Arc<dyn Fn(Progress) + Send + Sync>;

/// The line from work on another thread back to whoever waits for it.
pub(crate) struct Caller {
    pub progress: Callback,
    pub gone: CancellationToken,
}

impl Caller {
    pub(crate) fn report(&self, step: Progress) {
        (self.progress)(step);
    }

    /// Fails once nobody waits any more, so that `?` abandons the work.
    pub(crate) fn check(&self) -> Result<()> {
        if self.gone.is_cancelled() { Err(ModelError::Unfinished) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::Size;

    #[test]
    fn sizes_read_as_people_write_them() {
        let sizes = [3_422_777_952, 269_060_552, 908].map(|bytes| Size(bytes).to_string());
        assert_eq!(sizes, ["3.4 GB", "269 MB", "1 kB"]);
    }
}
