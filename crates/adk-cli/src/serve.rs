//! `adk serve`.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
    time::Duration,
};

use adk_server::{Server, ServerBuilder, ServerError, Tokens};
use clap::Args;
use futures_util::StreamExt;
use tokio::sync::oneshot;

use crate::{
    config,
    failure::{Exit, Failure},
    show::{style::Tone, terminal},
    signals::interrupts,
    wiring::{Setup, secret},
};

#[derive(Debug, Args)]
pub(crate) struct Serve {
    /// The address and port; any but loopback needs tokens, and port 0 picks a free one
    #[arg(long, env = "ADK_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8000")]
    #[arg(value_parser = address)]
    listen: SocketAddr,
    /// A file of bearer tokens, whose lines are `TOKEN admin` or `TOKEN user NAME`
    #[arg(long, env = "ADK_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The name of a variable that holds an administrator's token
    #[arg(long, value_name = "VARIABLE")]
    admin_token_env: Vec<String>,
    /// A user, and the name of a variable that holds that user's token
    #[arg(long, value_name = "USER=VARIABLE")]
    user_token_env: Vec<String>,
    /// A host name to accept on loopback, such as that of a reverse proxy
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// An origin whose pages may call the API, such as http://localhost:5173
    #[arg(long, value_name = "ORIGIN")]
    #[allow(rustdoc::bare_urls, reason = "this comment is the flag's help")]
    allow_origin: Vec<String>,
    /// The most runs in progress at once [default: 1024]
    #[arg(long, value_name = "N")]
    max_runs: Option<u32>,
    /// The most runs of one user at once [default: for a user's token, as many as are left free]
    #[arg(long, value_name = "N")]
    max_runs_per_user: Option<u32>,
    /// The most clients that follow sessions at once [default: 1024]
    #[arg(long, value_name = "N")]
    max_followers: Option<u32>,
    /// The largest request body [default: 32 MiB]
    #[arg(long, value_name = "BYTES")]
    max_body_bytes: Option<usize>,
    /// The largest body that saves one file [default: 8 times --max-body-bytes]
    #[arg(long, value_name = "BYTES")]
    max_upload_bytes: Option<usize>,
    /// How long runs may go on after SIGTERM or Ctrl-C [default: 25]
    #[arg(long, value_name = "SECONDS")]
    drain_seconds: Option<u64>,
    /// Leave timers, queued messages and the runs of dead servers to other servers
    #[arg(long)]
    no_worker: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("write an address and a port, such as 127.0.0.1:8000")
}

pub(crate) async fn serve(setup: &Setup, flags: Serve) -> Result<Exit, Failure> {
    let server = flags.server()?;
    raise_file_limit();
    return_large_blocks();
    let store = setup.store().await?;
    let ended = async {
        let server = server.app(setup.key("-").app, setup.agent(Some(&store)).await?);
        run(server.bind(flags.listen).await?).await
    };
    let ended = ended.await;
    // A second signal does not wait for a store that is busy or away.
    if !matches!(ended, Ok(Exit::Cancelled)) {
        store.close().await;
    }
    ended
}

async fn run(server: Server) -> Result<Exit, Failure> {
    let mut signals = interrupts().map_err(Failure::failed)?;
    terminal::note(Tone::Plain, &format!("listening on http://{}", server.address()));
    let (drain, draining) = oneshot::channel();
    let twice = async {
        signals.next().await;
        terminal::note(Tone::Quiet, "waiting for the runs in progress; signal again to stop now");
        let _ = drain.send(());
        signals.next().await;
    };
    tokio::select! {
        () = server.serve(async { draining.await.unwrap_or_default() }) => Ok(Exit::Completed),
        () = twice => Ok(Exit::Cancelled),
    }
}

impl Serve {
    fn server(&self) -> Result<ServerBuilder, Failure> {
        let mut server = Server::builder().tokens(self.tokens()?).worker(!self.no_worker);
        for name in &self.allow_host {
            server = server.allow_host(name);
        }
        for origin in &self.allow_origin {
            server = server.allow_origin(origin);
        }
        if let Some(runs) = self.max_runs {
            server = server.max_runs(runs);
        }
        if let Some(followers) = self.max_followers {
            server = server.max_followers(followers);
        }
        if let Some(bytes) = self.max_body_bytes {
            server = server.max_body_bytes(bytes);
        }
        if let Some(runs) = self.max_runs_per_user {
            server = server.max_runs_per_user(runs);
        }
        if let Some(bytes) = self.max_upload_bytes {
            server = server.max_upload_bytes(bytes);
        }
        if let Some(seconds) = self.drain_seconds {
            server = server.drain_timeout(Duration::from_secs(seconds));
        }
        Ok(server)
    }

    fn tokens(&self) -> Result<Tokens, Failure> {
        let mut tokens = self.token_file.as_deref().map_or_else(|| Ok(Tokens::new()), read)?;
        let wrong = |variable: &str, error| Failure::usage(format!("{variable}: {error}"));
        for variable in &self.admin_token_env {
            let token = secret("--admin-token-env", variable)?;
            tokens = tokens.admin(token.trim()).map_err(|error| wrong(variable, error))?;
        }
        for pair in &self.user_token_env {
            let usage = || Failure::usage("write --user-token-env USER=VARIABLE");
            let (user, variable) = pair.rsplit_once('=').ok_or_else(usage)?;
            let token = secret("--user-token-env", variable)?;
            tokens = tokens.user(token.trim(), user).map_err(|error| wrong(variable, error))?;
        }
        Ok(tokens)
    }
}

fn read(file: &Path) -> Result<Tokens, Failure> {
    let wrong = |why: String| Failure::usage(format!("{}: {why}", file.display()));
    let text = config::text::read(file, 16);
    text.map_err(|e| wrong(e.to_string()))?.parse().map_err(|e: ServerError| wrong(e.to_string()))
}

/// A run has two sockets, and the usual soft limit is 1,024 files.
fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        // macOS reports no hard limit, and yet refuses more than this.
        let most = limit.maximum.unwrap_or(10_240);
        limit.current = limit.current.map(|current| current.max(most));
        if let Err(error) = setrlimit(Resource::Nofile, limit) {
            tracing::warn!("cannot raise the limit on open files: {error}");
        }
    }
}

/// Once glibc has freed one large block, it keeps the next ones for itself. A server that has seen
/// some pictures would hold hundreds of megabytes for good.
fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes only integers, and may be called at any time.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}
