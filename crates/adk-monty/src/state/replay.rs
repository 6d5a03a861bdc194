//! Brings an interpreter up to date with the journal. Nothing here can have an effect.

use std::{collections::BTreeMap, slice, sync::Arc, time::Duration};

use adk_core::{
    code::{ExecutionError, ExecutionStatus},
    file::Files,
    tool::Journal,
};

use super::live::Live;
use crate::{
    grants::Grants,
    protocol::Order,
    record::{Answer, Exchange, Found, Job, Reader, Record, Snippet},
    snippet::{self, Answerer, Budget, Question, Stop},
};

const MAX_NOTES: usize = 5;

/// Restores one session, and remembers what went wrong with that.
#[derive(Default)]
pub(super) struct Replay {
    /// Snippets that can no longer be run to their end, by position.
    skipped: Vec<u64>,
    /// The last snippet that got a second try, in case its worker was killed from outside.
    retried: u64,
    /// What the model has yet to be told, by position.
    notes: BTreeMap<u64, String>,
    /// The model has been told about the records up to here.
    told: u64,
    /// Set once a dump has killed the interpreter, which it would do again.
    pub without_dumps: bool,
}

impl Replay {
    /// Returns an interpreter that has all of `journal` in it, building on `live` if there is one.
    pub(super) async fn catch_up(
        &mut self,
        mut live: Option<Live>,
        grants: &Grants,
        memory: Option<u64>,
        journal: &dyn Journal,
        files: Option<&Files>,
    ) -> Result<Live, ExecutionError> {
        loop {
            let mut live = match live.take() {
                Some(live) => live,
                None => Live::from_checkpoint(grants, memory, journal).await?,
            };
            if self.apply_new_records(&mut live, journal, files).await? {
                return Ok(live);
            }
        }
    }

    /// Returns `false` if the interpreter was lost to something that the next attempt will avoid.
    async fn apply_new_records(
        &mut self,
        live: &mut Live,
        journal: &dyn Journal,
        files: Option<&Files>,
    ) -> Result<bool, ExecutionError> {
        let mut reader = Reader::new(journal, live.position);
        let mut checkpoint_due = false;
        while let Some(Found { position, record, .. }) = reader.next().await? {
            let mut time = Duration::ZERO;
            match record {
                Some(Record::Snippet(snippet)) if snippet.kept && live.ticket.is_some() => {
                    if live.ticket.take() != snippet.ticket {
                        return Ok(false);
                    }
                    (time, checkpoint_due) = (Duration::from_millis(snippet.elapsed_ms), true);
                }
                Some(Record::Snippet(snippet))
                    if snippet.kept && !self.skipped.contains(&position) =>
                {
                    let Some(used) = self.apply(live, position, *snippet, files).await? else {
                        return Ok(false);
                    };
                    (time, checkpoint_due) = (used, true);
                }
                Some(_) => {}
                None => self.note(position, "a stored record is unreadable".into()),
            }
            live.advance(position, time);
            // Checkpoints on the way let a long replay get further each time that it is cut off.
            // They wait while there are notes, which a checkpoint would hide from the next process.
            if checkpoint_due && self.notes.is_empty() && !self.checkpoint(live, journal).await {
                return Ok(false);
            }
        }
        // Without a record, the snippet's files were undone, and so its variables must be.
        Ok(live.ticket.is_none())
    }

    pub(super) async fn checkpoint(&mut self, live: &mut Live, journal: &dyn Journal) -> bool {
        let survived = self.without_dumps || live.checkpoint_if_due(journal).await;
        self.without_dumps |= !survived;
        survived
    }

    /// Returns the time that the snippet took, or `None` if it was cut short.
    async fn apply(
        &mut self,
        live: &mut Live,
        position: u64,
        snippet: Snippet,
        files: Option<&Files>,
    ) -> Result<Option<Duration>, ExecutionError> {
        let Snippet { job, reach, elapsed_ms, exchanges, outcome, .. } = snippet;
        // A busier machine must not cost the session a snippet that ran in time before.
        let timeout_ms = job.timeout_ms.saturating_add(elapsed_ms.saturating_mul(4)).max(5000);
        let job = Arc::new(Job { timeout_ms, ..Arc::unwrap_or_clone(job) });
        let mut recorded = Recorded { exchanges: exchanges.iter(), diverged: false };
        let (result, time) = snippet::run(&mut live.link, &job, &mut recorded, files).await?;
        let start =
            || job.code.trim().lines().next().unwrap_or("").chars().take(60).collect::<String>();
        if result.status == ExecutionStatus::Crashed && position > self.retried {
            self.retried = position;
            return Ok(None);
        }
        if result.status.is_cut_short() {
            self.note(
                position,
                format!("the code that starts `{}` could not be run again", start()),
            );
            self.skipped.push(position);
            return Ok(None);
        }
        if recorded.diverged
            || recorded.exchanges.next().is_some()
            || (result.status, result.stdout, result.output)
                != (outcome.status, outcome.stdout, outcome.output)
        {
            self.note(
                position,
                format!("the code that starts `{}` gave another result this time", start()),
            );
        }
        live.reach = reach;
        Ok(Some(time))
    }

    fn note(&mut self, position: u64, problem: String) {
        if position > self.told && self.notes.len() < MAX_NOTES {
            self.notes.insert(position, problem);
        }
    }

    /// Returns what the model has yet to be told.
    pub(super) fn warning(&self) -> Option<String> {
        let problems: Vec<_> = self.notes.values().map(String::as_str).collect();
        (!problems.is_empty()).then(|| {
            let problems = problems.join("; ");
            format!("Earlier variables were not fully restored, so check any that you rely on: {problems}.")
        })
    }

    pub(super) fn mark_told(&mut self, position: u64) {
        self.notes.clear();
        self.told = position;
    }
}

struct Recorded<'a> {
    exchanges: slice::Iter<'a, Exchange>,
    diverged: bool,
}

impl Answerer for Recorded<'_> {
    const ORDER: fn(Arc<Job>) -> Order = Order::Replay;
    const STORE_FAILED: fn(String) -> ExecutionError = ExecutionError::Unavailable;

    async fn answer(
        &mut self,
        questions: Vec<Question>,
        _: &mut Budget,
    ) -> Result<Vec<Arc<Answer>>, Stop> {
        let answer = |question: &Question| {
            let exchange = self.exchanges.next().filter(|e| e.question == question.fingerprint());
            exchange.and_then(|exchange| exchange.answer.clone()).unwrap_or_else(|| {
                self.diverged = true;
                Arc::new(Answer::raise("RuntimeError", "this call was not made the first time"))
            })
        };
        Ok(questions.iter().map(answer).collect())
    }
}
