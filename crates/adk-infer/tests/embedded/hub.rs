//! A loopback server that answers as Hugging Face does: small files behind a relative redirect,
//! and the weights behind a redirect to another origin.

use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use adk_infer::{EmbeddedModel, EmbeddedModelBuilder};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::tiny;

pub(crate) const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
pub(crate) const WEIGHTS: &str = "model.safetensors";

/// What goes wrong with one transfer of the weights.
pub(crate) enum Fault {
    /// The connection closes after this many bytes.
    Cut(usize),
    /// The server goes silent after this many bytes, until the client hangs up.
    Stall(usize),
    Corrupt,
    IgnoreRange,
    TooLong,
    Status(u16),
}

#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) line: String,
    pub(crate) offset: usize,
    pub(crate) token: Option<String>,
    pub(crate) at_storage: bool,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) files: Vec<(&'static str, Vec<u8>)>,
    pub(crate) faults: VecDeque<Fault>,
    pub(crate) claimed_size: Option<u64>,
    pub(crate) claimed_checksum: Option<&'static str>,
    pub(crate) requests: Vec<Request>,
    /// Whether a request without a token is refused.
    pub(crate) is_private: bool,
    storage: String,
}

/// The server, and an empty cache to download into.
pub(crate) struct Hub {
    url: String,
    state: Arc<Mutex<State>>,
    cache: TempDir,
}

impl Hub {
    pub(crate) async fn start(faults: impl IntoIterator<Item = Fault>) -> Self {
        let (files, faults) = (tiny::files().into(), faults.into_iter().collect());
        let state = Arc::new(Mutex::new(State { files, faults, ..State::default() }));
        let storage = listen(state.clone(), true).await;
        state.lock().unwrap().storage = storage;
        Self { url: listen(state.clone(), false).await, state, cache: TempDir::new().unwrap() }
    }

    pub(crate) fn builder(&self) -> EmbeddedModelBuilder {
        let builder = EmbeddedModel::builder().repository("test/tiny").cache(self.cache.path());
        builder.endpoint(self.endpoint()).offline(false)
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("{}/mirror/", self.url)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Returns a path in the repository's folder in the cache.
    pub(crate) fn cached(&self, path: &str) -> PathBuf {
        self.cache.path().join("hub/models--test--tiny").join(path)
    }

    /// Returns the offset at which each transfer of the weights was asked to start.
    pub(crate) fn transfers(&self) -> Vec<usize> {
        self.state().requests.iter().filter(|r| r.at_storage).map(|r| r.offset).collect()
    }
}

pub(crate) fn checksum(name: &str, bytes: &[u8]) -> String {
    let object = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
    let hash = match name {
        WEIGHTS => digest(&SHA256, bytes),
        _ => digest(&SHA1_FOR_LEGACY_USE_ONLY, &object),
    };
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

async fn listen(state: Arc<Mutex<State>>, at_storage: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve(socket, state.clone(), at_storage));
        }
    });
    url
}

async fn serve(socket: TcpStream, state: Arc<Mutex<State>>, at_storage: bool) -> Option<()> {
    let mut lines = BufReader::new(socket).lines();
    let line = lines.next_line().await.ok()??;
    let mut request = Request { line, offset: 0, token: None, at_storage };
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        match name {
            "range" => request.offset = value["bytes=".len()..value.len() - 1].parse().unwrap(),
            "authorization" => request.token = Some(value.into()),
            _ => {}
        }
    }
    let (head, body, stall) = {
        let mut state = state.lock().unwrap();
        let answer = answer(&mut state, &request);
        state.requests.push(request);
        answer
    };
    let mut socket = lines.into_inner();
    let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
    socket.write_all(&[head.as_bytes(), &body].concat()).await.ok()?;
    if stall {
        socket.read_u8().await.ok()?;
    }
    Some(())
}

/// Returns the status with the headers, the body, and whether to keep the connection open.
fn answer(state: &mut State, request: &Request) -> (String, Vec<u8>, bool) {
    let empty = |head: String| (head + "\r\ncontent-length: 0", Vec::new(), false);
    let is_refused = request.token.as_ref().map_or(state.is_private, |it| it == "Bearer expired");
    if is_refused && !request.at_storage {
        return empty("401 Unauthorized".into());
    }
    let path = request.line.split(' ').nth(1).unwrap().split('?').next().unwrap();
    let (folder, name) = path.rsplit_once('/').unwrap();
    let Some((_, mut bytes)) = state.files.iter().find(|file| file.0 == name).cloned() else {
        return empty("404 Not Found".into());
    };
    if let Some(revision) = folder.strip_prefix("/mirror/test/tiny/resolve/") {
        assert!(revision == COMMIT || (revision == "main" && request.line.starts_with("HEAD")));
        let checksum = state.claimed_checksum.map_or(checksum(name, &bytes), String::from);
        let known = format!("x-repo-commit: {COMMIT}\r\nx-linked-etag: \"{checksum}\"");
        let (size, storage) = (state.claimed_size.unwrap_or(bytes.len() as u64), &state.storage);
        return empty(match name {
            WEIGHTS => format!(
                "302 Found\r\n{known}\r\nx-linked-size: {size}\r\n\
                 location: {storage}/files/{name}?signature=secret"
            ),
            _ => format!("307 Temporary Redirect\r\n{known}\r\nlocation: /files/{name}"),
        });
    } else if folder != "/files" {
        return empty("401 Unauthorized".into());
    }
    let fault = if request.at_storage { state.faults.pop_front() } else { None };
    let mut offset = request.offset;
    match fault {
        Some(Fault::Status(status)) => return empty(format!("{status} Fault")),
        Some(Fault::Corrupt) => *bytes.last_mut().unwrap() ^= 1,
        Some(Fault::TooLong) => bytes.push(0),
        Some(Fault::IgnoreRange) => offset = 0,
        _ => {}
    }
    let (size, mut body) = (bytes.len(), bytes.split_off(offset));
    let status = match offset {
        0 => "200 OK".into(),
        _ => format!("206 Partial Content\r\ncontent-range: bytes {offset}-{}/{size}", size - 1),
    };
    let head = format!("{status}\r\netag: \"other\"\r\ncontent-length: {}", body.len());
    if let Some(Fault::Cut(sent) | Fault::Stall(sent)) = fault {
        body.truncate(sent);
    }
    if request.line.starts_with("HEAD") {
        body.clear();
    }
    (head, body, matches!(fault, Some(Fault::Stall(_))))
}
