//! Tools whose effects can be counted, and ways to read what a run left behind.

use std::sync::{Arc, Mutex};

pub(crate) use adk_core::{
    Event, EventKind, FnTool, MemoryStore, ModelRequest, ModelResponse, Outcome, Plugin, Reason,
    ScriptedModel, SessionKey, SessionStore, Status, ToolError, async_trait,
    event::{CallStatus, Receipt},
    plugin::*,
    store::Query,
};
pub(crate) use adk_runner::{Agent, AgentBuilder, Budget, Input, Resume, RunError, RunEvent, Task};
pub(crate) use futures_util::StreamExt;
pub(crate) use serde_json::{Value, json};
use tokio::sync::Semaphore;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct To {
    pub(crate) to: String,
}

pub(crate) fn to(name: &str) -> Value {
    json!({ "to": name })
}

/// A list that tools and plugins add to.
#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<Vec<String>>>);

impl Notes {
    pub(crate) fn add(&self, note: impl Into<String>) {
        self.0.lock().unwrap().push(note.into());
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// A store, and the effects of the tools that are made from it.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) store: MemoryStore,
    pub(crate) effects: Notes,
    entered: Arc<Semaphore>,
    released: Arc<Semaphore>,
}

impl World {
    pub(crate) fn new() -> Self {
        let none = || Arc::new(Semaphore::new(0));
        Self {
            store: MemoryStore::new(),
            effects: Notes::default(),
            entered: none(),
            released: none(),
        }
    }

    /// Starts an agent on this store. Each agent stands for another process.
    pub(crate) fn agent(&self, model: &ScriptedModel) -> AgentBuilder {
        Agent::builder(model.clone()).store(self.store.clone())
    }

    /// Notes its argument. `lost` then loses its connection, `fatal` fails for good, `refused`
    /// fails plainly, `panic` panics, and a name that starts with `slow` waits for `release`.
    pub(crate) fn tool(&self, name: &str) -> FnTool<To> {
        let world = self.clone();
        FnTool::new(name, "A test tool.", move |To { to }, _| {
            let world = world.clone();
            async move {
                world.effects.add(&to);
                if to.starts_with("slow") {
                    world.entered.add_permits(1);
                    world.released.acquire().await?.forget();
                }
                match &*to {
                    "lost" => Err(std::io::Error::other("connection reset").into()),
                    "fatal" => Err(ToolError::fatal("the account is closed")),
                    "refused" => Err(ToolError::failed("no such address")),
                    "panic" => std::panic::resume_unwind(Box::new("secret detail")),
                    _ => Ok(json!({ "sent": to })),
                }
            }
        })
    }

    pub(crate) fn send(&self) -> FnTool<To> {
        self.tool("send")
    }

    /// Waits until one more slow call is running.
    pub(crate) async fn entered(&self) {
        self.entered.acquire().await.unwrap().forget();
    }

    pub(crate) fn release(&self, calls: usize) {
        self.released.add_permits(calls);
    }

    pub(crate) async fn events(&self) -> Vec<Arc<Event>> {
        self.store.read(&key(), Query::all()).await.unwrap()
    }

    pub(crate) async fn receipts(&self) -> Vec<Receipt> {
        receipts(&self.events().await)
    }

    pub(crate) async fn statuses(&self) -> Vec<CallStatus> {
        self.receipts().await.iter().map(|receipt| receipt.status).collect()
    }

    /// Starts an agent with `send`, and `pay`, which needs approval.
    pub(crate) fn payer(&self, model: &ScriptedModel) -> AgentBuilder {
        self.agent(model).tool(self.send()).tool(self.tool("pay").needs_approval())
    }

    pub(crate) async fn decisions(&self) -> Vec<adk_core::event::Decision> {
        let events = self.events().await;
        let decisions = events.iter().filter_map(|event| match &event.kind {
            EventKind::Decided(decision) => Some(decision.clone()),
            _ => None,
        });
        decisions.collect()
    }

    /// Returns the latest ending in the log.
    pub(crate) async fn ending(&self) -> Outcome {
        let events = self.events().await;
        let latest = events.iter().rev().find_map(|event| match &event.kind {
            EventKind::Ended(outcome) if event.branch.is_none() => Some(outcome.clone()),
            _ => None,
        });
        latest.unwrap()
    }

