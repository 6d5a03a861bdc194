//! One live session with a server.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, ClientConfig, ClientRequest, ErrorCode,
        Implementation, ListToolsRequest, PaginatedRequestParams, PingRequest, ProtocolVersion,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService,
        serve_client_with_lifecycle as serve,
    },
    transport::async_rw::AsyncRwTransport,
};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    child::Process,
    reserved_key::disguise,
    server::{Route, Server},
};

pub(crate) const LARGEST_MESSAGE: usize = 16 * 1024 * 1024;
const LARGEST_LISTING: usize = 32 * 1024 * 1024;
const MOST_PAGES: usize = 10_000;

/// The client's side of the protocol. It offers the server no roots, sampling or elicitation.
struct Client {
    tools_changed: AtomicBool,
}

impl ClientHandler for Client {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.store(true, SeqCst);
    }

    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("adk", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

pub(crate) struct Connection {
    service: RunningService<RoleClient, Client>,
    process: Option<Process>,
    /// Whether a request was given up without an answer, so that the server may be stuck.
    doubted: AtomicBool,
}

/// Why a handshake failed.
enum Failure {
    /// The server speaks MCP, but not in this way.
    Refused(String),
    Other(String),
}

impl Connection {
    /// Connects with the `initialize` handshake, which nearly every server knows, and then with
    /// discovery, which replaces it in the protocol's revision of 2026-07-28.
    pub(crate) async fn open(server: &Server, deadline: Instant) -> Result<Self, String> {
        match Self::shake_hands(server, ClientLifecycleMode::Initialize, deadline).await {
            Ok(connection) => Ok(connection),
            Err(Failure::Other(problem)) => Err(problem),
            Err(Failure::Refused(problem)) => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let mode = ClientLifecycleMode::Discover { preferred_versions };
                Self::shake_hands(server, mode, deadline).await.map_err(|_| problem)
            }
        }
    }

    async fn shake_hands(
        server: &Server,
        mode: ClientLifecycleMode,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let secrets = &server.secrets;
        let client = Client { tools_changed: true.into() };
        let (process, result) = match &server.route {
            Route::Stdio(program) => {
                let (process, (output, input)) =
                    program.start(&server.name, secrets).map_err(Failure::Other)?;
                let pipes = AsyncRwTransport::new(disguise(output, LARGEST_MESSAGE), input);
                let pipes = pipes.with_max_line_length(LARGEST_MESSAGE);
                (Some(process), timeout_at(deadline, serve(client, pipes, mode)).await)
            }
            Route::Http(endpoint) => {
                let http = endpoint.transport().map_err(|e| Failure::Other(secrets.cause(&*e)))?;
                (None, timeout_at(deadline, serve(client, http, mode)).await)
            }
        };

        let problem = match result {
            Ok(Ok(service)) => return Ok(Self { service, process, doubted: false.into() }),
            Ok(Err(ClientInitializeError::JsonRpcError(error))) => {
                let message = secrets.line(&error.message);
                return Err(Failure::Refused(format!("it refused to start a session: {message}")));
            }
            Ok(Err(error @ ClientInitializeError::UncorrelatedErrorResponse { .. })) => {
                return Err(Failure::Refused(secrets.cause(&error)));
            }
            Ok(Err(
                ClientInitializeError::ConnectionClosed(_)
                | ClientInitializeError::TransportError { .. },
            )) if process.is_some() => "it ended before it answered".into(),
            Ok(Err(ClientInitializeError::TransportError { error, .. })) => secrets.cause(&error),
            Ok(Err(error)) => secrets.cause(&error),
            Err(_) => format!("it did not answer within {:?}", server.connect_timeout),
        };
        Err(Failure::Other(match (&server.route, process) {
            (Route::Http(endpoint), _) => format!("cannot use {}: {problem}", endpoint.origin()),
            (_, Some(process)) => problem + &process.last_words().await,
            (_, None) => problem,
        }))
    }

    /// Tells whether a request sent now can be expected to arrive.
    ///
    /// Finding out beforehand is what lets a dead server be replaced without an uncertain call. A
    /// child's death can be seen for free. Over HTTP it takes a ping.
    pub(crate) async fn is_alive(&self, patience: Duration) -> bool {
        if self.service.is_transport_closed() {
            return false;
        }
        match &self.process {
            Some(process) if process.has_exited() => return false,
            Some(_) if !self.doubted.load(SeqCst) => return true,
            _ => {}
        }
        let ping = self.service.send_request(ClientRequest::PingRequest(PingRequest::default()));
        let alive = match timeout(patience, ping).await {
            Ok(Err(ServiceError::McpError(error))) => error.code == ErrorCode::METHOD_NOT_FOUND,
            answer => matches!(answer, Ok(Ok(_))),
        };
        self.doubted.store(!alive, SeqCst);
        alive
    }

    /// Tells whether the tools may differ from those last listed, and forgets that they may.
    pub(crate) fn take_tools_changed(&self) -> bool {
        // Without the handshake there is no session in which a server could announce a change.
        let info = self.service.peer_info();
        let announces = info.is_some_and(|info| info.protocol_version.has_initialize());
        self.service.service().tools_changed.swap(false, SeqCst) || !announces
    }

    /// Returns every page's declarations as plain JSON, so that a malformed one spoils no other.
    pub(crate) async fn list(&self, server: &Server) -> Result<Vec<Value>, String> {
        let (mut tools, mut size, mut cursor) = (Vec::new(), 0, None);
        for _ in 0..MOST_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor.take());
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
            let page = match self.watched(self.service.send_request(request)).await {
                Ok(page) => serde_json::to_value(page).unwrap_or_default(),
                Err(error) => return Err(self.describe(&error, server).await),
            };
            size += page.to_string().len();
            if size > LARGEST_LISTING {
                return Err(format!("they take more than {LARGEST_LISTING} bytes"));
            }
            tools.extend_from_slice(page["tools"].as_array().ok_or("its answer has no `tools`")?);
            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(tools),
                Some(next) => cursor = Some(next.into()),
            }
        }
        Err(format!("they take more than {MOST_PAGES} pages"))
    }

    /// Sends one call, once. Dropping the future tells the server to cancel it.
    pub(crate) async fn call(
        &self,
        params: CallToolRequestParams,
    ) -> Result<CallToolResponse, ServiceError> {
        self.watched(self.service.peer().call_tool_once(params)).await
    }

    /// Casts doubt on the connection unless the server answers the request.
    async fn watched<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, ServiceError> {
        struct Doubt<'a>(Option<&'a AtomicBool>);
        impl Drop for Doubt<'_> {
            fn drop(&mut self) {
                self.0.inspect(|doubted| doubted.store(true, SeqCst));
            }
        }
        let mut doubt = Doubt(Some(&self.doubted));
        let result = request.await;
        if matches!(result, Ok(_) | Err(ServiceError::McpError(_))) {
            doubt.0 = None;
        }
        result
    }

    /// Says why a request failed.
    pub(crate) async fn describe(&self, error: &ServiceError, server: &Server) -> String {
        let secrets = &server.secrets;
        match (error, &self.process) {
            (ServiceError::McpError(error), _) => {
                format!("{} (error {})", secrets.line(&error.message), error.code.0)
            }
            (ServiceError::ResponseTooLarge { .. }, _) => {
                format!("its answer exceeded the limit of {LARGEST_MESSAGE} bytes")
            }
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(process)) => {
                format!("the connection was lost{}", process.last_words().await)
            }
            _ => secrets.cause(error),
        }
    }
}
