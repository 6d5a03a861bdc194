//! Plays the turns of a case, and judges each.

use adk_core::{Outcome, State, Status, event::Wait, model::Usage};
use futures_util::StreamExt;

use super::{case::Case, fixtures::Fixtures, trace::Trace};
use crate::{
    error::RunError,
    log::RunEvent,
    session::{Input, Resume, Run, Session},
};

/// How far a trial has got.
#[derive(Default)]
pub(super) struct Play {
    pub(super) trace: Trace,
    /// How the latest run ended.
    pub(super) outcome: Option<Outcome>,
    pub(super) failures: Vec<String>,
    /// The tokens of each prompt that a later one has followed.
    earlier_usage: Vec<Usage>,
}

impl Play {
    /// Stops after the first turn that goes wrong, since the next would answer something else.
    pub(super) async fn run(
        &mut self,
        session: &Session,
        case: &Case,
        fixtures: &Fixtures,
    ) -> Result<(), RunError> {
        for (turn, number) in case.turns().iter().zip(1..) {
            fixtures.set(turn.fixtures.iter().chain(&case.fixtures).cloned().collect());
            let is_last = number == case.turns().len();
            let usual = case.status.filter(|_| is_last).unwrap_or(Status::Completed);
            let mut state = if number == 1 { case.state.clone() } else { State::new() };
            state.extend(turn.state.clone());
            match self.start(session, turn, state) {
                Ok(run) => self.judge(run, turn, usual).await?,
                Err(missing) => self.failures.push(missing.into()),
            }
            if case.has_turns() {
                self.failures.iter_mut().for_each(|why| *why = format!("turn {number}: {why}"));
            }
            if !self.failures.is_empty() || fixtures.missing().is_some() {
                return Ok(());
            }
        }
        if let Some(outcome) = self.outcome.as_ref().filter(|_| case.has_turns()) {
            self.failures = case.failures(outcome, &self.trace, outcome.status);
        }
        Ok(())
    }

    /// An outcome counts all tokens since its prompt, those before a pause too.
    pub(super) fn usage(&self) -> Usage {
        let latest = self.outcome.iter().map(|outcome| outcome.usage);
        let sum = self.earlier_usage.iter().copied().chain(latest).reduce(|mut sum, usage| {
            sum += usage;
            sum
        });
        sum.unwrap_or_default()
    }

    /// Fails if the turn replies to something that the agent did not ask.
    fn start(&mut self, session: &Session, turn: &Case, state: State) -> Result<Run, &'static str> {
        if let Some(prompt) = &turn.prompt {
            self.earlier_usage.extend(self.outcome.take().map(|outcome| outcome.usage));
            let mut input = Input::new(prompt);
            input.state = state;
            return Ok(session.run(input));
        }
        let mut waits = self.outcome.iter().flat_map(|it| it.waiting.iter().chain(&it.pending));
        let resume = match &turn.answer {
            Some(answer) => {
                let asked = waits.find(|wait| matches!(wait.waits_for, Wait::Answer | Wait::Job));
                let asked = asked.ok_or("nothing waits for an answer")?;
                Resume::new().answer(&asked.call.id, answer.clone())
            }
            None if !waits.any(|wait| wait.waits_for == Wait::Approval) => {
                return Err("nothing waits for approval");
            }
            None if turn.approve == Some(true) => Resume::new().approve_all(),
            None => Resume::new().deny_all(),
        };
        Ok(session.resume(resume))
    }

    async fn judge(&mut self, mut run: Run, turn: &Case, usual: Status) -> Result<(), RunError> {
        let mut own = Trace::default();
        while let Some(event) = run.next().await {
            let event = event?;
            if let Some(outcome) = event.outcome() {
                self.failures = turn.failures(outcome, &own, usual);
                self.outcome = Some(outcome.clone());
            }
            if let RunEvent::Event(event) = event
                && !self.trace.only_closes(&event)
            {
                own.note(&event, &run.session().agent.name);
                self.trace.note(&event, &run.session().agent.name);
            }
        }
        Ok(())
    }
}
