//! Runs snippets on one live interpreter, and asks the host for whatever lies outside it.

use std::{borrow::Cow, collections::HashSet, io, mem, sync::Arc, time::Duration};

use adk_core::code::ExecutionStatus;
use monty::{Dump, MontyRepl, ReplFunctionCall, ReplProgress, ReplStartError, Session, SessionRef};
use monty_types::{
    CompileOptions, DictPairs, ExcType, ExtFunctionResult, MontyException, MontyObject,
    NameLookupResult, OsFunctionCall, PrintWriter, ResourceLimits, ResourceTracker,
};
use serde_json::Value;

use super::{
    Port,
    appends::{self, Appends},
    compat, coroutines, gather, os,
    printer::Printer,
    value,
};
use crate::{
    prompt,
    protocol::{
        self, Call, Ending, Frame, MAX_DUMP_BYTES, MAX_FILE_BYTES, MAX_MESSAGE_BYTES, Order, Report,
    },
    record::{Answer, Dialect, Job},
};

const SCRIPT: &str = "main.py";
/// With these, a report stays under the cap on a message even if all of a traceback needs escapes.
const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_TRACEBACK_BYTES: usize = 16 << 10;
const MAX_WAITING_BYTES: usize = MAX_MESSAGE_BYTES - 1024;

type Step = Result<ReplProgress, Box<ReplStartError>>;

pub(super) struct Interpreter {
    repl: MontyRepl,
    limits: ResourceLimits,
}

impl Interpreter {
    pub(super) fn new(memory: Option<u64>) -> Self {
        // Monty refuses single allocations above this. The sum is the kernel's to limit.
        let max_memory = memory.and_then(|bytes| bytes.try_into().ok());
        let limits = ResourceLimits { max_memory, ..ResourceLimits::default() };
        let tracker = ResourceTracker::new(limits.clone());
        Self { repl: MontyRepl::new(SCRIPT, tracker, CompileOptions::default()), limits }
    }

    pub(super) fn dump(&self) -> Result<Vec<u8>, String> {
        match monty::dump(SCRIPT, None, SessionRef::Idle(&self.repl)) {
            Ok(dump) if dump.len() > MAX_DUMP_BYTES => Err("the state is too large".into()),
            dump => dump.map_err(|error| error.to_string()),
        }
    }

    pub(super) fn load(&mut self, dump: Vec<u8>) -> Result<(), String> {
        let Session::Idle(repl) = Dump::load(&dump).map_err(|error| error.to_string())?.state
        else {
            return Err("the dump is of a running snippet".into());
        };
        self.repl = *repl;
        Ok(())
    }

    pub(super) fn run(self, job: &Job, port: &mut dyn Port) -> io::Result<Self> {
        let Self { mut repl, limits } = self;
        // A new tracker starts the time budget again, and replaces the limits of a loaded dump.
        let timeout = Duration::from_millis(job.timeout_ms);
        let timed = limits.clone().max_duration(timeout);
        *repl.tracker_mut() = ResourceTracker::new(timed.clone());
        let printer = Printer::new(port, job.max_stdout_bytes, job.max_stderr_bytes);
        let mut run = Run {
            job,
            printer,
            waiting: Vec::new(),
            waiting_bytes: 0,
            held: Vec::new(),
            appends: Appends::default(),
        };
        let name = if job.is_workflow { "request" } else { "input" };
        let inputs = job.input.iter().map(|input| (name.into(), value::object(input))).collect();
        let mut notes = Vec::new();
        let mut step = match prepare(&mut repl, job, &mut notes) {
            Ok(code) => repl.feed_start(&code, inputs, run.print()),
            Err(error) => Err(Box::new(ReplStartError { repl, error })),
        };
        let (mut repl, outcome) = loop {
            step = match step {
                Ok(ReplProgress::Complete { repl, value }) => break (repl, Ok(value)),
                Err(failure) => break (failure.repl, Err(failure.error)),
                Ok(ReplProgress::FunctionCall(call)) => {
                    match compat::Native::named(&call.function_name) {
                        Some(native) if let Some(text) = native.error_text(&call.args) => {
                            run.printer.write_error(text)?;
                            call.resume(MontyObject::None, run.print())
                        }
                        Some(native) => {
                            let result = native.call(&call.args, &timed, |os| run.ask_os(os))?;
                            call.resume(result, run.print())
                        }
                        None => run.queue(call),
                    }
                }
                Ok(ReplProgress::ResolveFutures(blocked)) => {
                    let results = match run.held.pop() {
                        Some(result) => vec![result],
                        None => run.call_waiting(blocked.pending_call_ids())?,
                    };
                    blocked.resume(results, run.print())
                }
                Ok(ReplProgress::OsCall(mut paused)) => {
                    let call = mem::replace(&mut paused.function_call, OsFunctionCall::GetEnviron);
                    paused.resume(run.ask_os(call)?, run.print())
                }
                Ok(ReplProgress::NameLookup(lookup)) => {
                    lookup.resume(NameLookupResult::Undefined, run.print())
                }
            };
        };
        run.send_appends()?;
        let mut ending = run.ending(&mut repl, outcome);
        ending.notes.extend(notes);
        if !job.functions.is_empty() && !ending.status.is_cut_short() {
            let forgotten = coroutines::forgotten(&mut repl);
            ending
                .notes
                .extend(forgotten.first().map(|name| prompt::not_awaited(name, forgotten.len())));
        }
        run.printer.port()?.send(Report::Done(ending).into())?;
        Ok(Self { repl, limits })
    }
}

