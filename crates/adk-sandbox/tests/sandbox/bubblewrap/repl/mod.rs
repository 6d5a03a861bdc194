//! The REPL by itself. `tests/tests/code` has it with the runner and a store.

mod analysis;
mod folder;
mod lifetime;
mod state;

use std::sync::Arc;

use adk_core::{
    code::ExecutionContext,
    tool::{Journal, MemoryJournal},
};
use adk_sandbox::CPythonReplFactory;
use serde_json::{Value, json};

use super::*;

/// A conversation, whose REPL can be replaced as it is in a new process.
struct Conversation {
    factory: CPythonReplFactory,
    repl: Arc<dyn CodeExecutor>,
    journal: MemoryJournal,
    timeout: Duration,
}

impl Conversation {
    fn new(builder: BubblewrapExecutorBuilder) -> Self {
        let factory = builder.build_repl_factory().unwrap();
        let (repl, timeout) = (factory.create().unwrap(), Duration::from_secs(120));
        Self { factory, repl, journal: MemoryJournal::new(), timeout }
    }

    fn move_elsewhere(&mut self) {
        self.repl = self.factory.create().unwrap();
    }

    async fn run(&self, code: &str) -> ExecutionResult {
        let mut context = ExecutionContext::default();
        context.journal = Some(Arc::new(self.journal.clone()));
        context.session_files = Some(self.journal.files().clone());
        let mut request = request(&*self.repl, "python", code);
        request.sandbox.timeout = self.timeout;
        let result = self.repl.execute_with(request, context).await.unwrap();
        self.journal.files().keep();
        result
    }

    /// Returns the value of a snippet, which must succeed with nothing to remark on.
    async fn value(&self, code: &str) -> Value {
        let result = self.run(code).await;
        let is_clean = result.notes.is_empty() && result.stderr.is_empty();
        assert!(result.status == ExecutionStatus::Success && is_clean, "{code}: {result:#?}");
        result.output.unwrap_or_default()
    }

    async fn files(&self) -> Vec<String> {
        let files = self.journal.files().list().await.unwrap();
        files.iter().map(|file| file.name().into()).collect()
    }

    async fn stored_bytes(&self) -> u64 {
        let records = self.journal.read(0, usize::MAX).await.unwrap();
        let chunks = records.iter().flat_map(|r| r.data["cpython"]["saved"]["chunks"].as_array());
        chunks.flatten().map(|chunk| chunk["size"].as_u64().unwrap()).sum()
    }
}

#[track_caller]
fn assert_notes(result: &ExecutionResult, words: &str) {
    assert!(result.notes.iter().any(|note| note.contains(words)), "{result:#?}");
}
