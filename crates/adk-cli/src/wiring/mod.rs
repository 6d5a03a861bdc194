//! Builds the store and the agent that the flags and the configuration describe.

mod agent;
mod choice;
mod code;
mod context;
#[cfg(feature = "embedded")]
mod embedded;
mod instruction;
mod mcp;
mod model;
mod openapi;
mod skills;
mod store;
mod supply;
mod team;
mod tool_names;
mod waiting;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use adk_core::SessionKey;
use adk_mcp::McpToolset;
use adk_runner::{Agent, Session};

pub(crate) use self::{
    choice::Choice,
    model::Models,
    store::{Store, is_a_file},
};
use crate::{
    config::{self, Config, Flags},
    failure::Failure,
};

/// The flags and the configuration file together.
pub(crate) struct Setup {
    pub(crate) flags: Flags,
    pub(crate) config: Config,
    /// The configuration file, if there is one.
    pub(crate) file: Option<PathBuf>,
    /// Where the file's relative paths start.
    folder: PathBuf,
    /// The model that a chat has changed to.
    pub(crate) switched: Option<Choice>,
    /// The MCP servers, which keep running when the agent is built again.
    servers: OnceLock<Vec<Arc<McpToolset>>>,
}

impl Setup {
    pub(crate) fn load(flags: &Flags) -> Result<Self, Failure> {
        let mut flags = flags.clone();
        // A variable that is set to nothing counts as unset.
        for flag in [&mut flags.base_url, &mut flags.model, &mut flags.db] {
            flag.take_if(|text| text.trim().is_empty());
        }
        // These are different: a default would quietly use another conversation.
        for (name, flag) in
            [("session", &flags.session), ("app", &flags.app), ("user", &flags.user)]
        {
            if flag.as_deref() == Some("") {
                let variable = name.to_uppercase();
                let why = format!("the {name} id is empty; check --{name} and ADK_{variable}");
                return Err(Failure::usage(why));
            }
        }
        let file = match &flags.config {
            Some(file) => Some(config::resolve(Path::new(""), file)),
            None => config::default_file().ok().filter(|file| file.symlink_metadata().is_ok()),
        };
        let mut config: Config = file.as_deref().map(config::load).transpose()?.unwrap_or_default();
        config::flags::apply(&flags, &mut config)?;
        let absolute = file.as_deref().and_then(|file| std::path::absolute(file).ok());
        let folder = absolute.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let named = config.agent.mcp_config.iter().map(|file| config::resolve(folder, file));
        let given = flags.mcp_config.iter().map(|file| config::resolve(Path::new(""), file));
        config::imported::add(&named.chain(given).collect::<Vec<_>>(), &mut config.mcp)?;
        Ok(Self {
            flags,
            config,
            file,
            folder: folder.into(),
            switched: None,
            servers: OnceLock::new(),
        })
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        config::resolve(&self.folder, path)
    }

    fn agent_name(&self) -> &str {
        self.config.agent.name.as_deref().unwrap_or("assistant")
    }

    /// Returns the key of the session `id` of the chosen app and user.
    pub(crate) fn key(&self, id: &str) -> SessionKey {
        let app = self.flags.app.as_deref().unwrap_or(self.agent_name());
        SessionKey::new(app, self.flags.user.as_deref().unwrap_or("local"), id)
    }

    /// Returns the session that `--session` names, or a fresh one.
    pub(crate) fn session(&self, agent: &Agent) -> Session {
        self.session_with(agent, &self.flags.session.clone().unwrap_or_else(fresh_id))
    }

    pub(crate) fn session_with(&self, agent: &Agent, id: &str) -> Session {
        let key = self.key(id);
        agent.session(key.id).app(key.app).user(key.user)
    }
}

pub(crate) fn fresh_id() -> String {
    adk_internal::random_id()[..12].to_owned()
}

/// Reads the secret in the variable that `key` names. A wrong value of `key` is never repeated,
/// because people paste the secret itself there.
pub(crate) fn secret(key: &str, variable: &str) -> Result<String, Failure> {
    let is_name = variable.len() <= 64
        && variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    match std::env::var(variable) {
        Ok(value) if !value.trim().is_empty() => Ok(value),
        _ if is_name => Err(Failure::usage(format!(
            "the variable {variable}, which {key} names, is not set; export it, or remove {key}"
        ))),
        _ => Err(Failure::usage(format!(
            "{key} must be the name of an environment variable that is set, not the secret itself"
        ))),
    }
}
