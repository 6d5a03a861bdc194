//! The flags that every command takes, and the keys of `[agent]` and `[code]` that they stand for.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use adk_core::code::Mount;
use clap::{Args, builder::FalseyValueParser};
use serde_json::Value;

use super::{Client, Config, Executor, Mode, file, resolve};
use crate::failure::Failure;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct Flags {
    /// The configuration file [default: adk/config.toml in your configuration folder]
    #[arg(long, global = true, env = "ADK_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// MCP servers, from the JSON of Claude Desktop, Cursor or VS Code; give it once for each file
    #[arg(long, global = true, env = "ADK_MCP_CONFIG", value_name = "FILE")]
    pub(crate) mcp_config: Vec<PathBuf>,
    /// What the agent is told before each conversation
    #[arg(long, global = true, env = "ADK_INSTRUCTION", value_name = "TEXT")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    pub(crate) instruction: Option<String>,
    /// A file, such as AGENTS.md, whose text is added to the agent's instruction
    #[arg(long, global = true, env = "ADK_INSTRUCTION_FILE", value_name = "FILE")]
    pub(crate) instruction_file: Option<PathBuf>,
    /// The model server, which for chat completions ends in /v1
    #[arg(long, global = true, env = "ADK_BASE_URL", hide_env_values = true, value_name = "URL")]
    pub(crate) base_url: Option<String>,
    /// The model's name on that server. With no client and no URL, CLIENT:NAME gives both
    #[arg(long, global = true, env = "ADK_MODEL", value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// How to reach the model [default: local with a URL, and otherwise embedded]
    #[arg(long, global = true, env = "ADK_CLIENT")]
    pub(crate) client: Option<Client>,
    /// The sampling temperature, from 0 to 2
    #[arg(long, global = true, env = "ADK_TEMPERATURE", value_name = "T")]
    #[arg(allow_negative_numbers = true)]
    pub(crate) temperature: Option<f64>,
    /// What runs the model's code [default: monty]
    #[arg(long, global = true, env = "ADK_EXECUTOR", value_name = "KIND")]
    pub(crate) executor: Option<Executor>,
    /// Let code read a folder, as /NAME or at PATH:/PLACE; with :rw it may write there too
    #[arg(long = "mount", global = true, env = "ADK_MOUNT", value_name = "PATH[:rw]")]
    pub(crate) mounts: Vec<String>,
    /// A JSON Schema: the result matches it, and is printed as JSON
    #[arg(long, global = true, env = "ADK_SCHEMA", value_name = "FILE")]
    pub(crate) schema: Option<PathBuf>,
    /// The most model steps in one turn [default: 24]
    #[arg(long, global = true, env = "ADK_MAX_STEPS", value_name = "N")]
    pub(crate) max_steps: Option<NonZeroU32>,
    /// A SQLite file or a postgres:// URL [default: adk/sessions.sqlite3 in your data folder]
    #[arg(long, global = true, env = "ADK_DB", hide_env_values = true, value_name = "PATH_OR_URL")]
    pub(crate) db: Option<String>,
    /// The session, which is made if it is new [default: a fresh one]
    #[arg(long, global = true, env = "ADK_SESSION", value_name = "ID")]
    pub(crate) session: Option<String>,
    /// Use the latest session of the app and the user
    #[arg(long = "continue", short, global = true)]
    pub(crate) continues: bool,
    /// The session's application [default: the agent's name]
    #[arg(long, global = true, env = "ADK_APP")]
    pub(crate) app: Option<String>,
    /// The session's user [default: local]
    #[arg(long, global = true, env = "ADK_USER")]
    pub(crate) user: Option<String>,
    /// Where to save the files that a turn makes [default: adk/files/SESSION in your data folder]
    #[arg(long, global = true, env = "ADK_OUT", value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Let a saved file replace one of the same name, rather than get a number
    #[arg(long, global = true)]
    pub(crate) overwrite: bool,
    /// Print JSON, one object a line
    #[arg(long, global = true, env = "ADK_JSON", value_parser = FalseyValueParser::new())]
    pub(crate) json: bool,
    /// Say more about what happens; twice for debugging
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
}

pub(crate) fn apply(flags: &Flags, config: &mut Config) -> Result<(), Failure> {
    let Config { agent, code, .. } = config;
    agent.instruction = flags.instruction.clone().or(agent.instruction.take());
    agent.max_steps = flags.max_steps.or(agent.max_steps);
    if let Some(path) = &flags.schema {
        (agent.mode, agent.result_schema) = (Mode::Task, Some(schema(path)?));
    }
    code.executor = flags.executor.unwrap_or(code.executor);
    let mounts = mounts(&flags.mounts)?;
    if !mounts.is_empty() && matches!(code.executor, Executor::None | Executor::Remote) {
        return Err(Failure::usage("--mount needs the executor monty, cpython or bubblewrap"));
    }
    code.mounts.retain(|mount| mounts.iter().all(|given| given.path != mount.path));
    code.mounts.extend(mounts);
    Ok(())
}

pub(crate) fn schema(path: &Path) -> Result<Value, Failure> {
    let named = |failure: Failure| Failure::usage(format!("--schema: {}", failure.message));
    let schema: Value = file::load_json(&resolve(Path::new(""), path)).map_err(named)?;
    if !schema.is_object() {
        let why =
            format!("--schema: {path:?} must be a JSON Schema, such as {{\"type\": \"object\"}}");
        return Err(Failure::usage(why));
    }
    Ok(schema)
}

pub(crate) fn mounts(flags: &[String]) -> Result<Vec<Mount>, Failure> {
    let mut mounts: Vec<Mount> = Vec::new();
    for text in flags.iter().filter(|text| !text.is_empty()) {
        let refuse = |why: String| Failure::usage(format!("--mount {text}: {why}"));
        let new = mount(text).map_err(refuse)?;
        if mounts.iter().any(|other| other.path == new.path) {
            let why = format!("another folder is at {}; give this one as PATH:/PLACE", new.path);
            return Err(refuse(why));
        }
        mounts.push(new);
    }
    Ok(mounts)
}

/// Reads `PATH[:/PLACE][:rw]`.
fn mount(text: &str) -> Result<Mount, String> {
    let (text, is_writable) = match text.rsplit_once(':') {
        Some((rest, access @ ("rw" | "ro"))) => (rest, access == "rw"),
        _ => (text, false),
    };
    let is_drive = |host: &str| cfg!(windows) && host.len() == 1;
    let (host, place) = match text.rsplit_once(":/") {
        Some((host, place)) if !is_drive(host) => (host, Some(place)),
        _ => (text, None),
    };
    let written = resolve(Path::new(""), host);
    let host =
        written.canonicalize().map_err(|error| format!("cannot open the folder: {error}"))?;
    if !host.is_dir() {
        return Err("it is no folder; mount the one that it is in, or attach it with --file".into());
    }
    let name = written.file_name().or(host.file_name()).map(|name| name.to_string_lossy());
    let place = place.or(name.as_deref()).ok_or("it has no name; write PATH:/PLACE")?;
    let place = format!("/{}", place.trim_end_matches('/'));
    Ok(if is_writable { Mount::read_write(host, place) } else { Mount::read_only(host, place) })
}

/// Returns a path of the command line as it would be written in a file that lies anywhere.
pub(crate) fn absolute(path: impl AsRef<Path>) -> PathBuf {
    let path = resolve(Path::new(""), path);
    std::path::absolute(&path).unwrap_or(path)
}
