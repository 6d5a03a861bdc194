//! A relay to the test's server that loses what a network can lose.

use std::sync::{Arc, Mutex};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Result},
    net::{TcpListener, TcpStream},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Loss {
    /// The connection breaks before the server has the statement.
    Request,
    /// The connection breaks once the server has committed.
    Answer,
}

#[derive(Default)]
struct Faults {
    is_down: bool,
    /// What to lose of the next statement that has these words in it.
    next: Option<(Loss, &'static str)>,
}

pub(crate) struct Relay {
    pub(crate) url: String,
    faults: Arc<Mutex<Faults>>,
}

impl Relay {
    pub(crate) async fn to(url: &str) -> Self {
        let server = url.split_once('@').unwrap().1.split_once('/').unwrap().0.to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let relay = Self { url: format!("{url}?sslmode=disable"), faults: Arc::default() };
        let faults = relay.faults.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, server.clone(), faults.clone()));
            }
        });
        relay
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.faults.lock().unwrap().is_down = is_down;
    }

    /// Runs `work`, which must send a statement with `words` in it, and loses a part of that.
    pub(crate) async fn losing<T>(
        &self,
        loss: Loss,
        words: &'static str,
        work: impl Future<Output = T>,
    ) -> T {
        self.faults.lock().unwrap().next = Some((loss, words));
        let done = work.await;
        assert_eq!(self.faults.lock().unwrap().next, None, "nothing was lost");
        done
    }
}

async fn carry(mut client: TcpStream, server: String, faults: Arc<Mutex<Faults>>) -> Result<()> {
    /// The message with which the server ends its answer to a statement.
    const READY: &[u8] = b"Z\0\0\0\x05I";
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut up, mut down) = (Vec::new(), Vec::new());
    loop {
        let read = tokio::select! {
            read = client.read_buf(&mut up) => read?,
            read = server.read_buf(&mut down) => read?,
        };
        if read == 0 || faults.lock().unwrap().is_down {
            return Ok(());
        }
        let sent = String::from_utf8_lossy(&up);
        let fault = faults.lock().unwrap().next.take_if(|(_, words)| sent.contains(*words));
        if !matches!(fault, Some((Loss::Request, _))) {
            server.write_all(&up).await?;
        }
        while matches!(fault, Some((Loss::Answer, _))) && !down.ends_with(READY) {
            server.read_buf(&mut down).await?;
        }
        if fault.is_some() {
            return Ok(());
        }
        client.write_all(&down).await?;
        (up, down) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
    }
}
