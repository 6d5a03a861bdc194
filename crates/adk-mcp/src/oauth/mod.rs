//! Logging in to a server with OAuth. The protocol library discovers, registers and exchanges;
//! here are the browser's way back, the file of tokens, and the HTTP client.

mod account;
mod client;
mod file;
mod login;

use std::{fmt, path::PathBuf, sync::Arc};

pub(crate) use self::account::Account;
pub use self::login::Login;
use crate::{
    error::McpError,
    server::{Route, Server},
};

/// How to log in to a server, and where its tokens are kept.
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    folder: PathBuf,
    client_id: Option<String>,
    client_secret: Option<String>,
    scopes: Vec<String>,
    port: u16,
    advice: String,
}

impl OAuth {
    /// Keeps tokens in this folder, in one file for each URL, which only its owner can read.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            client_id: None,
            client_secret: None,
            scopes: Vec::new(),
            port: 0,
            advice: "it needs a login".into(),
        }
    }

    /// Logs in as a client that is registered already, or whose id is the `https` URL of its
    /// metadata. By default a new client is registered.
    pub fn client_id(mut self, id: impl Into<String>) -> Self {
        self.client_id = Some(id.into());
        self
    }

    /// Sets the secret of that client.
    pub fn client_secret(mut self, secret: impl Into<String>) -> Self {
        self.client_secret = Some(secret.into());
        self
    }

    /// Asks for these scopes, rather than for those that the server names.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Has the browser come back to `http://127.0.0.1:<port>/callback`. By default any port is used.
    pub fn callback_port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }

    /// Sets the words with which an error tells a person to log in.
    #[doc(hidden)]
    pub fn advice(mut self, advice: impl Into<String>) -> Self {
        self.advice = advice.into();
        self
    }

    /// Makes the server's requests carry the tokens of a login.
    pub(crate) fn attach(self, server: &mut Server) -> Result<Arc<Account>, McpError> {
        let wrong = |problem: &str| McpError::configuration(&server.name, problem);
        let Route::Http(endpoint) = &mut server.route else {
            return Err(wrong("a login needs a URL, and this server is a command"));
        };
        if endpoint.has_authorization() {
            return Err(wrong("it has both a login and a token of its own; keep one"));
        }
        let account = Account::new(self, &endpoint.url, &server.secrets);
        let account = Arc::new(account.map_err(|problem| wrong(&problem))?);
        endpoint.tokens = Some(account.clone());
        Ok(account)
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("folder", &self.folder).finish_non_exhaustive()
    }
}
