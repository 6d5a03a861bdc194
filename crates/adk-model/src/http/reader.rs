//! The body of a response, read under the idle timeout.

use std::{
    pin::{Pin, pin},
    time::{Duration, SystemTime},
};

use futures_util::future::{Either, select};
use reqwest::{Response, StatusCode, Url, header::HeaderMap};
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::Complaint;

/// The most bytes of an error's body that are read, and how long they are waited for.
const MAX_ERROR: usize = 64 << 10;
const ERROR_WAIT: Duration = Duration::from_secs(10);
/// Keep-alives show that a server is there, but not that it works. They stretch the idle timeout to
/// this many times its length.
const KEEP_ALIVE_FACTOR: u32 = 3;

pub(crate) struct Reader {
    response: Response,
    idle: Duration,
    /// Moving one timer later is far cheaper than making one for every read.
    timer: Pin<Box<Sleep>>,
    /// Since when the reads have brought nothing of the reply.
    stalled: Option<Instant>,
}

/// Why a body stopped short.
pub(crate) enum Interruption {
    Idle,
    /// Only keep-alives came, for this long.
    Stalled(Duration),
    Broken(reqwest::Error),
}

/// An HTTP error, as the server worded it.
pub(crate) struct Rejection {
    pub(crate) complaint: Complaint,
    pub(crate) status: StatusCode,
    pub(super) url: Url,
    pub(super) location: Option<Url>,
    pub(super) retry_after: Option<Duration>,
}

impl Reader {
    pub(super) fn new(response: Response, idle: Duration) -> Self {
        Self { response, idle, timer: Box::pin(sleep(idle)), stalled: None }
    }

    pub(crate) fn is_success(&self) -> bool {
        self.response.status().is_success()
    }

    pub(crate) fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    pub(crate) fn url(&self) -> &Url {
        self.response.url()
    }

    pub(crate) async fn next(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, Interruption> {
        let idle = async {
            self.timer.as_mut().reset(Instant::now() + self.idle);
            self.timer.as_mut().await;
        };
        // The timer is touched only when no bytes are waiting.
        match select(pin!(self.response.chunk()), pin!(idle)).await {
            Either::Left((read, _)) => read.map_err(Interruption::Broken),
            Either::Right(_) => Err(Interruption::Idle),
        }
    }

    /// Takes note of whether the last read brought any of the reply.
    pub(crate) fn check_progress(&mut self, progressed: bool) -> Result<(), Interruption> {
        let patience = self.idle * KEEP_ALIVE_FACTOR;
        if progressed {
            self.stalled = None;
        } else if self.stalled.get_or_insert_with(Instant::now).elapsed() > patience {
            return Err(Interruption::Stalled(patience));
        }
        Ok(())
    }

    /// Reads until the body ends or `body` has `most` bytes.
    pub(super) async fn collect(
        &mut self,
        body: &mut Vec<u8>,
        most: usize,
    ) -> Result<(), Interruption> {
        let read = timeout(self.idle, adk_http::read_body(&mut self.response, body, most)).await;
        read.map_err(|_| Interruption::Idle)?.map(drop).map_err(Interruption::Broken)
    }

    /// Discards the rest of the body, waiting at most `patience` for its end.
    pub(crate) async fn drain(&mut self, patience: Duration) {
        let rest = async { while let Ok(Some(_)) = self.response.chunk().await {} };
        let _ = timeout(patience, rest).await;
    }

    pub(crate) async fn rejection(mut self) -> Rejection {
        let mut body = Vec::new();
        // The status is the news, so a body that breaks off is used as far as it goes.
        let _ = timeout(ERROR_WAIT, self.collect(&mut body, MAX_ERROR)).await;
        let complaint = Complaint::parse(&String::from_utf8_lossy(&body));
        Rejection {
            status: self.response.status(),
            url: self.url().clone(),
            location: self.header("location").and_then(|to| self.url().join(to).ok()),
            retry_after: self.retry_after().or(complaint.retry_delay()),
            complaint,
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers().get(name)?.to_str().ok()?.trim())
    }

    fn retry_after(&self) -> Option<Duration> {
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        if let Some(wait) = self.header("retry-after-ms").and_then(seconds) {
            return Some(wait / 1000);
        }
        let text = self.header("retry-after")?;
        seconds(text).or_else(|| {
            let date = httpdate::parse_http_date(text).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        })
    }
}
