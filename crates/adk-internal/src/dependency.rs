//! Values that a program gives to its tools and plugins, which find them by their types.

use std::{any::Any, sync::Arc};

/// One such value.
pub type Dependency = Arc<dyn Any + Send + Sync>;

/// Returns the first value of the type `T`.
pub fn find_dependency<T: Any>(all: &[Dependency]) -> Option<&T> {
    all.iter().find_map(|value| value.downcast_ref())
}
