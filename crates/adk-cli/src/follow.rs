//! Follows a run, and passes on what the person types and signals meanwhile.

use std::{pin::pin, time::Duration};

use adk_core::{
    EventKind, Outcome, Reason, Status,
    event::{ApprovalRequest, Wait},
    summary::Summary,
};
use adk_internal::now_ms;
use adk_runner::{Run, RunError, RunEvent, RunHandle};
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::{Instant, sleep};

use crate::{
    failure::{Exit, Failure},
    files,
    show::{live::Live, style::Tone, terminal, time},
    signals::interrupts,
    wiring::{Setup, Store},
};

const SLOW_START: Duration = Duration::from_secs(3);
const FRAME: Duration = Duration::from_millis(40);

/// What a person does at the keyboard during a run.
pub(crate) enum Typing {
    /// The screen is theirs until the next item.
    Began,
    Entered(String),
    /// A command of the chat, which is not for the model.
    Command(String),
    Interrupted,
}

/// How a run ended. One that failed may leave doubts too.
pub(crate) struct Ending {
    pub(crate) outcome: Result<Outcome, Failure>,
    pub(crate) summary: Summary,
    /// Whether the turn's files were saved.
    pub(crate) saved: Result<(), Failure>,
    /// Whether the run began a turn with the message that it was given.
    pub(crate) took_input: bool,
}

impl Ending {
    pub(crate) fn waiting(&self) -> &[ApprovalRequest] {
        self.outcome.as_ref().map_or(&[], |outcome| &outcome.waiting)
    }

    pub(crate) fn pending(&self) -> &[ApprovalRequest] {
        self.outcome.as_ref().map_or(&[], |outcome| &outcome.pending)
    }

    /// Tells whether the turn was cut short by a budget, which a new turn would have afresh.
    pub(crate) fn ran_out(&self) -> bool {
        use Reason::{CallBudget, CostBudget, StepBudget, TimeBudget, TokenBudget};
        let reason = self.outcome.as_ref().ok().and_then(|outcome| outcome.reason);
        matches!(reason, Some(StepBudget | CallBudget | TokenBudget | TimeBudget | CostBudget))
    }

    /// Tells whether the turn failed in a way that leaves it to be resumed.
    pub(crate) fn can_be_tried_again(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|it| it.status == Status::Failed && it.is_resumable())
    }

    /// Returns when the session goes on by itself: its turn only sleeps, or a kept one is ready.
    pub(crate) fn wakes_at(&self) -> Option<u64> {
        let outcome = self.outcome.as_ref().ok()?;
        let only_sleeps = outcome.waiting.iter().all(|request| request.waits_for == Wait::Time);
        outcome.due_ms.filter(|due| match outcome.status {
            Status::Waiting => only_sleeps,
            Status::Completed => *due <= now_ms(),
            _ => false,
        })
    }
}

/// Follows the runs of one turn.
pub(crate) struct Follower {
    pub(crate) live: Live,
    saved: files::Saved,
}

impl Follower {
    /// The footer shows the `hint` while a run goes on.
    pub(crate) fn new(setup: &Setup, hint: &'static str) -> Self {
        Self { live: Live::new(&setup.flags, &setup.config, hint), saved: files::Saved::default() }
    }