/// Defines what the job's code may need, and returns the code to run.
fn prepare<'a>(
    repl: &mut MontyRepl,
    job: &'a Job,
    notes: &mut Vec<String>,
) -> Result<Cow<'a, str>, MontyException> {
    coroutines::define(repl, &job.functions)?;
    let code = match job.dialect {
        Dialect::MontyGather | Dialect::OwnGather => Cow::from(&job.code),
        Dialect::Extended => compat::prepare(repl, job, notes)?.into(),
    };
    let may_gather = ["asyncio", "gather"].iter().any(|name| job.code.contains(name));
    if job.dialect == Dialect::MontyGather || (job.functions.is_empty() && !may_gather) {
        return Ok(code);
    }
    gather::define(repl)?;
    Ok(if may_gather { gather::redirect_imports(&code).into() } else { code })
}

/// A call that is awaited and not yet sent.
struct Waiting {
    id: u32,
    call: Call,
    /// Whether it came through [`gather::SEND`], whose future never fails.
    wants_pair: bool,
}

/// One snippet under way.
struct Run<'a> {
    job: &'a Job,
    printer: Printer<'a>,
    /// These go out together when all of the code is blocked, and come back together, so that a
    /// replay takes the same path.
    waiting: Vec<Waiting>,
    waiting_bytes: usize,
    /// Results that are given one at a time, when all of the code is blocked.
    held: Vec<(u32, ExtFunctionResult)>,
    appends: Appends,
}

