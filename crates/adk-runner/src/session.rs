//! An agent's handle on one conversation, and what can be sent to it.

use std::{fmt, sync::Arc};

use adk_core::{
    Image, Message, Part, Plugin, Role, SessionKey, State,
    event::{Decision, Settlement, Settler},
    internal::too_deep,
    model::Priority,
};
use serde_json::Value;

use crate::{Agent, Run, RunError, driver::Start, text::json_size, trial::Fixtures};

const MAX_INPUT_BYTES: usize = 32 << 20;
const MAX_KEY_BYTES: usize = 256;

/// One conversation with an agent. Making the handle reads and writes nothing.
#[derive(Clone)]
pub struct Session {
    pub(crate) agent: Agent,
    key: SessionKey,
    pub(crate) priority: Priority,
    pub(crate) plugins: Vec<Arc<dyn Plugin>>,
    pub(crate) fixtures: Option<Arc<Fixtures>>,
}

impl Session {
    pub(crate) fn new(agent: Agent, id: String) -> Self {
        let key = SessionKey::new(agent.name(), "local", id);
        Self { agent, key, priority: Priority::Foreground, plugins: Vec::new(), fixtures: None }
    }

    /// Sets the application, which is otherwise the agent's name.
    pub fn app(mut self, app: impl Into<String>) -> Self {
        self.key.app = app.into();
        self
    }

    /// Sets the user, who is otherwise `local`.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.key.user = user.into();
        self
    }

    /// Makes this handle's runs give way to others on a [`Leased`](crate::policy::Leased) model.
    pub fn background(mut self) -> Self {
        self.priority = Priority::Background;
        self
    }

    /// Adds a plugin to this handle's runs, after the agent's own.
    pub fn plugin(mut self, plugin: impl Plugin + 'static) -> Self {
        self.plugins.push(Arc::new(plugin));
        self
    }

    /// Returns the session's key.
    pub fn key(&self) -> &SessionKey {
        &self.key
    }

    /// Runs a new turn. Whatever the turn before left open is closed first.
    pub fn run(&self, input: impl Into<Input>) -> Run {
        Run::new(self.clone(), Start::Input(input.into()))
    }

    /// Continues a turn that waits or was interrupted. A finished turn reports its outcome again.
    pub fn resume(&self, resume: Resume) -> Run {
        Run::new(self.clone(), Start::Resume(resume))
    }

    pub(crate) fn all_plugins(&self) -> Vec<Arc<dyn Plugin>> {
        self.agent.0.plugins.iter().chain(&self.plugins).cloned().collect()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("key", &self.key).finish_non_exhaustive()
    }
}

/// What starts a turn: at most 32 MiB of text, images and state. Any string converts into one.
#[derive(Clone, Debug)]
pub struct Input {
    parts: Vec<Part>,
    pub(crate) key: Option<String>,
    pub(crate) target: Option<String>,
    pub(crate) state: State,
}

impl Input {
    /// Makes an input of plain text.
    pub fn new(text: impl Into<String>) -> Self {
        Self::from_parts([Part::Text(text.into())])
    }

    /// Makes an input of text and image parts.
    pub fn from_parts(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { parts: parts.into_iter().collect(), key: None, target: None, state: State::new() }
    }

    /// Adds a picture.
    pub fn image(mut self, image: Image) -> Self {
        self.parts.push(Part::Image(image));
        self
    }

    /// Sets an idempotency key of up to 256 bytes. Sending the same input with the same key again
    /// resumes its turn, or reports how it ended, and never starts a second one.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Binds the turn to a target. Calls that name any other target are refused.
    pub fn target(mut self, target: impl Into<String>) -> Self {
        self.target = Some(target.into());
        self
    }

    /// Writes a key of the session's state together with the input.
    pub fn state(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.state.insert(key.into(), value.into());
        self
    }

    /// Checks the input and returns its message.
    pub(crate) fn message(&self) -> Result<Message, RunError> {
        let refuse = |why: &str| Err(RunError::Input(why.into()));
        let mut parts = self.parts.clone();
        parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        let mut bytes: usize = self.state.iter().map(|(key, v)| key.len() + json_size(v)).sum();
        for part in &parts {
            bytes += match part {
                Part::Text(text) => text.len(),
                Part::Image(image) => image.base64.len(),
                _ => return refuse("an input may have only text and images"),
            };
        }
        if parts.is_empty() {
            refuse("the prompt is empty; say what the agent should do")
        } else if bytes > MAX_INPUT_BYTES {
            refuse("the input is over the limit of 32 MiB; send less at a time")
        } else if self.state.values().any(too_deep) {
            refuse("a value of the state nests more than 100 deep")
        } else if self.key.as_ref().is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len())) {
            refuse("an idempotency key must have 1 to 256 bytes")
        } else {
            Ok(Message::new(Role::User, parts))
        }
    }
}

impl<T: Into<String>> From<T> for Input {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

/// What a person says when a turn is resumed. If any part names a wrong call, none applies.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    pub(crate) decisions: Vec<Decision>,
    /// The decision for every waiting call that is not named.
    pub(crate) rest: Option<bool>,
    pub(crate) settlements: Vec<Settlement>,
}

impl Resume {
    /// Resumes without deciding anything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets one waiting call run, once.
    pub fn approve(mut self, call: impl Into<String>) -> Self {
        self.decisions.push(Decision::new(call, true));
        self
    }

    /// Refuses one waiting call. The model is told.
    pub fn deny(mut self, call: impl Into<String>) -> Self {
        self.decisions.push(Decision::new(call, false));
        self
    }

    /// Approves every call that waits now and is not named otherwise.
    pub fn approve_all(self) -> Self {
        Self { rest: Some(true), ..self }
    }

    /// Denies every call that waits now and is not named otherwise.
    pub fn deny_all(self) -> Self {
        Self { rest: Some(false), ..self }
    }

    /// Says whether the effect of an uncertain or unverified call, of any turn, happened.
    pub fn settle(mut self, call: impl Into<String>, happened: bool) -> Self {
        self.settlements.push(Settlement::new(call, happened, Settler::Person));
        self
    }
}
