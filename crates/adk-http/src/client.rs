//! A client that sends each request once, and only where it was told to.

use std::{error::Error, net::IpAddr};

use reqwest::{Client, ClientBuilder, Url, header::HeaderValue, redirect::Policy};

/// How the kit names itself to a server.
pub const USER_AGENT: &str = concat!("adk/", env!("CARGO_PKG_VERSION"));

/// Starts a client for the one server at `url`. It neither retries nor follows redirects, and
/// reaches this machine without a proxy.
pub fn client_for(url: &Url) -> Result<ClientBuilder, String> {
    let loopback = is_loopback(url.host_str().unwrap_or_default());
    // Reading the system's certificates is slow and can fail, so a client that shakes hands with
    // neither its server nor a proxy does without.
    let is_secure = |name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:"));
    let proxies = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
    let client =
        start(url.scheme() == "https" || (!loopback && proxies.into_iter().any(is_secure)))?;
    Ok(if loopback { client.no_proxy() } else { client })
}

/// Starts a client for a caller that follows redirects to other hosts itself.
pub fn client_for_any_host() -> Result<ClientBuilder, String> {
    start(true)
}

#[cfg_attr(not(feature = "https"), allow(unused_variables))]
fn start(needs_certificates: bool) -> Result<ClientBuilder, String> {
    let client =
        Client::builder().retry(reqwest::retry::never()).referer(false).redirect(Policy::none());
    // Cargo turns a feature on for every client of the program, and only some want this one.
    let client = client.no_gzip();
    #[cfg(feature = "https")]
    let client =
        client.tls_backend_preconfigured(crate::tls::for_https(needs_certificates).map_err(
            |error| format!("cannot set up TLS ({error}); install the system's CA certificates"),
        )?);
    Ok(client)
}

/// Follows up to `most` redirects with status 307 or 308 within one origin. Any other origin would
/// be handed the headers and the body, and any other status would turn the request into a GET.
pub fn same_origin_redirects(most: usize) -> Policy {
    Policy::custom(move |attempt| {
        let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
        let follow = stays && keeps_body && attempt.previous().len() <= most;
        if follow { attempt.follow() } else { attempt.stop() }
    })
}

/// Tells whether a URL's host is this machine, which no proxy could reach for us.
pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// Makes a header's value that debug output leaves out, unless HTTP forbids a character in it.
pub fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Returns the innermost cause of a failure, which is the one that says what happened. The URL is
/// left out, since it may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
