//! The projection: the messages that the model sees of one thread.
//!
//! Messages are only added, so a request begins as the one before it did, until the window moves or
//! a server refuses something. What is given up then is gone from memory, and stays in the log.

mod entry;
mod narrowing;
mod omissions;

use std::{collections::VecDeque, sync::Arc};

use adk_core::{
    Message, Outcome, Part, Role, ToolResult,
    event::{Input, Window},
    model::{Counting, TokenCount},
};

use self::entry::{Entry, Keep};
pub(crate) use self::{
    entry::FEWEST_RESULT_CHARS,
    narrowing::{EffectNote, Size},
};

/// Stands in for the reply of a turn that had none, since many chat templates refuse two user
/// messages in a row.
const NO_REPLY: &str = "[No reply was given.]";

/// Stands in for an input that a plugin did not let through.
const WITHHELD: &str = "[A message is withheld here.]";

/// The settings of an agent that decide how its transcripts are folded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Folding {
    /// Whether all the stored moves of the window apply, or only the cuts that an overflow forced.
    pub(crate) windowed: bool,
    /// What is shown of each result once its turn is over.
    pub(crate) earlier_result_chars: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Transcript {
    /// The entries of all turns, with the notices that belong to them.
    messages: Arc<Vec<Message>>,
    tokens: u64,
    earlier: VecDeque<Exchange>,
    /// How many of `messages` belong to earlier turns.
    earlier_messages: usize,
    current: Exchange,
    recalled: Vec<String>,
    /// Whether later turns must not show the current one.
    withheld: bool,
    /// Notes that wait until the open calls have their results.
    notes: Vec<String>,
    window: Window,
    /// What became of the calls that can have an effect, until the window has taken them up.
    effect_notes: VecDeque<EffectNote>,
    /// Whether any result has been cut.
    has_cuts: bool,
    /// The estimate of the messages in the latest request since the window moved, and the tokens
    /// that the server counted in that whole request.
    counted: Option<(u64, u64)>,
    /// Whether the window has moved for the step that is due.
    has_just_moved: bool,
    /// The messages that were written before any of them, or the tools, last changed.
    stale_messages: usize,
}

/// One turn.
#[derive(Clone, Default)]
struct Exchange {
    /// The position of its input.
    seq: u64,
    entries: Vec<Entry>,
    /// How many of its calls are left out.
    lost_calls: usize,
    /// How it failed, if its latest run did.
    failure: Option<Arc<Outcome>>,
}

impl Default for Transcript {
    fn default() -> Self {
        Self {
            messages: Arc::default(),
            tokens: 0,
            earlier: VecDeque::new(),
            earlier_messages: 0,
            current: Exchange::default(),
            recalled: Vec::new(),
            withheld: false,
            notes: Vec::new(),
            window: Window::new(0, None),
            effect_notes: VecDeque::new(),
            has_cuts: false,
            counted: None,
            has_just_moved: false,
            stale_messages: 0,
        }
    }
}

impl Transcript {
    pub(crate) fn messages(&self) -> Arc<Vec<Message>> {
        self.messages.clone()
    }

    pub(crate) fn stale_messages(&self) -> usize {
        self.stale_messages
    }

    /// Notes that the model will not be shown quite what it saw when it wrote the messages so far.
    pub(super) fn mark_stale(&mut self) {
        self.stale_messages = self.messages.len();
    }

    /// Notes that the next request goes to another agent's model, which counts in its own way.
    pub(super) fn change_model(&mut self) {
        self.mark_stale();
        self.counted = None;
    }

    pub(crate) fn exchanges(&self) -> usize {
        self.earlier.len() + 1
    }

    /// Returns the estimated tokens of the messages.
    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Tells whether the model has yet to answer anything in the current turn.
    pub(crate) fn is_at_input(&self) -> bool {
        self.current.entries.len() == 1
    }

