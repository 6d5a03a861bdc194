//! The calls of a run as a terminal shows them: a few rows for each, and a name for each Task.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use adk_core::{
    Event, EventKind, ToolCall, ToolResult,
    event::{ApprovalRequest, CallStatus, Receipt, Settler},
};
use serde_json::Value;

use super::{
    describe::{self, Detail},
    events,
    fields::Fields,
    line::Line,
    screen,
    style::Tone,
    waits,
};

const ARGUMENT_LINES: usize = 10;
const RESULT_LINES: usize = 4;
const ERROR_LINES: usize = 8;
/// Unless these fail, something else shows them: a Task's report, a handoff, and a question.
const SHOWN_OTHERWISE: [&str; 3] = ["task.complete", "transfer_to_agent", "ask_user"];

/// A call that has started.
struct Call {
    /// The tool's name, with a number for the second call of a Task and those after it.
    label: String,
    is_task: bool,
    branch: Option<String>,
    /// Its first argument, which tells it from other calls of its tool.
    subject: String,
}

#[derive(Default)]
pub(super) struct Activity {
    /// How often each Task has been called.
    tasks: HashMap<String, usize>,
    workflows: HashSet<String>,
    calls: HashMap<String, Call>,
    /// The calls that are running, oldest first.
    running: Vec<String>,
    /// The calls that the person has just read in full.
    reviewed: HashSet<String>,
    /// The tool and the arguments of each call that they have read in a rehearsal's list.
    listed: Vec<(String, Value)>,
    /// The calls that they have read and then denied.
    denied: HashSet<String>,
    /// The Task of each call that has waited inside one.
    asked_by: HashMap<String, String>,
    /// The call whose start was the last thing shown.
    last: String,
}

impl Activity {
    pub(super) fn new(
        tasks: impl Iterator<Item = String>,
        workflows: impl Iterator<Item = String>,
    ) -> Self {
        let tasks = tasks.map(|name| (name, 0)).collect();
        Self { tasks, workflows: workflows.collect(), ..Self::default() }
    }

    pub(super) fn mark_reviewed(&mut self, request: &ApprovalRequest) {
        self.reviewed.insert(request.call.id.clone());
        if waits::is_rehearsal(request) {
            self.listed = waits::listed_calls(request);
        }
    }

    pub(super) fn task_of(&self, call: &str) -> Option<&str> {
        self.asked_by.get(call).map(String::as_str)
    }

    /// Notes that other lines have come between a call and its result.
    pub(super) fn interrupt(&mut self) {
        self.last.clear();
    }

    /// Notes that a run has ended, so nothing is running and other lines will follow.
    pub(super) fn rest(&mut self) {
        self.running.clear();
        self.last.clear();
    }

