//! The thread that owns the connection, so that no async thread ever waits for the disk.

use std::{
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use adk_core::StoreError;
use tokio::sync::oneshot;

use super::{database::Database, fault::Fault};

/// How often signals from other processes are looked for, while this one has a writer.
const INBOX_POLL: Duration = Duration::from_millis(100);

enum Job {
    Run(Box<dyn FnOnce(&mut Database) + Send>),
    Stop(oneshot::Sender<()>),
}

/// A handle to the thread, which ends when the last handle is dropped.
#[derive(Clone, Debug)]
pub(super) struct Thread(mpsc::Sender<Job>);

impl Thread {
    pub(super) async fn start(
        path: PathBuf,
        open: fn(&Path) -> Result<Database, Fault>,
    ) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel();
        let (ready, opened) = oneshot::channel();
        let work = move || match open(&path) {
            Ok(database) => {
                let _ = ready.send(Ok(()));
                serve(database, &queue);
            }
            Err(fault) => drop(ready.send(Err(fault.explain(&path)))),
        };
        std::thread::Builder::new().name("adk-sqlite".into()).spawn(work).map_err(|error| {
            StoreError::Unavailable(format!("cannot start the database thread: {error}"))
        })?;
        opened.await.map_err(|_| closed())?.map(|()| Self(jobs))
    }

    /// Runs `job` after all jobs before it. It runs to its end even if the future is dropped.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Database) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (answer, result) = oneshot::channel();
        let job = move |db: &mut Database| {
            let done = job(db);
            let done = db.check_unchanged().and(done);
            let _ = answer.send(done.map_err(|fault| fault.explain(db.path())));
        };
        self.0.send(Job::Run(Box::new(job))).map_err(|_| closed())?;
        result.await.map_err(|_| closed())?
    }

    pub(super) async fn stop(self) {
        let (done, stopped) = oneshot::channel();
        let _ = self.0.send(Job::Stop(done));
        let _ = stopped.await;
    }
}

fn serve(mut database: Database, queue: &mpsc::Receiver<Job>) {
    let mut polled = Instant::now();
    loop {
        if polled.elapsed() >= INBOX_POLL {
            database.deliver_signals();
            polled = Instant::now();
        }
        let job = if database.has_writers() {
            queue.recv_timeout(INBOX_POLL.saturating_sub(polled.elapsed()))
        } else {
            queue.recv().map_err(RecvTimeoutError::from)
        };
        match job {
            Ok(Job::Run(job)) => job(&mut database),
            Ok(Job::Stop(done)) => {
                drop(database);
                let _ = done.send(());
                return;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn closed() -> StoreError {
    StoreError::Unavailable("the session store is closed".into())
}
