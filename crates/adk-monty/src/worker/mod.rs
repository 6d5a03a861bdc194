//! The interpreter's side: the process or thread that runs snippets.

mod appends;
mod compat;
#[cfg(target_os = "linux")]
mod confine;
mod coroutines;
mod gather;
mod interpreter;
mod os;
mod printer;
mod value;

use std::{
    env,
    io::{self, Read, Write},
    panic,
    path::PathBuf,
    process,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use adk_core::code::ExecutionError;

use self::interpreter::Interpreter;
use crate::protocol::{self, Frame, Order, Report};

/// The argument that turns a program into a worker.
pub(crate) const FLAG: &str = "--adk-monty-worker";
/// The parser recurses once for each term of a long expression.
const STACK_BYTES: usize = 64 << 20;

static CAN_BE_WORKER: AtomicBool = AtomicBool::new(false);

/// The program that hosts the interpreter outside this process.
#[derive(Clone, Debug)]
pub struct Worker(Option<PathBuf>);

impl Worker {
    /// Uses the running program, whose `main` must start with [`run_worker_if_requested`].
    pub fn current_exe() -> Self {
        Self(None)
    }

    /// Uses the program at `path`: this crate's `adk-monty-worker`, or any other whose `main`
    /// starts with [`run_worker_if_requested`].
    ///
    /// A test has no `main`, so it takes this way. Cargo gives an integration test the path of each
    /// binary in its package as `env!("CARGO_BIN_EXE_<name>")`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(Some(path.into()))
    }

    pub(crate) fn program(&self) -> Result<PathBuf, ExecutionError> {
        let found = match &self.0 {
            Some(path) => path.canonicalize().map_err(|e| format!("`{}`: {e}", path.display())),
            None if !CAN_BE_WORKER.load(Ordering::Relaxed) => Err("call \
                `adk_monty::run_worker_if_requested()` first in `main`, or use `Worker::at`"
                .into()),
            // This name stays good when an upgrade replaces the file.
            None if cfg!(target_os = "linux") => Ok("/proc/self/exe".into()),
            None => env::current_exe().map_err(|error| error.to_string()),
        };
        found.map_err(|why| ExecutionError::Invalid(format!("there is no Python worker: {why}")))
    }
}

/// Serves as a Python worker and exits, if a host started this process as one. Otherwise it returns
/// at once, and [`Worker::current_exe`] can be used.
///
/// Call it first in `main`, before any thread or runtime is started.
pub fn run_worker_if_requested() {
    if env::args_os().nth(1).is_none_or(|argument| argument != FLAG) {
        return CAN_BE_WORKER.store(true, Ordering::Relaxed);
    }
    #[cfg(target_os = "linux")]
    confine::prepare();
    let interpreter = thread().spawn(|| {
        let served = panic::catch_unwind(|| serve(&mut Pipes, true));
        process::exit(served.is_err().into())
    });
    if let Ok(interpreter) = interpreter {
        #[cfg(unix)]
        exit_with_host();
        let _ = interpreter.join();
    }
    process::exit(1)
}

/// Ends the process when the host's end of standard input closes, however busy the interpreter is.
/// The parent-death signal is of no use here, as it also fires when the spawning thread ends.
#[cfg(unix)]
fn exit_with_host() {
    // Linux reports a hang-up unasked, which spares this thread a wake-up for every frame.
    let events = if cfg!(target_os = "linux") { 0 } else { libc::POLLHUP };
    let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events, revents: 0 };
    // SAFETY: `input` is one valid `pollfd`, and `_exit` has no preconditions.
    unsafe {
        while libc::poll(&raw mut input, 1, -1) < 1 {}
        libc::_exit(0)
    }
}

pub(crate) fn thread() -> thread::Builder {
    thread::Builder::new().name("python".into()).stack_size(STACK_BYTES)
}

/// The interpreter's end of the connection to the host. An error means that the host is gone.
pub(crate) trait Port {
    fn receive(&mut self) -> io::Result<Frame<Order>>;

    fn send(&mut self, frame: Frame<Report>) -> io::Result<()>;

    /// Tells a thread, which can't be killed, that nobody waits for it any more.
    fn is_abandoned(&self) -> bool {
        false
    }
}

struct Pipes;

impl Port for Pipes {
    fn receive(&mut self) -> io::Result<Frame<Order>> {
        let mut input = io::stdin().lock();
        let mut header = [0; 8];
        input.read_exact(&mut header)?;
        let (message, raw) = protocol::lengths(header);
        let (mut message, mut raw) = (vec![0; message], vec![0; raw]);
        input.read_exact(&mut message)?;
        input.read_exact(&mut raw)?;
        Ok(Frame { message: serde_json::from_slice(&message)?, raw })
    }

    fn send(&mut self, frame: Frame<Report>) -> io::Result<()> {
        let mut output = io::stdout().lock();
        output.write_all(&frame.head()?)?;
        output.write_all(&frame.raw)?;
        output.flush()
    }
}

/// Obeys orders until the host is gone.
pub(crate) fn serve(port: &mut dyn Port, own_process: bool) -> io::Result<()> {
    let Order::Hello { version, memory } = port.receive()?.message else { return Ok(()) };
    let limit = match MemoryLimit::confine(version, memory.filter(|_| own_process)) {
        Ok(limit) => limit,
        Err(why) => return port.send(Report::Refused(why).into()),
    };
    let mut interpreter = Interpreter::new(memory);
    port.send(Report::Ready.into())?;
    loop {
        // The limit is lifted for dumps and replays, and imposed for all new code.
        let Frame { message, raw } = port.receive()?;
        let done = match message {
            Order::Run(job) => {
                limit.impose()?;
                interpreter = interpreter.run(&job, port)?;
                limit.lift()?;
                continue;
            }
            Order::Replay(job) => {
                interpreter = interpreter.run(&job, port)?;
                continue;
            }
            Order::Dump => interpreter.dump(),
            Order::Load => interpreter.load(raw).map(|()| Vec::new()),
            Order::Hello { .. } | Order::Answers(_) => Err("the order is out of turn".into()),
        };
        port.send(match done {
            Ok(raw) => Frame { message: Report::Ready, raw },
            Err(why) => Report::Refused(why).into(),
        })?;
    }
}

/// The kernel's limit on this process's memory, where there is one.
#[derive(Default)]
struct MemoryLimit(#[cfg(target_os = "linux")] Option<confine::Rlimit>);

impl MemoryLimit {
    fn confine(version: u32, memory: Option<u64>) -> Result<Self, String> {
        if version != protocol::VERSION {
            return Err("it is from another release than its host".into());
        }
        match memory {
            #[cfg(target_os = "linux")]
            Some(bytes) => confine::confine(bytes).map(|limit| Self(Some(limit))),
            _ => Ok(Self::default()),
        }
    }

    fn impose(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        self.0.iter().try_for_each(confine::Rlimit::impose)?;
        Ok(())
    }

    fn lift(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        self.0.iter().try_for_each(confine::Rlimit::lift)?;
        Ok(())
    }
}
