//! How a server is described and bound.

use std::{collections::BTreeMap, io, net::SocketAddr, sync::Arc, time::Duration};

use adk_core::SessionKey;
use adk_runner::{Agent, Worker};
use axum::http::{Uri, uri::Authority};
use tokio::net::{TcpListener, TcpSocket};

use crate::{
    access::Access,
    api::Api,
    body::Room,
    error::ServerError,
    places::Places,
    runs::Runs,
    server::Server,
    service::{App, Service},
    tokens::Tokens,
};

const LARGEST_BODIES_AT_ONCE: usize = 8;
const BODIES_PER_UPLOAD: usize = 8;
const LARGEST_UPLOADS_AT_ONCE: usize = 2;

/// Describes a [`Server`].
#[derive(Debug)]
#[must_use]
pub struct ServerBuilder {
    apps: Vec<(String, Agent)>,
    access: Access,
    max_runs: u32,
    max_runs_per_user: Option<u32>,
    max_followers: u32,
    max_body_bytes: usize,
    max_upload_bytes: Option<usize>,
    has_worker: bool,
    drain: Duration,
    client_timeout: Duration,
}

impl Server {
    /// Starts to describe a server.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::new()
    }
}

impl ServerBuilder {
    fn new() -> Self {
        Self {
            apps: Vec::new(),
            access: Access::default(),
            max_runs: 1_024,
            max_runs_per_user: None,
            max_followers: 1_024,
            max_body_bytes: 32 << 20,
            max_upload_bytes: None,
            has_worker: true,
            drain: Duration::from_secs(25),
            client_timeout: Duration::from_secs(120),
        }
    }

    /// Serves an agent as the app of its own name.
    pub fn agent(self, agent: Agent) -> Self {
        self.app(agent.name().to_owned(), agent)
    }

    /// Serves an agent as the app `name`.
    pub fn app(mut self, name: impl Into<String>, agent: Agent) -> Self {
        self.apps.push((name.into(), agent));
        self
    }

    /// Requires one of `tokens` of every caller. Without any, every caller is an administrator,
    /// and only a loopback address can be bound.
    pub fn tokens(mut self, tokens: Tokens) -> Self {
        self.access.tokens = tokens;
        self
    }

