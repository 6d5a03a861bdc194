//! A machine that can fail at any numbered point, and the world that its tools act on.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use adk_core::{Message, ModelError, StoreError, ToolCall, ToolContext};
use adk_runner::RunHandle;
use tokio::sync::Notify;

use super::{plan::Plan, story::Story};
use crate::fixture::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    /// The process dies. Whatever it wrote stays.
    Kill,
    /// The machine dies. Only what was synced stays.
    PowerLoss,
    Cancel,
    Stop,
    /// The store fails from this point on, until the process ends.
    StoreError,
    /// The next request to a model is answered with 429.
    ModelError,
    /// The next tool loses its connection, before its effect or after it.
    LostConnection,
    Steer,
}

pub(super) const FAULTS: [Fault; 8] = [
    Fault::Kill,
    Fault::PowerLoss,
    Fault::Cancel,
    Fault::Stop,
    Fault::StoreError,
    Fault::ModelError,
    Fault::LostConnection,
    Fault::Steer,
];

/// Something that has happened in the outside world.
#[derive(Debug)]
pub(super) struct Effect {
    pub(super) wish: String,
    pub(super) call: String,
    /// The length of the log at the time.
    pub(super) logged: u64,
    /// The Task that made the call, if any.
    branch: Option<String>,
    tool: String,
    to: String,
    idempotency_key: String,
}

impl Effect {
    /// Tells whether the call `id` had this effect, itself or through a script or a Task.
    pub(super) fn is_under(&self, id: &str) -> bool {
        self.call.starts_with(id) || self.branch.as_deref() == Some(id)
    }

    /// Returns the call as the model is told of it once it is not shown.
    pub(super) fn line(&self) -> String {
        format!("{} {}", self.tool, to(&self.to))
    }

    pub(super) fn is_like(&self, call: &ToolCall) -> bool {
        self.tool == call.name && call.parsed_arguments().unwrap() == to(&self.to)
    }
}

#[derive(Default)]
pub(super) struct Hardware {
    pub(super) random: fastrand::Rng,
    pub(super) story: Story,
    pub(super) plan: Plan,
    pub(super) points: usize,
    /// The faults that are yet to strike, each with the point from which it may.
    pub(super) faults: Vec<(Fault, usize)>,
    /// The fault that has ended the current process, or its store.
    pub(super) struck: Option<Fault>,
    pub(super) run: Option<RunHandle>,
    pub(super) disk: Vec<Arc<Event>>,
    pub(super) synced: usize,
    pub(super) syncs: usize,
    /// The log of a fork that is being made, and how much of it is synced.
    pub(super) fork: Vec<Arc<Event>>,
    pub(super) fork_synced: usize,
    pub(super) fork_keys: BTreeMap<String, String>,
    /// The log from which the one on the disk was forked, if it was.
    pub(super) source: Vec<Arc<Event>>,
    pub(super) effects: Vec<Effect>,
    pub(super) effects_before_interruption: usize,
}

impl Hardware {
    /// Has a call's effect. The service behind `put` ignores a key that it has seen.
    pub(super) fn act(&mut self, tool: &str, to: String, context: &ToolContext) {
        let (call, key) = (context.call_id(), context.idempotency_key());
        if tool == "put" && self.effects.iter().any(|effect| effect.idempotency_key == key) {
            return;
        }
        self.effects.push(Effect {
            wish: self.wish_of(call),
            call: call.into(),
            logged: self.synced as u64,
            branch: self.response_of(call).and_then(|(event, _)| event.branch.clone()),
            tool: tool.into(),
            to,
            idempotency_key: key.into(),
        });
    }

    pub(super) fn go_on_in_fork(&mut self) {
        self.source = std::mem::replace(&mut self.disk, std::mem::take(&mut self.fork));
        self.synced = std::mem::take(&mut self.fork_synced);
        for effect in &mut self.effects {
            effect.logged = 0;
        }
    }

    pub(super) fn has_acted(&self, call: &str) -> bool {
        self.effects.iter().any(|effect| effect.call == call)
    }

    /// Returns the response in which a model made this call.
    pub(super) fn response_of(&self, call: &str) -> Option<(&Event, &Message)> {
        self.disk.iter().chain(&self.source).find_map(|event| match &event.kind {
            EventKind::Reply(reply) if reply.message.calls().any(|made| made.id == call) => {
                Some((&**event, &reply.message))
            }
            _ => None,
        })
    }

    pub(super) fn are_of_one_response(&self, call: &str, other: &str) -> bool {
        self.response_of(call).is_some_and(|(_, made)| made.calls().any(|made| made.id == other))
    }

