//! What a store knows of a session without reading its log.

use serde::{Deserialize, Serialize};

use crate::{
    Effect, Event, EventKind, Outcome, Reason, Status,
    event::Wait,
    summary::{Standing, Summary},
};

/// A session's title, how its latest turn stands, and when it is due: a small fold over its events.
///
/// A store [applies](Self::apply) the events of each append in that append's transaction, and
/// indexes the result. It is a cache, which can always be made again from the log. Its JSON may
/// change between releases, so make it again if what was stored does not deserialise.
///
/// A store that lacks [`claim_due`](crate::SessionStore::claim_due) can still detach and follow a
/// run, but no worker continues it, and the worker says so once. The kit's stores hide a claimed
/// session from other workers for five seconds. PostgreSQL claims with `SKIP LOCKED`, and hides it
/// for half a lease.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    position: u64,
    title: Option<String>,
    standing: Option<Standing>,
    /// When the latest run began or, once it has ended, when its ending asks to be resumed.
    time_ms: Option<u64>,
    detached: bool,
    /// Whether earlier turns wait. Their deadlines are known again only when this one has ended.
    has_kept_turns: bool,
    /// The calls of the run in progress that can have an effect and have not come back.
    acting: Vec<String>,
    /// The claims since the turn last got further.
    attempts: u32,
    /// The runs that the model's failure has ended since it last answered.
    model_failures: u32,
    /// Whether the latest turn goes on at its ending's due time.
    sleeps: bool,
    /// The calls, of any turn, that wait for a person's approval or answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    asking: Vec<String>,
    /// The calls, of any turn, whose effect is in doubt and not settled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unsettled: Vec<String>,
    has_had_doubts: bool,
    has_unreadable_event: bool,
}

