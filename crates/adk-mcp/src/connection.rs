//! One live session with a server.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use rmcp::{
    RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest, ErrorCode, ProtocolVersion, ServerCapabilities},
    service::{
        ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RequestHandle,
        RunningService, serve_client_with_lifecycle as serve,
    },
    transport::async_rw::AsyncRwTransport,
};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{Instant, timeout, timeout_at},
};

use crate::{
    child::Process,
    inbox::{Client, Inbox},
    lines::read_lines,
    server::{Route, Server},
    wire::{self, Fault},
};

/// How long a child gets to say that a call has changed its tools.
const AFTER_A_CALL: Duration = Duration::from_millis(500);

pub(crate) struct Connection {
    service: RunningService<RoleClient, Client>,
    pub(crate) inbox: Arc<Inbox>,
    process: Option<Process>,
    /// Whether a request was given up without an answer, so that the server may be stuck.
    may_be_stuck: AtomicBool,
    /// Whether a call has ended whose changes to the tools may not have been announced yet.
    may_announce: AtomicBool,
}

/// The ways to begin a session.
#[derive(Clone, Copy, PartialEq)]
enum Handshake {
    /// The handshake that nearly every server knows.
    Initialize,
    /// What replaces it in the protocol's revision of 2026-07-28.
    Discover,
    /// The handshake, over the older HTTP transport.
    OlderTransport,
}

/// Why a handshake failed, and what may work instead.
struct Failure {
    problem: String,
    alternatives: &'static [Handshake],
}

impl From<String> for Failure {
    fn from(problem: String) -> Self {
        Self { problem, alternatives: &[] }
    }
}

impl Connection {
    pub(crate) async fn open(server: &Server, deadline: Instant) -> Result<Self, String> {
        let first = match Self::open_with(server, Handshake::Initialize, deadline).await {
            Ok(connection) => return Ok(connection),
            Err(failure) => failure,
        };
        for handshake in first.alternatives {
            if let Ok(connection) = Self::open_with(server, *handshake, deadline).await {
                return Ok(connection);
            }
        }
        Err(match &server.route {
            Route::Http(endpoint) => format!("cannot use {}: {}", endpoint.origin(), first.problem),
            Route::Stdio(_) => first.problem,
        })
    }

    async fn open_with(
        server: &Server,
        handshake: Handshake,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let secrets = &server.secrets;
        let inbox = Arc::new(Inbox::new(Arc::clone(&server.revision)));
        let client = Client(Arc::clone(&inbox));
        let mode = match handshake {
            Handshake::Discover => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
            }
            _ => ClientLifecycleMode::Initialize,
        };
        let (process, result) = match &server.route {
            Route::Stdio(program) => {
                let (process, (output, input)) = program.start(&server.name, secrets)?;
                let pipes = pipes(read_lines(output, Arc::clone(&inbox)), input);
                (Some(process), timeout_at(deadline, serve(client, pipes, mode)).await)
            }
            Route::Http(endpoint) if handshake == Handshake::OlderTransport => {
                let stream = timeout_at(deadline, endpoint.older(Arc::clone(&inbox))).await;
                let (output, input) = tokio::io::split(stream.ok().flatten().ok_or(String::new())?);
                (None, timeout_at(deadline, serve(client, pipes(output, input), mode)).await)
            }
            Route::Http(endpoint) => {
                let http = endpoint.streamable(Arc::clone(&inbox)).map_err(|e| secrets.line(&e))?;
                (None, timeout_at(deadline, serve(client, http, mode)).await)
            }
        };