    /// Returns the label of the wish that a call was made for.
    pub(super) fn wish_of(&self, call: &str) -> String {
        if let Some(label) = super::workflow::label_of(self, call) {
            return label;
        }
        if let Some((script, key)) = call.split_once('.') {
            return format!("{}/{key}", self.wish_of(script));
        }
        let (_, response) = self.response_of(call).expect("a call that the disk does not have");
        let index = response.calls().position(|made| made.id == call).unwrap();
        response.text().split(' ').nth(index).unwrap().trim_end_matches('?').into()
    }

    pub(super) fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        for event in &self.disk {
            match &event.kind {
                EventKind::Receipt(receipt) | EventKind::Carried(receipt) if receipt.in_doubt() => {
                    doubts.push(receipt.result.call.clone());
                }
                EventKind::Settled(settlement) => doubts.retain(|call| *call != settlement.call),
                _ => {}
            }
        }
        doubts
    }

    /// Returns the calls that only a person can settle: started, with no receipt or in doubt,
    /// and not made good by a later attempt.
    pub(super) fn unsettled(&self) -> Vec<&ToolCall> {
        let (receipts, doubts) = (receipts(&self.disk), self.doubts());
        let started = self.disk.iter().filter_map(|event| match &event.kind {
            EventKind::Started(started) => Some(&started.call),
            _ => None,
        });
        let went_well = |wish: String| {
            receipts.iter().any(|r| !r.result.is_error && self.wish_of(&r.result.call) == wish)
        };
        let unsettled = started.filter(|call| {
            matches!(&*call.name, "send" | "post" | "pay" | "render")
                && !went_well(self.wish_of(&call.id))
                && (doubts.contains(&call.id) || receipts.iter().all(|r| r.result.call != call.id))
        });
        unsettled.collect()
    }

    /// Lets the model doubt what has happened so far, unless the run had only stopped for a person.
    pub(super) fn note_interruption(&mut self) {
        let last = self.disk.last().map(|event| &event.kind);
        if !matches!(last, Some(EventKind::Ended(ended)) if !ended.is_resumable() || ended.status == Status::Waiting)
        {
            self.effects_before_interruption = self.effects.len();
        }
    }

    /// Describes a play, for whoever has to find out why it failed.
    pub(super) fn description(&self) -> String {
        let events = self.source.iter().chain(&self.disk).map(|event| {
            let mut event = json!(event);
            let noise = ["time_ms", "signature", "usage", "admitted", "duration_ms", "model"];
            event.as_object_mut().unwrap().retain(|key, _| !noise.contains(&&**key));
            format!("{event}\n")
        });
        let effects: Vec<_> = self.effects.iter().map(|e| (&e.wish, &e.call)).collect();
        format!("{:?}\n{}{effects:?}", self.plan, events.collect::<String>())
    }

    /// Takes the first fault that is due and is one of `kinds`.
    fn due(&mut self, kinds: impl Fn(Fault) -> bool) -> Option<Fault> {
        let index =
            self.faults.iter().position(|(fault, at)| *at <= self.points && kinds(*fault))?;
        self.struck.is_none().then(|| self.faults.remove(index).0)
    }
}

#[derive(Clone, Default)]
pub(super) struct Machine(Arc<(Mutex<Hardware>, Notify)>);

impl Machine {
    pub(super) fn state(&self) -> MutexGuard<'_, Hardware> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn died(&self) {
        self.0.1.notified().await;
    }

    /// A place where a fault may strike. A dead process gets no further than its next one.
    pub(super) async fn point(&self) -> Result<(), StoreError> {
        // Parallel calls get their chance to interleave here.
        tokio::task::yield_now().await;
        let (fault, struck) = {
            let mut state = self.state();
            state.points += 1;
            let fault = state.due(|f| !matches!(f, Fault::ModelError | Fault::LostConnection));
            let run = state.run.clone().unwrap();
            match fault {
                Some(Fault::Cancel) => run.cancel(),
                Some(Fault::Stop) => run.stop(),
                Some(Fault::Steer) => drop(run.steer("Carry on.")),
                Some(fault) => state.struck = Some(fault),
                None => {}
            }
            (fault, state.struck)
        };
        match struck {
            Some(Fault::StoreError) => {
                return Err(StoreError::Unavailable("the disk failed".into()));
            }
            Some(_) => {
                self.0.1.notify_one();
                std::future::pending().await
            }
            None if fault == Some(Fault::Stop) => tokio::task::yield_now().await,
            None => {}
        }
        Ok(())
    }

    pub(super) async fn tool_point(&self) -> Result<(), ToolError> {
        // A failing store is no concern of the tool's.
        let _ = self.point().await;
        match self.state().due(|fault| fault == Fault::LostConnection) {
            Some(_) => Err(ToolError::uncertain("The connection was lost.")),
            None => Ok(()),
        }
    }

    pub(super) fn model_point(&self) -> Result<(), ModelError> {
        match self.state().due(|fault| fault == Fault::ModelError) {
            Some(_) => Err(ModelError::status(429, "too many requests", None)),
            None => Ok(()),
        }
    }
}
