//! An HTTP/1.1 client that reads only when it is asked to, and hangs up when it is dropped.

use std::{io, net::SocketAddr};

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

/// An address, and the headers that go with each request. Each request has its own connection.
#[derive(Clone, Debug)]
pub struct Client {
    address: SocketAddr,
    headers: Vec<(String, String)>,
}

/// A response whose head has arrived.
#[derive(Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    headers: Vec<(String, String)>,
    socket: BufReader<TcpStream>,
    unread: Vec<u8>,
    complete: bool,
}

impl Client {
    /// Makes a client.
    pub fn new(address: SocketAddr) -> Self {
        Self { address, headers: vec![("host".into(), address.to_string())] }
    }

    /// Returns the server's address.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns a client that sends this header too, in place of any of the same name.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(known, _)| known != name);
        client.headers.push((name.into(), value.into()));
        client
    }

    /// Sends JSON, or no body for null.
    pub async fn send(&self, method: &str, path: &str, body: &Value) -> io::Result<Response> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send_bytes(method, path, body.as_bytes()).await
    }

    /// Sends JSON, and returns the JSON of the answer. Any status but 2xx is an error.
    pub async fn fetch(&self, method: &str, path: &str, body: &Value) -> io::Result<Value> {
        let response = self.send(method, path, body).await?;
        match response.status {
            200..300 => response.json().await,
            status => Err(io::Error::other(format!("{path}: {status} {}", response.text().await?))),
        }
    }

    /// Sends any body. Its length is declared unless a header of the client says otherwise.
    pub async fn send_bytes(&self, method: &str, path: &str, body: &[u8]) -> io::Result<Response> {
        let mut head = format!("{method} {path} HTTP/1.1\r\n");
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        if !head.contains("content-length") && !head.contains("transfer-encoding") {
            head += &format!("content-length: {}\r\n", body.len());
        }
        let mut socket = BufReader::new(TcpStream::connect(self.address).await?);
        socket.write_all(&[head.as_bytes(), b"\r\n", body].concat()).await?;

        let status = line(&mut socket).await?.split(' ').nth(1).and_then(|code| code.parse().ok());
        let mut headers = Vec::new();
        while let Some((name, value)) = line(&mut socket).await?.split_once(':') {
            headers.push((name.to_ascii_lowercase(), value.trim().into()));
        }
        let status = status.ok_or(io::ErrorKind::InvalidData)?;
        Ok(Response { status, headers, socket, unread: Vec::new(), complete: false })
    }
}

impl Response {
    /// Returns a header, given its name in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Reads the whole body. One that breaks off is an error.
    pub async fn text(mut self) -> io::Result<String> {
        while !self.complete {
            self.read_more().await?;
        }
        String::from_utf8(self.unread).map_err(io::Error::other)
    }

    /// Reads the whole body as JSON.
    pub async fn json(self) -> io::Result<Value> {
        Ok(serde_json::from_str(&self.text().await?)?)
    }

    /// Reads the data of the next server-sent event.
    pub async fn event(&mut self) -> io::Result<Option<Value>> {
        loop {
            match self.unread.iter().position(|byte| *byte == b'\n') {
                Some(end) => {
                    let line: Vec<u8> = self.unread.drain(..=end).collect();
                    if let Some(data) = line.strip_prefix(b"data: ") {
                        return Ok(serde_json::from_slice(data).map(Some)?);
                    }
                }
                None if self.complete => return Ok(None),
                None => self.read_more().await?,
            }
        }
    }

    /// Reads the remaining server-sent events.
    pub async fn events(mut self) -> io::Result<Vec<Value>> {
        let mut events = Vec::new();
        while let Some(event) = self.event().await? {
            events.push(event);
        }
        Ok(events)
    }

    async fn read_more(&mut self) -> io::Result<()> {
        let chunked = self.header("transfer-encoding").is_some();
        let length = if chunked {
            usize::from_str_radix(&line(&mut self.socket).await?, 16)
        } else {
            self.header("content-length").unwrap_or("0").parse()
        };
        let mut bytes = vec![0; length.map_err(io::Error::other)?];
        self.socket.read_exact(&mut bytes).await?;
        if chunked {
            line(&mut self.socket).await?;
        }
        self.complete = !chunked || bytes.is_empty();
        self.unread.append(&mut bytes);
        Ok(())
    }
}

async fn line(socket: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut line = String::new();
    socket.read_line(&mut line).await?;
    Ok(line.strip_suffix("\r\n").ok_or(io::ErrorKind::UnexpectedEof)?.into())
}
