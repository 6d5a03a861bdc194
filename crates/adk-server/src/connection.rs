//! One client's connection. Its end drops the response, which cancels the run behind it.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::service::Service;

/// The most that is buffered in each direction.
const BUFFER_BYTES: usize = 64 << 10;
const HEAD_BYTES: usize = 64 << 10;

/// How long a closed connection waits for more of a refused body, and how long in all.
const LINGER_PAUSE: Duration = Duration::from_millis(500);
const LINGER: Duration = Duration::from_secs(10);

type Socket<'a> = Pin<&'a mut TimeoutWriter<TcpStream>>;

pub(crate) async fn serve(socket: TcpStream, router: Router, service: Arc<Service>) {
    let _ = socket.set_nodelay(true);
    // A peer that has stopped reading would otherwise keep its place among the runs for ever.
    let mut socket = pin!(TimeoutWriter::new(socket));
    socket.as_mut().set_timeout_pinned(Some(service.client_timeout));
    let ended = converse(socket.as_mut(), router, &service).await;
    if ended.err().is_none_or(|error| error.is_parse()) {
        let _ = timeout(LINGER, linger(socket)).await;
    }
}

async fn converse(socket: Socket<'_>, router: Router, service: &Service) -> hyper::Result<()> {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(service.client_timeout)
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
async fn linger(mut socket: Socket<'_>) {
    let mut rest = vec![0; BUFFER_BYTES];
    while let Ok(Ok(1..)) = timeout(LINGER_PAUSE, socket.read(&mut rest)).await {}
}
