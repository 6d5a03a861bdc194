//! The settings of one server.

use std::{ffi::OsString, fmt, path::PathBuf, sync::Arc, time::Duration};

#[cfg(feature = "oauth")]
use crate::oauth::OAuth;
use crate::{
    child::Program,
    error::McpError,
    http::Endpoint,
    redact::Secrets,
    rules::Rules,
    server::{Route, Server},
    toolset::McpToolset,
};

const LONGEST_NAME: usize = 32;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

enum Target {
    Command(Vec<OsString>),
    Url(String),
}

/// Configures an [`McpToolset`]. Tools are named here as the server names them, without a prefix.
///
/// Naming a tool that the server does not offer makes listing fail, so that a misspelling cannot
/// drop a guard.
#[must_use]
pub struct McpToolsetBuilder {
    name: String,
    target: Target,
    rules: Rules,
    env: Vec<(String, OsString)>,
    passed: Vec<String>,
    cwd: Option<PathBuf>,
    token: Option<String>,
    headers: Vec<(String, String)>,
    #[cfg(feature = "oauth")]
    oauth: Option<OAuth>,
    timeout: Duration,
    connect_timeout: Duration,
}

impl McpToolset {
    /// Configures a server that runs as a child process. `command` is a program and its arguments,
    /// which no shell reads.
    pub fn stdio(
        name: impl Into<String>,
        command: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> McpToolsetBuilder {
        McpToolsetBuilder::new(
            name.into(),
            Target::Command(command.into_iter().map(Into::into).collect()),
        )
    }

    /// Configures a server that is reached over streamable HTTP, or else over HTTP+SSE.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> McpToolsetBuilder {
        McpToolsetBuilder::new(name.into(), Target::Url(url.into()))
    }
}

impl McpToolsetBuilder {
    fn new(name: String, target: Target) -> Self {
        Self {
            name,
            target,
            rules: Rules::default(),
            env: Vec::new(),
            passed: Vec::new(),
            cwd: None,
            token: None,
            headers: Vec::new(),
            #[cfg(feature = "oauth")]
            oauth: None,
            timeout: Duration::from_secs(120),
            connect_timeout: Duration::from_secs(60),
        }
    }

    /// Declares tools that change nothing. They may run in parallel, and again after a crash.
    pub fn read_only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.read_only.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Declares tools for which running twice with the same arguments is the same as running once.
    pub fn idempotent(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.idempotent.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Requires a person's approval for each call of these tools.
    pub fn needs_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.approve.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Requires approval for every tool that is not read-only, including any that appear later.
    pub fn effects_need_approval(mut self) -> Self {
        self.rules.approve_effects = true;
        self
    }

    /// Exempts these tools from [`effects_need_approval`](Self::effects_need_approval).
    pub fn auto_approve(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.auto_approve.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Lets the other lists name these tools, with only a warning if the server lacks them.
    #[doc(hidden)]
    pub fn may_lack(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.may_lack.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Offers these tools and no others.
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.only.get_or_insert_default().extend(tools.into_iter().map(Into::into));
        self
    }

    /// Hides these tools.
    pub fn except(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.except.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Leaves the tools out of requests, for the model to find with `search_tools`.
    pub fn deferred(mut self) -> Self {
        self.rules.deferred = true;
        self
    }

    /// Believes the server's `readOnlyHint` and `idempotentHint` for tools not declared here.
    pub fn trust_hints(mut self) -> Self {
        self.rules.trust_hints = true;
        self
    }

    /// Lets runs go on, with a warning, while the server cannot be started or reached.
    pub fn optional(mut self) -> Self {
        self.rules.optional = true;
        self
    }

    /// Sets a variable in the child's environment.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Passes these variables of the host on to the child. Each must be set.
    pub fn pass_env(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.passed.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the child's working directory, from which a relative path to its program also starts.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cwd = Some(directory.into());
        self
    }

    /// Sends this token with every HTTP request.
    pub fn bearer_token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Sends this header with every HTTP request. Its value is treated as a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends the token of a [login](McpToolset::login) once there is one, and renews it.
    #[cfg(feature = "oauth")]
    pub fn oauth(mut self, oauth: OAuth) -> Self {
        self.oauth = Some(oauth);
        self
    }

    /// Sets the deadline of one call. The default is 120 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets the deadline for connecting, and for a whole listing. The default is 60 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Checks the settings. The server is not started or contacted until its tools are listed.
    pub fn build(self) -> Result<McpToolset, McpError> {
        let secrets = Secrets::default();
        let route = self.check().and_then(|()| self.route(&secrets));
        let route = route.map_err(|problem| McpError::configuration(&self.name, problem))?;
        let Self { name, timeout, connect_timeout, .. } = self;
        let revision = Arc::default();
        let server = Server { name, route, secrets, timeout, connect_timeout, revision };
        #[cfg(feature = "oauth")]
        if let Some(oauth) = self.oauth {
            return McpToolset::with_login(server, self.rules, oauth);
        }
        Ok(McpToolset::new(server, self.rules))
    }

    fn check(&self) -> Result<(), String> {
        if !(1..=LONGEST_NAME).contains(&self.name.chars().count()) {
            return Err(format!("its name must have 1 to {LONGEST_NAME} characters"));
        }
        if [self.timeout, self.connect_timeout].iter().any(|t| t.is_zero() || *t > LONGEST_TIMEOUT)
        {
            return Err("a timeout must be more than zero and at most 7 days".into());
        }
        match self.rules.read_only.intersection(&self.rules.idempotent).next() {
            Some(tool) => Err(format!("{tool:?} is in both `read_only` and `idempotent`")),
            None => Ok(()),
        }
    }

    fn route(&self, secrets: &Secrets) -> Result<Route, String> {
        match &self.target {
            Target::Command(_) if self.token.is_some() || !self.headers.is_empty() => {
                Err("a bearer token or a header needs a URL, and this server is a command".into())
            }
            Target::Command(command) => {
                let mut env = Vec::new();
                for name in &self.passed {
                    let unset = || format!("the environment variable {name:?} is not set");
                    env.push((name.clone(), std::env::var_os(name).ok_or_else(unset)?));
                }
                env.extend(self.env.iter().cloned());
                env.iter().for_each(|(_, value)| secrets.add(&value.to_string_lossy()));
                Program::new(command, env, self.cwd.as_deref()).map(Route::Stdio)
            }
            Target::Url(_) if self.cwd.is_some() || self.env.len() + self.passed.len() > 0 => {
                Err("a directory or an environment needs a command, and this server is a URL"
                    .into())
            }
            Target::Url(url) => {
                Endpoint::new(url, self.token.as_deref(), &self.headers, secrets).map(Route::Http)
            }
        }
    }
}

impl fmt::Debug for McpToolsetBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpToolsetBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
