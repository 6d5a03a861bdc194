//! The `${…}` placeholders of other programs' files.

use std::{collections::BTreeMap, env, path::PathBuf};

use serde_json::Value;

pub(super) struct Variables<'a> {
    pub(super) workspace: PathBuf,
    /// What VS Code would ask a person for.
    inputs: &'a [Value],
    /// The server's own variables, which come before those of this process.
    own: BTreeMap<String, String>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(workspace: PathBuf, file: &'a Value) -> Self {
        let inputs = file["inputs"].as_array().or(file["mcp"]["inputs"].as_array());
        Self { workspace, inputs: inputs.map_or(&[], Vec::as_slice), own: BTreeMap::new() }
    }

    pub(super) fn with_own(&self, own: BTreeMap<String, String>) -> Self {
        Self { workspace: self.workspace.clone(), inputs: self.inputs, own }
    }

    /// What a placeholder stands for is not searched for further ones.
    pub(super) fn expand(&self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = rest.split_once('}')
        {
            expanded += before;
            expanded += &self.value(inside)?;
            text = after;
        }
        Ok(expanded + text)
    }

    fn value(&self, inside: &str) -> Result<String, String> {
        let shown =
            |path: Option<&std::ffi::OsStr>| path.unwrap_or_default().to_string_lossy().into();
        match inside {
            "workspaceFolder" | "workspaceRoot" => {
                return Ok(shown(Some(self.workspace.as_os_str())));
            }
            "workspaceFolderBasename" => return Ok(shown(self.workspace.file_name())),
            "userHome" => return Ok(shown(env::home_dir().as_deref().map(AsRef::as_ref))),
            "pathSeparator" | "/" => return Ok(std::path::MAIN_SEPARATOR.into()),
            _ => {}
        }
        if let Some(id) = inside.strip_prefix("input:") {
            let name = id.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let input = self.inputs.iter().find(|input| input["id"] == id);
            return variable(
                &format!("ADK_INPUT_{name}"),
                input.and_then(|it| it["default"].as_str()),
            );
        }
        if let Some(value) = self.own.get(inside) {
            return Ok(value.clone());
        }
        let name = inside.strip_prefix("env:").unwrap_or(inside);
        let (name, default) = name.split_once(":-").map_or((name, None), |(n, d)| (n, Some(d)));
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // Anything else is meant for the server, or for a shell that starts it.
        if is_name { variable(name, default) } else { Ok(format!("${{{inside}}}")) }
    }
}

fn variable(name: &str, default: Option<&str>) -> Result<String, String> {
    let value = env::var(name).ok().filter(|value| !value.is_empty() || default.is_none());
    value.or(default.map(Into::into)).ok_or_else(|| format!("the variable {name} is not set"))
}
