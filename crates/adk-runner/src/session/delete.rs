//! Deletes a session, and what this process keeps of it.

use adk_core::{SessionKey, StoreError};

use super::Session;
use crate::turn::Definition;

impl Session {
    /// Deletes the session as [`SessionStore::delete`](adk_core::SessionStore::delete) does, and
    /// frees the memory that the agent and its tools hold for it, such as a Python interpreter.
    pub async fn delete(&self) -> Result<(), StoreError> {
        let deleted = match &self.agent.store {
            Some(store) => store.delete(self.key()).await,
            None => Err(StoreError::NotFound(self.key().clone())),
        };
        if matches!(deleted, Ok(()) | Err(StoreError::NotFound(_))) {
            forget(&self.agent, self.key());
        }
        deleted
    }
}

fn forget(agent: &Definition, key: &SessionKey) {
    agent.views.forget(key);
    agent.tools.forget(key);
    for specialist in &agent.specialists {
        forget(specialist, key);
    }
}
