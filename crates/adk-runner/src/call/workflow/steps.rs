//! The steps of one entry of a workflow: which may start, and whose result the code gets next.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use adk_core::{ToolError, ToolOutput};

use super::{
    Delivery, failure, is_suspension,
    replay::{Replay, attempts},
    step::{Answer, Step, StepResult, Work},
};
use crate::{
    call::{
        context::Request,
        finish::Return,
        inner::{Caller, MAX_INNER_CALLS},
        is_pause,
        supervisor::Cut,
    },
    control::Setback,
    log::{Call, Log},
    text::excerpt,
};

pub(super) struct Steps<'a> {
    caller: &'a Caller<'a>,
    log: &'a Log,
    replay: Replay,
    /// How many steps the code has taken with each signature.
    taken: HashMap<String, usize>,
    count: usize,
    /// The first step that the log does not have.
    first_new: Option<String>,
    queue: VecDeque<Step>,
    /// The ids of the attempts in flight.
    running: HashSet<String>,
    waiting: Vec<(Step, ToolError)>,
    /// The results that the code has yet to get, by the positions of their receipts and a count.
    results: BTreeMap<(u64, usize), Delivery>,
    finished: usize,
}

impl<'a> Steps<'a> {
    /// Fails if a step is open whose tool the workflow no longer has.
    pub(super) fn new(caller: &'a Caller<'a>) -> Result<Self, ToolError> {
        let (gate, id) = (caller.dispatcher.gate, caller.id.as_str());
        let log = gate.branch.log;
        let (replay, lost_tool) = log.view(|view| {
            let open = attempts(&view.ledger, id).filter(|call| call.is_open());
            let mut tools = open.map(|call| &call.call.name);
            let lost = tools.find(|name| !is_pause(name) && gate.catalog.get(name).is_none());
            (Replay::new(&view.ledger, id), lost.cloned())
        });
        let steps = Self {
            caller,
            log,
            replay,
            taken: HashMap::new(),
            count: 0,
            first_new: None,
            queue: VecDeque::new(),
            running: HashSet::new(),
            waiting: Vec::new(),
            results: BTreeMap::new(),
            finished: 0,
        };
        match lost_tool {
            Some(tool) => Err(steps.mismatch(&format!("it no longer has the tool `{tool}`"))),
            None => Ok(steps),
        }
    }

    /// Takes a request if it is for a step, and otherwise gives it back.
    pub(super) fn take(&mut self, request: Request) -> Option<Request> {
        match request {
            Request::Call(_, tool, arguments, answer) => {
                let answer = move |result| drop(answer.send(result));
                self.add(Work::Call { tool, arguments }, Box::new(answer));
            }
            Request::Pause(_, pause, answer) => {
                let content = |output: ToolOutput| output.content;
                let answer = move |result: StepResult| drop(answer.send(result.map(content)));
                self.add(Work::Pause(pause), Box::new(answer));
            }
            Request::OpenJob(_, _, answer) => {
                let why = "a workflow cannot start a job itself; call a tool that does";
                drop(answer.send(Err(ToolError::failed(why))));
            }
            other => return Some(other),
        }
        None
    }

    fn add(&mut self, work: Work, answer: Answer) {
        self.count += 1;
        if self.count > MAX_INNER_CALLS {
            let why = format!("a workflow may take at most {MAX_INNER_CALLS} steps; nest another");
            return answer(Err(ToolError::failed(why)));
        }
        let signature = work.signature();
        let before = self.taken.entry(signature.clone()).or_default();
        let name = if *before == 0 { signature } else { format!("{signature}-{before}") };
        *before += 1;
        if !self.replay.reach(&name) && self.first_new.is_none() {
            self.first_new = Some(work.describe());
        }
        self.finish_or_queue(Step::new(name, work, answer));
    }

    fn finish_or_queue(&mut self, mut step: Step) {
        match step.logged_result(self.caller) {
            Some((seq, result)) => self.finish(step, seq, result),
            None => self.queue.push_back(step),
        }
    }

    fn finish(&mut self, step: Step, seq: u64, result: StepResult) {
        self.finished += 1;
        self.results.insert((seq, self.finished), Box::new(move || (step.answer)(result)));
    }

