//! The table of one MCP server.

use std::{collections::BTreeMap, num::NonZeroU64, path::PathBuf};

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Mcp {
    pub(crate) command: Option<Vec<String>>,
    pub(crate) url: Option<String>,
    pub(crate) optional: Option<bool>,
    pub(crate) read_only: Vec<String>,
    pub(crate) idempotent: Vec<String>,
    pub(crate) approve: Vec<String>,
    pub(crate) approve_effects: Option<bool>,
    pub(crate) auto_approve: Vec<String>,
    pub(crate) trust_hints: bool,
    pub(crate) deferred: bool,
    pub(crate) only: Option<Vec<String>>,
    pub(crate) except: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) pass_env: Vec<String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) token_env: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) oauth: Option<OAuth>,
    pub(crate) timeout_ms: Option<NonZeroU64>,
    pub(crate) connect_timeout_ms: Option<NonZeroU64>,
    /// The names that came from another program's lists, where one that is out of date is no error.
    #[serde(skip)]
    pub(crate) imported_names: Vec<String>,
    /// Why an imported server cannot be used.
    #[serde(skip)]
    pub(crate) problem: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OAuth {
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret_env: Option<String>,
    #[serde(skip)]
    pub(crate) client_secret: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) callback_port: u16,
}

impl Mcp {
    pub(crate) fn is_optional(&self) -> bool {
        self.optional == Some(true)
    }
}
