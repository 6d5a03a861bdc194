//! The names and versions of a session's files, as a fold over its log.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{File, Listing, staged::check_place};
use crate::{EventKind, SessionKey, SessionStore, StoreError, event::Topic, store::Query};

/// What one input, call or upload did to a session's files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChanges {
    /// The new files, and the new versions of others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub saved: Vec<File>,
    /// The names that the session no longer has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// What a client that uploaded the files said of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::json::exact_option")]
    pub metadata: Option<serde_json::Value>,
}

/// The files that a session has committed.
#[derive(Clone, Debug, Default)]
pub struct SessionFiles {
    current: Listing,
    history: BTreeMap<String, History>,
}

#[derive(Clone, Debug, Default)]
struct History {
    /// The versions since the name was last removed.
    versions: Vec<File>,
    /// A number is never used again, even after a removal.
    next: u64,
}

impl SessionFiles {
    /// Reads the names and versions, and no other part of the log.
    pub async fn read(store: &dyn SessionStore, key: &SessionKey) -> Result<Self, StoreError> {
        let mut files = Self::default();
        for event in store.read(key, Query::topic(Topic::files())).await? {
            if let EventKind::Files(changes) = &event.kind {
                files.apply(changes);
            }
        }
        Ok(files)
    }

    /// Returns the latest version of each file, by name.
    pub fn list(&self) -> impl Iterator<Item = &File> {
        self.current.values()
    }

    /// Returns the latest version of a file.
    pub fn get(&self, name: &str) -> Option<&File> {
        self.current.get(name)
    }

    /// Returns the versions of a file, oldest first. A file that was removed has none.
    pub fn versions(&self, name: &str) -> &[File] {
        self.history.get(name).map_or(&[], |history| &history.versions)
    }

    #[doc(hidden)]
    pub fn listing(&self) -> Listing {
        self.current.clone()
    }

    /// Refuses new files for which the session has no place.
    #[doc(hidden)]
    pub fn check<'a>(&self, files: impl IntoIterator<Item = &'a File>) -> Result<(), StoreError> {
        let mut staged = BTreeMap::new();
        for file in files {
            check_place(&self.current, &staged, file.name())?;
            staged.insert(file.name().into(), Some(file.clone()));
        }
        Ok(())
    }

    /// Gives each saved file its version, and returns what the log must say of the changes.
    #[doc(hidden)]
    pub fn commit(
        &mut self,
        staged: impl IntoIterator<Item = (String, Option<File>)>,
    ) -> FileChanges {
        let mut changes = FileChanges::default();
        for (name, file) in staged {
            match file {
                Some(file) => {
                    let version = Some(self.history.get(&name).map_or(0, |history| history.next));
                    changes.saved.push(File { version, preview: None, content: None, ..file });
                }
                None if self.current.contains_key(&name) => changes.removed.push(name),
                None => {}
            }
        }
        self.apply(&changes);
        changes
    }

    fn apply(&mut self, changes: &FileChanges) {
        let current = Arc::make_mut(&mut self.current);
        for name in &changes.removed {
            current.remove(name);
            self.history.entry(name.clone()).or_default().versions.clear();
        }
        for file in &changes.saved {
            current.insert(file.name.clone(), file.clone());
            let history = self.history.entry(file.name.clone()).or_default();
            history.next = file.version.unwrap_or(history.next).saturating_add(1);
            history.versions.push(file.clone());
        }
    }
}
