//! Groups google-adk's events into turns, in which each call is closed before the next message.

use std::collections::HashSet;

use adk_core::{
    Effect, Event, EventKind, Message, Outcome, Part, Reason, Role, State, Status, ToolCall,
    event::{Clarification, Input, Reply, Started},
    json::digest,
    model::{Finish, Usage},
};
use serde_json::Value;

use super::{
    content::{self, Piece, function, parts, text},
    conversation::Original,
};

#[derive(Default)]
pub(super) struct Log {
    pub(super) events: Vec<Event>,
    pub(super) time_ms: u64,
    turn: Option<Turn>,
    /// The calls without a receipt yet, each with its id in the source.
    open: Vec<(String, ToolCall)>,
    /// The responses that were taken ahead of their place, by how far their event is from the
    /// end and by their part.
    taken: HashSet<(usize, usize)>,
    calls: usize,
    pub(super) doubts: usize,
    pub(super) omitted: usize,
}

#[derive(Default)]
struct Turn {
    /// Where the reply is, if the conversation ends in one without calls.
    reply: Option<usize>,
    error: Option<String>,
    uncertain: Vec<String>,
    usage: Usage,
}

impl Log {
    pub(super) fn push(&mut self, kind: EventKind) {
        let mut event = Event::new(self.events.len() as u64 + 1, kind);
        event.time_ms = self.time_ms;
        self.events.push(event);
    }

    /// Writes state with the last event, if that is at `earliest` or later, or else with a new one.
    pub(super) fn set_state(&mut self, state: State, earliest: usize) {
        if !state.is_empty() {
            if self.events.len() == earliest {
                self.push(EventKind::State);
            }
            let last = self.events.pop().map(|event| event.with_state(state));
            self.events.extend(last);
        }
    }

    pub(super) fn add(&mut self, originals: &[Original], index: usize) {
        let event = &originals[index].event;
        if event["partial"] == true {
            return;
        }
        let is_user = event["author"] == "user";
        let (mut said, mut calls) = (Vec::new(), Vec::new());
        for (position, part) in parts(event).iter().enumerate() {
            if let Some(response) = function(part, "function_response") {
                if !self.taken.contains(&(originals.len() - index, position)) {
                    self.respond(response);
                }
            } else if let Some(call) = function(part, "function_call").filter(|_| !is_user) {
                // Nine letters and digits, as the runner's ids, which never begin with this letter.
                let id = format!("g{:08}", self.calls);
                let arguments = call["args"].as_object().cloned().unwrap_or_default();
                let ours = ToolCall::new(id, text(&call["name"]), Value::Object(arguments));
                self.calls += 1;
                said.push(Part::Call(ours.clone()));
                calls.push((text(&call["id"]).to_owned(), ours));
            } else {
                match content::piece(part, is_user) {
                    Piece::Whole(part) => said.push(part),
                    Piece::Omitted(words) => {
                        self.omitted += 1;
                        said.push(words);
                    }
                    Piece::Nothing => {}
                }
            }
        }
        let ahead = &originals[index + 1..];
        match (said.is_empty(), is_user) {
            (true, _) => {}
            (false, true) => self.begin_turn(event, Message::new(Role::User, said), ahead),
            (false, false) => self.reply(event, said, calls, ahead),
        }
        if let (Some(turn), Some(code)) = (&mut self.turn, event["error_code"].as_str()) {
            turn.error = Some(event["error_message"].as_str().unwrap_or(code).into());
        }
    }

    fn begin_turn(&mut self, event: &Value, message: Message, ahead: &[Original]) {
        self.end_turn(
            ahead,
            Outcome::failed(Reason::Abandoned, "a new turn began before it ended"),
        );
        let mut input = Input::new(message);
        input.invocation = text(&event["invocation_id"]).into();
        self.push(EventKind::Input(input));
        self.turn = Some(Turn::default());
    }

    /// Ends the turn, if one has begun. `unanswered` is its outcome if it has no final reply.
    pub(super) fn end_turn(&mut self, ahead: &[Original], unanswered: Outcome) {
        self.close_open_calls(ahead);
        let Some(turn) = self.turn.take() else { return };
        let mut outcome = match (turn.error, turn.reply.map(|index| &self.events[index].kind)) {
            (Some(error), _) => Outcome::failed(Reason::ModelError, error),
            (None, Some(EventKind::Reply(reply))) => {
                let is_sure = turn.uncertain.is_empty();
                let mut outcome =
                    Outcome::new(if is_sure { Status::Completed } else { Status::Uncertain });
                outcome.text = reply.message.text();
                outcome
            }
            (None, _) => unanswered,
        };
        (outcome.uncertain, outcome.usage) = (turn.uncertain, turn.usage);
        self.push(EventKind::Ended(outcome));
    }

