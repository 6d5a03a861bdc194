//! Who may call: the checks of Host and Origin, and bearer tokens.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::{caller::Caller, refusal::Refusal, shares::Quota, tokens::Tokens};

#[derive(Debug, Default)]
pub(crate) struct Access {
    pub(crate) tokens: Tokens,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    /// Whether the Host and the Origin are checked.
    pub(crate) checks_source: bool,
    /// Whether the program that serves the router says who calls, unless there are tokens.
    pub(crate) is_embedded: bool,
}

impl Access {
    /// Any web page can send requests to loopback. Its Origin gives it away, unless it has pointed
    /// its own name at loopback, and then its Host does.
    fn check_source(&self, request: &Request) -> Result<(), Refusal> {
        let headers = request.headers();
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        // HTTP/2 has the host in the URI.
        let host = host.or(request.uri().authority().map(Authority::as_str)).unwrap_or("");
        if !host.parse::<Authority>().is_ok_and(|host| self.knows(host.host())) {
            return Err(Refusal::forbidden(format!(
                "the Host {host:?} is not this server's; use localhost, or allow that name"
            )));
        }
        let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
        let site = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        if site.is_some_and(|(_, site)| site.eq_ignore_ascii_case(host)) || self.invites(origin) {
            return Ok(());
        }
        Err(Refusal::forbidden(format!(
            "pages of the Origin {origin:?} are not allowed to call this server"
        )))
    }

    fn knows(&self, name: &str) -> bool {
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| address.to_canonical().is_loopback())
            || name.eq_ignore_ascii_case("localhost")
            || self.hosts.iter().any(|host| host.eq_ignore_ascii_case(name))
    }

    fn invites(&self, origin: &HeaderValue) -> bool {
        self.origins.iter().any(|invited| origin == invited)
    }

    /// An administrator acts for many users, and the holder of the only token competes with nobody.
    pub(crate) fn quota(&self, caller: &Caller) -> Quota {
        if caller.user().is_none() || self.tokens.len() == 1 { Quota::All } else { Quota::Fair }
    }

    fn identify(&self, request: &Request) -> Result<Caller, &'static str> {
        if !self.tokens.is_empty() {
            let why = "send a token that this server knows, as `Authorization: Bearer TOKEN`";
            self.bearer(request.headers()).ok_or(why)
        } else if self.is_embedded {
            let why = "the program that serves this API has not given the request a `Caller`";
            request.extensions().get().cloned().ok_or(why)
        } else {
            Ok(Caller::Admin)
        }
    }

    fn bearer(&self, headers: &HeaderMap) -> Option<Caller> {
        let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        self.tokens.caller(token.trim()).filter(|_| scheme.eq_ignore_ascii_case("bearer")).cloned()
    }
}

/// Wraps every route: refuses foreign pages, and answers invited ones as browsers require.
pub(crate) async fn guard(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if access.checks_source {
        access.check_source(&request)?;
    }
    let invited = request.headers().get(header::ORIGIN).filter(|it| access.invites(it)).cloned();
    let mut response = if invited.is_some() && request.method() == Method::OPTIONS {
        let asked = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let methods = [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH, DELETE")];
        let headers = asked.map(|asked| [(header::ACCESS_CONTROL_ALLOW_HEADERS, asked)]);
        (StatusCode::NO_CONTENT, methods, headers, ()).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.extend(invited.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

/// Wraps the API: gives each request its [`Caller`], before any of its body is read.
pub(crate) async fn authenticate(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let caller = access.identify(&request);
    let caller = caller.map_err(|why| Refusal::new(StatusCode::UNAUTHORIZED, why))?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}
