//! Messages that wait in the store for their session to be free.

use std::collections::BTreeMap;

use adk_core::{
    Event, EventKind, Message, Outcome, Part, Reason, Role, SessionKey, SessionStore, State,
    StoreError, event, store::Queued,
};
use adk_internal::random_id;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use super::{
    Input, Session,
    begin::{begin, reused_key},
    cancel,
    detach::{find_input, is_same},
    due, kept,
    resume::Next,
};
use crate::{error::RunError, turn::Turn};

/// The stored form of an entry of the queue.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Message {
        key: String,
        /// The input and its state, as the text of an event.
        event: String,
        /// The bytes of its new files in Base64, by name. Only a writer could store them apart.
        files: BTreeMap<String, String>,
        keeps_waiting: Option<bool>,
    },
    /// A person cancelled the turn when the log had this length.
    Cancel { after: u64 },
}

/// A queued message, as plugins left it.
pub(super) struct QueuedInput {
    start: event::Input,
    state: State,
    keeps_waiting: Option<bool>,
}

/// What the queue asks of the session's next writer.
pub(super) enum Work {
    Cancel,
    Message(Box<QueuedInput>),
}

/// An input that waits for its session to be free.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueuedMessage {
    /// Its idempotency key, by which it can be [withdrawn](Session::withdraw).
    pub key: String,
    /// What the user said.
    pub message: Message,
}