    /// Accepts a host name, such as that of a reverse proxy, on a loopback address.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.access.hosts.push(name.into());
        self
    }

    /// Lets the pages of an origin, such as `http://localhost:5173`, call the API.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.access.origins.push(origin.into().trim_end_matches('/').to_ascii_lowercase());
        self
    }

    /// Sets how many runs may be in progress at once. The default is 1,024.
    pub fn max_runs(mut self, runs: u32) -> Self {
        self.max_runs = runs;
        self
    }

    /// Sets how many runs the sessions of one user may have at once, whoever starts them. By
    /// default a user may have as many as are left free, and an administrator any number.
    pub fn max_runs_per_user(mut self, runs: u32) -> Self {
        self.max_runs_per_user = Some(runs);
        self
    }

    /// Sets how many clients may follow sessions at once. The default is 1,024.
    pub fn max_followers(mut self, followers: u32) -> Self {
        self.max_followers = followers;
        self
    }

    /// Sets the size of the largest request body. The default is 32 MiB.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.max_body_bytes = bytes;
        self
    }

    /// Sets the size of the largest body that saves one file. The default is 8 times that of others.
    pub fn max_upload_bytes(mut self, bytes: usize) -> Self {
        self.max_upload_bytes = Some(bytes);
        self
    }

    /// Says whether the server runs a [`Worker`] for its apps, as it does by default. That has as
    /// many places again as [`max_runs`](Self::max_runs).
    pub fn worker(mut self, has_worker: bool) -> Self {
        self.has_worker = has_worker;
        self
    }

    /// Sets how long runs may go on after the shutdown begins. The default is 25 seconds.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.drain = timeout;
        self
    }

    /// Sets how long a client may take to send a request's head, to send its body, or to read any
    /// of a response. The default is two minutes.
    pub fn client_timeout(mut self, timeout: Duration) -> Self {
        self.client_timeout = timeout.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    /// Checks the description and listens on `address`. With port 0, the system picks a port.
    pub async fn bind(mut self, address: SocketAddr) -> Result<Server, ServerError> {
        let is_loopback = address.ip().to_canonical().is_loopback();
        if !is_loopback && self.access.tokens.is_empty() {
            return Err(ServerError::Exposed(address));
        }
        self.access.checks_source = is_loopback;
        let api = self.assemble()?;
        let (listener, address) = listen(address).map_err(|e| ServerError::Bind(address, e))?;
        Ok(Server { listener, address, api })
    }

    /// Checks the description, and makes the API for an axum server of the program's own.
    pub fn build(mut self) -> Result<Api, ServerError> {
        self.access.is_embedded = true;
        // A browser adds cookies to the requests of any page, and never a bearer token.
        self.access.checks_source = self.access.tokens.is_empty();
        self.assemble()
    }

    fn assemble(self) -> Result<Api, ServerError> {
        self.check().map_err(ServerError::Config)?;
        let upload_bytes =
            self.max_upload_bytes.unwrap_or(self.max_body_bytes.saturating_mul(BODIES_PER_UPLOAD));
        let mut worker = Worker::new().max_runs(self.max_runs);
        for (name, agent) in self.apps.iter().filter(|_| self.has_worker) {
            worker = worker.app(name, agent.clone());
        }
        let service = Service {
            apps: apps(self.apps).map_err(ServerError::Config)?,
            access: Arc::new(self.access),
            runs: Arc::new(Runs::new(Places::new(self.max_runs, self.max_runs_per_user, "runs"))),
            followers: Places::new(self.max_followers, None, "followers"),
            bodies: Room::new(self.max_body_bytes, LARGEST_BODIES_AT_ONCE),
            uploads: Room::new(upload_bytes, LARGEST_UPLOADS_AT_ONCE),
            client_timeout: self.client_timeout,
            probe: Arc::default(),
        };
        Ok(Api { service: Arc::new(service), worker, drain: self.drain })
    }

    fn check(&self) -> Result<(), String> {
        let is_name = |name: &str| name.parse::<Authority>().is_ok_and(|it| it.host() == name);
        let is_origin = |origin: &str| {
            let whole = |uri: Uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?));
            origin.parse().ok().and_then(whole).is_some_and(|whole| whole == origin)
        };
        if self.apps.is_empty() {
            Err("a server needs an agent".into())
        } else if self.max_runs == 0
            || self.max_runs_per_user == Some(0)
            || self.max_body_bytes == 0
            || self.client_timeout.is_zero()
        {
            Err("the limits on runs, on bodies and on a client's time must be above zero".into())
        } else if let Some(host) = self.access.hosts.iter().find(|host| !is_name(host)) {
            Err(format!("{host:?} is not a host name; write one such as agents.example.com"))
        } else if let Some(origin) = self.access.origins.iter().find(|origin| !is_origin(origin)) {
            Err(format!("{origin:?} is not an origin; write one such as http://localhost:5173"))
        } else {
            Ok(())
        }
    }
}

fn apps(agents: Vec<(String, Agent)>) -> Result<BTreeMap<String, App>, String> {
    let mut apps = BTreeMap::new();
    for (name, agent) in agents {
        SessionKey::new(&*name, "-", "-").check().map_err(|error| error.to_string())?;
        let store = agent.store().ok_or_else(|| format!("give the Task {name:?} a store"))?.clone();
        if apps.insert(name.clone(), App { agent, store }).is_some() {
            return Err(format!("two apps are named {name:?}"));
        }
    }
    Ok(apps)
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // On Windows this option would let two servers share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // The backlog takes the burst of clients that follows the death of another replica.
    let listener = socket.listen(4_096)?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}
