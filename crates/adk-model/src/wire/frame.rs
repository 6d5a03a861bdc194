//! Reads a run of events that say the same but for one piece of text, as most of a reply's do.
//!
//! Parsing such an event in full takes several times as long. Fields that nobody reads may differ too,
//! such as OpenAI's random padding or a timestamp.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Deserializer, value::RawValue};

/// Learning costs as much as parsing, so it ends for a stream whose events keep differing.
const MAX_LESSONS_IN_A_ROW: u32 = 4;

/// An event with gaps in it.
#[derive(Default)]
pub(super) struct Frame {
    json: String,
    /// Where the values are that may differ, in order.
    gaps: Vec<Range<usize>>,
    /// The gap that has the piece of text.
    piece: Range<usize>,
    lessons_in_a_row: u32,
}

impl Frame {
    pub(super) fn is_learning(&self) -> bool {
        self.lessons_in_a_row < MAX_LESSONS_IN_A_ROW
    }

    /// Becomes `json`, with a gap for `piece`, which is borrowed from it. Any field that has changed
    /// since the event before becomes a gap too, unless its name is among those that are `read`.
    pub(super) fn learn(&mut self, json: &str, piece: &RawValue, read: &[&str]) {
        let place = |value: &RawValue| {
            let start = value.get().as_ptr().addr() - json.as_ptr().addr();
            start..start + value.get().len()
        };
        let before = fields(&self.json);
        let was_a_gap = |value: &RawValue| {
            self.gaps.iter().any(|gap| self.json[gap.clone()].as_ptr() == value.get().as_ptr())
        };
        let mut gaps = vec![place(piece)];
        for (name, value) in fields(json) {
            let varies = |old: &&RawValue| old.get() != value.get() || was_a_gap(old);
            if !read.contains(&name) && before.get(name).is_some_and(varies) {
                gaps.push(place(value));
            }
        }
        gaps.sort_by_key(|gap| gap.start);
        (self.gaps, self.piece) = (gaps, place(piece));
        json.clone_into(&mut self.json);
        self.lessons_in_a_row += 1;
    }

    /// Returns the piece of text, if `json` is the same event in every byte outside the gaps.
    pub(super) fn read(&mut self, json: &str) -> Option<String> {
        let (mut rest, mut from, mut piece) = (json, 0, None);
        for gap in &self.gaps {
            rest = rest.strip_prefix(&self.json[from..gap.start])?;
            if *gap == self.piece {
                piece = Some(take_value(&mut rest)?);
            } else {
                take_value::<IgnoredAny>(&mut rest)?;
            }
            from = gap.end;
        }
        let piece = piece.filter(|_| *rest == self.json[from..])?;
        self.lessons_in_a_row = 0;
        Some(piece)
    }
}

fn fields(json: &str) -> BTreeMap<&str, &RawValue> {
    serde_json::from_str(json).unwrap_or_default()
}

/// Takes one JSON value off the start of `text`.
fn take_value<'a, T: Deserialize<'a>>(text: &mut &'a str) -> Option<T> {
    let mut values = Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    *text = &text[values.byte_offset()..];
    Some(value)
}
