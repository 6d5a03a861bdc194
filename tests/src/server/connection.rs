//! HTTP/1.1 with keep-alive on one socket.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    thread,
    time::Duration,
};

use super::{
    Reply, Request, Shared,
    render::render,
    reply::{Body, End},
};

/// How often a waiting connection looks at its latch, and at whether the server has stopped.
const TICK: Duration = Duration::from_millis(20);

struct Connection<'a> {
    socket: &'a TcpStream,
    shared: &'a Shared,
    input: Vec<u8>,
}

pub(super) fn serve(socket: &TcpStream, shared: &Shared) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(TICK))?;
    let mut connection = Connection { socket, shared, input: Vec::new() };
    loop {
        let request = connection.request()?;
        let reply = shared.answer(&request);
        let end = reply.end;
        connection.send(reply, &request).inspect_err(|_| shared.lock().hangups += 1)?;
        if end == End::Disconnect || request.header("connection") == Some("close") {
            return Ok(());
        }
    }
}

impl Connection<'_> {
    /// Waits a tick for input, and fails once either side has gone.
    fn fill(&mut self) -> io::Result<()> {
        use ErrorKind::{Interrupted, TimedOut, WouldBlock};
        let mut buffer = [0; 16 * 1024];
        match self.socket.read(&mut buffer) {
            _ if self.shared.lock().stopped => return Err(ErrorKind::ConnectionAborted.into()),
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(length) => self.input.extend_from_slice(&buffer[..length]),
            Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn request(&mut self) -> io::Result<Request> {
        let (mut request, start) = loop {
            match head(&self.input)? {
                Some(head) => break head,
                None => self.fill()?,
            }
        };
        let length = request.header("content-length").and_then(|length| length.parse().ok());
        let end = start + length.unwrap_or(0);
        while self.input.len() < end {
            self.fill()?;
        }
        request.raw = String::from_utf8_lossy(&self.input[start..end]).into_owned();
        request.body = serde_json::from_str(&request.raw).unwrap_or_default();
        self.input.drain(..end);
        Ok(request)
    }

    fn send(&mut self, reply: Reply, request: &Request) -> io::Result<()> {
        while reply.latch.as_ref().is_some_and(|latch| !latch.is_open()) {
            self.fill()?;
        }
        let reads = match reply.body {
            Body::Nothing => None,
            Body::Reads(reads) => Some(reads),
            Body::Said(mut said) => {
                said.finish = said.finish.filter(|_| reply.end == End::Complete);
                let provider = self.shared.lock().provider;
                Some(render(&said, request, provider))
            }
        };
        if let Some(reads) = reads {
            let mut head = format!("HTTP/1.1 {} Scripted\r\n", reply.status);
            head.extend(reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
            self.socket.write_all((head + "transfer-encoding: chunked\r\n\r\n").as_bytes())?;
            for read in reads.iter().filter(|read| !read.is_empty()) {
                thread::sleep(reply.pace);
                let size = format!("{:x}\r\n", read.len());
                self.socket.write_all(&[size.as_bytes(), read, b"\r\n"].concat())?;
            }
        }
        match reply.end {
            End::Complete => self.socket.write_all(b"0\r\n\r\n"),
            End::Disconnect => Ok(()),
            End::Hang => loop {
                self.fill()?;
            },
        }
    }
}

/// Parses a request's head if it has all arrived, and says where its body starts.
fn head(input: &[u8]) -> io::Result<Option<(Request, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(input).map_err(io::Error::other)? else {
        return Ok(None);
    };
    let target = head.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = head.headers.iter().map(|header| {
        (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    });
    let request = Request {
        method: head.method.unwrap_or_default().into(),
        path: path.into(),
        query: query.into(),
        headers: headers.collect(),
        raw: String::new(),
        body: Default::default(),
    };
    Ok(Some((request, start)))
}
