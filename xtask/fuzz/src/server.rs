//! An HTTP server on loopback, which lasts as long as one input's runtime.

use anyhow::Result;
use axum::{Router, serve::ListenerExt};
use tokio::net::TcpListener;

/// Returns the server's URL.
pub(crate) async fn serve(routes: Router) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    // Resetting a connection at its end leaves no port waiting.
    let listener = listener.tap_io(|socket| drop(socket.set_zero_linger()));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}