    fn reply(
        &mut self,
        event: &Value,
        said: Vec<Part>,
        calls: Vec<(String, ToolCall)>,
        ahead: &[Original],
    ) {
        if self.turn.is_none() {
            self.begin_turn(event, Message::user("[The agent spoke first.]"), ahead);
        }
        self.close_open_calls(ahead);
        let finish = if calls.is_empty() { content::finish(event) } else { Finish::Stop };
        let mut reply = Reply::new(Message::new(Role::Assistant, said), finish);
        reply.model = event["model_version"].as_str().map(Into::into);
        reply.usage = content::usage(event);

        let turn = self.turn.get_or_insert_default();
        turn.usage += reply.usage.unwrap_or_default();
        turn.error = None;
        let index = turn.reply.unwrap_or(self.events.len());
        turn.reply = calls.is_empty().then_some(index);
        match self.events.get_mut(index).map(|event| &mut event.kind) {
            Some(EventKind::Reply(earlier)) => join(earlier, reply),
            _ => self.push(EventKind::Reply(reply)),
        }
        for (_, call) in &calls {
            // Nothing says what the tool does, so it counts as one that can have an effect.
            self.push(EventKind::Started(Started::new(
                call.clone(),
                signature(call),
                Effect::Mutating,
            )));
        }
        self.open = calls;
    }

    fn respond(&mut self, response: &Value) {
        if let Some(index) = self.open.iter().position(|open| is_about(response, open)) {
            let (_, call) = self.open.remove(index);
            self.close(&call, Some(response));
        } else if let Some(turn) = &mut self.turn {
            // A long-running or confirmed call is answered more than once, and ours is closed once.
            turn.reply = None;
            let (name, result) = (text(&response["name"]), &response["response"]);
            let note = format!("[An earlier call of {name} has returned: {result}]");
            self.push(EventKind::Steered(Clarification::new(note)));
        } else {
            self.omitted += 1;
        }
    }

    /// No message may come between a call and its result, so this brings later results forward.
    fn close_open_calls(&mut self, ahead: &[Original]) {
        for open in std::mem::take(&mut self.open) {
            let later = ahead.iter().enumerate().flat_map(|(index, original)| {
                let places = (0..).map(move |position| (ahead.len() - index, position));
                places.zip(parts(&original.event))
            });
            // Some providers use an id again, and what follows then is about the new call.
            let found = later
                .take_while(|(_, part)| !is_about(&part["function_call"], &open))
                .find(|(place, part)| {
                    is_about(&part["function_response"], &open) && !self.taken.contains(place)
                });
            self.taken.extend(found.map(|(place, _)| place));
            self.close(&open.1, found.map(|(_, part)| &part["function_response"]));
        }
    }

    fn close(&mut self, call: &ToolCall, response: Option<&Value>) {
        let mut receipt = content::receipt(call, response);
        receipt.signature = Some(signature(call));
        if receipt.uncertain {
            self.doubts += 1;
            self.turn.get_or_insert_default().uncertain.push(call.id.clone());
        }
        self.push(EventKind::Receipt(receipt));
    }
}

/// Tells whether a call or a response of the source has the name and the id of an open call.
fn is_about(function: &Value, (id, call): &(String, ToolCall)) -> bool {
    function["name"] == call.name && [id.as_str(), ""].contains(&text(&function["id"]))
}

fn signature(call: &ToolCall) -> String {
    digest(&call.name, &call.parsed_arguments().unwrap_or_default())
}

/// Several agents may speak in a row, but many chat templates refuse two replies in a row.
fn join(earlier: &mut Reply, mut later: Reply) {
    let gap = [Part::Text("\n\n".into())];
    let needs_gap = !earlier.message.text().is_empty() && !later.message.text().is_empty();
    let parts = [earlier.message.parts(), &gap[..usize::from(needs_gap)], later.message.parts()];
    later.message = Message::new(Role::Assistant, parts.concat());
    if let Some(usage) = earlier.usage {
        *later.usage.get_or_insert_default() += usage;
    }
    *earlier = later;
}
