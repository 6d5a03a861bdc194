//! Sends one HTTP request with the server's credentials, and says what a failure shows.

use std::sync::Arc;

use reqwest::{
    Client, Method, Response, StatusCode, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE},
};
use serde_json::Value;

use super::Endpoint;
use crate::wire::{self, Fault, LARGEST_MESSAGE};

/// The statuses with which a server, or a gateway before it, turns a request away unread. A 413 is
/// not one: gateways also send it for an answer that is too large.
const REFUSALS: [u16; 10] = [401, 402, 403, 406, 407, 411, 414, 415, 429, 431];

#[derive(Clone)]
pub(crate) struct Sender {
    pub(super) client: Client,
    pub(super) endpoint: Arc<Endpoint>,
}

/// Why a request has no successful response.
#[derive(thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(super) fault: Fault,
    pub(super) status: Option<StatusCode>,
    message: String,
    /// The JSON-RPC error in the response, if it has one and is not a refusal.
    error: Option<Value>,
}

impl std::fmt::Debug for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Failure").field("status", &self.status).finish_non_exhaustive()
    }
}

impl Failure {
    pub(super) fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, status: None, message: message.into(), error: None }
    }

    /// Returns the failure as the answer to a request.
    pub(super) fn answer(self, id: &Value) -> Value {
        let mut answer = self.fault.answer(id, &self.message);
        if let Some(error) = self.error {
            answer["error"] = error;
        }
        answer
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let fault = if error.is_connect() { Fault::Unsent } else { Fault::Broken };
        Self::new(fault, adk_http::cause(error))
    }
}

impl Sender {
    /// A request is sent again only after a 401, and only with a renewed token.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<String>,
    ) -> Result<Response, Failure> {
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert("accept", accepted);
        if body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let send = |token: Option<&str>| {
            let mut request = self.client.request(method.clone(), url.clone());
            request = request.headers(self.endpoint.headers.clone()).headers(headers.clone());
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            request.send()
        };

        let token = self.token(None).await?;
        let mut response = send(token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && token.is_some()
            && let Some(renewed) = self.token(token.as_deref()).await?
        {
            response = send(Some(&renewed)).await?;
        }
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.failure(response).await)
        }
    }

    async fn token(&self, refused: Option<&str>) -> Result<Option<String>, Failure> {
        let Some(tokens) = &self.endpoint.tokens else { return Ok(None) };
        tokens.token(refused).await.map_err(|why| Failure::new(Fault::Refused, why))
    }

    async fn failure(&self, mut response: Response) -> Failure {
        let status = response.status();
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (wait, challenge) = (header(RETRY_AFTER), header(WWW_AUTHENTICATE));
        let is_page = header(CONTENT_TYPE).is_some_and(|kind| kind.contains("html"));
        let mut body = Vec::new();
        drop(adk_http::read_body(&mut response, &mut body, LARGEST_MESSAGE).await);
        let body = String::from_utf8_lossy(&body);
        let error = wire::find(&body).pop().map(|mut answer| answer["error"].take());
        let error = error.filter(|error| !error.is_null());

        let mut message = format!("HTTP {status}");
        if status == StatusCode::UNAUTHORIZED
            || (status == StatusCode::FORBIDDEN && challenge.is_some())
        {
            let advice = match &self.endpoint.tokens {
                Some(tokens) => tokens.challenged(challenge.as_deref()).await,
                None => "check the bearer token".into(),
            };
            message += &format!("; {advice}");
        }
        if let Some(wait) = wait {
            let unit = if wait.parse::<u64>().is_ok() { " seconds" } else { "" };
            message += &format!("; try again after {wait}{unit}");
        }
        let words = error.as_ref().and_then(|error| error["message"].as_str()).unwrap_or(&body);
        if !is_page && !words.trim().is_empty() {
            message += &format!("; it said: {}", words.trim());
        }

        let fault = match status.as_u16() {
            refusal if REFUSALS.contains(&refusal) => Fault::Refused,
            400 | 404 | 405 => Fault::NoEndpoint,
            _ => Fault::Broken,
        };
        let error = error.filter(|_| fault != Fault::Refused);
        Failure { fault, status: Some(status), message, error }
    }
}
