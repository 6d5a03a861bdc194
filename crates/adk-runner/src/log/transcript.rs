//! The projection: the messages that the model sees of one thread.
//!
//! Within a turn, messages are only added. When the next turn begins, the finished one is
//! rewritten once into its short form and never touched again, unless a server refuses it.

mod omissions;

use std::{collections::VecDeque, sync::Arc};

use adk_core::{
    Message, Outcome, Part, Role, ToolResult,
    event::{Input, Window},
};

use crate::text;

/// What is shown of each tool result of an earlier turn.
const EARLIER_RESULT_CHARS: usize = 1_500;

/// Stands in for the reply of a turn that had none, since many chat templates refuse two user
/// messages in a row.
const NO_REPLY: &str = "[No reply was given.]";

/// Stands in for an input that a plugin did not let through.
const WITHHELD: &str = "[A message is withheld here.]";

#[derive(Clone, Default)]
pub(crate) struct Transcript {
    messages: Arc<Vec<Message>>,
    /// The finished turns at the start of `messages`.
    earlier: VecDeque<Exchange>,
    earlier_messages: usize,
    earlier_tokens: u64,
    /// The position of the current turn's input.
    seq: u64,
    /// The current turn's messages, uncut.
    current: Vec<Message>,
    recalled: Vec<String>,
    /// Whether later turns must not show the current one.
    withheld: bool,
    /// How the current turn failed, if its latest run did.
    failure: Option<Arc<Outcome>>,
    /// Notes that wait until the open calls have their results.
    notes: Vec<String>,
    anchor: u64,
    /// The calls in doubt that the notice of missing history names.
    doubts: Vec<String>,
    result_chars: Option<usize>,
    /// The messages that were written before any of them, or the tools, last changed.
    stale_messages: usize,
}

#[derive(Clone)]
struct Exchange {
    seq: u64,
    messages: usize,
    tokens: u64,
    failure: Option<Arc<Outcome>>,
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

    pub(crate) fn anchor(&self) -> u64 {
        self.anchor
    }

    pub(crate) fn doubts(&self) -> &[String] {
        &self.doubts
    }

    pub(crate) fn result_chars(&self) -> Option<usize> {
        self.result_chars
    }

    pub(crate) fn exchanges(&self) -> usize {
        self.earlier.len() + 1
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.earlier_tokens + self.current_tokens()
    }

    pub(crate) fn current_tokens(&self) -> u64 {
        self.messages[self.earlier_messages..].iter().map(Message::estimated_tokens).sum()
    }

    /// Returns the characters that are shown of the current turn's longest result.
    pub(crate) fn longest_result(&self) -> usize {
        let results = self.current.iter().flat_map(Message::results);
        let longest = results.map(|result| result.text().chars().count()).max().unwrap_or(0);
        longest.min(self.result_chars.unwrap_or(usize::MAX))
    }

    /// Returns the earliest anchor that keeps no more than this, if that is a move. The current
    /// turn is always kept.
    pub(crate) fn anchor_within(&self, exchanges: usize, tokens: u64) -> Option<u64> {
        let mut total = self.current_tokens();
        let kept = self.earlier.iter().rev().take(exchanges.saturating_sub(1)).take_while(|turn| {
            total += turn.tokens;
            total <= tokens
        });
        let anchor = kept.last().map_or(self.seq, |turn| turn.seq);
        self.earlier.front().is_some_and(|first| first.seq < anchor).then_some(anchor)
    }

    /// Says that the first input to come is at the anchor, and that history before it is missing.
    pub(super) fn start_at(&mut self, window: &Window) {
        self.anchor = window.anchor;
        self.doubts.clone_from(&window.doubts);
    }

    fn history_missing(&self) -> String {
        let mut notice = "[Earlier messages of this conversation are not shown.".to_owned();
        if !self.doubts.is_empty() {
            notice += " It is not known whether these earlier calls took effect: ";
            notice += &self.doubts.join("; ");
        }
        notice + "]"
    }

    pub(super) fn begin(&mut self, seq: u64, input: &Input) {
        if !self.current.is_empty() {
            self.finish_turn();
        }
        (self.seq, self.result_chars) = (seq, None);
        self.recalled.clone_from(&input.recalled);
        self.withheld = input.withheld;
        self.notes.clear();
        self.push(input.message.clone());
    }

    pub(super) fn end(&mut self, outcome: &Outcome) {
        self.failure = outcome.reason.map(|_| Arc::new(outcome.clone()));
    }

    /// Returns the ending of the turn before the current one, if that failed.
    pub(crate) fn last_failure(&self) -> Option<&Outcome> {
        self.earlier.back()?.failure.as_deref()
    }

