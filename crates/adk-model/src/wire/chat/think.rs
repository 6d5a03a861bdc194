//! Takes a leading `<think>` block out of a reply's text, for servers that leave it there.

use std::mem::take;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(super) struct ThinkTags {
    stage: Stage,
    /// What may yet turn out to be a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    /// The blank lines between the block and the answer.
    Gap,
    Answer,
}

impl ThinkTags {
    /// Takes the next piece of text, and returns what is now known to be reasoning and answer.
    pub(super) fn split(&mut self, piece: String) -> (String, String) {
        let mut reasoning = String::new();
        if self.stage == Stage::Answer {
            return (reasoning, piece);
        }
        self.held.push_str(&piece);
        if self.stage == Stage::Start {
            match self.held.trim_start().strip_prefix(OPEN) {
                Some(rest) => (self.stage, self.held) = (Stage::Thinking, rest.into()),
                None if OPEN.starts_with(self.held.trim_start()) && self.held.len() < 64 => {}
                None => self.stage = Stage::Answer,
            }
        }
        if self.stage == Stage::Thinking {
            if let Some((thought, rest)) = self.held.split_once(CLOSE) {
                (reasoning, self.held, self.stage) = (thought.into(), rest.into(), Stage::Gap);
            } else {
                let tag = self.held.rfind('<').filter(|at| CLOSE.starts_with(&self.held[*at..]));
                reasoning = self.held.drain(..tag.unwrap_or(self.held.len())).collect();
            }
        }
        if self.stage == Stage::Gap {
            self.held = self.held.trim_start().into();
            if !self.held.is_empty() {
                self.stage = Stage::Answer;
            }
        }
        (reasoning, if self.stage == Stage::Answer { take(&mut self.held) } else { String::new() })
    }

    /// Returns what was held back, as [`split`](Self::split) does, when no more text follows.
    pub(super) fn end(&mut self) -> (String, String) {
        let held = take(&mut self.held);
        match std::mem::replace(&mut self.stage, Stage::Answer) {
            Stage::Thinking => (held, String::new()),
            _ => (String::new(), held),
        }
    }
}
