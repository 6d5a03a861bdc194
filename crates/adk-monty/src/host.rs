//! Answers a running snippet's questions from the world, and records the answers.
//!
//! Before anything with an effect is done, the journal learns of it and of all earlier answers. So
//! a snippet that is entered again takes the same path, and repeats no effect.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use adk_core::{
    code::{ExecutionError, ExecutionStatus, SandboxPolicy, ToolCalls},
    json::too_deep,
    tool::{Journal, ToolErrorKind},
};
use futures_util::future::join_all;
use monty_types::OsFunctionCall;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{
    HostFunction,
    folder::Folder,
    grants::Grants,
    os::Os,
    protocol::Order,
    record::{Answer, Exchange, FolderChanges, Job, Record, Rules},
    signature::Signature,
    snippet::{Answerer, Budget, Question, Stop},
};

/// What one snippet may be told in all, since all of it is held in memory and stored.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_CALLS_LISTED: usize = 20;

/// What answering a question takes.
enum Work<'a> {
    Known(Answer),
    Os(OsFunctionCall),
    Function(&'a HostFunction, Value),
    Tool { gate: &'a dyn ToolCalls, ordinal: u32, name: &'a str, arguments: Value },
}

pub(crate) struct Host<'a> {
    grants: &'a Grants,
    os: Os<'a>,
    pub folder: Option<Folder<'a>>,
    max_questions: u32,
    journal: &'a dyn Journal,
    gate: Option<&'a dyn ToolCalls>,
    tools: Vec<Signature>,
    rules: Rules,
    /// By their number, including those of earlier attempts at this snippet.
    exchanges: BTreeMap<u32, Exchange>,
    unsaved: Vec<Exchange>,
    questions: u32,
    answer_bytes: usize,
    /// The number of each question that was a tool call, and the tool's name in Python.
    tool_calls: Vec<(u32, String)>,
    /// Whether something was done that the gate has no receipt of.
    pub had_effect: bool,
    /// Whether the snippet is only rehearsed, and so stops before any such thing.
    pub is_rehearsal: bool,
    /// Whether tool calls are a workflow's steps, which the gate is asked for at every entry.
    pub is_workflow: bool,
    has_saved: bool,
}

impl<'a> Host<'a> {
    pub(crate) fn new(
        grants: &'a Grants,
        policy: &'a SandboxPolicy,
        journal: &'a dyn Journal,
        gate: Option<&'a dyn ToolCalls>,
        earlier: Vec<Exchange>,
        rules: Rules,
        folder: Option<Folder<'a>>,
    ) -> Result<Self, ExecutionError> {
        Ok(Self {
            grants,
            os: Os::new(grants, policy),
            folder,
            max_questions: policy.max_host_calls,
            journal,
            gate,
            tools: grants.signatures(gate.map_or(&[], |gate| gate.specs()))?,
            rules,
            had_effect: earlier.iter().any(|exchange| exchange.effect),
            exchanges: earlier.into_iter().map(|exchange| (exchange.number, exchange)).collect(),
            unsaved: Vec::new(),
            questions: 0,
            answer_bytes: 0,
            tool_calls: Vec::new(),
            is_rehearsal: false,
            is_workflow: false,
            has_saved: false,
        })
    }

    /// Returns the names that the code can call.
    pub(crate) fn functions(&self) -> Vec<String> {
        let functions = self.grants.functions.iter().map(|function| &function.signature);
        functions.chain(&self.tools).map(|signature| signature.name.clone()).collect()
    }

    /// Says which tool calls went out, for a model that has to pick up the pieces.
    pub(crate) fn calls_made(&self) -> Option<String> {
        let describe = |(number, name): &(u32, String)| match self
            .exchanges
            .get(number)
            .and_then(|exchange| exchange.answer.as_deref())
        {
            Some(Answer::Value(_)) => format!("{name} returned"),
            _ => format!("{name} raised"),
        };
        let count = self.tool_calls.len();
        let skipped = count.saturating_sub(MAX_CALLS_LISTED);
        let list = self.tool_calls[skipped..].iter().map(describe).collect::<Vec<_>>().join(", ");
        let gap = if skipped > 0 { "…, " } else { "" };
        (count > 0)
            .then(|| format!("Tool calls made, which are not undone ({count}): {gap}{list}."))
    }

