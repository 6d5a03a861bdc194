//! Sees one snippet through an interpreter, under the host's own clock and caps.

use std::{sync::Arc, time::Duration};

use adk_core::{
    StoreError,
    code::{ExecutionError, ExecutionResult, ExecutionStatus},
    file::{Blob, Files},
};
use monty_types::OsFunctionCall;
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::{
    link::Link,
    protocol::{self, Call, Frame, MAX_FILE_BYTES, Order, Report},
    record::{Answer, Job},
};

/// Something that code wants from the host.
pub(crate) enum Question {
    Os(OsFunctionCall),
    Call(Call),
}

impl Question {
    /// Returns what a recorded answer is matched by. Stored records depend on this form.
    pub(crate) fn fingerprint(&self) -> String {
        let mut digest = match self {
            Self::Call(call) => {
                adk_core::json::digest(&call.name, &json!([call.positional, call.named]))
            }
            Self::Os(call) => {
                let (name, subject) = crate::os::describe(call);
                adk_core::json::digest(name, &subject)
            }
        };
        digest.truncate(16);
        digest
    }
}

/// Why a snippet does not get to its end.
pub(crate) enum Stop {
    Cut(ExecutionStatus, Option<String>),
    Error(ExecutionError),
}

impl Stop {
    pub(crate) const TIMEOUT: Self = Self::Cut(ExecutionStatus::Timeout, None);

    pub(crate) fn limit(note: String) -> Self {
        Self::Cut(ExecutionStatus::LimitExceeded, Some(note))
    }
}

/// Where answers come from: the world, or a record of it.
pub(crate) trait Answerer {
    /// Makes the order that starts a snippet with such answers.
    const ORDER: fn(Arc<Job>) -> Order;
    /// Makes the error for a store that fails while such a snippet runs.
    const STORE_FAILED: fn(String) -> ExecutionError;

    /// Answers each question, and takes from `budget` the time that counts as the snippet's.
    async fn answer(
        &mut self,
        questions: Vec<Question>,
        budget: &mut Budget,
    ) -> Result<Vec<Arc<Answer>>, Stop>;
}

/// The time that a snippet has left.
pub(crate) struct Budget(pub Duration);

impl Budget {
    pub(crate) async fn spend<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stop> {
        if self.0.is_zero() {
            return Err(Stop::TIMEOUT);
        }
        let start = Instant::now();
        let done = timeout(self.0, work).await;
        self.charge(start.elapsed());
        done.map_err(|_| Stop::TIMEOUT)
    }

    pub(crate) fn charge(&mut self, time: Duration) {
        self.0 = self.0.saturating_sub(time);
    }
}

/// Runs `job`, and returns its result and the time that it used. Unless the status says that the
/// code got to its end, the link is of no more use.
pub(crate) async fn run(
    link: &mut Link,
    job: &Arc<Job>,
    answerer: &mut impl Answerer,
    files: Option<&Files>,
) -> Result<(ExecutionResult, Duration), ExecutionError> {
    let allowed = Duration::from_millis(job.timeout_ms);
    let mut budget = Budget(allowed);
    let mut result = ExecutionResult::new(ExecutionStatus::Crashed);
    match converse(link, job, answerer, files, &mut budget, &mut result).await {
        Ok(()) => {}
        Err(Stop::Error(error)) => return Err(error),
        Err(Stop::Cut(ExecutionStatus::Crashed, _)) => result.status = link.post_mortem().await,
        Err(Stop::Cut(status, note)) => {
            result.status = status;
            result.notes.extend(note);
        }
    }
    Ok((result, allowed - budget.0))
}

async fn converse<A: Answerer>(
    link: &mut Link,
    job: &Arc<Job>,
    answerer: &mut A,
    files: Option<&Files>,
    budget: &mut Budget,
    result: &mut ExecutionResult,
) -> Result<(), Stop> {
    const BROKEN: Stop = Stop::Cut(ExecutionStatus::Crashed, None);
    let mut order = Some(Frame::from(A::ORDER(job.clone())));
    loop {
        let exchange = async {
            if let Some(order) = order.take() {
                link.send(order).await?;
            }
            link.receive(MAX_FILE_BYTES).await
        };
        let Frame { message, raw } = budget.spend(exchange).await?.map_err(|_| BROKEN)?;
        let questions = match message {
            Report::Printed => {
                keep(&raw, &mut result.stdout, &mut result.stdout_truncated, job.max_stdout_bytes);
                continue;
            }
            Report::PrintedError => {
                keep(&raw, &mut result.stderr, &mut result.stderr_truncated, job.max_stderr_bytes);
                continue;
            }
            Report::Os(mut call) => {
                protocol::swap_data(&mut call, raw);
                vec![Question::Os(call)]
            }
            Report::Calls(calls) => calls.into_iter().map(Question::Call).collect(),
            Report::Done(ending) => {
                result.status = ending.status;
                result.output = ending.output;
                result.traceback = ending.traceback;
                result.notes = ending.notes;
                return Ok(());
            }
            Report::Ready | Report::Refused(_) => return Err(BROKEN),
        };
        let answers = answerer.answer(questions, budget).await?;
        let raw = match answers.first().and_then(|answer| answer.blob()) {
            Some(blob) => budget.spend(read::<A>(files, blob)).await??,
            None => Vec::new(),
        };
        order = Some(Frame { message: Order::Answers(answers), raw });
    }
}

async fn read<A: Answerer>(files: Option<&Files>, blob: &Blob) -> Result<Vec<u8>, Stop> {
    let files = files.ok_or_else(|| Stop::limit("There is no working folder.".into()))?;
    match files.read_blob(blob).await {
        Ok(bytes) => Ok(bytes.into()),
        // Bytes that are missing or damaged stay so, and must not stop every later snippet.
        Err(StoreError::Incompatible(why)) => {
            Err(Stop::limit(format!("A file is unreadable: {why}.")))
        }
        Err(error) => Err(Stop::Error(A::STORE_FAILED(format!("a file is unreadable: {error}")))),
    }
}

fn keep(printed: &[u8], stream: &mut String, is_truncated: &mut bool, limit: usize) {
    if !*is_truncated {
        let text = String::from_utf8_lossy(printed);
        let kept = text.floor_char_boundary(limit - stream.len());
        stream.push_str(&text[..kept]);
        *is_truncated = kept < text.len();
    }
}
