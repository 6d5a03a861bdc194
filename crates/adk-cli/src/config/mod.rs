//! The configuration file. `starter.toml` documents every key.

pub(crate) mod file;
pub(crate) mod flags;
pub(crate) mod imported;
mod mcp;
mod mistaken;
pub(crate) mod openapi;
pub(crate) mod team;
pub(crate) mod text;

use std::{
    collections::BTreeMap,
    num::{NonZeroU8, NonZeroU32, NonZeroU64, NonZeroUsize},
    path::{Path, PathBuf},
};

use adk_core::code::Mount;
use etcetera::BaseStrategy;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use self::{flags::Flags, mcp::Mcp};
use crate::failure::Failure;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) agent: Agent,
    pub(crate) model: Model,
    pub(crate) models: BTreeMap<String, Model>,
    pub(crate) session: Session,
    pub(crate) memory: Memory,
    pub(crate) code: Code,
    pub(crate) mcp: BTreeMap<String, Mcp>,
    pub(crate) openapi: BTreeMap<String, openapi::OpenApi>,
    pub(crate) skills: Skills,
    pub(crate) jobs: BTreeMap<String, Job>,
    pub(crate) tasks: BTreeMap<String, team::Task>,
    pub(crate) agents: BTreeMap<String, team::Member>,
    pub(crate) workflows: BTreeMap<String, team::Workflow>,
    pub(crate) commands: Vec<Command>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Agent {
    pub(crate) name: Option<String>,
    pub(crate) instruction: Option<String>,
    pub(crate) instruction_file: Option<PathBuf>,
    pub(crate) instruction_template: Option<String>,
    pub(crate) description: String,
    pub(crate) output_key: Option<String>,
    pub(crate) handoff: Vec<String>,
    pub(crate) max_handoffs: Option<u32>,
    pub(crate) max_parallel: Option<u32>,
    pub(crate) mcp_config: Vec<PathBuf>,
    pub(crate) model: Option<String>,
    pub(crate) mode: Mode,
    pub(crate) result_schema: Option<Value>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) max_steps: Option<NonZeroU32>,
    pub(crate) max_tool_calls: Option<u32>,
    pub(crate) max_tokens: Option<NonZeroU64>,
    pub(crate) max_cost: Option<f64>,
    pub(crate) timeout_ms: Option<NonZeroU64>,
    pub(crate) window: Option<bool>,
    pub(crate) window_exchanges: Option<NonZeroUsize>,
    pub(crate) window_tokens: Option<NonZeroU64>,
    pub(crate) earlier_result_chars: Option<usize>,
    pub(crate) summarise: Option<bool>,
    pub(crate) summary_model: Option<String>,
    pub(crate) read_history: Option<bool>,
    pub(crate) refuse_repeats: bool,
    pub(crate) repair_arguments: Option<bool>,
    pub(crate) ask_user: bool,
    pub(crate) sleep: bool,
    pub(crate) keep_waiting: bool,
    pub(crate) pause_timeout_ms: Option<NonZeroU64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Job {
    pub(crate) argument: String,
    pub(crate) prefix: String,
    pub(crate) timeout_ms: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[default]
    Conversation,
    Task,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Model {
    pub(crate) client: Option<Client>,
    pub(crate) base_url: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) temperature: Option<f64>,
    pub(crate) top_p: Option<f64>,
    pub(crate) seed: Option<i64>,
    pub(crate) max_output_tokens: Option<NonZeroU64>,
    pub(crate) reasoning_effort: Option<String>,
    pub(crate) api_key_env: Option<String>,
    pub(crate) input_token_limit: Option<NonZeroU64>,
    pub(crate) admission: Admission,
    pub(crate) retries: Option<u32>,
    pub(crate) fallback: Vec<String>,
    pub(crate) prices: Option<Prices>,
    pub(crate) slots: Option<NonZeroUsize>,
    pub(crate) idle_timeout_ms: Option<NonZeroU64>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) extra_body: Map<String, Value>,
    pub(crate) quantisation: Option<String>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prices {
    pub(crate) input: f64,
    pub(crate) output: f64,
    pub(crate) cached: Option<f64>,
    pub(crate) cache_write: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Client {
    Local,
    Litellm,
    Responses,
    Openai,
    Azure,
    Anthropic,
    Gemini,
    Openrouter,
    Groq,
    Deepseek,
    Mistral,
    Ollama,
    Embedded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Admission {
    #[default]
    Auto,
    Acknowledged,
    Counted,
    Estimated,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Session {
    pub(crate) store: Option<String>,
    pub(crate) cache_mb: Option<u16>,
    pub(crate) lease_seconds: Option<u64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Memory {
    pub(crate) enabled: bool,
    pub(crate) recall: bool,
    pub(crate) recall_hits: Option<NonZeroU8>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Code {
    pub(crate) executor: Executor,
    pub(crate) languages: Option<Vec<String>>,
    pub(crate) timeout_ms: Option<NonZeroU64>,
    pub(crate) memory_mb: Option<NonZeroU32>,
    pub(crate) disk_mb: Option<NonZeroU32>,
    pub(crate) max_workers: Option<NonZeroU32>,
    pub(crate) idle_memory_mb: Option<u32>,
    pub(crate) packages: Vec<String>,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) tools: Vec<String>,
    pub(crate) approve: bool,
    pub(crate) interpreters: BTreeMap<String, PathBuf>,
    pub(crate) url: Option<String>,
    pub(crate) token_env: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Executor {
    #[default]
    Monty,
    Cpython,
    Bubblewrap,
    Remote,
    None,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Skills {
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Command {
    pub(crate) tool: String,
    pub(crate) sentences: Vec<String>,
    #[serde(default)]
    pub(crate) slots: BTreeMap<String, Slot>,
    #[serde(default)]
    pub(crate) arguments: Map<String, Value>,
    pub(crate) reply: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Slot {
    List(Vec<String>),
    Map(Map<String, Value>),
    Range([i64; 2]),
    Wildcard,
}

pub(crate) fn load(path: &Path) -> Result<Config, Failure> {
    file::load(path).map_err(|complaint| mistaken::explain(path, complaint))
}

fn folders() -> Result<impl BaseStrategy, Failure> {
    etcetera::choose_base_strategy().map_err(|_| {
        Failure::usage("your home folder is unknown; set HOME, or give both --config and --db")
    })
}

/// Returns the only file that is read unasked. One in the current folder could start programs.
pub(crate) fn default_file() -> Result<PathBuf, Failure> {
    Ok(folders()?.config_dir().join("adk").join("config.toml"))
}

pub(crate) fn cache_folder() -> Result<PathBuf, Failure> {
    Ok(folders()?.cache_dir().join("adk"))
}

pub(crate) fn data_folder() -> Result<PathBuf, Failure> {
    Ok(folders()?.data_dir().join("adk"))
}

/// Resolves a path that a person wrote: `~` is their home, and a relative one starts at `base`.
pub(crate) fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}