        let problem = match result {
            Ok(Ok(service)) => {
                let (may_be_stuck, may_announce) = (false.into(), false.into());
                return Ok(Self { service, inbox, process, may_be_stuck, may_announce });
            }
            Ok(Err(ClientInitializeError::JsonRpcError(error))) => {
                let message = secrets.line(&error.message);
                let (problem, alternatives): (_, &[_]) = match Fault::of(error.code) {
                    Some(Fault::NoEndpoint) => {
                        (message, &[Handshake::OlderTransport, Handshake::Discover])
                    }
                    Some(_) => (message, &[]),
                    None => (
                        format!("it refused to start a session: {message}"),
                        &[Handshake::Discover],
                    ),
                };
                return Err(Failure { problem, alternatives });
            }
            Ok(Err(error @ ClientInitializeError::UncorrelatedErrorResponse { .. })) => {
                let alternatives = &[Handshake::Discover];
                return Err(Failure { problem: secrets.cause(&error), alternatives });
            }
            Ok(Err(
                ClientInitializeError::ConnectionClosed(_)
                | ClientInitializeError::TransportError { .. },
            )) if process.is_some() => "it ended before it answered".into(),
            Ok(Err(ClientInitializeError::TransportError { error, .. })) => secrets.cause(&error),
            Ok(Err(error)) => secrets.cause(&error),
            Err(_) => format!("it did not answer within {:?}", server.connect_timeout),
        };
        Err(match process {
            Some(process) => (problem + &process.last_words().await).into(),
            None => problem.into(),
        })
    }

    pub(crate) fn capabilities(&self) -> ServerCapabilities {
        self.service.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default()
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.service.peer_info()?.instructions.clone()
    }

    /// Without the handshake there is no session in which a server could announce a change.
    fn has_session(&self) -> bool {
        self.service.peer_info().is_some_and(|info| info.protocol_version.has_initialize())
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.service.is_transport_closed() || self.process.as_ref().is_some_and(Process::has_exited)
    }

    /// Tells whether a request sent now can be expected to arrive.
    ///
    /// Finding out beforehand is what lets a dead server be replaced without an uncertain call. A
    /// child's death can be seen for free. Over HTTP it takes a ping.
    pub(crate) async fn is_alive(&self, patience: Duration) -> bool {
        if self.is_closed() {
            return false;
        }
        if self.process.is_some() && !self.may_be_stuck.load(SeqCst) {
            return true;
        }
        let alive = match timeout(patience, self.service.send_request(request("ping", None))).await
        {
            // A rate limit or an expired login is no reason to give up the session.
            Ok(Err(ServiceError::McpError(error))) => {
                error.code == ErrorCode::METHOD_NOT_FOUND
                    || Fault::of(error.code) == Some(Fault::Refused)
            }
            answer => matches!(answer, Ok(Ok(_))),
        };
        self.may_be_stuck.store(!alive, SeqCst);
        alive
    }

    /// Notes that a call has ended, and tells whether that may have changed the tools.
    pub(crate) fn call_ended(&self) -> bool {
        let announces = self.capabilities().tools.is_some_and(|it| it.list_changed == Some(true));
        self.may_announce.store(announces, SeqCst);
        announces || !self.has_session()
    }

    /// Tells whether the tools may differ from those last listed, and forgets that they may.
    pub(crate) async fn take_tools_changed(&self) -> bool {
        // An announcement may follow its call's answer, but comes before the answer to a ping. A
        // server that is no child has just been pinged.
        if self.may_announce.swap(false, SeqCst) && self.process.is_some() {
            drop(timeout(AFTER_A_CALL, self.service.send_request(request("ping", None))).await);
        }
        self.inbox.take_tools_changed() || !self.has_session()
    }

    /// Sends one request, once. Dropping what is returned tells the server to cancel it.
    pub(crate) async fn send(
        self: &Arc<Self>,
        method: &str,
        params: Value,
    ) -> Result<Pending, ServiceError> {
        let options = PeerRequestOptions::no_options();
        let handle = self.service.send_request_with_option(request(method, Some(params)), options);
        Ok(Pending { connection: Arc::clone(self), handle: Some(handle.await?) })
    }

    pub(crate) async fn ask(
        self: &Arc<Self>,
        method: &str,
        params: Value,
    ) -> Result<Value, ServiceError> {
        self.send(method, params).await?.answer().await
    }

    /// Says why a request failed.
    pub(crate) async fn describe(&self, error: &ServiceError, server: &Server) -> String {
        let secrets = &server.secrets;
        match (error, &self.process) {
            (ServiceError::McpError(error), _) if Fault::of(error.code).is_some() => {
                secrets.line(&error.message)
            }
            (ServiceError::McpError(error), _) => {
                format!("{} (error {})", secrets.line(&error.message), error.code.0)
            }
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(process)) => {
                format!("the connection was lost{}", process.last_words().await)
            }
            _ => secrets.cause(error),
        }
    }
}

fn request(method: &str, params: Option<Value>) -> ClientRequest {
    ClientRequest::CustomRequest(CustomRequest::new(method, params))
}

/// The lines have been measured already, and packing makes them longer.
fn pipes<R, W>(output: R, input: W) -> AsyncRwTransport<RoleClient, R, W>
where
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    AsyncRwTransport::new(output, input).with_max_line_length(16 * wire::LARGEST_MESSAGE)
}

/// A request that has been sent.
pub(crate) struct Pending {
    pub(crate) connection: Arc<Connection>,
    /// Gone once the request is answered.
    pub(crate) handle: Option<RequestHandle<RoleClient>>,
}

impl Pending {
    /// Waits for the result. The wait may be dropped and taken up again.
    pub(crate) async fn answer(&mut self) -> Result<Value, ServiceError> {
        let handle = self.handle.as_mut().ok_or(ServiceError::TransportClosed)?;
        let result = (&mut handle.rx).await.unwrap_or(Err(ServiceError::TransportClosed));
        self.handle = None;
        if !matches!(result, Ok(_) | Err(ServiceError::McpError(_))) {
            self.connection.may_be_stuck.store(true, SeqCst);
        }
        result.map(wire::unpack)
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.connection.may_be_stuck.store(true, SeqCst);
            runtime.spawn(handle.cancel(None));
        }
    }
}
