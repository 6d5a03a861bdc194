//! The frozen results that stand in for tools in a trial.

use std::sync::{Arc, Mutex, OnceLock};

use adk_core::{
    Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, json::digest, tool::ReadBack,
};
use adk_internal::lock;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::text::excerpt;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fixture {
    pub(super) tool: String,
    /// The arguments that a call must have, among any others.
    #[serde(default)]
    arguments: Map<String, Value>,
    result: Option<Value>,
    error: Option<String>,
}

impl Fixture {
    pub(super) fn has_one_answer(&self) -> bool {
        self.result.is_some() != self.error.is_some()
    }

    fn matches(&self, tool: &str, arguments: &Value) -> bool {
        let same = |(key, wanted): (&String, &Value)| {
            arguments.get(key).is_some_and(|given| digest("", given) == digest("", wanted))
        };
        self.tool == tool && self.arguments.iter().all(same)
    }
}

pub(super) struct Fixtures {
    fixtures: Mutex<Vec<Fixture>>,
    live: Vec<String>,
    missing: OnceLock<String>,
}

impl Fixtures {
    pub(super) fn new(live: Vec<String>) -> Self {
        Self { fixtures: Mutex::default(), live, missing: OnceLock::new() }
    }

    /// Replaces the fixtures, for the next turn.
    pub(super) fn set(&self, fixtures: Vec<Fixture>) {
        *lock(&self.fixtures) = fixtures;
    }

    /// Describes the first call that had no fixture.
    pub(super) fn missing(&self) -> Option<String> {
        self.missing.get().cloned()
    }

    pub(super) fn freeze(self: &Arc<Self>, tool: &Arc<dyn Tool>) -> Arc<dyn Tool> {
        if self.live.contains(&tool.spec().name) {
            return tool.clone();
        }
        Arc::new(Frozen { spec: tool.spec().clone(), fixtures: self.clone() })
    }
}

struct Frozen {
    spec: ToolSpec,
    fixtures: Arc<Fixtures>,
}

#[async_trait]
impl Tool for Frozen {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let (name, all) = (&self.spec.name, lock(&self.fixtures.fixtures));
        match all.iter().find(|fixture| fixture.matches(name, &arguments)) {
            Some(Fixture { error: Some(error), .. }) => Err(ToolError::failed(error)),
            Some(fixture) => Ok(ToolOutput::new(fixture.result.clone())),
            None => {
                let why = format!("no fixture for {name} {}", excerpt(&arguments.to_string(), 200));
                Err(ToolError::fatal(self.fixtures.missing.get_or_init(|| why)))
            }
        }
    }

    async fn read_back(&self, _: Value, _: ToolContext) -> ReadBack {
        ReadBack::Found(Value::Null)
    }
}