impl Run<'_> {
    fn print(&mut self) -> PrintWriter<'_> {
        PrintWriter::Callback(&mut self.printer)
    }

    fn queue(&mut self, mut paused: ReplFunctionCall) -> Step {
        if paused.function_name == gather::FAIL
            && let [MontyObject::Exception { exc_type, arg }] = &paused.args[..]
        {
            self.held.push((paused.call_id, MontyException::new(*exc_type, arg.clone()).into()));
            return paused.resume_pending(self.print());
        }
        let wants_pair = paused.function_name == gather::SEND;
        let (name, positional, named) = match <[_; 3]>::try_from(mem::take(&mut paused.args)) {
            Ok(
                [
                    MontyObject::String(name),
                    MontyObject::Tuple(positional),
                    MontyObject::Dict(named),
                ],
            ) if wants_pair || paused.function_name == coroutines::START => {
                (name, positional, named)
            }
            _ => {
                let unknown = ExtFunctionResult::NotFound(paused.function_name.clone());
                return paused.resume(unknown, self.print());
            }
        };
        if !self.job.functions.contains(&name) {
            return paused.resume(ExtFunctionResult::NotFound(name), self.print());
        }
        match self.convert(name, positional, named) {
            Ok(call) => {
                self.waiting.push(Waiting { id: paused.call_id, call, wants_pair });
                paused.resume_pending(self.print())
            }
            Err(error) => paused.resume(error, self.print()),
        }
    }

    fn convert(
        &mut self,
        name: String,
        positional: Vec<MontyObject>,
        named: DictPairs,
    ) -> Result<Call, MontyException> {
        let json = |object| {
            value::argument(object).map_err(|what| {
                let message = format!("{name}() takes JSON values, and cannot be given {what}");
                MontyException::new(ExcType::TypeError, Some(message))
            })
        };
        let positional = positional.into_iter().map(json).collect::<Result<_, _>>()?;
        let named = named.into_iter().map(|(key, value)| Ok((key.to_string(), json(value)?)));
        let named = named.collect::<Result<_, MontyException>>()?;
        let call = Call { name, positional, named };
        let bytes = serde_json::to_vec(&call).map_err(MontyException::runtime_error)?.len() + 1;
        if self.waiting_bytes + bytes > MAX_WAITING_BYTES {
            let message = "calls that are awaited together must have under 4 MiB of arguments";
            return Err(MontyException::new(ExcType::ValueError, Some(message.into())));
        }
        self.waiting_bytes += bytes;
        Ok(call)
    }

    fn call_waiting(&mut self, pending: &[u32]) -> io::Result<Vec<(u32, ExtFunctionResult)>> {
        let pending: HashSet<_> = pending.iter().collect();
        self.waiting.retain(|waiting| pending.contains(&waiting.id));
        self.waiting_bytes = 0;
        let (askers, calls): (Vec<_>, _) =
            self.waiting.drain(..).map(|it| ((it.id, it.wants_pair), it.call)).unzip();
        self.send_appends()?;
        self.appends.forget();
        let (answers, _) = self.ask(Report::Calls(calls).into())?;
        let mut results = Vec::new();
        for ((id, wants_pair), answer) in askers.into_iter().zip(answers) {
            let result = result_of(&answer, |json| Some(value::object(json)));
            results.push((id, if wants_pair { as_pair(result) } else { result }));
        }
        // Monty would wake the last caller first, and Python wakes them in their order.
        if self.job.dialect != Dialect::MontyGather && results.len() > 1 {
            self.held.extend(results.pop());
        }
        Ok(results)
    }

    fn ask_os(&mut self, call: OsFunctionCall) -> io::Result<ExtFunctionResult> {
        if let Some(count) = self.appends.hold(&call) {
            return Ok(count.into());
        }
        self.send_appends()?;
        let gathers = self.job.dialect == Dialect::Extended;
        let target = appends::target(&call).filter(|_| gathers).map(String::from);
        let result = self.send_os(call)?;
        match (target, &result) {
            (Some(path), ExtFunctionResult::Return(_)) => self.appends.allow(path),
            _ => self.appends.forget(),
        }
        Ok(result)
    }

    fn send_appends(&mut self) -> io::Result<()> {
        self.appends.take().into_iter().try_for_each(|call| self.send_os(call).map(drop))
    }

    fn send_os(&mut self, mut call: OsFunctionCall) -> io::Result<ExtFunctionResult> {
        let raw = protocol::swap_data(&mut call, Vec::new());
        if raw.len() > MAX_FILE_BYTES {
            let message = "one write can take at most 32 MiB";
            return Ok(MontyException::new(ExcType::OSError, Some(message.into())).into());
        }
        let mut question = call.clone();
        if let OsFunctionCall::Getenv(lookup) = &mut question {
            lookup.default = MontyObject::None;
        }
        let (answers, file) = self.ask(Frame { message: Report::Os(question), raw })?;
        let answer = answers.first().ok_or(io::ErrorKind::InvalidData)?;
        if answer.blob().is_some() {
            return Ok(os::contents(&call, file));
        }
        Ok(result_of(answer, |json| os::object(call, json)))
    }

    /// Returns the answers, and the bytes of the file that one names.
    fn ask(&mut self, question: Frame<Report>) -> io::Result<(Vec<Arc<Answer>>, Vec<u8>)> {
        let port = self.printer.port()?;
        port.send(question)?;
        match port.receive()? {
            Frame { message: Order::Answers(answers), raw } => Ok((answers, raw)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn ending(&self, repl: &mut MontyRepl, outcome: Result<MontyObject, MontyException>) -> Ending {
        let out_of_time = repl.tracker().check_time().is_err();
        let mut ending = Ending {
            status: ExecutionStatus::Success,
            output: None,
            traceback: None,
            notes: vec![],
        };
        match outcome {
            // The clock decides, because code can raise a `TimeoutError` of its own.
            _ if out_of_time => ending.status = ExecutionStatus::Timeout,
            Err(error) if is_memory_limit(&error) => ending.status = ExecutionStatus::OutOfMemory,
            Err(error) => {
                ending.status = ExecutionStatus::Failed;
                ending.traceback = Some(shorten(coroutines::traceback(repl, &error)));
                ending.notes.extend(compat::hint(&error).or_else(|| prompt::hint(&error)));
            }
            Ok(MontyObject::None) => {}
            Ok(object) => {
                let limit = self.job.max_stdout_bytes.min(MAX_VALUE_BYTES);
                ending.output = Some(value::result(&object, limit));
            }
        }
        ending
    }
}

fn result_of(
    answer: &Answer,
    convert: impl FnOnce(&Value) -> Option<MontyObject>,
) -> ExtFunctionResult {
    let misfit = || MontyException::runtime_error("the host's answer does not fit the call").into();
    match answer {
        Answer::Value(json) => convert(json).map_or_else(misfit, Into::into),
        Answer::File(_) => misfit(),
        Answer::Raise { kind, message } => {
            let kind = kind.parse().unwrap_or(ExcType::RuntimeError);
            MontyException::new(kind, Some(message.clone())).into()
        }
    }
}

/// Turns a result into the value that [`gather::SEND`] gives.
fn as_pair(result: ExtFunctionResult) -> ExtFunctionResult {
    let (failed, value) = match result {
        ExtFunctionResult::Return(value) => (false, value),
        ExtFunctionResult::Error(error) => {
            let arg = error.message().map(String::from);
            (true, MontyObject::Exception { exc_type: error.exc_type(), arg })
        }
        other => return other,
    };
    MontyObject::Tuple(vec![MontyObject::Bool(failed), value]).into()
}

fn is_memory_limit(error: &MontyException) -> bool {
    error.exc_type() == ExcType::MemoryError
        && error.message().is_some_and(|text| text.starts_with("memory limit exceeded"))
}

/// Cuts the middle out of a long traceback, since both of its ends matter.
fn shorten(text: String) -> String {
    if text.len() <= MAX_TRACEBACK_BYTES {
        return text;
    }
    let head = text.floor_char_boundary(MAX_TRACEBACK_BYTES / 2);
    let tail = text.ceil_char_boundary(text.len() - MAX_TRACEBACK_BYTES / 2);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}
