//! Calls one tool through the real gate, with a script in place of the model and of people.

mod report;
mod stand_ins;

use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::Arc,
};

use adk_core::{File, ModelResponse, ScriptedModel, Tool, ToolError, event::Wait};
use adk_runner::{Agent, Input, Resume, RunError, Session};
use serde_json::Value;

pub use self::report::ToolReport;
use self::{
    report::Observer,
    stand_ins::{Stub, Subject},
};

/// A tool that polls between sleeps would otherwise never end.
const MAX_WAITS: usize = 1_000;

/// One call of one tool, in a session of its own in memory.
///
/// The call takes the same path as in an agent. Its arguments and the answers to its questions are
/// checked against their schemas, and after each pause the tool is entered again from its start.
/// Only what surrounds the call is left out: the approval and the witness that the tool declares,
/// and its read-back.
///
/// [`answer`](Self::answer), [`approve`](Self::approve) and [`deny`](Self::deny) make a script that
/// ends the call's waits, in order. A sleep needs no entry, and ends at once.
#[must_use]
pub struct ToolTest {
    subject: Arc<Subject>,
    user: String,
    input: Input,
    answers: VecDeque<Answer>,
    tools: Vec<Arc<dyn Tool>>,
    dependencies: Vec<AddDependency>,
    stubs: BTreeMap<String, VecDeque<Result<Value, ToolError>>>,
}

type AddDependency = Box<dyn FnOnce(Session) -> Session + Send>;

#[derive(Debug)]
enum Answer {
    Value(Value),
    Approve,
    Deny,
}

impl Answer {
    fn to(self, call: &str) -> Resume {
        match self {
            Self::Value(value) => Resume::new().answer(call, value),
            Self::Approve => Resume::new().approve(call),
            Self::Deny => Resume::new().deny(call),
        }
    }
}

impl ToolTest {
    /// Starts to describe a call of `tool`.
    pub fn new(tool: impl Tool + 'static) -> Self {
        Self {
            subject: Arc::new(Subject::new(Box::new(tool))),
            user: "local".into(),
            input: Input::new("Call the tool."),
            answers: VecDeque::new(),
            tools: Vec::new(),
            dependencies: Vec::new(),
            stubs: BTreeMap::new(),
        }
    }

    /// Sets the session's user, who is otherwise `local`.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: user.into(), ..self }
    }

    /// Sets a key of the state that the tool finds.
    pub fn state(self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { input: self.input.state(key, value), ..self }
    }

    /// Adds a value that the tool finds by its [type](adk_core::ToolContext::dependency).
    pub fn dependency(mut self, value: impl Any + Send + Sync) -> Self {
        self.dependencies.push(Box::new(|session| session.dependency(value)));
        self
    }

    /// Adds a file that the tool finds in the session.
    pub fn file(self, file: File) -> Self {
        Self { input: self.input.file(file), ..self }
    }

    /// Adds the answer to a question, or the result of a job.
    pub fn answer(mut self, answer: impl Into<Value>) -> Self {
        self.answers.push_back(Answer::Value(answer.into()));
        self
    }

    /// Adds a yes: to a confirmation, or to an inner call that needs approval.
    pub fn approve(mut self) -> Self {
        self.answers.push_back(Answer::Approve);
        self
    }

    /// Adds a no, which also declines a question or gives up a job.
    pub fn deny(mut self) -> Self {
        self.answers.push_back(Answer::Deny);
        self
    }

    /// Adds a tool that really runs when the tested one calls it.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Adds the result of one inner call to the tool of this name, which takes any arguments.
    pub fn stub(mut self, tool: impl Into<String>, result: Result<Value, ToolError>) -> Self {
        self.stubs.entry(tool.into()).or_default().push_back(result);
        self
    }

    /// Makes the call, and reports what the tool did, whether or not it succeeded.
    ///
    /// It is an error if the test does not fit the tool: an answer is left over or is not what was
    /// asked for, a stub runs out of results, or the call waits more than 1,000 times.
    pub async fn call(self, arguments: Value) -> Result<ToolReport, RunError> {
        let Self { subject, user, input, mut answers, tools, dependencies, stubs } = self;
        let stubs: Vec<_> =
            stubs.into_iter().map(|(name, results)| Arc::new(Stub::new(name, results))).collect();
        let model = ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Done.")));
        let mut agent =
            Agent::builder(model.call(&subject.spec().name, arguments)).tool(subject.clone());
        for tool in tools.into_iter().chain(stubs.iter().map(|stub| stub.clone() as Arc<dyn Tool>))
        {
            agent = agent.tool(tool);
        }
        let agent = agent.build().map_err(|error| RunError::Tools(error.to_string()))?;
        let mut session = agent.session("test").user(user);
        for add_to in dependencies {
            session = add_to(session);
        }

        let observer = play(&session, input, &mut answers).await?;
        let report = observer.report(&session, subject.take_result()).await?;
        if let Some(stub) = stubs.iter().find(|stub| stub.ran_out()) {
            let name = &stub.spec().name;
            return Err(RunError::Input(format!(
                "{name:?} was called more often than it is stubbed"
            )));
        }
        if let Some(answer) = answers.front() {
            let result = &report.result;
            return Err(RunError::Input(format!(
                "nothing asked for {answer:?}; the call gave {result:?}"
            )));
        }
        Ok(report)
    }
}

/// Runs the turn, and resumes it for as long as the script can end its waits.
async fn play(
    session: &Session,
    input: Input,
    answers: &mut VecDeque<Answer>,
) -> Result<Observer, RunError> {
    let (mut observer, mut run) = (Observer::default(), session.run(input));
    for _ in 0..=MAX_WAITS {
        let outcome = observer.watch(run).await?;
        let Some(wait) = outcome.waiting.first() else { return Ok(observer) };
        let answer = match wait.waits_for {
            Wait::Time => Some(Answer::Approve),
            _ => answers.pop_front(),
        };
        let Some(answer) = answer else { return Ok(observer) };
        run = session.resume(answer.to(&wait.call.id));
    }
    Err(RunError::Input(format!("a tested call may wait at most {MAX_WAITS} times")))
}

impl fmt::Debug for ToolTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolTest").field("tool", &self.subject.spec().name).finish_non_exhaustive()
    }
}
