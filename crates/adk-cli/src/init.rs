//! `adk init`: writes the commented configuration file, with the flags that it is given.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{
    advice::name_of,
    config::{self, Flags, flags::absolute},
    failure::{Exit, Failure},
    show::{style::Tone, terminal},
    wiring::is_a_file,
};

/// The flags that no key stands for.
const WITHOUT_A_KEY: [&str; 5] = ["session", "user", "out", "overwrite", "json"];

/// Writes the file, unless there is one. Only a flag that `is_typed` is kept, and no variable.
pub(crate) fn write(
    file: Option<PathBuf>,
    flags: &Flags,
    is_typed: impl Fn(&str) -> bool,
) -> Result<Exit, Failure> {
    let file = file.or(flags.config.clone());
    let path =
        file.map_or_else(config::default_file, |it| Ok(config::resolve(Path::new(""), it)))?;
    let mut lines: Vec<_> = include_str!("config/starter.toml").lines().map(String::from).collect();
    let mut kept = Vec::new();
    for (key, value) in settings(flags, &is_typed)? {
        let value = toml::Value::try_from(value).map_err(|_| {
            Failure::usage(format!("{key} cannot be written, because TOML has no null"))
        })?;
        set(&mut lines, key, &value);
        kept.push(key);
    }
    let has_url = kept.contains(&"model.base_url") || kept.contains(&"session.store");
    match create(&path, &(lines.join("\n") + "\n"), has_url) {
        Ok(()) if kept.is_empty() => {
            terminal::note(Tone::Plain, &format!("Wrote {}", path.display()))
        }
        Ok(()) => {
            terminal::note(
                Tone::Plain,
                &format!("Wrote {}, with {}", path.display(), kept.join(", ")),
            );
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.exists() => {
            let why = format!("{path:?} exists, and was left as it is; name another file");
            return Err(Failure::usage(why));
        }
        Err(error) => return Err(Failure::failed(format!("cannot write {path:?}: {error}"))),
    }
    for flag in WITHOUT_A_KEY.into_iter().filter(|flag| is_typed(flag)) {
        terminal::note(Tone::Warning, &format!("warning: --{flag} has no key, so it is not kept"));
    }
    if config::default_file().is_ok_and(|default| default != path) {
        terminal::note(Tone::Quiet, "adk reads it when you name it with --config.");
    }
    Ok(Exit::Completed)
}

/// Returns each key that a typed flag stands for, with its value.
fn settings(
    flags: &Flags,
    is_typed: impl Fn(&str) -> bool,
) -> Result<Vec<(&'static str, Value)>, Failure> {
    let path = |path: &Path| absolute(path).to_string_lossy().into_owned();
    let servers: Vec<_> = flags.mcp_config.iter().map(|file| path(file)).collect();
    let store =
        flags.db.as_ref().map(|db| if is_a_file(db) { path(db.as_ref()) } else { db.clone() });
    let schema = flags.schema.as_deref().filter(|_| is_typed("schema"));
    let mounts = config::flags::mounts(if is_typed("mounts") { &flags.mounts } else { &[] })?;
    let all = [
        ("app", "agent.name", json!(flags.app)),
        ("instruction", "agent.instruction", json!(flags.instruction)),
        (
            "instruction_file",
            "agent.instruction_file",
            json!(flags.instruction_file.as_deref().map(path)),
        ),
        ("mcp_config", "agent.mcp_config", json!(servers)),
        ("schema", "agent.mode", json!("task")),
        ("schema", "agent.result_schema", json!(schema.map(config::flags::schema).transpose()?)),
        ("max_steps", "agent.max_steps", json!(flags.max_steps)),
        ("client", "model.client", json!(flags.client.map(name_of))),
        ("base_url", "model.base_url", json!(flags.base_url)),
        ("model", "model.name", json!(flags.model)),
        ("temperature", "model.temperature", json!(flags.temperature)),
        ("db", "session.store", json!(store)),
        ("executor", "code.executor", json!(flags.executor.map(name_of))),
        ("mounts", "code.mounts", serde_json::to_value(mounts).map_err(Failure::usage)?),
    ];
    let typed = all.into_iter().filter(|(flag, ..)| is_typed(flag));
    Ok(typed.map(|(_, key, value)| (key, value)).collect())
}

/// Puts a setting in the place of its example, and keeps the example's remark.
fn set(lines: &mut [String], key: &str, value: &toml::Value) {
    let (table, name) = key.split_once('.').unwrap_or_default();
    let (heading, example) = (format!("[{table}]"), format!("# {name} = "));
    let mut in_table = lines.iter_mut().skip_while(|line| **line != heading);
    if let Some(line) = in_table.find(|line| line.starts_with(&example)) {
        let remark = line.find("  # ").map_or("", |start| &line[start..]);
        *line = format!("{name} = {value}{remark}");
    }
}

/// A URL may have a password, so only the owner may read a file that has one.
fn create(path: &Path, text: &str, has_url: bool) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if has_url { 0o600 } else { 0o666 });
    options.write(true).create_new(true).open(path)?.write_all(text.as_bytes())
}