    pub(super) fn set_withheld(&mut self, withheld: bool) {
        self.withheld = withheld;
    }

    pub(super) fn respond(&mut self, message: &Message) {
        if message.calls().next().is_some() || !message.text().trim().is_empty() {
            self.push(message.clone());
        }
    }

    pub(super) fn answer(&mut self, results: Vec<ToolResult>) {
        self.push(Message::new(Role::Tool, results.into_iter().map(Part::Result)));
        std::mem::take(&mut self.notes).into_iter().for_each(|note| self.note(note));
    }

    /// Tells the model something in the user's voice, never between a call and its result.
    pub(super) fn note(&mut self, note: String) {
        match self.current.last_mut() {
            Some(last) if last.calls().next().is_some() => self.notes.push(note),
            Some(last) if last.role() == Role::User => {
                *last = surround(&[], last, Some(&note));
                self.show_current();
            }
            Some(_) => self.push(Message::user(note)),
            None => {}
        }
    }

    pub(super) fn narrow(&mut self, window: &Window, may_move: bool) {
        self.result_chars = window.result_chars;
        if may_move && window.anchor > self.anchor {
            self.start_at(window);
            let notice = self.history_missing();
            let count = self.earlier.partition_point(|turn| turn.seq < window.anchor);
            let messages = Arc::make_mut(&mut self.messages);
            let dropped: usize = self.earlier.drain(..count).map(|turn| turn.messages).sum();
            messages.drain(..dropped);
            self.earlier_messages -= dropped;
            if let Some(first) = self.earlier.front_mut() {
                messages[0] = surround(&[&notice], &messages[0], None);
                first.tokens = tokens(&messages[..first.messages]);
            }
            self.earlier_tokens = self.earlier.iter().map(|turn| turn.tokens).sum();
        }
        self.show_current();
        self.mark_stale();
    }

    fn finish_turn(&mut self) {
        if self.withheld {
            self.current = vec![Message::user(WITHHELD)];
        }
        if self.current.last().is_some_and(|last| last.role() != Role::Assistant) {
            self.current.push(Message::assistant(NO_REPLY));
        }
        self.recalled.clear();
        let short: Vec<Message> = (self.current.iter().enumerate())
            .map(|(i, message)| self.shown(i, message, |t| text::head(t, EARLIER_RESULT_CHARS)))
            .collect();
        let turn = Exchange {
            seq: self.seq,
            messages: short.len(),
            tokens: tokens(&short),
            failure: self.failure.take(),
        };
        self.replace_current(short);
        self.earlier_messages += turn.messages;
        self.earlier_tokens += turn.tokens;
        self.earlier.push_back(turn);
        self.mark_stale();
        self.current.clear();
    }

    fn push(&mut self, message: Message) {
        let shown = self.shown_now(self.current.len(), &message);
        Arc::make_mut(&mut self.messages).push(shown);
        self.current.push(message);
    }

    fn show_current(&mut self) {
        let shown = self.current.iter().enumerate().map(|(i, m)| self.shown_now(i, m)).collect();
        self.replace_current(shown);
    }

    fn replace_current(&mut self, shown: Vec<Message>) {
        Arc::make_mut(&mut self.messages).splice(self.earlier_messages.., shown);
    }

    fn shown_now(&self, index: usize, message: &Message) -> Message {
        match (index, self.result_chars) {
            (1.., None) => message.clone(),
            _ => self.shown(index, message, |whole| text::head_and_tail(whole, self.result_chars?)),
        }
    }

    /// Returns the current turn's message number `index` as the model sees it. A message that
    /// needs no change is shared, with its wire encoding.
    fn shown(
        &self,
        index: usize,
        whole: &Message,
        cut: impl Fn(&str) -> Option<String>,
    ) -> Message {
        if index == 0 {
            let missing =
                (self.anchor > 0 && self.earlier.is_empty()).then(|| self.history_missing());
            let before: Vec<&str> =
                missing.iter().chain(&self.recalled).map(String::as_str).collect();
            return if before.is_empty() { whole.clone() } else { surround(&before, whole, None) };
        }
        let cuts: Vec<Option<String>> = whole.results().map(|result| cut(&result.text())).collect();
        if cuts.iter().all(Option::is_none) {
            return whole.clone();
        }
        let results = whole.results().zip(cuts).map(|(result, cut)| {
            let mut result = result.clone();
            result.content = cut.map_or(result.content, Into::into);
            Part::Result(result)
        });
        Message::new(Role::Tool, results)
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
