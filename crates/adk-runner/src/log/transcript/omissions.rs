//! Takes out of a transcript what a server refused, and tells the model so in its place.

use std::collections::BTreeMap;

use adk_core::{File, Message, Part, Reason, Role, event::Omission, tool::wire_name};

use super::{Entry, Exchange, NO_REPLY, Transcript, surround};
use crate::text::{annotate, excerpt};

const NO_PICTURE: &str = "[A picture is not shown here, because the model's server refused it.]";
const NO_TURNS: &str =
    "[Some messages are not shown here, because the model's server refused them.]";

/// The most tools that are named in place of the turns that called them.
const NAMED_TOOLS: usize = 10;

/// The most files of one result that are named in their own place.
const NAMED_FILES: usize = 20;

impl Transcript {
    /// Tells whether the turn before the current one ended without an answer.
    pub(crate) fn follows_unanswered_turn(&self) -> bool {
        self.unanswered_turns() > 0
    }

    /// Leaves a part out from now on, and tells whether there was any of it.
    pub(crate) fn leave_out(&mut self, what: Omission) -> bool {
        let changed = match what {
            Omission::SignedReasoning => self.rewrite_from(0, without_opaque),
            Omission::NewPictures => {
                let is_reply = |m: &Message| m.role() == Role::Assistant && !is_stand_in(m);
                let start = self.messages.iter().rposition(is_reply).unwrap_or(0);
                self.rewrite_from(start, without_pictures)
            }
            Omission::Pictures => self.rewrite_from(0, without_pictures),
            Omission::UnansweredTurns => self.replace_latest_turns(self.unanswered_turns()),
            Omission::EarlierTurns => self.replace_latest_turns(self.earlier.len()),
            _ => false,
        };
        self.show_all();
        if changed {
            self.mark_stale();
        }
        changed
    }

    fn unanswered_turns(&self) -> usize {
        let is_unanswered = |turn: &&Exchange| {
            let reason = turn.failure.as_ref().and_then(|failure| failure.reason);
            turn.entries.last().is_some_and(|last| is_stand_in(&last.message))
                || matches!(reason, Some(Reason::Filtered | Reason::Refused))
        };
        self.earlier.iter().rev().take_while(is_unanswered).count()
    }

    fn rewrite_from(&mut self, start: usize, change: fn(&Message) -> Option<Message>) -> bool {
        let turns = self.earlier.iter_mut().chain([&mut self.current]);
        let mut changed = false;
        for entry in turns.flat_map(|turn| &mut turn.entries).skip(start) {
            if let Some(new) = change(&entry.message) {
                (entry.message, changed) = (new, true);
            }
        }
        changed
    }

    /// Puts one short exchange in place of the last `count` finished turns.
    fn replace_latest_turns(&mut self, count: usize) -> bool {
        let gone = self.earlier.split_off(self.earlier.len() - count);
        let Some(seq) = gone.front().map(|first| first.seq) else { return false };
        let calls = calls_of(gone.iter().flat_map(|turn| &turn.entries));
        let messages = [Message::user(NO_TURNS), Message::assistant(calls)];
        self.earlier.push_back(Exchange {
            seq,
            entries: messages.map(|message| Entry::new(seq, message)).into(),
            lost_calls: gone.iter().map(|turn| turn.lost_calls).sum(),
            failure: None,
        });
        true
    }
}

fn is_stand_in(message: &Message) -> bool {
    matches!(message.parts(), [Part::Text(text)] if text == NO_REPLY)
}

/// The model has to know that the turns which it no longer sees may have had effects.
fn calls_of<'a>(entries: impl Iterator<Item = &'a Entry>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for call in entries.flat_map(|entry| entry.message.calls()) {
        *counts.entry(wire_name(&call.name)).or_default() += 1;
    }
    if counts.is_empty() {
        return "[They had no tool calls.]".into();
    }
    let named =
        counts.iter().take(NAMED_TOOLS).map(|(name, n)| format!("{n} of {}", excerpt(name, 64)));
    let more = if counts.len() > NAMED_TOOLS { ", and others" } else { "" };
    let named = named.collect::<Vec<_>>().join(", ");
    format!("[They had these tool calls, which may have taken effect: {named}{more}.]")
}

fn without_opaque(message: &Message) -> Option<Message> {
    let is_opaque = |part: &Part| matches!(part, Part::Opaque(_));
    let rest = message.parts().iter().filter(|part| !is_opaque(part)).cloned();
    message.parts().iter().any(is_opaque).then(|| Message::new(message.role(), rest))
}

fn refused(file: &File) -> String {
    format!("[The file {file} is not shown here, because the model's server refused it.]")
}

/// PDFs and sounds go with the pictures.
fn without_pictures(message: &Message) -> Option<Message> {
    let has_picture = |part: &Part| match part {
        Part::Result(result) => {
            !result.images.is_empty() || result.files.iter().any(File::is_media)
        }
        Part::File(file) => file.is_media(),
        part => matches!(part, Part::Image(_)),
    };
    if !message.parts().iter().any(has_picture) {
        return None;
    }
    let parts = message.parts().iter().map(|part| match part {
        Part::Image(_) => Part::Text(format!("\n{NO_PICTURE}\n")),
        Part::File(file) if file.is_media() => Part::Text(format!("\n{}\n", refused(file))),
        Part::Result(result) if has_picture(part) => {
            let mut result = result.clone();
            let mut notices =
                Vec::from_iter(result.images.drain(..).next().map(|_| NO_PICTURE.into()));
            let media: Vec<_> = result.files.extract_if(.., |file| file.is_media()).collect();
            notices.extend(media.iter().take(NAMED_FILES).map(refused));
            annotate(&mut result.content, "left_out", notices.join(" "));
            Part::Result(result)
        }
        other => other.clone(),
    });
    let message = Message::new(message.role(), parts);
    // A server for text alone may not take a list of parts either, and this joins them.
    Some(if message.role() == Role::User { surround(&[], &message, None) } else { message })
}
