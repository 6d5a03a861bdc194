//! The scripted model server that every test shares.
//!
//! It listens on loopback and runs on its own threads, so it serves blocking tests of the `adk`
//! binary as well as async ones. It speaks chat completions, Responses, Anthropic Messages or
//! Gemini, whichever it is asked in. It also judges what it is sent: a history with an unpaired or
//! repeated call gets a 400, and fails the test when the server is dropped. So does whatever the
//! [`Provider`] that it plays would refuse.
//!
//! ```
//! use adk_tests::server::{Reply, Server};
//! use serde_json::json;
//!
//! let server = Server::start([Reply::call("add", json!({"a": 2, "b": 3})), Reply::text("5")]);
//! assert!(server.url().ends_with("/v1"));
//! ```
#![allow(clippy::expect_used, reason = "a fixture that cannot run has to fail its test")]

mod connection;
mod judge;
mod provider;
mod render;
mod reply;
mod request;

use std::{
    collections::{HashMap, VecDeque},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

pub use self::{
    provider::Provider,
    reply::{Latch, Reply},
    request::{Protocol, Request},
};

/// How long a test waits for something that should happen at once, on a very busy machine.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);

type Script = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

/// A running server. Dropping it closes its connections.
pub struct Server {
    address: SocketAddr,
    shared: Shared,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    queue: VecDeque<Reply>,
    script: Option<Script>,
    provider: Option<Provider>,
    paths: HashMap<String, Script>,
    requests: Vec<Request>,
    probes: Vec<Request>,
    rejections: Vec<String>,
    connections: usize,
    hangups: usize,
    stopped: bool,
}

impl Server {
    /// Starts a server that answers model requests with `replies` in order, and then with a 500.
    pub fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let address = listener.local_addr().expect("the listener's address");
        let shared = Shared::default();
        shared.lock().queue.extend(replies);
        let server = Self { address, shared: shared.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.lock().stopped) {
                shared.lock().connections += 1;
                let shared = shared.clone();
                thread::spawn(move || connection::serve(&socket, &shared));
            }
        });
        server
    }

    /// Starts a server that asks `script` for each reply. The script may block.
    pub fn answering(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let server = Self::start([]);
        server.shared.lock().script = Some(Arc::new(script));
        server
    }

    /// Also refuses what `provider` refuses, in its words, and signs reasoning as it does.
    #[must_use]
    pub fn playing(self, provider: Provider) -> Self {
        self.shared.lock().provider = Some(provider);
        self
    }

    /// Queues one more reply. The queue is used before the script.
    pub fn push(&self, reply: Reply) {
        self.shared.lock().queue.push_back(reply);
    }

    /// Answers every request for `path`, such as `/props`, which otherwise gets a 404.
    pub fn on(&self, path: &str, reply: Reply) {
        self.on_each(path, move |_| reply.clone());
    }

    /// Like [`on`](Self::on), with a reply that depends on the request.
    pub fn on_each(&self, path: &str, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.shared.lock().paths.insert(path.into(), Arc::new(script));
    }

    /// Returns the base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    /// Returns the URL without a path.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Returns the model requests so far, rejected ones included.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }

    /// Returns all the other requests so far.
    pub fn probes(&self) -> Vec<Request> {
        self.shared.lock().probes.clone()
    }

    /// Returns how many connections were opened.
    pub fn connections(&self) -> usize {
        self.shared.lock().connections
    }

    /// Returns how many connections the client closed before its reply was over.
    pub fn hangups(&self) -> usize {
        self.shared.lock().hangups
    }

    /// Returns why requests were rejected, and forgives them.
    pub fn take_rejections(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().rejections)
    }

    /// Blocks until `done` holds, and fails the test if it does not within a minute.
    pub fn wait_until(&self, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(start.elapsed() < PATIENCE, "the server never saw what the test waits for");
            thread::sleep(POLL);
        }
    }

    /// Like [`wait_until`](Self::wait_until), but lets the test's other tasks run meanwhile.
    pub async fn until(&self, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(start.elapsed() < PATIENCE, "the server never saw what the test waits for");
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.lock().stopped = true;
        // The listener only looks at the flag when a connection wakes it.
        let _ = TcpStream::connect(self.address);
        let rejections = self.take_rejections();
        assert!(thread::panicking() || rejections.is_empty(), "invalid requests: {rejections:?}");
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        adk_internal::lock(&self.0)
    }

    fn answer(&self, request: &Request) -> Reply {
        let mut state = self.lock();
        let script = if let Some(protocol) = request.protocol() {
            state.requests.push(request.clone());
            if let Err(reason) = judge::judge(protocol, &request.body) {
                state.rejections.push(reason.clone());
                return Reply::error(400, &reason);
            }
            if let Some((status, reason)) = state.provider.and_then(|p| p.refusal(request)) {
                state.rejections.push(reason.clone());
                return Reply::error(status, &reason);
            }
            if let Some(reply) = state.queue.pop_front() {
                return reply;
            }
            state.script.clone().ok_or((500, "the script has no more replies"))
        } else {
            state.probes.push(request.clone());
            state.paths.get(&request.path).cloned().ok_or((404, "File Not Found"))
        };
        drop(state);
        script.map_or_else(|(status, why)| Reply::error(status, why), |script| script(request))
    }
}
