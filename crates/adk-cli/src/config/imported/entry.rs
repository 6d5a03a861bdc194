//! One server of another program's file, as a table of ours. Keys that we have no use for are
//! passed over, since each program has its own.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::Value;

use super::Variables;
use crate::config::{Mcp, file, mcp::OAuth, resolve};

const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

/// What `npx` and `uvx` need to fetch a server from behind a proxy. The editors pass on every
/// variable, so their files do not name these.
const NETWORK: [&str; 10] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
];

pub(super) fn is_server(entry: &Value) -> bool {
    URL_KEYS.iter().chain(&["command"]).any(|key| entry.get(key).is_some())
}

pub(super) fn is_disabled(entry: &Value) -> bool {
    entry["disabled"] == true || entry["enabled"] == false
}

/// Completes `table`, which has what the user's own file says about this server.
pub(super) fn read(entry: &Value, variables: &Variables<'_>, mut table: Mcp) -> Mcp {
    table.optional.get_or_insert(true);
    table.approve_effects.get_or_insert(entry["trust"] != true);
    table.problem = Entry { fields: entry, variables }.fill(&mut table).err();
    table
}

struct Entry<'a> {
    fields: &'a Value,
    variables: &'a Variables<'a>,
}

impl Entry<'_> {
    fn fill(&self, table: &mut Mcp) -> Result<(), String> {
        let hidden = self.list(&["disabledTools", "excludeTools"])?;
        table.imported_names.extend(hidden.iter().cloned());
        table.except.extend(hidden);
        if table.only.is_none() && !self.fields["includeTools"].is_null() {
            let offered = self.list(&["includeTools"])?;
            table.imported_names.extend(offered.iter().cloned());
            table.only = Some(offered);
        }
        table.auto_approve.extend(self.list(&["autoApprove", "alwaysAllow"])?);

        match (self.list(&["command"])?, self.text(&URL_KEYS)?) {
            (command, _) if command.first().is_some_and(|it| !it.is_empty()) => {
                self.child(command, table)
            }
            (_, Some(url)) => self.remote(url, table),
            _ => Err("it has neither a \"command\" nor a \"url\"".into()),
        }
    }

    fn child(&self, mut command: Vec<String>, table: &mut Mcp) -> Result<(), String> {
        let folder = self.path(&self.text(&["cwd"])?.unwrap_or_default());
        command.iter_mut().take(1).for_each(|program| *program = program.trim().into());
        // Cursor takes a whole command line as the program.
        if let [line] = &command[..]
            && !resolve(&folder, line).exists()
            && line.contains(' ')
        {
            command = line.split_whitespace().map(Into::into).collect();
        }
        if let Some(program) = command.first_mut().filter(|program| program.contains('/')) {
            *program = resolve(&folder, &program).to_string_lossy().into();
        }
        table.cwd.get_or_insert(folder);

        let mut env = match self.text(&["envFile"])? {
            Some(path) => env_file(&file::read(&self.path(&path)).map_err(|it| it.message)?),
            None => BTreeMap::new(),
        };
        env.append(&mut self.map("env")?);
        env.append(&mut table.env);
        // Files for `mcp-remote` name a variable in an argument, and set it in `env`.
        let variables = &self.variables.with_own(env.clone());
        command.extend(Entry { variables, ..*self }.list(&["args"])?);
        (table.command, table.env) = (Some(command), env);
        let set = NETWORK.into_iter().filter(|name| std::env::var_os(name).is_some());
        table.pass_env.extend(set.map(String::from));
        Ok(())
    }

    fn remote(&self, url: String, table: &mut Mcp) -> Result<(), String> {
        let mut headers = self.map("headers")?;
        headers.append(&mut table.headers);
        (table.url, table.headers) = (Some(url), headers);

        let login = ["oauth", "auth"].iter().map(|key| &self.fields[key]).find(|it| it.is_object());
        if let (Some(fields), None) = (login, &table.oauth) {
            let login = Entry { fields, ..*self };
            let port = login.text(&["callbackPort"])?.map_or(Ok(0), |port| port.parse());
            table.oauth = Some(OAuth {
                client_id: login.text(&["clientId", "CLIENT_ID"])?,
                client_secret: login.text(&["clientSecret", "CLIENT_SECRET"])?,
                client_secret_env: None,
                scopes: login.list(&["scopes"])?,
                callback_port: port.map_err(|_| "its \"callbackPort\" is not a port")?,
            });
        }
        Ok(())
    }

    fn path(&self, path: &str) -> PathBuf {
        resolve(&self.variables.workspace, path)
    }

    fn word(&self, key: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self.variables.expand(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("its {key:?} has something other than text")),
        }
    }

    fn text(&self, keys: &[&str]) -> Result<Option<String>, String> {
        let key = keys.iter().find(|key| !self.fields[key].is_null());
        key.map(|key| self.word(key, &self.fields[key])).transpose()
    }

    fn list(&self, keys: &[&str]) -> Result<Vec<String>, String> {
        let mut words = Vec::new();
        for key in keys {
            let value = &self.fields[key];
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                words.extend((!item.is_null()).then(|| self.word(key, item)).transpose()?);
            }
        }
        Ok(words)
    }

    fn map(&self, key: &str) -> Result<BTreeMap<String, String>, String> {
        match &self.fields[key] {
            Value::Null => Ok(BTreeMap::new()),
            Value::Object(pairs) => {
                let set = pairs.iter().filter(|(_, value)| !value.is_null());
                set.map(|(name, value)| Ok((name.clone(), self.word(key, value)?))).collect()
            }
            _ => Err(format!("its {key:?} is not an object")),
        }
    }
}

/// Reads lines of `NAME=value`, with comments and `export`. A value in quotes may have several
/// lines, and a `$` is only itself.
fn env_file(mut rest: &str) -> BTreeMap<String, String> {
    let mut pairs = BTreeMap::new();
    while !rest.is_empty() {
        let (line, mut next) = rest.split_once('\n').unwrap_or((rest, ""));
        if let Some((name, bare)) = line.split_once('=')
            && !name.trim_start().starts_with('#')
        {
            let from_value = &rest[line.len() - bare.trim_start().len()..];
            let value = match quoted(from_value) {
                Some((value, after)) => {
                    next = after.split_once('\n').map_or("", |(_comment, next)| next);
                    value
                }
                None => bare.split(" #").next().unwrap_or_default().trim().into(),
            };
            pairs.insert(name.trim().trim_start_matches("export ").trim().into(), value);
        }
        rest = next;
    }
    pairs
}

/// Returns the value in quotes that a text begins with, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mark = text.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    let inside = &text[1..];
    let ends_the_value = |end: &usize| {
        let after = inside[end + 1..].trim_start_matches([' ', '\t']);
        after.is_empty() || after.starts_with(['#', '\n'])
    };
    let end = inside.match_indices(mark).map(|(at, _)| at).find(ends_the_value)?;
    let value = &inside[..end];
    let value = if mark == '"' { value.replace(r"\n", "\n") } else { value.into() };
    Some((value, &inside[end + 1..]))
}
