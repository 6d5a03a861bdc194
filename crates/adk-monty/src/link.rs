//! The host's end of the connection to an interpreter. Dropping it ends the interpreter.

use std::{fs, io, path::Path, process::Stdio, sync::mpsc, time::Duration};

use adk_core::code::{ExecutionError, ExecutionStatus};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::timeout,
};

use crate::{
    protocol::{self, Frame, MAX_DUMP_BYTES, MAX_MESSAGE_BYTES, Order, Report},
    worker::{self, Port},
};

/// How long starting, dumping or loading may take.
const CHORE_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) enum Link {
    Process(Box<Process>),
    Thread { orders: mpsc::Sender<Frame<Order>>, reports: UnboundedReceiver<Frame<Report>> },
}

pub(crate) struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Link {
    /// Starts an empty interpreter in `program`, or on a thread if there is none.
    pub(crate) async fn open(
        program: Option<&Path>,
        memory: Option<u64>,
    ) -> Result<Self, ExecutionError> {
        let opened = async {
            let mut link = program.map_or_else(Self::thread, Self::process)?;
            link.request(Order::Hello { version: protocol::VERSION, memory }.into(), 0).await?;
            io::Result::Ok(link)
        };
        opened.await.map_err(|error| {
            ExecutionError::Unavailable(format!("the Python worker did not start: {error}"))
        })
    }

    fn process(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.arg(worker::FLAG).env_clear().kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C goes to the terminal's whole group, and only the host knows what it should mean.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(gone)?;
        Ok(Self::Process(Box::new(Process { child, input, output: BufReader::new(output) })))
    }

    fn thread() -> io::Result<Self> {
        let (orders, their_orders) = mpsc::channel();
        let (their_reports, reports) = unbounded_channel();
        let mut port = Channels { orders: their_orders, reports: their_reports };
        worker::thread().spawn(move || worker::serve(&mut port, false))?;
        Ok(Self::Thread { orders, reports })
    }

    pub(crate) async fn send(&mut self, frame: Frame<Order>) -> io::Result<()> {
        match self {
            Self::Process(process) => {
                process.input.write_all(&frame.head()?).await?;
                process.input.write_all(&frame.raw).await
            }
            Self::Thread { orders, .. } => orders.send(frame).map_err(|_| gone()),
        }
    }

    pub(crate) async fn receive(&mut self, max_raw_bytes: usize) -> io::Result<Frame<Report>> {
        let output = match self {
            Self::Process(process) => &mut process.output,
            Self::Thread { reports, .. } => return reports.recv().await.ok_or_else(gone),
        };
        let mut header = [0; 8];
        output.read_exact(&mut header).await.map_err(|_| gone())?;
        let (message, raw) = protocol::lengths(header);
        if message > MAX_MESSAGE_BYTES || raw > max_raw_bytes {
            return Err(io::Error::other("it sent a frame over the size limit"));
        }
        let (mut message, mut raw) = (vec![0; message], vec![0; raw]);
        output.read_exact(&mut message).await?;
        output.read_exact(&mut raw).await?;
        Ok(Frame { message: serde_json::from_slice(&message)?, raw })
    }

    /// Returns a dump, or `None` if the interpreter declines and is still good.
    pub(crate) async fn dump(&mut self) -> io::Result<Option<Vec<u8>>> {
        match self.request(Order::Dump.into(), MAX_DUMP_BYTES).await {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(None),
            dump => dump.map(Some),
        }
    }

    pub(crate) async fn load(&mut self, dump: Vec<u8>) -> io::Result<()> {
        self.request(Frame { message: Order::Load, raw: dump }, 0).await.map(drop)
    }

    async fn request(&mut self, order: Frame<Order>, max_raw_bytes: usize) -> io::Result<Vec<u8>> {
        let exchange = async {
            self.send(order).await?;
            self.receive(max_raw_bytes).await
        };
        match timeout(CHORE_TIMEOUT, exchange).await?? {
            Frame { message: Report::Ready, raw } => Ok(raw),
            Frame { message: Report::Refused(why), .. } => {
                Err(io::Error::new(io::ErrorKind::Unsupported, why))
            }
            _ => Err(io::Error::other("it answered out of turn")),
        }
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        match self {
            Self::Process(process) => matches!(process.child.try_wait(), Ok(None)),
            Self::Thread { reports, .. } => !reports.is_closed(),
        }
    }

    /// Returns the memory that a worker does not share with its host. Only Linux tells it.
    pub(crate) fn resident_bytes(&self) -> Option<u64> {
        let Self::Process(process) = self else { return None };
        let status = fs::read_to_string(format!("/proc/{}/status", process.child.id()?)).ok()?;
        let own = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
        Some(own.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
    }

    /// Ends the interpreter, and waits until a process is gone.
    pub(crate) async fn close(&mut self) {
        if let Self::Process(process) = self {
            let _ = process.child.kill().await;
        }
    }

    /// Ends an interpreter that stopped making sense, and finds out why it did.
    pub(crate) async fn post_mortem(&mut self) -> ExecutionStatus {
        self.close().await;
        let mut last_words = Vec::new();
        if let Self::Process(process) = self
            && let Some(errors) = process.child.stderr.take()
        {
            let mut errors = errors.take(4096);
            let _ = timeout(Duration::from_millis(250), errors.read_to_end(&mut last_words)).await;
        }
        let last_words = String::from_utf8_lossy(&last_words);
        // The Rust runtime says this before it aborts for want of memory.
        if last_words.contains("memory allocation of") {
            return ExecutionStatus::OutOfMemory;
        }
        tracing::debug!(?last_words, "the Python interpreter crashed");
        ExecutionStatus::Crashed
    }
}

fn gone() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "it ended without an answer")
}

struct Channels {
    orders: mpsc::Receiver<Frame<Order>>,
    reports: UnboundedSender<Frame<Report>>,
}

impl Port for Channels {
    fn receive(&mut self) -> io::Result<Frame<Order>> {
        self.orders.recv().map_err(|_| gone())
    }

    fn send(&mut self, frame: Frame<Report>) -> io::Result<()> {
        self.reports.send(frame).map_err(|_| gone())
    }

    fn is_abandoned(&self) -> bool {
        self.reports.is_closed()
    }
}
