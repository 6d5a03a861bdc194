//! What every store promises. Each rule gets two handles on one new database, which share nothing
//! else if the store can be shared between processes.

pub mod due;
pub mod events;
pub mod files;
pub mod forks;
pub mod imports;
pub mod pages;
pub mod samples;
pub mod search;
pub mod state;
pub mod writers;

use std::{any::Any, sync::Arc};

use adk_core::SessionStore;

pub type Store<'a> = &'a dyn SessionStore;

/// The database comes last, so that it outlives the stores.
pub struct Handles {
    pub one: Arc<dyn SessionStore>,
    pub other: Arc<dyn SessionStore>,
    _database: Box<dyn Any>,
}

impl Handles {
    pub async fn new<D: 'static, S: SessionStore + 'static>(
        database: D,
        connect: impl AsyncFn(&D) -> S,
    ) -> Self {
        let one = Arc::new(connect(&database).await);
        let other = Arc::new(connect(&database).await);
        Self { one, other, _database: Box::new(database) }
    }
}
