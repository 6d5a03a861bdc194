//! Why a server could not start.

use std::{io, net::SocketAddr};

/// Why a server could not start. No message holds a token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// A setting or a token cannot work.
    #[error("{0}")]
    Config(String),
    /// Other machines could reach the address, and there are no tokens.
    #[error(
        "other machines can reach {0}, so it needs bearer tokens; add some, or listen on 127.0.0.1"
    )]
    Exposed(SocketAddr),
    /// The system refused the address.
    #[error("cannot listen on {0}: {1}; choose another address")]
    Bind(SocketAddr, io::Error),
}
