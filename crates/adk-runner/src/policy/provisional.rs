//! Starts a turn's first step before its input is final.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use adk_core::{
    Event, EventKind, Message, ModelError, ModelRequest, ModelResponse, Plugin, StoreError,
    async_trait, event,
    model::{ModelStream, admit},
    plugin::{RunContext, RunDecision, Step, StepDecision},
};
use adk_internal::lock;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use crate::{
    call::AbortOnDrop,
    error::RunError,
    hooks::recall,
    log::View,
    session::{Input, Session},
    step::{WindowRule, consult, fit, project, recap},
};

/// A first step that was begun on a provisional input, with nothing logged or dispatched.
///
/// Drop it to stop the inference, or add it with [`Session::plugin`] to the run of the final
/// input. That run adopts it, once, if the text, the history and the tools are unchanged, and
/// otherwise drops it and asks the model afresh.
#[must_use = "dropping it stops the inference"]
pub struct Provisional(Mutex<Option<(ModelRequest, ModelStream)>>);

impl Session {
    /// Begins the first step for a provisional input, such as a transcript of unfinished speech.
    ///
    /// Plugins are asked about the input and the step now, and again by the run.
    /// Nothing is begun if one of them objects, if the session's latest turn has not ended, if the
    /// conversation has files, or if it first has to be summarised or made to fit.
    pub async fn provisional(&self, input: impl Into<Input>) -> Result<Provisional, RunError> {
        let (agent, plugins) = (&*self.agent, self.all_plugins());
        let message = input.into().accept(self.key(), &plugins).await?;
        let catalog = agent.tools.catalog().await.map_err(RunError::Tools)?;
        let (mut view, run) = self.snapshot(message).await?;
        // The history is about to change if a turn is running, or has calls to be closed.
        let turn = &view.thread(None).turn;
        if !turn.open.is_empty() || (turn.input.is_some() && turn.ended.is_none()) {
            return Ok(Provisional(Mutex::new(None)));
        }
        for plugin in &plugins {
            if plugin.before_run(&run).await != RunDecision::Continue {
                return Ok(Provisional(Mutex::new(None)));
            }
        }

        let mut start = event::Input::new(run.input.clone());
        start.recalled = recall(&plugins, &run).await;
        start.notice = view.fork_notice();
        view.apply(&Event::new(view.seq + 1, EventKind::Input(start)));
        if let WindowRule::Fixed(marks) = agent.prompt.window
            && let Some(mut moved) = marks.advance(&view.thread(None).transcript)
        {
            if agent.prompt.summariser.is_some() {
                return Ok(Provisional(Mutex::new(None)));
            }
            recap::add(&view, None, &mut moved, marks.limit());
            view.apply(&Event::new(view.seq + 1, EventKind::Window(moved)));
        }
        let request =
            project(&agent.prompt, &catalog, &view.thread(None).transcript, self.priority);
        let (request, StepDecision::Continue) =
            consult(&plugins, &run, request, &mut catalog.deferred.clone(), &agent.prompt.model)
                .await
        else {
            return Ok(Provisional(Mutex::new(None)));
        };
        // Only a run can show the model files.
        if request.messages.iter().any(|message| message.files().next().is_some()) {
            return Ok(Provisional(Mutex::new(None)));
        }
        if agent.prompt.window == WindowRule::Fitted {
            let limit = agent.prompt.model.admission().await?.limit;
            if fit::ahead_of_need(&view.thread(None).transcript, &request, limit).is_some() {
                return Ok(Provisional(Mutex::new(None)));
            }
        }
        let mut admitted = request.clone();
        let begun = match admit(&*agent.prompt.model, &mut admitted).await {
            Ok(_) => Some((request, read_ahead(agent.prompt.model.stream(admitted)))),
            Err(ModelError::ContextOverflow { .. }) => None,
            Err(error) => return Err(error.into()),
        };
        Ok(Provisional(Mutex::new(begun)))
    }

    /// Reads the session without becoming its writer.
    async fn snapshot(&self, input: Message) -> Result<(View, RunContext), StoreError> {
        let agent = &*self.agent;
        let mut run = RunContext::new(self.key().clone(), input);
        run.steps_left = agent.budget.steps;
        let mut view = View::new(agent.prompt.folding());
        if let Some(store) = &agent.store {
            run.state = Arc::new(store.state(self.key()).await?);
            match View::load(&**store, self.key(), agent.prompt.folding()).await {
                Ok(stored) => view = stored,
                Err(StoreError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok((view, run))
    }
}

/// Reads a stream in a task of its own, so that the inference goes on while nobody is waiting.
fn read_ahead(mut source: ModelStream) -> ModelStream {
    let (buffer, mut events) = mpsc::unbounded_channel();
    let task = AbortOnDrop(tokio::spawn(async move {
        while source.next().await.is_some_and(|event| buffer.send(event).is_ok()) {}
    }));
    stream::poll_fn(move |cx| {
        let _alive = &task;
        events.poll_recv(cx)
    })
    .boxed()
}

#[async_trait]
impl Plugin for Provisional {
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        match lock(&self.0).take() {
            Some((request, stream)) if run.steps == 0 && request == *step.request() => {
                StepDecision::Adopt(stream)
            }
            _ => StepDecision::Continue,
        }
    }

    /// Another plugin may have answered in the model's place.
    async fn after_model(&self, _: &RunContext, _: &mut ModelResponse) {
        lock(&self.0).take();
    }
}

impl fmt::Debug for Provisional {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provisional").field("begun", &lock(&self.0).is_some()).finish()
    }
}