    pub(crate) fn into_exchanges(self) -> Vec<Exchange> {
        self.exchanges.into_values().take(self.questions as usize).collect()
    }

    /// Decides how a question is answered, and whether that can have an effect outside the gate.
    fn plan(&mut self, number: u32, question: Question) -> (Work<'a>, bool) {
        let call = match question {
            Question::Os(call) => {
                let is_staged = self.folder.as_ref().is_some_and(|folder| folder.has(&call));
                let effect = !is_staged && self.os.may_change_files(&call);
                return (Work::Os(call), effect);
            }
            Question::Call(call) => call,
        };
        let refuse = |kind, why: String| (Work::Known(Answer::raise(kind, why)), false);
        if let Some(function) = self.grants.functions.iter().find(|f| f.signature.name == call.name)
        {
            return match function.signature.bind(call.positional, call.named) {
                Ok(arguments) => (Work::Function(function, arguments), function.has_effect),
                Err(why) => refuse("TypeError", why),
            };
        }
        let index = self.tools.iter().position(|signature| signature.name == call.name);
        let Some((gate, index)) = self.gate.zip(index) else {
            return refuse("NameError", "there is no such function".into());
        };
        match self.tools[index].bind(call.positional, call.named) {
            Ok(arguments) => {
                self.tool_calls.push((number, self.tools[index].name.clone()));
                let (ordinal, name) = (self.tool_calls.len() as u32, &gate.specs()[index].name);
                (Work::Tool { gate, ordinal, name, arguments }, false)
            }
            Err(why) => refuse("TypeError", why),
        }
    }

    /// Returns the answer, and how much of the wait counts as the snippet's time.
    async fn perform(&self, work: Work<'a>, allowed: Duration) -> (Result<Answer, Stop>, Duration) {
        let start = Instant::now();
        let answer = match work {
            Work::Known(answer) => Ok(answer),
            Work::Os(call) => timeout(allowed, self.os.answer(call)).await,
            Work::Function(function, arguments) => timeout(allowed, function.call(arguments)).await,
            Work::Tool { gate, ordinal, name, arguments } => {
                let answer = match gate.call(ordinal, name, arguments).await {
                    Ok(output) => Ok(Answer::Value(output.content)),
                    Err(error) if error.kind() == ToolErrorKind::Suspended => {
                        Err(Stop::Error(ExecutionError::Suspended(error.to_string())))
                    }
                    Err(error) => Ok(Answer::raise("RuntimeError", format!("{name}: {error}"))),
                };
                return (answer, Duration::ZERO);
            }
        };
        (answer.map_err(|_| Stop::TIMEOUT), start.elapsed())
    }

    /// Answers the questions that are about the working folder.
    async fn consult_folder(
        &mut self,
        all: Vec<Work<'a>>,
        budget: &mut Budget,
    ) -> Result<Vec<Work<'a>>, Stop> {
        let Some(folder) = &mut self.folder else { return Ok(all) };
        let mut left = Vec::new();
        for work in all {
            left.push(match work {
                Work::Os(call) if folder.has(&call) => {
                    Work::Known(budget.spend(folder.answer(call)).await??)
                }
                other => other,
            });
        }
        Ok(left)
    }

    fn note(&mut self, exchange: Exchange) {
        self.unsaved.push(exchange.clone());
        self.exchanges.insert(exchange.number, exchange);
    }

    async fn save(&mut self) -> Result<(), Stop> {
        let mut exchanges = mem::take(&mut self.unsaved);
        if self.is_workflow {
            let steps = &self.tool_calls;
            exchanges.retain(|it| steps.binary_search_by_key(&it.number, |step| step.0).is_err());
            // The first record has the seed of `random`.
            if mem::replace(&mut self.has_saved, true) && exchanges.is_empty() {
                return Ok(());
            }
        }
        let Rules { dialect, seed } = self.rules;
        let folder = match &mut self.folder {
            Some(folder) => folder.progress().await.map_err(Stop::Error)?,
            None => FolderChanges::default(),
        };
        let record = Record::Progress { exchanges, dialect, seed, folder };
        record.append_to(self.journal).await.map(drop).map_err(Stop::Error)
    }

    /// Numbers the questions, and returns those that no earlier attempt has answered.
    fn open(&mut self, questions: Vec<Question>) -> Result<Vec<(Exchange, Work<'a>)>, Stop> {
        let mut open = Vec::new();
        let calls_before = self.tool_calls.len();
        for question in questions {
            let (number, fingerprint) = (self.questions, question.fingerprint());
            self.questions += 1;
            let differs = self.exchanges.get(&number).is_some_and(|it| it.question != fingerprint);
            if differs && self.is_workflow {
                // The script has been edited. Whether that matters shows in its steps.
                self.exchanges.remove(&number);
            } else if differs {
                self.tool_calls.truncate(calls_before);
                let note = "On resuming, the code made other calls than before it was interrupted, \
                    so it was stopped. The calls that it made before are not undone.";
                return Err(Stop::Cut(ExecutionStatus::LimitExceeded, Some(note.into())));
            }
            let (mut work, effect) = self.plan(number, question);
            match self.exchanges.get(&number) {
                Some(Exchange { answer: Some(_), .. }) => continue,
                Some(Exchange { effect: true, .. }) => {
                    let why =
                        "this call was interrupted and is not repeated; it may have taken effect";
                    work = Work::Known(Answer::raise("RuntimeError", why));
                }
                _ => {}
            }
            open.push((Exchange { number, question: fingerprint, effect, answer: None }, work));
        }
        Ok(open)
    }
}

