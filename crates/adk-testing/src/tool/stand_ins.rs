//! The tools that the agent of a test has.

use std::{
    collections::VecDeque,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use adk_core::{Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
use adk_internal::lock;
use serde_json::{Value, json};

/// The tested tool, with nothing that would hold its call back or change its result.
pub(super) struct Subject {
    tool: Box<dyn Tool>,
    spec: ToolSpec,
    result: Mutex<Option<Result<ToolOutput, ToolError>>>,
}

impl Subject {
    pub(super) fn new(tool: Box<dyn Tool>) -> Self {
        let mut spec = tool.spec().clone();
        if let Some(schema) = tool.whole_schema() {
            spec.schema = schema;
        }
        (spec.needs_approval, spec.needs_witness) = (false, false);
        (spec.read_back, spec.deferred) = (false, false);
        Self { tool, spec, result: Mutex::default() }
    }

    /// Returns what the tool returned when it was last entered, if it did return.
    pub(super) fn take_result(&self) -> Option<Result<ToolOutput, ToolError>> {
        lock(&self.result).take()
    }
}

#[async_trait]
impl Tool for Subject {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError> {
        *lock(&self.result) = None;
        let result = self.tool.call(arguments, context).await;
        *lock(&self.result) = Some(result.clone());
        result
    }
}

/// Gives its results in order. It counts as mutating, so that an uncertain one stays uncertain.
pub(super) struct Stub {
    spec: ToolSpec,
    results: Mutex<VecDeque<Result<Value, ToolError>>>,
    ran_out: AtomicBool,
}

impl Stub {
    pub(super) fn new(name: String, results: VecDeque<Result<Value, ToolError>>) -> Self {
        let spec = ToolSpec::new(name, "A stub.", json!({"type": "object"}));
        Self { spec, results: Mutex::new(results), ran_out: AtomicBool::new(false) }
    }

    pub(super) fn ran_out(&self) -> bool {
        self.ran_out.load(Relaxed)
    }
}

#[async_trait]
impl Tool for Stub {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, _: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let Some(result) = lock(&self.results).pop_front() else {
            self.ran_out.store(true, Relaxed);
            return Err(ToolError::fatal("the stub has no more results"));
        };
        result.map(ToolOutput::new)
    }
}
