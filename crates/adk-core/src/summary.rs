//! How a session stands, as folded from its events.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    Effect, Event, EventKind, Reason, SessionKey, SessionStore, Status, StoreError, ToolCall,
    event::{Settlement, Topic},
    store::Query,
};

const TITLE_CHARS: usize = 100;

/// How a session stands: its title, its latest turn, and the effects that are in doubt.
///
/// [`read`](Self::read) one from a store, or start with the default and [`apply`](Self::apply)
/// events as they come.
///
/// ```
/// use adk_core::{Event, EventKind, Message, event::Input, summary::{Standing, Summary}};
///
/// let mut summary = Summary::default();
/// summary.apply(&Event::new(1, EventKind::Input(Input::new(Message::user("Pay Ada.")))));
/// assert_eq!(summary.title(), Some("Pay Ada."));
/// assert_eq!(summary.standing(), Some(Standing::Unfinished));
/// assert!(summary.in_doubt().is_empty());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Summary {
    title: Option<String>,
    standing: Option<Standing>,
    /// The calls that a receipt or an ending put in doubt, oldest first, settled or not.
    doubts: Vec<String>,
    settlements: HashMap<String, Settlement>,
    open: HashMap<String, OpenCall>,
}

/// How far a session's latest turn has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It has no ending, and its run is known to be alive.
    Running,
    /// It has no ending. Its run may have died, or may be going on in another process.
    Unfinished,
    /// This version cannot read its latest events, so it cannot tell.
    Unreadable,
    /// Workers have given up on it, and it waits for a person to resume it.
    Parked,
    /// Its latest run ended like this. If that completed while an earlier turn is kept waiting, it
    /// is [`Status::Waiting`], so that a reviewer finds the session.
    #[serde(untagged)]
    Ended(Status),
}

/// A call that has no receipt yet, of the latest turn or of one that was kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenCall {
    /// The call.
    pub call: ToolCall,
    /// When it was last started, in milliseconds since the Unix epoch.
    pub started_ms: Option<u64>,
    /// Whether it waits: for a person, a job or a time.
    pub waiting: bool,
    /// The position at which it was started, if it can have an effect and is not suspended.
    acting_since: Option<u64>,
}

impl Summary {
    /// Summarises a stored session, however long, from its first input, its doubts, and what
    /// follows its latest response or ending. Of the calls that an ending left open, it
    /// therefore knows those that the ending names.
    ///
    /// A session whose rows are too damaged to fetch is [`Standing::Unreadable`], and no error.
    pub async fn read(store: &dyn SessionStore, key: &SessionKey) -> Result<Self, StoreError> {
        Self::read_from(store, key).await
    }

    pub(crate) async fn read_from(
        store: &(impl SessionStore + ?Sized),
        key: &SessionKey,
    ) -> Result<Self, StoreError> {
        match Self::read_ends(store, key).await {
            Err(StoreError::Incompatible(_)) => {
                Ok(Self { standing: Some(Standing::Unreadable), ..Self::default() })
            }
            read => read,
        }
    }

    async fn read_ends(
        store: &(impl SessionStore + ?Sized),
        key: &SessionKey,
    ) -> Result<Self, StoreError> {
        let latest = read_until(store, key, Query::public().newest_first(), is_fresh_start).await?;
        let start = latest.last().map_or(0, |event| event.seq);
        let mut summary = Self::default();
        if start > 1 {
            let first = read_until(store, key, Query::public(), Event::begins_turn).await?;
            summary.title = first.last().and_then(|event| title(event));
            let doubts = store.read(key, Query::topic(Topic::doubts())).await?;
            for event in doubts.iter().take_while(|event| event.seq < start) {
                summary.apply(event);
            }
        }
        for event in latest.iter().rev() {
            summary.apply(event);
        }
        Ok(summary)
    }

    /// Takes the session's next event into account. One that says nothing of turns or calls changes
    /// nothing.
    pub fn apply(&mut self, event: &Event) {
        self.follow_turn(event);
        self.follow_calls(event);
    }

    /// Says that the latest turn's run is alive, which the log cannot tell. This holds until the
    /// turn ends, and the calls in progress are not in doubt meanwhile.
    pub fn mark_running(&mut self) {
        if self.standing == Some(Standing::Unfinished) {
            self.standing = Some(Standing::Running);
        }
    }

    /// Returns the first 100 characters of the first input.
    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    /// Returns how far the latest turn has got, or nothing before the first.
    pub fn standing(&self) -> Option<Standing> {
        self.standing
    }

    /// Returns the ids of the calls, of any turn, whose effect may or may not have happened.
    ///
    /// First come those that were closed as uncertain or unverified and are not settled. Then come
    /// those that can have an effect, were started and have no receipt, unless they are suspended
    /// or the turn is [running](Self::mark_running). Each group has the oldest first.
    pub fn in_doubt(&self) -> Vec<&str> {
        let mut cut_off = Vec::new();
        if self.standing != Some(Standing::Running) {
            cut_off.extend(self.open.iter().filter_map(|(id, it)| Some((it.acting_since?, id))));
            cut_off.sort_unstable();
        }
        let mut seen = HashSet::new();
        let calls = self.doubts.iter().chain(cut_off.into_iter().map(|(_, id)| id));
        let unsettled = calls.filter(|id| !self.settlements.contains_key(*id));
        unsettled.filter(|id| seen.insert(*id)).map(String::as_str).collect()
    }

