//! The signals that ask the command to stop. Listening takes their usual effect away for good.

use std::io;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};

/// It holds a signal that comes while nothing is reading it.
pub(crate) type Signals = BoxStream<'static, ()>;

/// Listens for Ctrl-C and for SIGTERM.
pub(crate) fn interrupts() -> io::Result<Signals> {
    #[cfg(unix)]
    let mut ctrl_c = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    #[cfg(windows)]
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    Ok(stream::select(stream::poll_fn(move |cx| ctrl_c.poll_recv(cx)), terminations()?).boxed())
}

#[cfg(unix)]
pub(crate) fn terminations() -> io::Result<Signals> {
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    Ok(stream::poll_fn(move |cx| signal.poll_recv(cx)).boxed())
}

#[cfg(windows)]
pub(crate) fn terminations() -> io::Result<Signals> {
    Ok(stream::pending().boxed())
}