impl Session {
    /// Stores an input until the session is free. A [`Worker`](crate::Worker) then runs it
    /// as a detached turn, once. Plugins check it now. A turn that waits by then is
    /// [kept](Input::keep_waiting), unless the input says otherwise.
    ///
    /// Returns the input's [key](Input::key), which is random if it has none. The turn's
    /// [`Input`](adk_core::event::Input) event will have it.
    pub async fn enqueue(&self, input: impl Into<Input>) -> Result<String, RunError> {
        self.check_detachable()?;
        let (store, session, mut input) = (self.store()?, self.key(), input.into());
        let message = input.accept(session, &self.all_plugins()).await?;
        let key = match &input.key {
            Some(key) if self.has_seen(key, &input, &message).await? => return Ok(key.clone()),
            Some(key) => key.clone(),
            None => random_id(),
        };
        let entry = Entry::of(key.clone(), input, message)?.stored()?;
        if let Err(StoreError::NotFound(_)) = self.info().await {
            match store.open(session).await {
                Ok(writer) => writer.close().await,
                Err(StoreError::Conflict(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        store.enqueue(session, entry).await?;
        self.agent.detached.changed.notify_waiters();
        Ok(key)
    }

    /// Returns the inputs that wait, oldest first.
    pub async fn queued(&self) -> Result<Vec<QueuedMessage>, StoreError> {
        let (store, mut waiting) = (&**self.store()?, Vec::new());
        for stored in store.queued(self.key()).await? {
            if let Entry::Message { key, event, .. } = Entry::read(&stored)?
                && find_input(store, self.key(), &key).await?.is_none()
            {
                let message = QueuedInput::read(&event, &BTreeMap::new())?.start.message;
                waiting.push(QueuedMessage { key, message });
            }
        }
        Ok(waiting)
    }

    /// Takes the input with this key out of the queue, and tells whether it waited there. One whose
    /// turn is beginning at that instant may still run.
    pub async fn withdraw(&self, key: &str) -> Result<bool, StoreError> {
        let (store, id) = (&**self.store()?, message_id(key));
        if !store.queued(self.key()).await?.iter().any(|entry| entry.id == id) {
            return Ok(false);
        }
        store.dequeue(self.key(), &id).await?;
        Ok(find_input(store, self.key(), key).await?.is_none())
    }

    /// Removes the entry of a message whose turn has begun.
    pub(crate) async fn forget_queued(&self, key: &str) -> Result<(), StoreError> {
        self.store()?.dequeue(self.key(), &message_id(key)).await
    }

    /// Tells whether the queue or the log has this input already. A message moves from the one to
    /// the other, so they are read in that order.
    async fn has_seen(&self, key: &str, input: &Input, sent: &Message) -> Result<bool, RunError> {
        let store = &**self.store()?;
        let queue = match store.queued(self.key()).await {
            Err(StoreError::NotFound(_)) => return Ok(false),
            queue => queue?,
        };
        let waiting = queue.iter().find(|entry| entry.id == message_id(key));
        let earlier = match waiting.map(Entry::read).transpose()? {
            Some(Entry::Message { event, .. }) => {
                QueuedInput::read(&event, &BTreeMap::new())?.start
            }
            _ => match find_input(store, self.key(), key).await?.as_deref() {
                Some(Event { kind: EventKind::Input(start), .. }) => start.clone(),
                _ => return Ok(false),
            },
        };
        if is_same(&earlier, input, sent) { Ok(true) } else { Err(reused_key()) }
    }
}

impl Entry {
    fn of(key: String, input: Input, message: Message) -> Result<Self, StoreError> {
        let encode =
            |file: &adk_core::File| Some((file.name().into(), STANDARD.encode(file.content()?)));
        let files = message.files().filter_map(encode).collect();
        let keeps_waiting = input.keeps_waiting;
        let (mut start, state) = input.into_event(message);
        start.key = Some(key.clone());
        let event = Event::new(0, EventKind::Input(start)).with_state(state);
        Ok(Self::Message {
            key,
            event: event.to_json().map_err(unwritable)?.into(),
            files,
            keeps_waiting,
        })
    }

    pub(super) fn stored(&self) -> Result<Queued, StoreError> {
        let id = match self {
            Self::Message { key, .. } => message_id(key),
            Self::Cancel { after } => format!("cancel:{after}"),
        };
        Ok(Queued::new(id, serde_json::to_string(self).map_err(unwritable)?))
    }

    fn read(stored: &Queued) -> Result<Self, StoreError> {
        serde_json::from_str(&stored.body).map_err(unreadable)
    }
}

impl QueuedInput {
    fn read(event: &str, files: &BTreeMap<String, String>) -> Result<Self, StoreError> {
        let event = Event::from_json(event).map_err(unreadable)?;
        let state = event.state().clone();
        let EventKind::Input(mut start) = event.kind else { return Err(unreadable("no input")) };
        let mut parts = start.message.parts().to_vec();
        for part in &mut parts {
            if let Part::File(file) = part
                && let Some(base64) = files.get(file.name())
            {
                file.replace_content(Some(STANDARD.decode(base64).map_err(unreadable)?.into()));
            }
        }
        start.message = Message::new(Role::User, parts);
        Ok(Self { start, state, keeps_waiting: None })
    }
}

impl Work {
    /// Finds a cancel, or else the oldest message, and removes the entries that are done with.
    /// What is done with stays so, and this therefore needs no writer.
    pub(super) async fn find(
        store: &dyn SessionStore,
        session: &SessionKey,
    ) -> Result<Option<Self>, StoreError> {
        let mut work = None;
        for stored in store.queued(session).await? {
            match Entry::read(&stored)? {
                Entry::Cancel { after } if !cancel::is_spent(store, session, after).await? => {
                    return Ok(Some(Self::Cancel));
                }
                Entry::Message { .. } if work.is_some() => {}
                Entry::Message { key, event, files, keeps_waiting }
                    if find_input(store, session, &key).await?.is_none() =>
                {
                    let input = QueuedInput { keeps_waiting, ..QueuedInput::read(&event, &files)? };
                    work = Some(Self::Message(Box::new(input)));
                }
                _ => store.dequeue(session, &stored.id).await?,
            }
        }
        Ok(work)
    }
}

/// Begins the turn of a queued message. Its sender has gone, so a refusal is logged as a turn.
pub(super) async fn begin_turn(turn: &Turn<'_>, queued: QueuedInput) -> Result<Next, RunError> {
    let QueuedInput { mut start, state, keeps_waiting } = queued;
    match begin(turn, Input::from_event(&start, state, keeps_waiting), start.message.clone()).await
    {
        Err(RunError::Input(why)) => {
            let names = start.message.files().map(|file| format!("\n[not attached: {file}]"));
            start.message = Message::user(start.message.text() + &names.collect::<String>());
            start.withheld = true;
            kept::begin_beside(turn.branch.log, start, "a new turn began");
            due::end(turn, Outcome::failed(Reason::InvalidInput, why)).await
        }
        next => next,
    }
}

fn message_id(key: &str) -> String {
    format!("input:{}", key.escape_default())
}

fn unwritable(why: impl std::fmt::Display) -> StoreError {
    StoreError::Invalid(format!("the message cannot be queued: {why}"))
}

fn unreadable(why: impl std::fmt::Display) -> StoreError {
    StoreError::Incompatible(format!(
        "a queued message is damaged, or needs a newer version ({why}); withdraw it"
    ))
}
