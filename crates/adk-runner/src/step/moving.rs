//! Moves the window, when that is due or a request was too large.

use adk_core::{EventKind, ModelError, ModelRequest};

use super::{
    Stepper, Summariser, WindowRule,
    fit::{self, ASSUMED_LIMIT, Move},
    recap, summary,
};
use crate::error::RunError;

impl Stepper<'_> {
    /// Moves a window that has passed its fixed marks, and tells whether it had.
    pub(super) async fn move_past_marks(&self) -> bool {
        let WindowRule::Fixed(marks) = self.prompt.window else { return false };
        let Some(window) = self.branch.transcript(|t| marks.advance(t)) else { return false };
        let mut limit = marks.limit();
        if self.prompt.summariser.is_some() {
            let stated = self.prompt.model.admission().await.ok().and_then(|it| it.limit);
            limit = limit.min(stated.unwrap_or(ASSUMED_LIMIT));
        }
        self.make(Move { window, limit }).await;
        true
    }

    /// Moves a window whose request is near the model's limit, and tells whether it did.
    pub(super) async fn move_ahead_of_need(
        &self,
        request: &ModelRequest,
    ) -> Result<bool, ModelError> {
        if self.prompt.window != WindowRule::Fitted {
            return Ok(false);
        }
        let limit = self.prompt.model.admission().await?.limit;
        let due =
            self.branch.transcript(|transcript| fit::ahead_of_need(transcript, request, limit));
        let Some(due) = due else { return Ok(false) };
        self.make(due).await;
        Ok(true)
    }

    /// Moves the window if `error` is an overflow that this can mend, and tells whether it did.
    pub(super) async fn move_after(&self, error: &ModelError, request: &ModelRequest) -> bool {
        let may_leave_out = self.prompt.window != WindowRule::Whole;
        let due = self.branch.transcript(|t| fit::after_overflow(t, request, error, may_leave_out));
        let Some(due) = due else { return false };
        self.make(due).await;
        true
    }

    /// Moves the window past all but what was said in the latest turn, unless the summary fails.
    pub(crate) async fn move_now(self) -> Result<(), RunError> {
        if self.prompt.window == WindowRule::Whole {
            return Err(RunError::Input("this agent has no window, and sees every turn".into()));
        }
        let mut window = self.branch.transcript(|transcript| transcript.window().clone());
        if let Some(anchor) = self.branch.transcript(|transcript| transcript.anchor_within(1, 0)) {
            window.anchor = anchor;
        }
        window.calls_before = self.branch.log.view(|view| view.seq) + 1;
        (window.result_chars, window.hides_recap, window.planned) = (None, false, true);
        let leaving = self.branch.transcript(|transcript| transcript.leaving(&window));
        if leaving.is_empty() {
            return Ok(());
        }
        let limit = self.prompt.model.admission().await?.limit.unwrap_or(ASSUMED_LIMIT);
        let summariser = self.prompt.summariser.as_ref().unwrap_or(&Summariser::Own);
        let written =
            summary::write(&self, summariser, window.summary.take(), &leaving, limit).await?;
        if let Some(error) = written.failure {
            return Err(error.into());
        }
        window.summary = written.summary;
        self.branch.log.view(|view| recap::add(view, self.branch.id, &mut window, limit));
        self.branch.push(EventKind::Window(window));
        Ok(())
    }

    /// Pushes the move with its summary. If this is cut short, the move is still due.
    async fn make(&self, Move { mut window, limit }: Move) {
        let leaving = self.branch.transcript(|transcript| transcript.leaving(&window));
        if !leaving.is_empty() {
            if let Some(summariser) = &self.prompt.summariser {
                match summary::write(self, summariser, window.summary.take(), &leaving, limit).await
                {
                    Ok(written) => window.summary = written.summary,
                    Err(_) => return,
                }
            }
            self.branch.log.view(|view| recap::add(view, self.branch.id, &mut window, limit));
        }
        self.branch.push(EventKind::Window(window));
    }
}
