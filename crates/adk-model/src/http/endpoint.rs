//! A base URL, split into what may be shown and what may not.

use std::fmt;

use percent_encoding::percent_decode_str;
use reqwest::Url;

/// It displays without its credentials and query.
pub(crate) struct Endpoint {
    /// It has no credentials and no trailing slash.
    url: Url,
    /// The user and the password.
    pub(super) login: Option<(String, String)>,
}

impl Endpoint {
    /// An error never repeats `text`, since a URL that cannot be parsed cannot be redacted.
    pub(crate) fn parse(text: &str, base_path: impl Fn(&str) -> String) -> Result<Self, String> {
        const EXAMPLE: &str = "write it like http://127.0.0.1:8080/v1";
        let text = text.trim();
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(format!("the base URL does not start with http:// or https://; {EXAMPLE}"));
        }
        let mut url = Url::parse(text)
            .map_err(|error| format!("the base URL is not valid ({error}); {EXAMPLE}"))?;
        if cfg!(not(feature = "tls")) && url.scheme() == "https" {
            return Err("this build cannot reach https:// URLs; enable its `tls` feature".into());
        }
        // An unescaped separator ends the host early, and the password would show as the address.
        let bare = url.username().is_empty() && url.password().is_none();
        let has_at = |part: &str| part.match_indices('@').any(|(at, _)| !part[..at].ends_with('/'));
        if bare && url.port().is_some() && has_at(text) {
            return Err("the base URL has an @ after its host; percent-encode it, \
                        and any /, ? or # in a password"
                .into());
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!bare).then(|| (decode(url.username()), decode(url.password().unwrap_or(""))));
        // These fail only for a URL without a host, which an HTTP URL always has.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        url.set_path(&base_path(url.path().trim_end_matches('/')));
        Ok(Self { url, login })
    }

    /// Returns the URL of `path` under the base.
    pub(crate) fn api(&self, path: &str) -> Url {
        self.at(self.path(), path)
    }

    /// Returns the URL of `path` beside `/v1`, where servers keep their own endpoints.
    pub(crate) fn root(&self, path: &str) -> Url {
        self.at(self.path().strip_suffix("/v1").unwrap_or(self.path()), path)
    }

    /// Returns the URL of a model's own entry, with `method` appended.
    pub(crate) fn model(&self, model: &str, method: &str) -> Url {
        let mut url = self.api("models");
        if let Ok(mut path) = url.path_segments_mut() {
            path.push(&format!("{model}{method}"));
        }
        url
    }

    fn at(&self, prefix: &str, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{prefix}/{path}"));
        url
    }

    pub(super) fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_end_matches('.')
    }

    pub(crate) fn has_origin_of(&self, url: &str) -> bool {
        Url::parse(url.trim()).is_ok_and(|url| url.origin() == self.url.origin())
    }

    pub(crate) fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// Tells whether the host is this machine, which no proxy could reach for us.
    pub(crate) fn is_loopback(&self) -> bool {
        adk_http::is_loopback(self.host())
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = String> {
        // A user without a password is a token.
        let login = self.login.iter().map(|(user, word)| if word.is_empty() { user } else { word });
        let raw = self.url.query().unwrap_or_default().split('&');
        let raw = raw.filter_map(|pair| Some(pair.split_once('=')?.1.to_owned()));
        login.cloned().chain(raw).chain(self.url.query_pairs().map(|(_, value)| value.into_owned()))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(shown(&self.url).trim_end_matches('/'))
    }
}

/// Returns the part of a URL that holds no secret.
pub(super) fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}
