//! Deletes a session, and what this process keeps of it.

use std::sync::Arc;

use adk_core::{SessionKey, Status, StoreError, summary::Standing};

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

    /// Notes that a run has ended. If [`Agent::run`](crate::Agent::run) made the session in the
    /// agent's own memory, old sessions of that kind make room for it.
    pub(super) async fn make_room(&self) -> Result<(), StoreError> {
        let (Some(one_shots), Some(handles)) = (&self.agent.one_shots, &self.one_shot) else {
            return Ok(());
        };
        let info = self.info().await?;
        let waits = info.outline.standing() == Some(Standing::Ended(Status::Waiting));
        if !waits && info.outline.due_ms().is_none() {
            let expired = one_shots.add(info, Arc::downgrade(handles));
            for key in self.store()?.delete_unchanged(&expired).await? {
                forget(&self.agent, &key);
            }
        }
        Ok(())
    }
}

fn forget(agent: &Definition, key: &SessionKey) {
    agent.views.forget(key);
    for tools in agent.all_tools() {
        tools.forget(key);
    }
}
