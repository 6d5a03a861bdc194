//! What starts a turn.

use std::{collections::HashSet, sync::Arc};

use adk_core::{
    File, Image, Message, Part, Plugin, Role, SessionKey, State, StoreError, event, json::too_deep,
    plugin::Incoming,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{
    call::check_picture,
    error::RunError,
    hooks::check_input,
    log::{Log, add_preview, preview},
    text::json_size,
};

const MAX_INPUT_BYTES: usize = 32 << 20;
const MAX_FILES: usize = 100;
const MAX_KEY_BYTES: usize = 256;

/// What starts a turn: at most 32 MiB of text, images and state, and up to 100 files. Any string
/// converts into one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Input {
    parts: Vec<Part>,
    pub(crate) key: Option<String>,
    pub(crate) target: Option<String>,
    pub(crate) state: State,
    pub(crate) keeps_waiting: Option<bool>,
    pub(super) was_queued: bool,
    pub(super) workflow: Option<String>,
    /// What the answer must match.
    pub(super) schema: Option<Arc<Value>>,
}

impl Input {
    /// Makes an input of plain text.
    pub fn new(text: impl Into<String>) -> Self {
        Self::from_parts([Part::Text(text.into())])
    }

    /// Makes an input of text, image and file parts.
    pub fn from_parts(parts: impl IntoIterator<Item = Part>) -> Self {
        Self {
            parts: parts.into_iter().collect(),
            key: None,
            target: None,
            state: State::new(),
            keeps_waiting: None,
            was_queued: false,
            workflow: None,
            schema: None,
        }
    }

    /// Makes an input whose text is a value as JSON, as a workflow with a typed input takes it.
    pub fn json(value: &impl serde::Serialize) -> Result<Self, serde_json::Error> {
        Ok(Self::new(match serde_json::to_value(value)? {
            Value::String(text) => text,
            other => other.to_string(),
        }))
    }

    /// Has the turn run one of the agent's [workflows](crate::Workflow) on this input, and ask no
    /// model.
    pub fn workflow(mut self, name: impl Into<String>) -> Self {
        self.workflow = Some(name.into());
        self
    }

    /// Adds a picture.
    pub fn image(mut self, image: Image) -> Self {
        self.parts.push(Part::Image(image));
        self
    }

    /// Attaches a new file, which is saved together with the input, or one that the session has.
    pub fn file(mut self, file: File) -> Self {
        self.parts.push(Part::File(file));
        self
    }

