//! Captures what the routes log on the current thread.

use std::{cell::RefCell, io, sync::Once};

thread_local! {
    static LOG: RefCell<String> = const { RefCell::new(String::new()) };
}

struct ThisThread;

impl io::Write for ThisThread {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.push_str(&String::from_utf8_lossy(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the log of `work`. The subscriber is global, because a scoped one races with other
/// threads over whether each line is wanted at all.
pub(crate) async fn of(work: impl Future) -> String {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing_subscriber::fmt().with_writer(|| ThisThread).init());
    LOG.take();
    work.await;
    LOG.take()
}