    /// Nothing starts until the code has come to every step that the log has.
    pub(super) fn next_to_start(&mut self) -> Option<Step> {
        if self.is_replaying() || self.running.len() >= self.caller.lane.max_parallel {
            return None;
        }
        let (seq, settled_at) = self.log.view(|view| (view.seq, view.ledger.settled_at));
        if self.queue.is_empty() && settled_at > 0 {
            // The doubt that held these up may be gone, if a retry has succeeded meanwhile.
            let was_held = |(step, _): &mut (Step, ToolError)| {
                matches!(step.work, Work::Call { .. }) && step.entered_at < settled_at
            };
            self.queue.extend(self.waiting.extract_if(.., was_held).map(|(step, _)| step));
        }
        let mut step = self.queue.pop_front()?;
        step.entered_at = seq;
        self.running.insert(step.id(self.caller));
        Some(step)
    }

    pub(super) fn came_back(&mut self, step: Step, result: StepResult) {
        let id = step.id(self.caller);
        self.running.remove(&id);
        match (self.closed_at(&id), result) {
            (Some(_), _) if matches!(step.work, Work::Call { .. }) => self.finish_or_queue(step),
            (None, Err(pause)) if is_suspension(&pause) => self.waiting.push((step, pause)),
            (seq, result) => {
                let seq = seq.unwrap_or_else(|| self.log.view(|view| view.seq));
                self.finish(step, seq, result);
            }
        }
    }

    /// Returns the earliest result, unless the log has an earlier one that is still to come.
    pub(super) fn next_to_deliver(&mut self) -> Option<Delivery> {
        let (&(seq, _), _) = self.results.first_key_value()?;
        let on_their_way = self.running.iter().filter_map(|id| self.closed_at(id));
        if on_their_way.chain(self.replay.first_result()).any(|other| other < seq) {
            return None;
        }
        self.results.pop_first().map(|(_, delivery)| delivery)
    }

    fn closed_at(&self, id: &str) -> Option<u64> {
        self.log.view(|view| Some(view.ledger.get(id)?.closing()?.seq))
    }

    pub(super) fn is_replaying(&self) -> bool {
        !self.replay.is_over()
    }

    pub(super) fn has_unanswered(&self) -> bool {
        !(self.queue.is_empty() && self.waiting.is_empty() && self.results.is_empty())
    }

    /// Returns the suspension of a workflow in which nothing can move.
    pub(super) fn stall(&self) -> ToolError {
        if let Some(missed) = self.replay.first_missed() {
            let instead = self
                .first_new
                .as_ref()
                .map_or("does not".into(), |new| format!("takes the step {new} instead"));
            return self.mismatch(&format!("it took the step {missed}, and now {instead}"));
        }
        let first = self.waiting.first().map(|(_, pause)| pause.clone());
        first.unwrap_or_else(|| ToolError::suspend("a step waits"))
    }

    /// Returns the suspension of a workflow that has ended before it came to all its logged steps.
    pub(super) fn mismatch_at_the_end(&self, ended: &Return) -> Option<ToolError> {
        let missed = self.replay.first_missed()?;
        let now = match ended {
            Ok(Ok(_)) => "ends without it".into(),
            Ok(Err(error)) => format!("fails first ({})", excerpt(error.message(), 500)),
            Err(_) => "panics first".into(),
        };
        Some(self.mismatch(&format!("it took the step {missed}, and now {now}")))
    }

    /// Returns a suspension in place of the failure of a turn's own workflow, so that its code can be
    /// corrected and go on. That is only safe if running the same code again would start nothing.
    pub(super) fn keep_open_after(&self, ended: &Return) -> Option<ToolError> {
        let why = match ended {
            Ok(Err(error)) if !is_suspension(error) => error.message().to_owned(),
            Err(cut @ (Cut::Panicked | Cut::Timeout(_))) => cut.to_string(),
            _ => return None,
        };
        let (dispatcher, id) = (self.caller.dispatcher, self.caller.id);
        let branch = dispatcher.gate.branch;
        let is_the_turn = branch.id.is_none()
            && id.caller().is_none()
            && branch.progress(|turn| turn.workflow().is_some());
        let is_at_rest = self.queue.is_empty()
            && self.log.view(|view| !view.ledger.under(Some(id.as_str())).any(Call::is_open));
        if !is_the_turn || !is_at_rest || dispatcher.rehearsal.is_some() {
            return None;
        }
        let why = failure(&self.caller.spec.name, &why);
        dispatcher.gate.interrupts.setback.get_or_init(|| Setback::Workflow(why.clone()));
        Some(ToolError::suspend(why))
    }

    fn mismatch(&self, how: &str) -> ToolError {
        let why = format!(
            "the workflow `{}` no longer matches its log: {how}. It took no new step. Put its \
             code back and resume, or give it up by beginning a new turn",
            self.caller.spec.name
        );
        let setback = self.caller.dispatcher.gate.interrupts.setback;
        setback.get_or_init(|| Setback::Mismatch(why.clone()));
        ToolError::suspend(why)
    }
}