    /// Rewrites the log as if every deadline in it had passed.
    pub(crate) async fn pass_deadlines(&self) {
        let mut events = self.events().await;
        for event in &mut events {
            if let EventKind::ApprovalRequested(request) = &mut Arc::make_mut(event).kind {
                request.deadline_ms = request.deadline_ms.map(|_| 1);
            }
        }
        self.store.delete(&key()).await.unwrap();
        let writer = self.store.open(&key()).await.unwrap();
        writer.append(&events, adk_core::store::Commit::Synced).await.unwrap();
    }

    /// Runs a turn in a runtime of its own, and destroys that while a slow call is running.
    pub(crate) fn crash(&self, agent: AgentBuilder, input: impl Into<Input>) {
        let (world, run) = (self.clone(), agent.build().unwrap().session("s").run(input));
        let process = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.unwrap().block_on(async {
                tokio::spawn(run.outcome());
                world.entered().await;
            });
        };
        std::thread::spawn(process).join().unwrap();
    }
}

pub(crate) fn key() -> SessionKey {
    SessionKey::new("assistant", "local", "s")
}

pub(crate) fn receipts(events: &[Arc<Event>]) -> Vec<Receipt> {
    let receipts = events.iter().filter_map(|event| match &event.kind {
        EventKind::Receipt(receipt) => Some(receipt.clone()),
        _ => None,
    });
    receipts.collect()
}

pub(crate) fn calls(calls: &[(&str, &str)]) -> ModelResponse {
    ModelResponse::calls(calls.iter().map(|(tool, name)| (*tool, to(name))))
}

/// Runs one turn of the session `s`.
pub(crate) async fn turn(agent: AgentBuilder, input: impl Into<Input>) -> Outcome {
    agent.build().unwrap().session("s").run(input).await.unwrap()
}

pub(crate) async fn resume(agent: AgentBuilder, resume: Resume) -> Outcome {
    agent.build().unwrap().session("s").resume(resume).await.unwrap()
}

/// Returns why a resume of the session `s` is refused.
pub(crate) async fn refusal(agent: AgentBuilder, resume: Resume) -> String {
    match agent.build().unwrap().session("s").resume(resume).await {
        Err(RunError::Input(why)) => why,
        other => panic!("it was not refused: {other:?}"),
    }
}

/// Returns the id of the first call that waits.
#[track_caller]
pub(crate) fn waiting(outcome: &Outcome) -> String {
    outcome.waiting[0].call.id.clone()
}

pub(crate) const DAY: std::time::Duration = std::time::Duration::from_secs(86_400);

/// Returns the results in the model's latest request, as text.
pub(crate) fn results(model: &ScriptedModel) -> Vec<String> {
    let request = model.requests().pop().unwrap();
    request.messages.iter().flat_map(|m| m.results()).map(|r| r.text().into_owned()).collect()
}

/// Returns the text of each message in the model's latest request.
pub(crate) fn texts(model: &ScriptedModel) -> Vec<String> {
    model.requests().pop().unwrap().messages.iter().map(|message| message.text()).collect()
}

