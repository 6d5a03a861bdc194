//! The HTTP requests of OAuth. A server names their addresses, so those are checked.

use std::{net::SocketAddr, time::Duration};

use reqwest::Url;
use rmcp::transport::{
    OAuthAddressPolicy,
    auth::{
        OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture, OAuthHttpRedirectPolicy,
        OAuthHttpRequest,
    },
};

const LARGEST_RESPONSE: usize = 1024 * 1024;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Client {
    pub(super) server: Url,
}

/// Fails for an address at which others could read a token or a password.
pub(super) fn check_secure(url: &Url) -> Result<(), String> {
    let is_local = adk_http::is_loopback(url.host_str().unwrap_or_default());
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_local => Ok(()),
        scheme => Err(format!("a login needs https, and an address begins with {scheme}:")),
    }
}

impl Client {
    async fn send(
        &self,
        request: OAuthHttpRequest,
    ) -> Result<http::Response<Vec<u8>>, OAuthHttpClientError> {
        let follows = request.redirect_policy == OAuthHttpRedirectPolicy::Follow;
        let request = reqwest::Request::try_from(request.request)?;
        let url = request.url();
        check_secure(url)?;
        let mut client =
            adk_http::client_for(url)?.user_agent(adk_http::USER_AGENT).timeout(TIMEOUT);
        if follows {
            client = client.redirect(adk_http::same_origin_redirects(3));
        }
        if url.host() != self.server.host() {
            let addresses = self.allowed_addresses(url).await?;
            // A name that only a proxy can look up has no addresses here.
            if let Some(name) = url.domain().filter(|_| !addresses.is_empty()) {
                client = client.resolve_to_addrs(name, &addresses);
            }
        }

        let mut response = client.build()?.execute(request).await.map_err(adk_http::cause)?;
        let mut whole = http::Response::new(Vec::new());
        (*whole.status_mut(), *whole.headers_mut()) =
            (response.status(), response.headers().clone());
        if !adk_http::read_body(&mut response, whole.body_mut(), LARGEST_RESPONSE).await? {
            return Err(format!("its answer has more than {LARGEST_RESPONSE} bytes").into());
        }
        Ok(whole)
    }

    /// A server on the internet must not send us to this machine, or into its network.
    async fn allowed_addresses(&self, url: &Url) -> Result<Vec<SocketAddr>, String> {
        let policy = OAuthAddressPolicy::new(&self.server);
        let mut addresses = Vec::new();
        if let Some(name) = url.domain() {
            let port = url.port_or_known_default().unwrap_or_default();
            addresses.extend(tokio::net::lookup_host((name, port)).await.into_iter().flatten());
        }
        if policy.allows_url(url) && addresses.iter().all(|it| policy.allows_resolved_ip(it.ip())) {
            return Ok(addresses);
        }
        Err(format!(
            "{} is a private address, which a login may not use",
            url.host_str().unwrap_or_default()
        ))
    }
}

impl OAuthHttpClient for Client {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(self.send(request))
    }
}
