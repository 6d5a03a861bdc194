//! The catalog of one turn, which follows its toolsets when they change.

use std::{
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{Catalog, ToolSources};

/// A turn's latest catalog. The earlier ones are kept until the turn ends, so that whoever has
/// borrowed one needs no lock.
pub(crate) struct Current {
    first: Version,
    /// The toolsets' revision before they were last listed.
    revision: AtomicU64,
}

struct Version {
    catalog: Arc<Catalog>,
    next: OnceLock<Box<Version>>,
}

impl Current {
    pub(super) fn new(catalog: Arc<Catalog>, revision: u64) -> Self {
        Self { first: Version { catalog, next: OnceLock::new() }, revision: revision.into() }
    }

    /// Tells whether the toolsets may have changed since they were listed.
    pub(crate) fn is_behind(&self, sources: &ToolSources) -> bool {
        sources.revision() != self.revision.load(Relaxed)
    }

    /// Lists the tools again. If that fails, the turn goes on with those that it has.
    pub(crate) async fn refresh(&self, sources: &ToolSources) {
        self.revision.store(sources.revision(), Relaxed);
        match sources.list().await {
            Ok(catalog) if Arc::ptr_eq(&catalog, &self.latest().catalog) => {}
            Ok(catalog) => {
                self.latest()
                    .next
                    .get_or_init(|| Box::new(Version { catalog, next: OnceLock::new() }));
            }
            Err(why) => tracing::warn!("the tools stay as they were: {why}"),
        }
    }

    /// Tells whether requests have changed in this turn, which they do not for deferred tools.
    pub(crate) fn has_changed(&self) -> bool {
        fn shown(catalog: &Catalog) -> impl Iterator<Item = impl PartialEq> {
            catalog.specs.iter().map(|spec| (&spec.name, &spec.description, &spec.schema))
        }
        let first = &self.first;
        let mut later = std::iter::successors(first.next.get(), |version| version.next.get());
        later.any(|version| {
            let catalog = &version.catalog;
            catalog.instructions != first.catalog.instructions
                || shown(catalog).ne(shown(&first.catalog))
        })
    }

    fn latest(&self) -> &Version {
        let mut version = &self.first;
        while let Some(next) = version.next.get() {
            version = next;
        }
        version
    }
}

impl Deref for Current {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.latest().catalog
    }
}
