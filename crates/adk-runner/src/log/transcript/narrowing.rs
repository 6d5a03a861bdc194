//! Applies the moves of the window, and tells the model what they left out.

use adk_core::{File, Message, Role, event::Window};

use super::{Entry, Exchange, Folding, Keep, Transcript, surround};

/// What became of a call that can have an effect.
#[derive(Clone)]
pub(crate) struct EffectNote {
    /// The position at which that became known.
    pub(crate) seq: u64,
    pub(crate) tool: String,
    pub(crate) happened: bool,
    /// The call and its outcome, as the model is told.
    pub(crate) line: String,
}

/// The estimated tokens of one message, for planning a move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub(crate) seq: u64,
    /// The position of its turn's input.
    pub(crate) turn: u64,
    pub(crate) role: Role,
    /// Whether it is a response with calls, or their results.
    pub(crate) is_tool_use: bool,
    /// Whether it has a PDF or a sound, whose tokens may be far more than their estimate.
    pub(crate) has_unmeasured_file: bool,
    pub(crate) now: u64,
    pub(crate) shortened: u64,
}

impl Transcript {
    pub(crate) fn window(&self) -> &Window {
        &self.window
    }

    pub(crate) fn has_just_moved(&self) -> bool {
        self.has_just_moved
    }

    /// Tells whether the log has something that the model is not shown in full.
    pub(crate) fn is_partial(&self) -> bool {
        let Window { anchor, shortened_before, calls_before, .. } = self.window;
        anchor.max(shortened_before).max(calls_before) > 0 || self.has_cuts
    }

    /// Returns the size of each message, without the notices around it.
    pub(crate) fn sizes(&self) -> Vec<Size> {
        let size = |turn: u64, entry: &Entry| {
            let mut short = entry.clone();
            short.shorten();
            let is_unmeasured =
                |file: &File| file.is_media() && !file.media_type().starts_with("image/");
            Size {
                seq: entry.seq,
                turn,
                role: entry.message.role(),
                is_tool_use: entry.is_tool_use(),
                has_unmeasured_file: entry.message.files().any(is_unmeasured),
                now: entry.message.estimated_tokens(),
                shortened: short.message.estimated_tokens(),
            }
        };
        self.turns().flat_map(|turn| turn.entries.iter().map(|it| size(turn.seq, it))).collect()
    }

    /// Returns the characters that are shown of the longest result from position `seq` on.
    pub(crate) fn longest_result(&self, seq: u64) -> usize {
        let entries = self.current.entries.iter().filter(|entry| entry.seq >= seq);
        entries.map(Entry::longest_result).max().unwrap_or(0)
    }

    /// Returns the earliest anchor that keeps no more than this, if that is a move. The current
    /// turn is always kept.
    pub(crate) fn anchor_within(&self, exchanges: usize, tokens: u64) -> Option<u64> {
        let (mut total, mut rest) = (0, &self.messages[..]);
        let fits = |turn: &&Exchange| {
            let start = rest.len() - turn.entries.len();
            total += super::tokens(rest.split_off(start..).unwrap_or_default());
            total <= tokens
        };
        let kept = self.turns().rev().take(exchanges).take_while(fits).last();
        let anchor = kept.unwrap_or(&self.current).seq;
        self.earlier.front().is_some_and(|first| first.seq < anchor).then_some(anchor)
    }

    /// Returns the messages that a move to `window` leaves out. Calls come with what was said
    /// around them, which stays.
    pub(crate) fn leaving(&self, window: &Window) -> Vec<Message> {
        let mut leaving = Vec::new();
        for turn in self.turns() {
            let is_gone = turn.seq < window.anchor;
            let is_old_call =
                |entry: &Entry| entry.is_tool_use() && entry.seq < window.calls_before;
            if is_gone || turn.entries.iter().any(is_old_call) {
                let goes = |entry: &&Entry| is_gone || entry.seq < window.calls_before;
                leaving.extend(turn.entries.iter().filter(goes).map(|it| it.message.clone()));
            }
        }
        leaving
    }

    /// Returns what became of the calls that a move to `window` leaves out, oldest first.
    pub(crate) fn effect_notes_leaving(
        &self,
        window: &Window,
    ) -> impl Iterator<Item = &EffectNote> {
        let end = window.anchor.max(window.calls_before);
        self.effect_notes.iter().take_while(move |note| note.seq < end)
    }