    /// Returns the estimated tokens of each turn's input, from the current turn backwards.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = u64> {
        let inputs = self.turns().rev().filter_map(|turn| turn.entries.first());
        inputs.map(|input| input.message.estimated_tokens())
    }

    pub(super) fn begin(&mut self, seq: u64, input: &Input, folding: Folding) {
        if !self.current.entries.is_empty() {
            self.finish_turn(folding);
        }
        self.current = Exchange { seq, ..Exchange::default() };
        (self.window.result_chars, self.has_just_moved) = (None, false);
        self.recalled.clone_from(&input.recalled);
        self.withheld = input.withheld;
        self.notes.clear();
        let message = match &input.notice {
            Some(notice) => surround(&[notice], &input.message, None),
            None => input.message.clone(),
        };
        self.current.entries.push(Entry::new(seq, message));
        if std::mem::take(&mut self.window.hides_recap) {
            self.show_all();
        } else {
            self.show_current();
        }
    }

    /// Notes that the model has answered the messages so far, in a request of this size.
    pub(super) fn was_answered(&mut self, admitted: Option<TokenCount>) {
        self.has_just_moved = false;
        if let Some(size) = admitted.filter(|size| size.counting != Counting::Estimated) {
            self.counted = Some((self.tokens, size.tokens));
        }
    }

    /// Returns how many tokens the server has counted for each estimated one, if it counts.
    pub(crate) fn counted_share(&self, request_tokens: u64) -> Option<f64> {
        let (messages, counted) = self.counted?;
        let rest = request_tokens.saturating_sub(self.tokens);
        Some(counted as f64 / (messages + rest).max(1) as f64)
    }

    pub(super) fn end(&mut self, outcome: &Outcome) {
        self.current.failure = outcome.reason.map(|_| Arc::new(outcome.clone()));
    }

    /// Returns the ending of the turn before the current one, if that failed.
    pub(crate) fn last_failure(&self) -> Option<&Outcome> {
        self.earlier.back()?.failure.as_deref()
    }

    pub(super) fn set_withheld(&mut self, withheld: bool) {
        self.withheld = withheld;
    }

    pub(super) fn respond(&mut self, seq: u64, message: &Message) {
        if message.calls().next().is_some() || !message.text().trim().is_empty() {
            self.push(Entry::new(seq, message.clone()));
        }
    }

    /// Adds the results of the open calls, each with the position of its receipt.
    pub(super) fn answer(&mut self, seq: u64, results: Vec<(u64, ToolResult)>) {
        self.push(Entry::of_results(seq, results));
        std::mem::take(&mut self.notes).into_iter().for_each(|note| self.note(note));
    }

    /// Tells the model something in the user's voice, never between a call and its result.
    pub(super) fn note(&mut self, note: String) {
        let Some(last) = self.current.entries.last_mut() else { return };
        if last.has_calls() {
            self.notes.push(note);
        } else if last.message.role() == Role::User {
            last.message = surround(&[], &last.message, Some(&note));
            self.show_current();
        } else {
            let entry = Entry::new(last.seq, Message::user(note));
            self.push(entry);
        }
    }

    /// Tells whether a note waits for the results of the latest calls.
    pub(super) fn holds_note(&self, note: &str) -> bool {
        self.notes.iter().any(|held| held == note)
    }

    fn finish_turn(&mut self, folding: Folding) {
        let Exchange { seq, entries, .. } = &mut self.current;
        if self.withheld {
            *entries = vec![Entry::new(*seq, Message::user(WITHHELD))];
        }
        if let Some(last) = entries.last().filter(|last| last.message.role() != Role::Assistant) {
            entries.push(Entry::new(last.seq, Message::assistant(NO_REPLY)));
        }
        if let Some(chars) = folding.earlier_result_chars {
            for entry in entries {
                self.has_cuts |= entry.cut(Keep::Earlier(chars));
            }
        }
        self.recalled.clear();
        self.show_current();
        self.earlier.push_back(std::mem::take(&mut self.current));
        self.earlier_messages = self.messages.len();
        self.mark_stale();
    }

    fn turns(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.earlier.iter().chain([&self.current])
    }

    fn push(&mut self, entry: Entry) {
        self.tokens += entry.message.estimated_tokens();
        Arc::make_mut(&mut self.messages).push(entry.message.clone());
        self.current.entries.push(entry);
    }

    fn show_current(&mut self) {
        let shown = self.shown(&self.current, &self.recalled);
        self.tokens =
            self.tokens + tokens(&shown) - tokens(&self.messages[self.earlier_messages..]);
        Arc::make_mut(&mut self.messages).splice(self.earlier_messages.., shown);
    }

    fn show_all(&mut self) {
        let earlier: Vec<_> = self.earlier.iter().flat_map(|turn| self.shown(turn, &[])).collect();
        (self.tokens, self.earlier_messages) = (tokens(&earlier), earlier.len());
        self.messages = Arc::new(earlier);
        self.show_current();
    }

    /// Returns a turn's messages as the model sees them. Notices go around the first.
    fn shown(&self, turn: &Exchange, recalled: &[String]) -> Vec<Message> {
        let mut shown: Vec<_> = turn.entries.iter().map(|entry| entry.message.clone()).collect();
        let (missing, after) = self.notices(turn);
        let before: Vec<&str> = missing.iter().chain(recalled).map(String::as_str).collect();
        if let Some(input) = shown.first_mut().filter(|_| !before.is_empty() || after.is_some()) {
            *input = surround(&before, input, after.as_deref());
        }
        shown
    }
}

fn tokens(messages: &[Message]) -> u64 {
    messages.iter().map(Message::estimated_tokens).sum()
}

/// Returns a user's message with paragraphs added before and after it.
pub(crate) fn surround(before: &[&str], message: &Message, after: Option<&str>) -> Message {
    let own = message.parts().iter().cloned();
    let before = before.iter().map(|text| Part::Text(format!("{text}\n\n")));
    let after = after.map(|text| Part::Text(format!("\n\n{text}")));
    let mut parts: Vec<Part> = Vec::new();
    for part in before.chain(own).chain(after) {
        match (parts.last_mut(), part) {
            (Some(Part::Text(last)), Part::Text(text)) => last.push_str(&text),
            (_, part) => parts.push(part),
        }
    }
    Message::new(Role::User, parts)
}
