//! The one server that requests go to, and what each of them shows it.

mod credential;

use std::time::Duration;

use adk_http::{Secrets, USER_AGENT, cause, read_body};
use reqwest::{
    Client, Method, Request, Response, Url,
    header::{ACCEPT, HeaderMap, HeaderName, HeaderValue, LOCATION},
};

pub(crate) use self::credential::{Credential, Credentials};

const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3_600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

/// What the user says about the server.
#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) base_url: String,
    pub(crate) token: Option<String>,
    pub(crate) basic: Option<(String, String)>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) secret_headers: Vec<(String, String)>,
    pub(crate) result_headers: Vec<String>,
    pub(crate) timeout: Option<Duration>,
}

pub(crate) struct Service {
    pub(crate) base_url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) credentials: Credentials,
    pub(crate) secrets: Secrets,
    pub(crate) result_headers: Vec<String>,
    pub(crate) timeout: Duration,
    client: Client,
}

impl Service {
    pub(crate) fn new(settings: &Settings) -> Result<Self, String> {
        if settings.base_url.is_empty() {
            return Err("it needs `base_url`, the address that requests go to".into());
        }
        let base_url = Self::parse_url("`base_url`", &settings.base_url)?;
        let timeout = settings.timeout.unwrap_or(USUAL_TIMEOUT);
        if timeout.is_zero() || timeout > LONGEST_TIMEOUT {
            return Err("its timeout must be more than zero and at most 7 days".into());
        }
        let mut secrets = Secrets::default();
        let credentials = Credentials::new(settings, &mut secrets)?;
        for (_, value) in &settings.secret_headers {
            value.split_whitespace().last().into_iter().for_each(|secret| secrets.add(secret));
        }
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.8"));
        for (name, value) in settings.headers.iter().chain(&settings.secret_headers) {
            let (name, value) = header(name, value.trim())?;
            headers.insert(name, value);
        }
        let (client, result_headers) =
            (client(&base_url, timeout)?, settings.result_headers.clone());
        Ok(Self { base_url, headers, credentials, secrets, result_headers, timeout, client })
    }

    /// The URL is never quoted, since it may hold a secret.
    pub(crate) fn parse_url(what: &str, url: &str) -> Result<Url, String> {
        match Url::parse(url) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                Err(format!("{what} must not have a user or a password; give those as settings"))
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => Err(format!("{what} must be a URL that starts with http:// or https://")),
        }
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    /// Fetches at most `most` bytes of the OpenAPI file. Only the API's own origin sees secrets.
    pub(crate) async fn fetch(&self, url: Url, most: usize) -> Result<Vec<u8>, String> {
        let client = client(&url, self.timeout)?;
        let mut request = Request::new(Method::GET, url);
        if request.url().origin() == self.base_url.origin() {
            *request.headers_mut() = self.headers.clone();
            if let Some(Credential { name, value, .. }) = self.credentials.without_a_scheme() {
                request.headers_mut().extend([header(&name, &value)?]);
            }
        }
        let fetch = async {
            let (mut response, mut bytes) = (send(&client, request).await.map_err(cause)?, vec![]);
            if !response.status().is_success() {
                return Err(format!("the server answered {}", response.status()));
            }
            read_body(&mut response, &mut bytes, most).await.map_err(cause)?;
            Ok(bytes)
        };
        let late = |_| Err(format!("it took more than {:?}", self.timeout));
        tokio::time::timeout(self.timeout, fetch).await.unwrap_or_else(late)
    }
}

fn client(url: &Url, timeout: Duration) -> Result<Client, String> {
    // A connection that the server closes just as it is reused would make a call uncertain. And
    // connecting gives up first, because then it is known that nothing was sent.
    let client = adk_http::client_for(url)?
        .user_agent(USER_AGENT)
        .pool_idle_timeout(Duration::from_secs(1))
        .connect_timeout(CONNECT_TIMEOUT.min(timeout / 2));
    client.build().map_err(cause)
}

pub(crate) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let both = HeaderName::try_from(name).ok().zip(adk_http::secret_header(value));
    both.ok_or_else(|| {
        format!("the header {name:?} needs a plain name, and a value in printable ASCII")
    })
}

/// Sends a request once. Only a read follows redirects, and only within its origin: a server may
/// redirect a write after it has acted on it.
pub(crate) async fn send(client: &Client, mut request: Request) -> reqwest::Result<Response> {
    for _ in 0..MAX_REDIRECTS {
        let Some(mut again) = request.try_clone().filter(|it| it.method().is_safe()) else { break };
        let response = client.execute(request).await?;
        let location =
            response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let next = location.and_then(|location| again.url().join(location.to_str().ok()?).ok());
        match next.filter(|next| next.origin() == again.url().origin()) {
            Some(next) => *again.url_mut() = next,
            None => return Ok(response),
        }
        request = again;
    }
    client.execute(request).await
}
