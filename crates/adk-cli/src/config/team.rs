//! The tables of those who work with the main agent: `[tasks]`, `[agents]` and `[workflows]`.

use std::{num::NonZeroU32, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Task {
    pub(crate) description: String,
    pub(crate) instruction: String,
    pub(crate) instruction_file: Option<PathBuf>,
    pub(crate) instruction_template: Option<String>,
    pub(crate) output_key: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) tools: Vec<String>,
    pub(crate) result_schema: Option<Value>,
    pub(crate) max_steps: Option<NonZeroU32>,
    pub(crate) parallel: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Member {
    pub(crate) description: String,
    pub(crate) instruction: String,
    pub(crate) instruction_file: Option<PathBuf>,
    pub(crate) instruction_template: Option<String>,
    pub(crate) output_key: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) tools: Vec<String>,
    pub(crate) handoff: Vec<String>,
    pub(crate) stays_in_charge: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workflow {
    pub(crate) script: PathBuf,
    #[serde(default)]
    pub(crate) description: String,
    #[serde(default)]
    pub(crate) tools: Vec<String>,
    #[serde(default)]
    pub(crate) parallel: bool,
}
