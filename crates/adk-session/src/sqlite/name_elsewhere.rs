//! Only Linux has the locks that show under which name a file is in use.

use std::path::Path;

use super::fault::Fault;

pub(super) struct NameLock;

impl NameLock {
    pub(super) fn take(_: &Path) -> Result<Self, Fault> {
        Ok(Self)
    }
}