    /// Returns the id and the label of each Task that is running.
    pub(super) fn running_tasks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.running().filter(|(_, call)| call.is_task).map(|(id, call)| (id, &*call.label))
    }

    /// Names the calls that a branch is running. A script gives way to the calls that it makes.
    pub(super) fn running_in(&self, branch: Option<&str>) -> Option<String> {
        let own: Vec<_> = self.running().filter(|(_, it)| it.branch.as_deref() == branch).collect();
        let (id, latest) = own.last()?;
        let others = own.iter().filter(|(other, _)| !id.starts_with(other)).count();
        Some(match others {
            0 => format!("Running {}", latest.label),
            _ => format!("Running {} and {others} more", latest.label),
        })
    }

    fn running(&self) -> impl Iterator<Item = (&str, &Call)> {
        self.running.iter().filter_map(|id| Some((id.as_str(), self.calls.get(id)?)))
    }

    /// Takes in an event, and returns the rows that show it.
    pub(super) fn rows(&mut self, event: &Event) -> Vec<Line> {
        let margin = self.margin(event);
        let width = screen::width().saturating_sub(margin.width()).max(20);
        let rows = match &event.kind {
            EventKind::Started(started) => self.started(&started.call, event, width),
            EventKind::Receipt(receipt) => self.closed(receipt, width),
            EventKind::Suspended(suspension) => {
                self.running.retain(|id| *id != suspension.call);
                Vec::new()
            }
            EventKind::ApprovalRequested(request) => {
                if let Some(task) = self.task(event) {
                    self.asked_by.insert(request.call.id.clone(), task.into());
                }
                Vec::new()
            }
            // The call itself follows, or its result says the same.
            EventKind::Decided(it) if it.approved && it.answer.is_none() => Vec::new(),
            EventKind::Decided(it) if self.reviewed.contains(&it.call) => {
                if !it.approved && !it.expired {
                    self.denied.insert(it.call.clone());
                }
                Vec::new()
            }
            EventKind::Settled(settlement) if settlement.by == Settler::Retry => Vec::new(),
            other => {
                let Some((tone, text)) = events::describe(other, Detail::Brief) else {
                    return Vec::new();
                };
                self.last.clear();
                text.lines().flat_map(|line| Line::new(tone, line).wrap_indented(width)).collect()
            }
        };
        rows.iter().map(|row| margin.clone().then(row)).collect()
    }

    /// Names the Task in which something happened.
    fn task<'a>(&'a self, event: &'a Event) -> Option<&'a str> {
        let branch = event.branch.as_ref()?;
        Some(self.calls.get(branch).map_or(branch, |call| &call.label))
    }

    /// Returns what stands before an event's rows: the Task that it is in, and its depth in scripts.
    fn margin(&self, event: &Event) -> Line {
        let mut margin = Line::default();
        if let Some(label) = self.task(event) {
            margin = Line::new(Tone::Quiet, &format!("  {label}")).cut(screen::width() / 3);
            margin.push(Tone::Quiet, " │ ");
        }
        let call = match &event.kind {
            EventKind::Started(started) => &started.call.id,
            EventKind::Receipt(receipt) => &receipt.result.call,
            _ => "",
        };
        margin.then(&Line::spaces(2 * call.matches('.').count().min(4)))
    }

    fn started(&mut self, call: &ToolCall, event: &Event, width: usize) -> Vec<Line> {
        self.running.retain(|id| *id != call.id);
        self.running.push(call.id.clone());
        // A script or a Task that waited is started again.
        if self.calls.contains_key(&call.id) {
            return Vec::new();
        }
        let mut label = call.name.clone();
        let count = self.tasks.get_mut(&call.name);
        let is_task = count.is_some();
        if let Some(count) = count {
            *count += 1;
            if *count > 1 {
                label = format!("{label} {count}");
            }
        }
        let arguments = describe::arguments(call);
        let (subject, head) = (subject(&arguments), Line::new(Tone::Call, &format!("→ {label}")));
        let short = head.clone().and(Tone::Quiet, &format!("  {subject}")).cut(width);
        let branch = event.branch.clone();
        self.calls.insert(call.id.clone(), Call { label, is_task, branch, subject });
        if SHOWN_OTHERWISE.contains(&&*call.name) {
            return Vec::new();
        }
        self.last.clone_from(&call.id);
        let is_listed = self.listed.iter().any(|it| it.0 == call.name && it.1 == arguments);
        if is_listed || self.reviewed.contains(&call.id) {
            return vec![short];
        }
        let mut fields = Fields::terse(&arguments, ARGUMENT_LINES);
        // The first arguments stand beside the name, for as long as each is a line that fits.
        let values = arguments.as_object().into_iter().flat_map(|all| all.iter());
        let mut head = head.cut(width);
        for (name, _) in values {
            let is_whole = |line: &&Line| line.to_string().starts_with(&format!("{name}: "));
            let Some(line) = fields.lines.first().filter(is_whole) else { break };
            if head.width() + 2 + line.width() > width {
                break;
            }
            head = head.and(Tone::Plain, "  ").then(&fields.lines.remove(0));
        }
        [vec![head], glimpse(&fields, Line::spaces(4), width)].concat()
    }

    fn closed(&mut self, receipt: &Receipt, width: usize) -> Vec<Line> {
        let result = &receipt.result;
        self.running.retain(|id| *id != result.call);
        let went_well = receipt.status == CallStatus::Returned
            && !receipt.in_doubt()
            && receipt.replay_of.is_none();
        if result.name.starts_with("adk.")
            || (SHOWN_OTHERWISE.contains(&&*result.name) && went_well)
        {
            return Vec::new();
        }
        let known = self.calls.get(&result.call);
        let label = known.map_or(&result.name, |call| &call.label);
        let follows_start = std::mem::take(&mut self.last) == result.call;
        if self.denied.contains(&result.call) && receipt.status == CallStatus::Rejected {
            return vec![Line::new(Tone::Warning, &format!("← {label} was denied")).cut(width)];
        }
        // Its result is the turn's answer, or else a model's to tell.
        if went_well && self.workflows.contains(&result.name) && !result.call.contains('.') {
            return vec![Line::new(Tone::Quiet, &format!("← {label} has finished")).cut(width)];
        }
        let mut rows = Vec::new();
        let mut lead = Line::spaces(4);
        if !went_well {
            let (tone, state) = describe::state(receipt);
            let id = if receipt.in_doubt() { format!(" [{}]", result.call) } else { String::new() };
            rows.extend(Line::new(tone, &format!("← {label}{id} {state}")).wrap(width, 2));
        } else if follows_start {
            lead = Line::new(Tone::Quiet, "  ← ");
        } else {
            let subject = known.map_or("", |call| &call.subject);
            rows.push(Line::new(Tone::Quiet, &format!("← {label}  {subject}")).cut(width));
        }
        let room = if went_well { RESULT_LINES } else { ERROR_LINES };
        let mut fields = Fields::terse(&gist(result, room), room);
        fields
            .lines
            .extend(describe::attachments(result).take(room).map(|it| Line::new(Tone::Plain, &it)));
        if went_well {
            fields.lines =
                fields.lines.iter().map(|it| Line::new(Tone::Quiet, &it.to_string())).collect();
            if fields.lines.is_empty() && follows_start {
                fields.lines.push(Line::new(Tone::Quiet, "done"));
            }
        }
        rows.extend(glimpse(&fields, lead, width));
        rows
    }
}

