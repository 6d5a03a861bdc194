//! The body of a model's response. Its first byte picks the route, and its second the size of reads.

use std::io::Write;

use adk_core::{
    Message, Model, ModelError, ModelRequest,
    model::{Counting, ModelEvent},
};
use adk_model::Route;
use anyhow::{Result, ensure};
use futures_util::StreamExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

type Events = Vec<Result<ModelEvent, ModelError>>;

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let [protocol, size, body @ ..] = input else { return Ok(()) };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    let route = match protocol % 3 {
        _ if *protocol >= 192 => Route::responses(url, "m"),
        0 => Route::local(url, "m"),
        1 => Route::anthropic("m").base_url(url),
        _ => Route::gemini("m").base_url(url),
    };
    let route = route.admission(Counting::Estimated).input_token_limit(1 << 20).build()?;

    let whole = exchange(&route, &listener, body, body.len().max(1)).await?;
    let cut = exchange(&route, &listener, body, usize::from(*size).max(1)).await?;
    let endings = whole.iter().filter(|event| !matches!(event, Ok(ModelEvent::Delta(_))));
    ensure!(endings.count() == 1, "a stream must have one ending: {whole:?}");
    ensure!(whole == cut, "cutting the reads changed\n{whole:?}\ninto\n{cut:?}");
    Ok(())
}

/// Each chunk of a chunked body reaches the route as a read of its own.
async fn exchange(route: &Route, server: &TcpListener, body: &[u8], size: usize) -> Result<Events> {
    let mut response = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\
        connection: close\r\ntransfer-encoding: chunked\r\n\r\n"
        .to_vec();
    for chunk in body.chunks(size).chain([&[][..]]) {
        write!(response, "{:x}\r\n", chunk.len())?;
        response.extend([chunk, b"\r\n"].concat());
    }
    let serve = async {
        loop {
            let (mut socket, _) = server.accept().await?;
            // Resetting the connection at its end leaves no port waiting.
            socket.set_zero_linger()?;
            let _ = socket.read(&mut [0; 4096]).await;
            let _ = socket.write_all(&response).await;
            let _ = socket.read_to_end(&mut Vec::new()).await;
        }
    };
    tokio::select! {
        events = route.stream(ModelRequest::new([Message::user("Hi.")])).collect() => Ok(events),
        fault = serve => fault,
    }
}
