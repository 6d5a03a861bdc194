//! The tokens of one server, and their renewal.

use std::sync::{Arc, Mutex};

use adk_internal::{lock, now_ms};
use async_trait::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
    StoredCredentials,
};

use super::{
    OAuth,
    client::Client,
    file::{Saved, TokenFile},
};
use crate::{http::Tokens, redact::Secrets};

/// A token is renewed this many seconds before it expires, or half way if it lasts less.
const MARGIN: u64 = 30;

/// The file is read for each request, so a login or a logout in another process counts at once.
#[derive(Clone)]
pub(crate) struct Account {
    pub(super) settings: OAuth,
    pub(super) url: Url,
    pub(super) file: Arc<TokenFile>,
    pub(super) secrets: Secrets,
    /// What the server said when it last refused this process.
    pub(super) challenge: Arc<Mutex<Option<String>>>,
}

impl Account {
    pub(crate) fn new(settings: OAuth, url: &Url, secrets: &Secrets) -> Result<Self, String> {
        if let Some(secret) = &settings.client_secret {
            settings.client_id.as_ref().ok_or("a client's secret needs the client's id")?;
            secrets.add(secret);
        }
        let file = Arc::new(TokenFile::new(&settings.folder, url));
        Ok(Self {
            settings,
            url: url.clone(),
            file,
            secrets: secrets.clone(),
            challenge: Arc::default(),
        })
    }

    /// Deletes the tokens, and tells whether there were any.
    pub(crate) fn forget(&self) -> Result<bool, String> {
        self.file.remove()
    }

    /// Finds the server's issuer. The tokens that the library gets there go to `store`.
    pub(super) async fn discover(
        &self,
        challenge: Option<&str>,
        store: &InMemoryCredentialStore,
    ) -> Result<AuthorizationManager, AuthError> {
        let client = Arc::new(Client { server: self.url.clone() });
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(self.url.clone(), client).await?;
        manager.set_credential_store(store.clone());
        let found = manager.resolve_metadata_from_challenge(challenge).await?;
        manager.set_metadata(found.metadata);
        Ok(manager)
    }

    fn access_token(&self, saved: &Saved) -> Option<String> {
        let tokens = &saved.credentials["token_response"];
        let all = [
            tokens["access_token"].as_str(),
            tokens["refresh_token"].as_str(),
            saved.client_secret.as_deref(),
        ];
        all.into_iter().flatten().for_each(|secret| self.secrets.add(secret));
        all[0].map(String::from)
    }

    /// Returns a token in place of `old`, or nothing if it takes a new login.
    async fn renew(self, old: String) -> Result<Option<String>, String> {
        let _lock = self.file.lock().await?;
        let mut saved = self.file.load()?;
        let current = self.access_token(&saved);
        if current.as_ref() != Some(&old) {
            return Ok(current);
        }
        if !saved.credentials["token_response"]["refresh_token"].is_string() {
            return Ok(None);
        }
        let Ok(credentials) = serde_json::from_value(saved.credentials.clone()) else {
            return Ok(None);
        };
        match self.refresh(credentials, &saved).await {
            Ok(renewed) => saved.credentials = serde_json::json!(renewed),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                saved.credentials["token_response"].take();
            }
            Err(error) => {
                let (cause, advice) = (self.secrets.cause(&error), &self.settings.advice);
                return Err(format!(
                    "its login cannot be renewed ({cause}); if this lasts, {advice}"
                ));
            }
        }
        self.file.save(&saved)?;
        Ok(self.access_token(&saved))
    }

    async fn refresh(
        &self,
        credentials: StoredCredentials,
        saved: &Saved,
    ) -> Result<Option<StoredCredentials>, AuthError> {
        let store = InMemoryCredentialStore::new();
        let mut manager = self.discover(saved.challenge.as_deref(), &store).await?;
        let mut client = OAuthClientConfig::new(&credentials.client_id, self.url.as_str());
        client.client_secret = saved.client_secret.clone().or(self.settings.client_secret.clone());
        manager.configure_client(client)?;
        store.save(credentials).await?;
        manager.refresh_token().await?;
        store.load().await
    }
}

fn is_due(saved: &Saved) -> bool {
    let received = saved.credentials["token_received_at"].as_u64();
    let lifetime = saved.credentials["token_response"]["expires_in"].as_u64();
    received.zip(lifetime).is_some_and(|(received, lifetime)| {
        received.saturating_add(lifetime - MARGIN.min(lifetime / 2)) <= now_ms() / 1000
    })
}

#[async_trait]
impl Tokens for Account {
    async fn token(&self, refused: Option<&str>) -> Result<Option<String>, String> {
        let saved = self.file.load()?;
        let Some(token) = self.access_token(&saved) else { return Ok(None) };
        let is_refused = refused == Some(&token);
        if !is_refused && !is_due(&saved) {
            return Ok(Some(token));
        }
        // A renewal that is dropped half way would lose the only refresh token that still works.
        let renewed = tokio::spawn(self.clone().renew(token.clone())).await;
        match renewed.map_err(|error| error.to_string())? {
            Ok(None) | Err(_) if !is_refused => Ok(Some(token)),
            renewed => renewed,
        }
    }

    async fn challenged(&self, challenge: Option<&str>) -> String {
        *lock(&self.challenge) = challenge.map(String::from);
        // One tool may want a scope that a login, which calls no tool, would never hear of.
        if challenge.is_some_and(|challenge| challenge.contains("scope="))
            && self.file.load().is_ok_and(|saved| !saved.credentials.is_null())
            && let Ok(_lock) = self.file.lock().await
            && let Ok(saved) = self.file.load()
        {
            drop(self.file.save(&Saved { challenge: challenge.map(String::from), ..saved }));
        }
        self.settings.advice.clone()
    }
}