    pub(in crate::log) fn record(&mut self, note: EffectNote) {
        self.effect_notes.push_back(note);
    }

    /// Says that the first input to come is at the anchor, and that history before it is missing.
    pub(in crate::log) fn start_at(&mut self, window: &Window) {
        self.window.clone_from(window);
    }

    pub(in crate::log) fn narrow(&mut self, window: &Window, folding: Folding) {
        if folding.windowed {
            let anchor = window.anchor.max(self.window.anchor);
            self.window.clone_from(window);
            self.window.anchor = anchor;
        } else if window.planned {
            return;
        } else {
            self.window.shortened_before = window.shortened_before;
        }
        // A process that reads the log from the anchor on has not seen the requests before this.
        (self.counted, self.has_just_moved) = (None, true);
        let Window { anchor, shortened_before, calls_before, .. } = self.window;
        self.earlier.retain(|turn| turn.seq >= anchor);
        self.effect_notes.retain(|note| note.seq >= anchor.max(calls_before));
        let input = self.current.seq;
        for turn in self.earlier.iter_mut().chain([&mut self.current]) {
            turn.drop_calls_before(calls_before);
            let old = turn.entries.iter_mut().filter(|it| it.seq < shortened_before);
            for entry in old.filter(|entry| entry.seq != input) {
                entry.shorten();
            }
        }
        if let Some(chars) = window.result_chars {
            for entry in &mut self.current.entries {
                self.has_cuts |= entry.cut(Keep::Ends(chars));
            }
        }
        self.show_all();
        self.mark_stale();
    }

    /// Returns what stands before and after a turn's input. What is known of the missing messages
    /// is told once, at the latest gap.
    pub(super) fn notices(&self, turn: &Exchange) -> (Option<String>, Option<String>) {
        let is_first = self.turns().next().is_some_and(|first| first.seq == turn.seq);
        if turn.lost_calls == 0 && !(is_first && self.window.anchor > 0) {
            return (None, None);
        }
        let latest_gap = self.turns().rfind(|turn| turn.lost_calls > 0).map(|turn| turn.seq);
        let before = (is_first && self.window.anchor > 0).then(|| {
            let recap = if latest_gap.is_none() { recap(&self.window) } else { String::new() };
            format!("[Earlier messages of this conversation are not shown.{recap}]")
        });
        let after = (turn.lost_calls > 0).then(|| {
            let recap =
                if latest_gap == Some(turn.seq) { recap(&self.window) } else { String::new() };
            format!(
                "[Tool calls that followed here and are not shown: {}.{recap}]",
                turn.lost_calls
            )
        });
        (before, after)
    }
}

impl Exchange {
    fn drop_calls_before(&mut self, seq: u64) {
        if !self.entries.iter().any(|entry| entry.seq < seq && entry.is_tool_use()) {
            return;
        }
        let mut drops_results = false;
        for entry in std::mem::take(&mut self.entries) {
            let last = self.entries.last_mut().filter(|last| last.message.role() == Role::User);
            match (entry.message.role(), last) {
                (Role::Assistant, _) if entry.has_calls() && entry.seq < seq => {
                    self.lost_calls += entry.message.calls().count();
                    drops_results = true;
                }
                (Role::Tool, _) if std::mem::take(&mut drops_results) => {}
                (Role::User, Some(last)) => {
                    last.message = surround(&[], &last.message, Some(&entry.message.text()));
                }
                _ => self.entries.push(entry),
            }
        }
    }
}

fn recap(window: &Window) -> String {
    let mut recap = String::new();
    if let Some(summary) = window.summary.as_ref().filter(|_| !window.hides_recap) {
        recap += "\nA model's summary of what is not shown, which may be incomplete:\n";
        recap += &format!("{summary}\n");
    }
    if !window.effect_counts.is_empty() {
        let counts = window.effect_counts.iter().map(|(tool, count)| format!("{count} of {tool}"));
        let counts = counts.collect::<Vec<_>>().join(", ");
        recap += &format!("\nBy the log, these calls took effect: {counts}.");
    }
    if !window.effects.is_empty() && !window.hides_recap {
        recap += &format!("\nThe latest calls:\n{}\n", window.effects.join("\n"));
    }
    if !window.doubts.is_empty() {
        recap += " It is not known whether these earlier calls took effect: ";
        recap += &window.doubts.join("; ");
    }
    recap
}
