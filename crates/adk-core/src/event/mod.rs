//! The entries of a session's log. Their JSON form is the stored format.

mod call;
mod claim;
mod history;
mod pause;
mod stored;
mod topic;
mod turn;

use adk_internal::now_ms;
use serde::{Deserialize, Serialize};

pub use self::{
    call::*, claim::Claim, history::*, pause::*, stored::Unreadable, topic::Topic, turn::*,
};
use crate::{
    Message, Outcome, Part, Scope, State, StoreError,
    file::{Blob, File, FileChanges},
    json::{MAX_DEPTH, too_deep},
};

/// Differs between any two builds that may differ in the events that they can read. A store that
/// keeps it with the events that it has [checked](Event::check_readable) need not check them again.
pub const EVENT_READER: &str = env!("ADK_CORE_DIGEST");

/// One entry of the append-only log.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The position in the session's log. Positions start at 1 and have no gaps.
    pub seq: u64,
    /// When the event was made, in milliseconds since the Unix epoch.
    pub time_ms: u64,
    /// The id of the call that delegated to the Task in which this happened.
    #[serde(default)]
    pub branch: Option<String>,
    /// The agent at work: a branch's Task, or whichever of a team is in charge. It is absent for
    /// the session's own agent, if that has no team.
    #[serde(default)]
    pub agent: Option<String>,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    #[serde(default, deserialize_with = "crate::json::exact_state")]
    state: State,
    /// The text from which the event was read. It may say more than this version understands.
    #[serde(skip)]
    source: Option<Box<str>>,
}

impl Event {
    /// Makes an event for position `seq`, dated now.
    pub fn new(seq: u64, kind: EventKind) -> Self {
        let (time_ms, state) = (now_ms(), State::new());
        Self { seq, time_ms, branch: None, agent: None, kind, state, source: None }
    }

    /// Sets the state that is written together with the event. `temp:` keys are dropped.
    pub fn with_state(mut self, mut state: State) -> Self {
        state.retain(|key, _| Scope::of(key) != Scope::Temp);
        self.state = state;
        self
    }

    /// Returns the state that is written together with the event.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Returns the topic under which a store indexes the event, if it has one.
    pub fn topic(&self) -> Option<Topic> {
        match &self.kind {
            EventKind::Input(Input { key: Some(key), .. }) => Some(Topic::input(key)),
            EventKind::Receipt(receipt) if receipt.in_doubt() || receipt.partial => {
                Some(Topic::doubts())
            }
            EventKind::Settled(_) | EventKind::Carried(_) => Some(Topic::doubts()),
            EventKind::Window(_) if self.branch.is_none() => Some(Topic::window()),
            EventKind::Record(record) => Some(Topic::journal(self.branch.as_deref(), &record.tool)),
            EventKind::Files(_) => Some(Topic::files()),
            EventKind::Decided(Decision { call, answer: Some(_), .. }) => Some(Topic::answer(call)),
            EventKind::Allowed(_) => Some(Topic::allowances()),
            _ => None,
        }
    }

    /// Returns the stored bytes that the event names. A copy of the event needs a copy of them.
    pub fn blobs(&self) -> Vec<&Blob> {
        match &self.kind {
            EventKind::Input(input) => input.message.files().map(File::blob).collect(),
            EventKind::Receipt(receipt) => receipt.result.files.iter().map(File::blob).collect(),
            EventKind::Files(changes) => changes.saved.iter().map(File::blob).collect(),
            EventKind::Record(record) => record.blobs.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Tells whether the event begins a turn of the session, rather than of a Task inside one.
    pub fn begins_turn(&self) -> bool {
        self.branch.is_none() && matches!(self.kind, EventKind::Input(_))
    }

    /// Tells whether the event is a tool's private record, which only that tool and exports see.
    pub fn is_private(&self) -> bool {
        match &self.kind {
            EventKind::Record(_) => true,
            EventKind::Unreadable(unreadable) => unreadable.type_name == "record",
            _ => false,
        }
    }

    /// Refuses an event that could be written but not read back. Stores call this on append.
    pub fn check(&self) -> Result<(), StoreError> {
        let deep_message = |message: &Message| {
            message.parts().iter().any(|part| match part {
                Part::Opaque(opaque) => too_deep(&opaque.data),
                Part::Result(result) => too_deep(&result.content),
                _ => false,
            })
        };
        let deep = match &self.kind {
            EventKind::Input(input) => {
                deep_message(&input.message) || input.schema.iter().any(too_deep)
            }
            EventKind::Reply(reply) => deep_message(&reply.message),
            EventKind::Receipt(receipt) | EventKind::Carried(receipt) => {
                too_deep(&receipt.result.content)
            }
            EventKind::Record(record) => too_deep(&record.data),
            EventKind::Files(changes) => changes.metadata.as_ref().is_some_and(too_deep),
            EventKind::Unreadable(_) if self.unchanged_source().is_none() => {
                let why = "an event that this version cannot read must be stored as it was read";
                return Err(StoreError::Invalid(why.into()));
            }
            EventKind::ApprovalRequested(request) => request.schema.iter().any(too_deep),
            EventKind::Decided(decision) => {
                decision.arguments.iter().chain(&decision.answer).any(too_deep)
            }
            EventKind::Ended(outcome) => {
                let requests = outcome.waiting.iter().chain(&outcome.pending);
                requests.flat_map(|request| &request.schema).chain(&outcome.result).any(too_deep)
            }
            _ => false,
        };
        if deep || self.state.values().any(too_deep) {
            return Err(StoreError::Invalid(format!("a value nests more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }
}

/// What an [`Event`] records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A turn began.
    Input(Input),
    /// The owner added a clarification to the running turn.
    Steered(Clarification),
    /// The model, or a plugin in its place, responded.
    Reply(Reply),
    /// A call is about to be dispatched.
    Started(Started),
    /// A call waits: for a person, a job or a time.
    ApprovalRequested(ApprovalRequest),
    /// Such a wait is over.
    Decided(Decision),
    /// A started call returned control, to be entered again later.
    Suspended(Suspension),
    /// A call was closed. Each call is closed once.
    Receipt(Receipt),
    /// It became known whether an effect in doubt happened.
    Settled(Settlement),
    /// A tool wrote to its journal.
    Record(Record),
    /// The window moved.
    Window(Window),
    /// A model was asked to summarise what leaves the window.
    Summarised(Summarised),
    /// The session was forked from another.
    Forked(Forked),
    /// A call of a turn that the fork did not keep took effect, or may have.
    Carried(Receipt),
    /// A run took up a turn that had stopped.
    Resumed,
    /// A run ended.
    Ended(Outcome),
    /// Nothing happened but the event's change of state.
    State,
    /// Files were saved or removed. If an input or a call did that, its event is the one before.
    Files(FileChanges),
    /// The latest turn is to go on without a client from here on.
    Detached,
    /// A worker took up the session, because it was due.
    Claimed(Claim),
    /// A run stopped without ending its detached turn, so that any worker can go on with it.
    HandedOver,
    /// A person gave a standing approval, or withdrew it.
    Allowed(Allowance),
    /// The conversation went to another agent.
    Handoff(Handoff),
    /// Something that this version cannot read: it is from a newer version, or damaged.
    #[serde(skip_deserializing)]
    Unreadable(Unreadable),
}