impl Outline {
    /// Takes the session's next events into account. Private ones may be left out.
    pub fn apply<'a>(&mut self, events: impl IntoIterator<Item = &'a Event>) {
        let mut summary = Summary::of_turn(self.title.take(), self.standing);
        for event in events {
            self.follow_calls(event);
            self.follow_questions(event);
            if event.branch.is_none() {
                self.follow_runs(event);
            }
            summary.follow_turn(event);
            (self.position, self.standing) = (event.seq, summary.standing());
        }
        self.title = summary.title().map(Into::into);
    }

    /// Returns the position of the last event that was applied.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Returns how far the latest turn has got, or nothing before the first.
    pub fn standing(&self) -> Option<Standing> {
        self.standing
    }

    /// Returns the time from which a worker should take up the session, whenever it has no writer.
    ///
    /// A run without an ending is due if it is detached, has an effect in flight, or has kept an
    /// earlier turn waiting. One that has ended is due at its [`Outcome::due_ms`].
    pub fn due_ms(&self) -> Option<u64> {
        let is_due = match self.standing? {
            Standing::Unfinished => self.detached || self.has_kept_turns || !self.acting.is_empty(),
            Standing::Ended(_) => true,
            _ => false,
        };
        self.time_ms.filter(|_| is_due && !self.has_unreadable_event)
    }

    /// Tells whether queued messages have to wait, because a new turn would end one that is to be
    /// continued, retried or released.
    pub fn holds_queue(&self) -> bool {
        self.has_unreadable_event
            || match self.standing {
                Some(Standing::Parked) => true,
                Some(Standing::Unfinished) => self.detached,
                Some(Standing::Ended(Status::Failed)) => self.sleeps,
                _ => false,
            }
    }

    /// Tells whether anything waits for a person, in any turn: an approval, a question, an effect in
    /// doubt, or a parked turn.
    pub fn needs_person(&self) -> bool {
        !self.asking.is_empty()
            || !self.unsettled.is_empty()
            || self.standing == Some(Standing::Parked)
    }

    /// Returns the due time of a turn that sleeps. An unfinished one is due only in case it has died.
    #[doc(hidden)]
    pub fn wakes_at_ms(&self) -> Option<u64> {
        self.due_ms().filter(|_| self.standing != Some(Standing::Unfinished))
    }

    /// Tells whether a worker will go on with the latest turn.
    #[doc(hidden)]
    pub fn goes_on_by_itself(&self) -> bool {
        let is_unfinished = self.standing == Some(Standing::Unfinished);
        self.due_ms().is_some() && if is_unfinished { self.detached } else { self.sleeps }
    }

    /// Tells whether the latest turn goes on without a client.
    #[doc(hidden)]
    pub fn is_detached(&self) -> bool {
        self.detached
    }

    /// Returns how often workers have taken up the session since it last got further.
    #[doc(hidden)]
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Returns how many runs in a row the model's failure has ended.
    #[doc(hidden)]
    pub fn model_failures(&self) -> u32 {
        self.model_failures
    }

    /// Tells whether this stands for a log of that many events. A version that can read more of
    /// them may see more.
    pub fn covers(&self, events: u64) -> bool {
        self.position == events && !self.has_unreadable_event
    }

    /// Moves past private events that were left out.
    pub fn skip_to(&mut self, position: u64) {
        self.position = position;
    }

    /// Returns the summary of a log of that many events, unless it takes the log to name its doubts.
    pub(super) fn summary(&self, events: u64) -> Option<Summary> {
        let is_enough = self.covers(events) && !self.has_had_doubts && self.acting.is_empty();
        is_enough.then(|| Summary::of_turn(self.title.clone(), self.standing))
    }

    fn follow_calls(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Started(started) if started.effect != Effect::ReadOnly => {
                self.acting.push(started.call.id.clone());
            }
            EventKind::Suspended(suspension) => self.acting.retain(|id| *id != suspension.call),
            EventKind::Receipt(receipt) | EventKind::Carried(receipt) => {
                self.acting.retain(|id| *id != receipt.result.call);
                self.has_had_doubts |= receipt.in_doubt();
                self.attempts = 0;
            }
            EventKind::Reply(_) => (self.attempts, self.model_failures) = (0, 0),
            EventKind::Unreadable(_) => self.has_unreadable_event = true,
            _ => {}
        }
    }

    fn follow_questions(&mut self, event: &Event) {
        let set = |calls: &mut Vec<String>, id: &String, is_among_them: bool| {
            calls.retain(|known| known != id);
            calls.extend(is_among_them.then(|| id.clone()));
        };
        match &event.kind {
            EventKind::ApprovalRequested(request) => {
                let asks = matches!(request.waits_for, Wait::Approval | Wait::Answer);
                set(&mut self.asking, &request.call.id, asks);
            }
            EventKind::Decided(decision) => set(&mut self.asking, &decision.call, false),
            EventKind::Receipt(receipt) | EventKind::Carried(receipt) => {
                set(&mut self.asking, &receipt.result.call, false);
                set(&mut self.unsettled, &receipt.result.call, receipt.in_doubt());
            }
            EventKind::Settled(settlement) => set(&mut self.unsettled, &settlement.call, false),
            EventKind::Ended(outcome) => {
                outcome.uncertain.iter().for_each(|id| set(&mut self.unsettled, id, true));
            }
            _ => {}
        }
    }

    fn follow_runs(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Input(input) => {
                (self.time_ms, self.detached) = (Some(event.time_ms), input.detached);
                (self.attempts, self.model_failures) = (0, 0);
                self.has_kept_turns = !input.kept.is_empty();
                self.acting.clear();
            }
            EventKind::Resumed => self.time_ms = Some(event.time_ms),
            EventKind::Detached => self.detached = true,
            EventKind::Claimed(claim) => {
                // A turn that a worker wakes has no client, whether or not it had one before.
                let is_woken = self.standing != Some(Standing::Unfinished);
                self.detached |= is_woken && self.due_ms().is_some_and(|due| due <= event.time_ms);
                self.attempts = claim.attempt;
            }
            EventKind::HandedOver => self.attempts = self.attempts.saturating_sub(1),
            EventKind::Ended(outcome) => self.end(event, outcome),
            // What was still to happen belongs to the session that was forked.
            EventKind::Forked(_) => {
                (self.time_ms, self.detached, self.sleeps) = (None, false, false)
            }
            _ => {}
        }
    }

    fn end(&mut self, event: &Event, outcome: &Outcome) {
        (self.time_ms, self.sleeps) = (outcome.due_ms, outcome.sleeps());
        self.detached &= outcome.status != Status::Cancelled;
        self.has_had_doubts |= !outcome.uncertain.is_empty();
        self.acting.clear();
        self.model_failures = match outcome.reason {
            Some(Reason::ModelError) => self.model_failures.saturating_add(1),
            _ => 0,
        };
        // To end a run and be due again at once is to get no further.
        if outcome.due_ms.is_none_or(|due| due > event.time_ms) {
            self.attempts = 0;
        }
    }
}
