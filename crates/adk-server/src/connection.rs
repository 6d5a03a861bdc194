//! One client's connection. Its end drops the response, which cancels the run behind it.

use std::{
    io,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Sleep, sleep, timeout},
};

use crate::routes::Service;

/// The most that is buffered in each direction.
const BUFFER_BYTES: usize = 64 << 10;
const HEAD_BYTES: usize = 64 << 10;

/// How long a closed connection waits for more of a refused body, and how long in all.
const LINGER_PAUSE: Duration = Duration::from_millis(500);
const LINGER: Duration = Duration::from_secs(10);

pub(crate) async fn serve(socket: TcpStream, router: Router, service: Arc<Service>) {
    let _ = socket.set_nodelay(true);
    let mut socket = Impatient { socket, patience: service.patience, stalled: None };
    let ended = converse(&mut socket, router, &service).await;
    if ended.err().is_none_or(|error| error.is_parse()) {
        let _ = timeout(LINGER, linger(socket.socket)).await;
    }
}

async fn converse(socket: &mut Impatient, router: Router, service: &Service) -> hyper::Result<()> {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(service.patience)
        .max_buf_size(BUFFER_BYTES)
        .max_header_size(HEAD_BYTES)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
    let mut connection = pin!(connection);
    tokio::select! {
        ended = &mut connection => return ended,
        () = service.runs.closed() => connection.as_mut().graceful_shutdown(),
    }
    connection.await
}

/// Discards the rest of a request that was refused unread. Closing at once would reset the
/// connection, and a client that is still sending would never see why it was refused.
async fn linger(mut socket: TcpStream) {
    let mut rest = vec![0; BUFFER_BYTES];
    while let Ok(Ok(1..)) = timeout(LINGER_PAUSE, socket.read(&mut rest)).await {}
}

/// A socket whose writes fail once the peer has stopped reading for too long. Otherwise such a
/// peer would keep its place among the runs for ever.
struct Impatient {
    socket: TcpStream,
    patience: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Impatient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { socket, patience, stalled } = &mut *self;
        if let Poll::Ready(written) = Pin::new(socket).poll_write(cx, bytes) {
            *stalled = None;
            return Poll::Ready(written);
        }
        ready!(stalled.get_or_insert_with(|| Box::pin(sleep(*patience))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