impl Answerer for Host<'_> {
    const ORDER: fn(Arc<Job>) -> Order = Order::Run;
    const STORE_FAILED: fn(String) -> ExecutionError = ExecutionError::Lost;

    async fn answer(
        &mut self,
        questions: Vec<Question>,
        budget: &mut Budget,
    ) -> Result<Vec<Arc<Answer>>, Stop> {
        let (first, limit) = (self.questions, self.max_questions);
        if questions.len() > (limit - first) as usize {
            return Err(Stop::limit(format!(
                "The code made over {limit} calls to the host, counting each read and write."
            )));
        }
        let (exchanges, work): (Vec<_>, Vec<_>) = self.open(questions)?.into_iter().unzip();
        if self.is_rehearsal && exchanges.iter().any(|exchange| exchange.effect) {
            let why = "the code would change a mounted folder, or call a function with an effect";
            return Err(Stop::Error(ExecutionError::Suspended(why.into())));
        }
        let work = self.consult_folder(work, budget).await?;
        let mut announce = false;
        for (exchange, work) in exchanges.iter().zip(&work) {
            if exchange.effect || matches!(work, Work::Tool { .. }) {
                self.note(exchange.clone());
                announce = true;
            }
        }
        if announce {
            self.save().await?;
        }
        let has_effect = exchanges.iter().any(|exchange| exchange.effect);
        self.had_effect |= has_effect;

        let done = join_all(work.into_iter().map(|work| self.perform(work, budget.0))).await;
        budget.charge(done.iter().map(|(_, time)| *time).max().unwrap_or_default());
        let mut stop = None;
        for (exchange, (answer, _)) in exchanges.into_iter().zip(done) {
            let answer = match answer {
                Ok(Answer::Value(value)) if too_deep(&value) => Answer::raise(
                    "ValueError",
                    "the call returned a value that is nested too deeply",
                ),
                Ok(answer) => answer,
                // A suspension outranks a timeout, since the gate now waits for this call.
                Err(why) => {
                    stop = stop.filter(|first| matches!(first, Stop::Error(_))).or(Some(why));
                    continue;
                }
            };
            self.answer_bytes += answer.size();
            self.note(Exchange { answer: Some(Arc::new(answer)), ..exchange });
        }
        // The gate can tell a tool's answer again, but nobody else knows how an effect went.
        if has_effect || stop.is_some() {
            self.save().await?;
        }
        if let Some(stop) = stop {
            return Err(stop);
        }
        if self.answer_bytes > MAX_ANSWER_BYTES {
            return Err(Stop::limit("The code read more than 64 MiB from the host.".into()));
        }
        Ok(self
            .exchanges
            .range(first..self.questions)
            .filter_map(|(_, e)| e.answer.clone())
            .collect())
    }
}