    /// Returns what became known of a call that was in doubt.
    pub fn settlement(&self, call: &str) -> Option<&Settlement> {
        self.settlements.get(call)
    }

    /// Returns a call that has no receipt yet.
    pub fn open_call(&self, call: &str) -> Option<&OpenCall> {
        self.open.get(call)
    }

    /// Tells whether any call waits, of the latest turn or of one that was kept.
    pub fn has_waiting_call(&self) -> bool {
        self.open.values().any(|open| open.waiting)
    }

    /// Makes a summary that knows of no call.
    pub(crate) fn of_turn(title: Option<String>, standing: Option<Standing>) -> Self {
        Self { title, standing, ..Self::default() }
    }

    pub(crate) fn follow_turn(&mut self, event: &Event) {
        match &event.kind {
            _ if event.branch.is_some() => {}
            EventKind::Input(input) => {
                self.title = self.title.take().or_else(|| title(event));
                self.standing = Some(Standing::Unfinished);
                if input.kept.is_empty() && input.takes_up.is_none() {
                    self.open.clear();
                }
            }
            EventKind::Reply(_) | EventKind::Resumed
                if self.standing != Some(Standing::Running) =>
            {
                self.standing = Some(Standing::Unfinished);
            }
            EventKind::Unreadable(_) => self.standing = Some(Standing::Unreadable),
            EventKind::Ended(outcome) => {
                self.standing = Some(match (outcome.status, outcome.reason) {
                    (_, Some(Reason::Parked)) => Standing::Parked,
                    (Status::Completed, _) if !outcome.pending.is_empty() => {
                        Standing::Ended(Status::Waiting)
                    }
                    _ => Standing::Ended(outcome.status),
                });
                self.doubts.extend_from_slice(&outcome.uncertain);
                for request in outcome.waiting.iter().chain(&outcome.pending) {
                    self.enter(&request.call).waiting = true;
                }
            }
            _ => {}
        }
    }

    fn follow_calls(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Reply(reply) if reply.rejected.is_none() => {
                for call in reply.message.calls() {
                    self.enter(call);
                }
            }
            EventKind::ApprovalRequested(request) => self.enter(&request.call).waiting = true,
            EventKind::Decided(decision) => {
                if let Some(open) = self.open.get_mut(&decision.call) {
                    open.waiting = false;
                    if let Some(arguments) = &decision.arguments {
                        open.call.arguments = arguments.to_string();
                    }
                }
            }
            EventKind::Started(started) => {
                let open = self.enter(&started.call);
                open.started_ms = Some(event.time_ms);
                open.waiting = false;
                open.acting_since = (started.effect != Effect::ReadOnly).then_some(event.seq);
            }
            EventKind::Suspended(suspension) => {
                if let Some(open) = self.open.get_mut(&suspension.call) {
                    open.acting_since = None;
                }
            }
            EventKind::Receipt(receipt) | EventKind::Carried(receipt) => {
                let id = &receipt.result.call;
                self.open.remove(id);
                if receipt.in_doubt() {
                    self.doubts.push(id.clone());
                } else {
                    // An ending may have named the call while it was still open.
                    self.doubts.retain(|doubt| doubt != id);
                }
            }
            EventKind::Settled(settlement) => {
                self.settlements.insert(settlement.call.clone(), settlement.clone());
            }
            _ => {}
        }
    }

    fn enter(&mut self, call: &ToolCall) -> &mut OpenCall {
        let new = || OpenCall {
            call: call.clone(),
            started_ms: None,
            waiting: false,
            acting_since: None,
        };
        let open = self.open.entry(call.id.clone()).or_insert_with(new);
        open.call.clone_from(call);
        open
    }
}

/// Reads a standing that a log can show, which `running` is not.
impl std::str::FromStr for Standing {
    type Err = StoreError;

    fn from_str(name: &str) -> Result<Self, StoreError> {
        let standing = serde_json::from_value(name.into()).ok();
        standing.filter(|standing| *standing != Self::Running).ok_or_else(|| {
            StoreError::Invalid(
                "the status must be completed, uncertain, failed, waiting, cancelled, parked, \
                 unreadable, or unfinished, which includes running"
                    .into(),
            )
        })
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

fn title(event: &Event) -> Option<String> {
    let EventKind::Input(input) = &event.kind else { return None };
    Some(input.message.text().trim().chars().take(TITLE_CHARS).collect())
}

/// Tells whether no call is under way at this event, and it shows how the turn stands.
fn is_fresh_start(event: &Event) -> bool {
    event.branch.is_none()
        && matches!(event.kind, EventKind::Input(_) | EventKind::Reply(_) | EventKind::Ended(_))
}

/// Reads from one end of the log, up to and including the first event that is `last`.
async fn read_until(
    store: &(impl SessionStore + ?Sized),
    key: &SessionKey,
    query: Query,
    last: fn(&Event) -> bool,
) -> Result<Vec<Arc<Event>>, StoreError> {
    let mut limit = 1;
    loop {
        let mut events = store.read(key, query.clone().limit(limit)).await?;
        if let Some(index) = events.iter().position(|event| last(event)) {
            events.truncate(index + 1);
            return Ok(events);
        }
        if events.len() < limit {
            return Ok(events);
        }
        limit *= 4;
    }
}