/// Returns what is worth a glance in a result that has `room` lines.
fn gist(result: &ToolResult, room: usize) -> Cow<'_, Value> {
    match &result.content {
        // The start of a file or a listing says little, but that of an error says what is wrong.
        Value::String(text) if room == RESULT_LINES && text.lines().count() > room => {
            Cow::Owned(format!("{} lines", text.lines().count()).into())
        }
        Value::Object(report) if report.contains_key("status") => {
            let mut report = report.clone();
            let is_usual = report["status"] == "completed" || report["status"] == "success";
            report.shift_remove("steps_left");
            if report.len() > 1 && (is_usual || report.contains_key("traceback")) {
                report.shift_remove("status");
            }
            // The files that a turn makes are named when they are saved.
            if !result.files.is_empty() {
                report.shift_remove("files");
            }
            if let Some(Value::String(traceback)) = report.get_mut("traceback") {
                *traceback = traceback.lines().last().unwrap_or_default().into();
            }
            Cow::Owned(report.into())
        }
        content => Cow::Borrowed(content),
    }
}

fn subject(arguments: &Value) -> String {
    let first = arguments.as_object().and_then(|all| all.values().find_map(Value::as_str));
    first
        .and_then(|text| text.trim().lines().next())
        .unwrap_or_default()
        .chars()
        .take(200)
        .collect()
}

/// Returns some fields under a call, the first after `lead`. A lone one gets a few rows.
fn glimpse(fields: &Fields, lead: Line, width: usize) -> Vec<Line> {
    let room = width - 4;
    let mut rows = match &fields.lines[..] {
        [only] => only.cut(room * 5 / 2).wrap(room, 0),
        lines => lines.iter().map(|line| line.cut(room)).collect(),
    };
    if fields.more > 0 {
        let more = describe::count(fields.more as u64, "more line");
        rows.push(Line::new(Tone::Quiet, &format!("… {more}")));
    }
    let leads = std::iter::once(lead).chain(std::iter::repeat(Line::spaces(4)));
    leads.zip(&rows).map(|(lead, row)| lead.then(row)).collect()
}
