//! Builds the toolsets of MCP servers.

use std::{sync::Arc, time::Duration};

use adk_core::{Tool, tool::wire_name};
use adk_mcp::{McpToolset, OAuth};

use super::{Setup, secret};
use crate::{
    config::{self, Mcp},
    failure::Failure,
};

impl Setup {
    /// Builds every server, except an optional one whose settings cannot be used.
    pub(super) fn mcp_servers(&self) -> Result<Vec<Arc<McpToolset>>, Failure> {
        if let Some(servers) = self.servers.get() {
            return Ok(servers.clone());
        }
        let mut servers = Vec::new();
        for (name, config) in &self.config.mcp {
            match self.build_mcp(name, config, config.is_optional()) {
                Err(failure) if config.is_optional() => {
                    tracing::warn!("going on without `{name}`: {}", failure.message);
                }
                built => servers.push(Arc::new(built?)),
            }
        }
        Ok(self.servers.get_or_init(|| servers).clone())
    }

    /// Builds a server that reports its failures, whether or not it is optional.
    pub(crate) fn mcp(&self, name: &str, config: &Mcp) -> Result<McpToolset, Failure> {
        self.build_mcp(name, config, false)
    }

    /// Tells whether a tool's name is one of an optional server that has listed nothing.
    pub(super) fn is_absent(&self, tool: &str, listed: &[Arc<dyn Tool>]) -> bool {
        let optional = self.config.mcp.iter().filter(|(_, config)| config.is_optional());
        optional.map(|(name, _)| wire_name(&format!("{name}_")).into_owned()).any(|prefix| {
            tool.starts_with(&prefix)
                && !listed.iter().any(|it| it.spec().name.starts_with(&prefix))
        })
    }

    fn build_mcp(
        &self,
        name: &str,
        config: &Mcp,
        is_optional: bool,
    ) -> Result<McpToolset, Failure> {
        if let Some(problem) = &config.problem {
            return Err(Failure::usage(problem));
        }
        let mut server = match (&config.command, &config.url) {
            (Some(command), None) => {
                // The child starts in the file's folder, so only `~` and its own path need help.
                let words = command.iter().enumerate().map(|(index, word)| {
                    let is_path = word.starts_with("~/") || (index == 0 && word.contains('/'));
                    if is_path { self.path(word).into_os_string() } else { word.into() }
                });
                let folder = self.path(config.cwd.as_deref().unwrap_or(".".as_ref()));
                McpToolset::stdio(name, words).cwd(folder)
            }
            (None, Some(url)) if config.cwd.is_none() => McpToolset::http(name, url),
            _ => {
                let why = "needs either `command` (with `cwd`, if you like) or `url`, unless \
                           --mcp-config has a server of that name";
                return Err(Failure::usage(format!("[mcp.{name}] {why}")));
            }
        };
        server = server
            .read_only(&config.read_only)
            .idempotent(&config.idempotent)
            .needs_approval(&config.approve)
            .auto_approve(&config.auto_approve)
            .except(&config.except)
            .may_lack(&config.imported_names)
            .pass_env(&config.pass_env);
        for (name, value) in &config.env {
            server = server.env(name, value);
        }
        for (name, value) in &config.headers {
            server = server.header(name, value);
        }
        if is_optional {
            server = server.optional();
        }
        if config.approve_effects == Some(true) {
            server = server.effects_need_approval();
        }
        if config.trust_hints {
            server = server.trust_hints();
        }
        if config.deferred {
            server = server.deferred();
        }
        if let Some(only) = &config.only {
            server = server.only(only);
        }
        if let Some(variable) = &config.token_env {
            server = server.bearer_token(secret(&format!("mcp.{name}.token_env"), variable)?);
        }
        if let Some(oauth) = oauth(name, config)? {
            server = server.oauth(oauth);
        }
        if let Some(ms) = config.timeout_ms {
            server = server.timeout(Duration::from_millis(ms.get()));
        }
        if let Some(ms) = config.connect_timeout_ms {
            server = server.connect_timeout(Duration::from_millis(ms.get()));
        }
        Ok(server.build()?)
    }
}

/// Any server at a URL may ask for a login, unless it is given a token.
fn oauth(name: &str, config: &Mcp) -> Result<Option<OAuth>, Failure> {
    let has_token = config.token_env.is_some()
        || config.headers.keys().any(|header| header.eq_ignore_ascii_case("authorization"));
    let folder = config::data_folder();
    if config.oauth.is_none() && (config.url.is_none() || has_token || folder.is_err()) {
        return Ok(None);
    }
    let settings = config.oauth.clone().unwrap_or_default();
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c));
    let word = if is_plain { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) };
    let mut oauth = OAuth::new(folder?.join("mcp-logins"))
        .scopes(settings.scopes)
        .callback_port(settings.callback_port)
        .advice(format!("run `adk mcp login {word}`"));
    if let Some(id) = settings.client_id {
        oauth = oauth.client_id(id);
    }
    let key = format!("mcp.{name}.oauth.client_secret_env");
    let named = settings.client_secret_env.map(|variable| secret(&key, &variable)).transpose()?;
    if let Some(secret) = named.or(settings.client_secret) {
        oauth = oauth.client_secret(secret);
    }
    Ok(Some(oauth))
}