    /// Shows a run to its end. Each line that is typed steers it, or else is added to `unsent`.
    ///
    /// The first interrupt cancels the run, the second stops its tools, and the third gives up on it.
    pub(crate) async fn follow(
        &mut self,
        setup: &Setup,
        store: &Store,
        mut run: Run,
        typing: impl Stream<Item = Typing>,
        unsent: &mut String,
    ) -> Result<Ending, Failure> {
        let (handle, key, live) = (run.handle(), run.session().key().clone(), &mut self.live);
        let (mut signals, mut interrupted) = (interrupts().map_err(Failure::failed)?, 0);
        let (mut typing, mut slow) = (pin!(typing.fuse()), pin!(sleep(SLOW_START).fuse()));
        let mut frame = pin!(sleep(FRAME));
        let (mut outcome, mut failure, mut summary) = (None, None, Summary::default());
        let (mut saved, mut took_input) = (Ok(()), false);
        // The run goes on while the person types, and its events wait here.
        let (mut running, mut editing, mut held) = (true, false, Vec::new());
        live.begin_run();
        while running || editing {
            let earlier = interrupted;
            tokio::select! {
                biased;
                Some(()) = signals.next() => interrupted += 1,
                event = run.next(), if running => match event {
                    Some(Ok(event)) => held.push(event),
                    Some(Err(error)) => (failure, running) = (Some(error.into()), false),
                    None => running = false,
                },
                Some(typed) = typing.next() => {
                    editing = matches!(typed, Typing::Began);
                    match typed {
                        Typing::Began => live.give_way(),
                        Typing::Entered(text) if text.is_empty() => {}
                        Typing::Entered(text) => steer(&handle, live, text, unsent),
                        Typing::Command(text) => {
                            live.note(Tone::Quiet, "A command waits for the next prompt.");
                            add_line(unsent, &text);
                        }
                        Typing::Interrupted => interrupted += 1,
                    }
                }
                () = &mut frame, if !editing && live.has_footer() => {
                    let began = Instant::now();
                    live.draw();
                    // Drawing shares a thread with the run, so a long reply is drawn less often.
                    frame.as_mut().reset(began + FRAME.max(began.elapsed() * 5));
                }
                () = &mut slow, if !editing => live.explain_silence(),
            }
            match interrupted {
                _ if interrupted == earlier || !running => {}
                1 => {
                    handle.cancel();
                    live.end_reply();
                    let advice = "\nCancelling. A running tool may finish; Ctrl-C again stops it.";
                    live.note(Tone::Warning, advice);
                }
                2 => handle.stop(),
                _ => {
                    failure = Some(Failure { exit: Exit::Cancelled, ..RunError::Aborted.into() });
                    running = false;
                }
            }
            for event in held.drain(..if editing { 0 } else { held.len() }) {
                if let RunEvent::Event(stored) = &event {
                    summary.apply(stored);
                    took_input |=
                        matches!(&stored.kind, EventKind::Input(input) if !input.withheld);
                    // The outcome stays the last line of the JSON.
                    if event.outcome().is_some() {
                        live.end_reply();
                        let (store, done) = (&*store.sessions, &mut self.saved);
                        saved = files::save_turn(setup, store, &key, stored.seq, done).await;
                    }
                }
                live.show(&event);
                outcome = event.outcome().cloned();
            }
        }
        live.end_run();
        let outcome = failure.map_or(outcome.ok_or(RunError::Aborted.into()), Err);
        let outcome = outcome.inspect(|outcome| live.conclude(outcome));
        Ok(Ending { outcome, summary, saved, took_input })
    }
}

/// Waits until a time. Returns false if the person interrupts.
pub(crate) async fn sleep_until(due_ms: u64) -> Result<bool, Failure> {
    let mut signals = interrupts().map_err(Failure::failed)?;
    if due_ms > now_ms() {
        terminal::say(Tone::Quiet, &format!("Sleeping until {}. Ctrl-C leaves.", time(due_ms)));
    }
    // A machine that was suspended has slept longer than its timers know.
    while let Some(left) = due_ms.checked_sub(now_ms()).filter(|left| *left > 0) {
        tokio::select! {
            () = sleep(Duration::from_millis(left.min(10_000))) => {}
            _ = signals.next() => return Ok(false),
        }
    }
    Ok(true)
}

fn steer(handle: &RunHandle, live: &mut Live, text: String, unsent: &mut String) {
    match handle.steer(&text) {
        Ok(()) => live.note(Tone::Quiet, "Noted. The model reads it at its next step."),
        Err(error) => {
            live.note(Tone::Warning, &format!("Not sent: {error}."));
            add_line(unsent, &text);
        }
    }
}

pub(crate) fn add_line(text: &mut String, line: &str) {
    text.extend([if text.is_empty() || line.is_empty() { "" } else { "\n" }, line]);
}
