//! The flags that stand for keys of `[agent]` and `[code]`.

use std::path::{Path, PathBuf};

use adk_core::code::Mount;
use serde_json::Value;

use super::{Config, Executor, Mode, file, resolve};
use crate::{args::Shared, failure::Failure};

pub(crate) fn apply(flags: &Shared, config: &mut Config) -> Result<(), Failure> {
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