/// Waits until the model has had this many requests.
pub(crate) async fn asked(model: &ScriptedModel, requests: usize) {
    while model.requests().len() < requests {
        tokio::task::yield_now().await;
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// A model with an input limit, whose server refuses a request that is over it or that is malformed.
#[derive(Clone)]
pub(crate) struct Small {
    pub(crate) inner: ScriptedModel,
    pub(crate) limit: u64,
    /// Whether the limit is known before a request is refused.
    pub(crate) is_stated: bool,
}

impl Small {
    pub(crate) fn new(inner: &ScriptedModel, limit: u64) -> Self {
        Self { inner: inner.clone(), limit, is_stated: true }
    }

    pub(crate) fn agent(&self, world: &World) -> AgentBuilder {
        Agent::builder(self.clone()).store(world.store.clone())
    }
}

#[async_trait]
impl adk_core::Model for Small {
    fn name(&self) -> &str {
        "small"
    }

    fn stream(&self, request: ModelRequest) -> adk_core::model::ModelStream {
        assert_eq!(request.messages[0].role(), adk_core::Role::User);
        assert!(request.messages.windows(2).all(|pair| pair[0].role() != pair[1].role()));
        let (tokens, limit) = (Some(request.estimated_tokens()), Some(self.limit));
        if tokens > limit {
            let error = adk_core::ModelError::ContextOverflow { tokens, limit };
            return futures_util::stream::iter([Err(error)]).boxed();
        }
        self.inner.stream(request)
    }

    async fn admission(&self) -> Result<adk_core::model::Admission, adk_core::ModelError> {
        let limit = self.is_stated.then_some(self.limit);
        Ok(adk_core::model::Admission::new(adk_core::model::Counting::Estimated, limit))
    }
}

pub(crate) fn agreeable() -> ScriptedModel {
    ScriptedModel::from_fn(|_| Ok(ModelResponse::text("ok")))
}

pub(crate) fn is_for_a_summary(request: &ModelRequest) -> bool {
    request.instruction.starts_with("You keep the notes")
}

/// A read-only tool that returns its argument, this many times over.
pub(crate) fn echo(times: usize) -> FnTool<To> {
    FnTool::new("echo", "", move |To { to }, _| std::future::ready(Ok(to.repeat(times))))
        .read_only()
}

pub(crate) fn windows(events: &[Arc<Event>]) -> Vec<adk_core::event::Window> {
    let windows = events.iter().filter_map(|event| match &event.kind {
        EventKind::Window(window) => Some(window.clone()),
        _ => None,
    });
    windows.collect()
}

/// Rejects every completion that has this word.
pub(crate) struct Forbid(pub(crate) &'static str);

#[async_trait]
impl Plugin for Forbid {
    async fn check_completion(&self, _: &RunContext, completion: &Completion<'_>) -> Verdict {
        match completion.text.contains(self.0) {
            true => Verdict::Reject("mind your words".into()),
            false => Verdict::Accept,
        }
    }
}

/// Gives the same decision on every call to one tool.
pub(crate) struct Guard(pub(crate) &'static str, pub(crate) CallDecision);

#[async_trait]
impl Plugin for Guard {
    async fn before_tool(&self, _: &RunContext, call: &CallContext<'_>) -> CallDecision {
        if call.spec.name == self.0 { self.1.clone() } else { CallDecision::Allow }
    }
}

/// A tool that calls `send`, or `pay` for a name that starts with `$`, for each word of `to`.
pub(crate) fn script() -> FnTool<To> {
    let run = |To { to: names }, context: adk_core::ToolContext| async move {
        for (index, name) in names.split(' ').enumerate() {
            let tool = if name.starts_with('$') { "pay" } else { "send" };
            context.call_tool(&index.to_string(), tool, to(name)).await?;
        }
        Ok("finished")
    };
    FnTool::new("script", "Makes several calls.", run).read_only().calls(["send", "pay"])
}

pub(crate) fn complete(summary: &str) -> ModelResponse {
    ModelResponse::calls([("task_complete", json!({"status": "completed", "summary": summary}))])
}

/// A Task that sends to the name that it is asked for, or pays one that starts with `$`, and then
/// reports that name.
pub(crate) fn clerk_model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let name = request.messages[0].text();
        let tool = if name.starts_with('$') { "pay" } else { "send" };
        Ok(if request.messages.len() == 1 { calls(&[(tool, &name)]) } else { complete(&name) })
    })
}

/// A model that takes its time: a second, or as many as its first message begins with.
#[derive(Clone)]
pub(crate) struct Slow(pub(crate) ScriptedModel);

impl adk_core::Model for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    fn stream(&self, request: ModelRequest) -> adk_core::model::ModelStream {
        let seconds = request.messages[0].text().chars().next().and_then(|c| c.to_digit(10));
        let time = std::time::Duration::from_secs(seconds.unwrap_or(1).into());
        let answer = self.0.stream(request);
        futures_util::stream::once(async move {
            tokio::time::sleep(time).await;
            answer
        })
        .flatten()
        .boxed()
    }
}

pub(crate) fn asks(agent: &str, requests: &[&str]) -> ModelResponse {
    ModelResponse::calls(requests.iter().map(|request| (agent, json!({ "request": request }))))
}
