//! Which text of an event is searchable, and the passages that it is cut into.

use adk_internal::terms::append_terms;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Event, EventKind, Part, SessionKey, store::SessionFilter};

/// The low bits of a passage's id, which number it within its session.
pub const PASSAGE_BITS: u32 = 24;

/// The most passages of one session. This leaves a gap, so two sessions' ids are never neighbours.
pub const MAX_PASSAGES: i64 = 16_000_000;

const MAX_PASSAGE_BYTES: usize = 2_000;

/// How much of one message is searchable.
const MAX_MESSAGE_BYTES: usize = 8 << 20;

/// Begins a label: a term that names whose passage it is. No word has this character.
const LABEL: char = '§';

/// A message, or a part of a long one.
#[derive(Clone, Debug, Serialize)]
pub struct Passage {
    /// The position of its event.
    pub seq: i64,
    /// Where it begins in the event's text, in bytes.
    pub start: i64,
    /// The same for all passages of a message, and of any copy of that message.
    pub origin: i64,
    /// Its labels and then its terms, with spaces between.
    pub terms: String,
}

impl Passage {
    /// Returns the terms without the labels.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.terms.split(' ').skip_while(|term| term.starts_with(LABEL))
    }

    /// Returns the passage's text, unless `event` is not the one from which it was made.
    pub(super) fn text_in(&self, event: &Event) -> Option<String> {
        let text = said(event);
        let rest = text.get(usize::try_from(self.start).ok()?..)?;
        (origin(event, &text) == self.origin).then(|| first_passage(rest).trim().into())
    }
}

/// Tells whether an event is one in which the user or the assistant may have said something.
///
/// What a plugin withheld or rejected must not reach a model this way. Nor is a Task's inner work
/// part of the conversation.
pub fn is_searchable(event: &Event) -> bool {
    event.branch.is_none()
        && match &event.kind {
            EventKind::Input(input) => !input.withheld && input.takes_up.is_none(),
            EventKind::Reply(reply) => reply.rejected.is_none(),
            EventKind::Steered(_) => true,
            _ => false,
        }
}

fn said(event: &Event) -> String {
    let message = match &event.kind {
        EventKind::Input(input) => &input.message,
        EventKind::Reply(reply) => &reply.message,
        EventKind::Steered(clarification) => return searchable_part(&clarification.text).into(),
        _ => return String::new(),
    };
    let texts = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::File(file) => Some(file.name()),
        _ => None,
    });
    searchable_part(&texts.collect::<Vec<_>>().join("\n")).into()
}

fn searchable_part(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

fn origin(event: &Event, text: &str) -> i64 {
    let mut digest = Sha256::new();
    digest.update(event.seq.to_le_bytes());
    digest.update(event.time_ms.to_le_bytes());
    if let EventKind::Input(input) = &event.kind {
        digest.update(&input.invocation);
    }
    digest.update(text);
    first_bits(digest)
}

fn first_bits(digest: Sha256) -> i64 {
    digest.finalize().iter().take(8).fold(0, |number, byte| number << 8 | i64::from(*byte))
}

/// Ends a passage at a line's end if there is one in its second half, or else between words.
fn first_passage(text: &str) -> &str {
    if text.len() <= MAX_PASSAGE_BYTES {
        return text;
    }
    let most = &text[..text.floor_char_boundary(MAX_PASSAGE_BYTES)];
    let breaks: [fn(char) -> bool; 3] = [|c| c == '\n', |c| c == ' ', |c| !c.is_alphanumeric()];
    let end = breaks.iter().find_map(|is_break| {
        let (at, found) = most.rmatch_indices(is_break).next()?;
        (at >= most.len() / 2).then_some(at + found.len())
    });
    &most[..end.unwrap_or(most.len())]
}

/// Names have no control characters, so a line break keeps them apart.
fn label(kind: char, names: &[&str]) -> String {
    format!("{LABEL}{kind}{:x}", first_bits(Sha256::new_with_prefix(names.join("\n"))))
}

/// Returns the labels that the passages of these sessions have. A user in an app has a label of
/// their own, since it is slow to look for one that nearly all passages have.
pub(super) fn labels(filter: &SessionFilter) -> Vec<String> {
    let owner = match (&filter.app, &filter.user) {
        (Some(app), Some(user)) => Some(label('o', &[app, user])),
        (Some(app), None) => Some(label('a', &[app])),
        (None, Some(user)) => Some(label('u', &[user])),
        (None, None) => None,
    };
    owner.into_iter().chain(filter.id.as_deref().map(|id| label('s', &[id]))).collect()
}

fn all_labels(SessionKey { app, user, id }: &SessionKey) -> String {
    [label('o', &[app, user]), label('a', &[app]), label('u', &[user]), label('s', &[id])].join(" ")
}

/// Returns the passages of these events of one session, in order.
pub fn passages<'a>(key: &SessionKey, events: impl IntoIterator<Item = &'a Event>) -> Vec<Passage> {
    let mut passages = Vec::new();
    for event in events.into_iter().filter(|event| is_searchable(event)) {
        let text = said(event);
        if text.is_empty() {
            continue;
        }
        let labels = all_labels(key);
        let (seq, origin, mut start) = (event.seq as i64, origin(event, &text), 0);
        while start < text.len() {
            let (part, mut terms) = (first_passage(&text[start..]), labels.clone());
            append_terms(part, &mut terms);
            if terms.len() > labels.len() {
                passages.push(Passage { seq, start: start as i64, origin, terms });
            }
            start += part.len();
        }
    }
    passages
}