    /// Sets an idempotency key of up to 256 bytes. Sending the same input with the same key again
    /// resumes its turn, or reports how it ended, and never starts a second one.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Binds the turn to a target. Calls that name any other target are refused.
    ///
    /// Here the valve is closed only after it has been observed, and a person has approved:
    ///
    /// ```
    /// use adk_core::{FnTool, ScriptedModel, Status};
    /// use adk_runner::{Agent, Input, Resume};
    /// use serde_json::json;
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Valve {
    ///     id: String,
    /// }
    ///
    /// #[tokio::main(flavor = "current_thread")]
    /// async fn main() -> Result<(), Box<dyn std::error::Error>> {
    ///     let inspect = FnTool::new("inspect", "Reads a valve.", |_: Valve, _| async { Ok("open") });
    ///     let close = FnTool::new("close", "Closes a valve.", |valve: Valve, _| async move {
    ///         Ok(format!("{} is closed", valve.id))
    ///     });
    ///     let model = ScriptedModel::new()
    ///         .call("close", json!({"id": "v2"})) // Refused: it is not the target.
    ///         .call("close", json!({"id": "v1"})) // Refused: there is no witness.
    ///         .call("inspect", json!({"id": "v1"}))
    ///         .call("close", json!({"id": "v1"}))
    ///         .say("The valve is closed.");
    ///     let agent = Agent::builder(model)
    ///         .tool(inspect.target("id").observes())
    ///         .tool(close.target("id").needs_witness().needs_approval())
    ///         .build()?;
    ///     let session = agent.session("plant");
    ///
    ///     let paused = session.run(Input::new("Close the valve.").target("v1")).await?;
    ///     assert_eq!((paused.status, paused.waiting.len()), (Status::Waiting, 1));
    ///
    ///     let done = session.resume(Resume::new().approve(&paused.waiting[0].call.id)).await?;
    ///     assert_eq!(done.status, Status::Completed);
    ///     Ok(())
    /// }
    /// ```
    pub fn target(mut self, target: impl Into<String>) -> Self {
        self.target = Some(target.into());
        self
    }

    /// Writes a key of the session's state together with the input.
    pub fn state(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.state.insert(key.into(), value.into());
        self
    }

    /// Returns what is logged of the input, whose accepted message is `message`.
    pub(super) fn into_event(self, message: Message) -> (event::Input, State) {
        let Self { parts: _, key, target, state, workflow, schema, .. } = self;
        let mut start = event::Input::new(message);
        (start.key, start.target, start.workflow) = (key, target, workflow);
        start.schema = schema.map(Arc::unwrap_or_clone);
        (start, state)
    }

    /// Undoes [`into_event`](Self::into_event), for an input that has waited in the queue.
    pub(super) fn from_event(
        start: &event::Input,
        state: State,
        keeps_waiting: Option<bool>,
    ) -> Self {
        let (key, target) = (start.key.clone(), start.target.clone());
        Self {
            parts: start.message.parts().to_vec(),
            key,
            target,
            state,
            keeps_waiting,
            was_queued: true,
            workflow: start.workflow.clone(),
            schema: None,
        }
    }

    /// Says whether a turn that waits goes on waiting, in place of the
    /// [agent's choice](crate::AgentBuilder::keep_waiting).
    pub fn keep_waiting(mut self, keep: bool) -> Self {
        self.keeps_waiting = Some(keep);
        self
    }

    /// Checks the input, and returns its message as the plugins leave it.
    pub(crate) async fn accept(
        &mut self,
        session: &SessionKey,
        plugins: &[Arc<dyn Plugin>],
    ) -> Result<Message, RunError> {
        let sent = self.message()?;
        let checked = check_input(plugins, Incoming::new(session, &sent)).await;
        let checked = checked.map_err(RunError::Input)?;
        if checked == sent {
            return Ok(sent);
        }
        self.parts = checked.parts().to_vec();
        self.message()
    }

    fn message(&self) -> Result<Message, RunError> {
        let refuse = |why: &str| Err(RunError::Input(why.into()));
        let mut parts = self.parts.clone();
        parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        let mut bytes: usize = self.state.iter().map(|(key, v)| key.len() + json_size(v)).sum();
        let mut names = HashSet::new();
        for part in &mut parts {
            bytes += match part {
                Part::Text(text) => text.len(),
                Part::Image(image) => {
                    if !check_picture(image) {
                        return refuse(
                            "an image of the input is not a picture; send PNG, JPEG, GIF or WebP",
                        );
                    }
                    image.base64.len()
                }
                Part::File(file) => {
                    if !names.insert(file.name().to_owned()) {
                        return refuse(&format!(
                            "two files are named {:?}; rename one",
                            file.name()
                        ));
                    }
                    file.version = None;
                    add_preview(file);
                    0
                }
                _ => return refuse("an input may have only text and images, and attached files"),
            };
        }
        if parts.is_empty() {
            refuse("the prompt is empty; say what the agent should do")
        } else if bytes > MAX_INPUT_BYTES {
            refuse("the input is over the limit of 32 MiB; send less at a time")
        } else if names.len() > MAX_FILES {
            refuse("an input may have at most 100 files; attach fewer at a time")
        } else if self.state.values().any(too_deep) {
            refuse("a value of the state nests more than 100 deep")
        } else if self.key.as_ref().is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len())) {
            refuse("an idempotency key must have 1 to 256 bytes")
        } else {
            Ok(Message::new(Role::User, parts))
        }
    }
}

/// Gives their previews to the files of a message that the session has stored before.
pub(super) async fn preview_stored(log: &Log, message: Message) -> Result<Message, StoreError> {
    if message.files().all(|file| file.content().is_some()) {
        return Ok(message);
    }
    let mut parts = message.parts().to_vec();
    for part in &mut parts {
        if let Part::File(file) = part
            && file.content().is_none()
        {
            let start = log.store.chunk(log.key(), file.blob().digest(), 0).await?;
            file.preview = start.and_then(|start| preview(file, &start));
        }
    }
    Ok(Message::new(message.role(), parts))
}

/// Stores the bytes of a message's files, and returns the message without them.
pub(super) async fn store_files(log: &Log, message: Message) -> Result<Message, RunError> {
    if message.files().next().is_none() {
        return Ok(message);
    }
    let refusal = |error| match error {
        StoreError::Invalid(why) => RunError::Input(why),
        error => error.into(),
    };
    log.with_files(|files| files.check(message.files())).await?.map_err(refusal)?;
    let mut parts = message.parts().to_vec();
    for part in &mut parts {
        let Part::File(file) = part else { continue };
        let is_picture = file.is_media() && file.media_type().starts_with("image/");
        let picture = file.content().filter(|_| is_picture).cloned();
        match (log.store_content(file).await, picture) {
            // Such a store can still keep a picture, as a part of the message.
            (Err(error), Some(bytes)) if error == StoreError::keeps_no_files() => {
                *part = Part::Image(Image::new(file.media_type(), STANDARD.encode(bytes)));
            }
            (stored, _) => stored.map_err(refusal)?,
        }
    }
    Ok(Message::new(message.role(), parts))
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&String> for Input {
    fn from(text: &String) -> Self {
        Self::new(text)
    }
}
