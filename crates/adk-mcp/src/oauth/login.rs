//! A login through the person's browser.

use std::{fmt, net::Ipv4Addr, sync::Arc, time::Duration};

use adk_internal::lock;
use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationRequest, AuthorizationSession, CredentialStore, InMemoryCredentialStore,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use super::{Account, client::check_secure, file::Saved};
use crate::error::McpError;

const PATIENCE: Duration = Duration::from_secs(10 * 60);
const LONGEST_REQUEST: u64 = 64 * 1024;

/// A login that waits for a person to visit its [address](Self::url).
pub struct Login {
    server: String,
    account: Arc<Account>,
    listener: TcpListener,
    session: AuthorizationSession,
    store: InMemoryCredentialStore,
    /// What is saved with the tokens.
    saved: Saved,
}

impl Login {
    pub(crate) async fn begin(server: &str, account: Arc<Account>) -> Result<Self, String> {
        let (settings, old) = (&account.settings, account.file.load()?);
        let explain = |error: AuthError| account.secrets.cause(&error);
        check_secure(&account.url)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, settings.port)).await;
        let listener = listener
            .map_err(|error| format!("cannot listen on port {}: {error}", settings.port))?;
        let address = listener.local_addr().map_err(|error| error.to_string())?;
        let callback = format!("http://{address}/callback");

        let challenge = lock(&account.challenge).clone().or(old.challenge);
        let store = InMemoryCredentialStore::new();
        let mut manager = account.discover(challenge.as_deref(), &store).await.map_err(explain)?;
        let mut scopes = settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            let granted = old.credentials["granted_scopes"].as_array().into_iter().flatten();
            scopes.extend(granted.filter_map(|scope| scope.as_str().map(String::from)));
            scopes.sort();
            scopes.dedup();
        }

        let mut saved = Saved { challenge, ..Saved::default() };
        let mut request = AuthorizationRequest::new(&callback).with_initial_scope_selection();
        (request.client_id, request.client_secret) =
            (settings.client_id.clone(), settings.client_secret.clone());
        if request.client_id.is_none() {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("adk", &callback, &scopes).await.map_err(|error| {
                format!("{}; if it has a login but takes no new clients, register one and give its id", explain(error))
            })?;
            saved.client_secret.clone_from(&client.client_secret);
            (request.client_id, request.client_secret) =
                (Some(client.client_id), client.client_secret);
        }
        let session = AuthorizationSession::new(manager, request.with_scopes(scopes)).await;
        let session = session.map_err(|(_, error)| explain(error))?;
        // The address is handed to a browser, which would open any kind of thing.
        check_secure(&Url::parse(&session.auth_url).map_err(|error| error.to_string())?)?;
        Ok(Self { server: server.into(), account, listener, session, store, saved })
    }

    /// Returns the address that the person opens in a browser on this machine.
    pub fn url(&self) -> &str {
        &self.session.auth_url
    }

    /// Waits up to ten minutes for the browser to come back, and saves the tokens.
    pub async fn finish(mut self) -> Result<(), McpError> {
        let result = match timeout(PATIENCE, self.callback()).await {
            Ok(Ok((browser, url))) => {
                let result = self.redeem(&url).await;
                let page = match result {
                    Ok(()) => "You are logged in, and can close this page.",
                    Err(_) => "The login failed. The program that began it says why.",
                };
                respond(browser, "200 OK", page).await;
                result
            }
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("the browser did not come back within ten minutes".into()),
        };
        result.map_err(|problem| {
            McpError::unavailable(&self.server, format!("cannot log in: {problem}"))
        })
    }

    /// Waits for the request that has this login's `state`. Browsers open spare connections and ask
    /// for icons, and any other page could send them here.
    async fn callback(&self) -> std::io::Result<(TcpStream, Url)> {
        let state = Url::parse(self.url()).ok().and_then(|url| parameter(&url, "state"));
        let mut requests = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => requests.push(read_request(accepted?.0)),
                Some(request) = requests.next() => match request {
                    Some((browser, url)) if parameter(&url, "state") == state => return Ok((browser, url)),
                    Some((browser, _)) => respond(browser, "404 Not Found", "This is no login of mine.").await,
                    None => {}
                },
            }
        }
    }

    async fn redeem(&mut self, callback: &Url) -> Result<(), String> {
        let account = &self.account;
        if let Some(error) = parameter(callback, "error") {
            let why = parameter(callback, "error_description").unwrap_or_default();
            return Err(account.secrets.line(&format!("it was refused: {error} {why}")));
        }
        let explain = |error: AuthError| account.secrets.cause(&error);
        self.session.handle_callback_url(callback.as_str()).await.map_err(explain)?;
        self.saved.credentials = serde_json::json!(self.store.load().await.map_err(explain)?);
        let _lock = account.file.lock().await?;
        account.file.save(&self.saved)
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

async fn read_request(mut browser: TcpStream) -> Option<(TcpStream, Url)> {
    let mut lines = BufReader::new((&mut browser).take(LONGEST_REQUEST)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = Url::parse("http://127.0.0.1").ok()?.join(first.split(' ').nth(1)?).ok()?;
    Some((browser, url))
}

async fn respond(mut browser: TcpStream, status: &str, page: &str) {
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close");
    let response = format!("{head}\r\ncontent-length: {}\r\n\r\n{page}", page.len());
    drop(browser.write_all(response.as_bytes()).await);
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("server", &self.server).finish_non_exhaustive()
    }
}
