//! Replaces parts of a text, from the inside out.

use std::collections::BTreeMap;

use ruff_text_size::{Ranged, TextRange, TextSize};

pub(super) struct Edits<'a> {
    source: &'a str,
    /// By where each starts: where it ends, and its new text. None overlaps another.
    replaced: BTreeMap<TextSize, (TextSize, String)>,
}

impl<'a> Edits<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, replaced: BTreeMap::new() }
    }

    /// Returns a part with its edits, which the caller must put back as part of a larger one.
    pub(super) fn take(&mut self, part: impl Ranged) -> String {
        let (mut text, mut copied) = (String::new(), part.start());
        for (start, (end, new)) in self.replaced.extract_if(part.start()..part.end(), |_, _| true) {
            text.extend([&self.source[TextRange::new(copied, start)], &new]);
            copied = end;
        }
        text + &self.source[TextRange::new(copied, part.end())]
    }

    pub(super) fn put(&mut self, part: impl Ranged, text: String) {
        self.replaced.insert(part.start(), (part.end(), text));
    }

    /// Like [`put`](Self::put), and keeps the numbers of later lines if `text` ends with `)`.
    pub(super) fn replace(&mut self, part: impl Ranged, mut text: String) {
        let breaks = |text: &str| text.matches('\n').count();
        if text.ends_with(')') {
            let missing = breaks(&self.source[part.range()]).saturating_sub(breaks(&text));
            text.insert_str(text.len() - 1, &"\n".repeat(missing));
        }
        self.put(part, text);
    }

    /// Returns what precedes `place` on its line.
    pub(super) fn indentation(&self, place: TextSize) -> Option<&'a str> {
        self.source[TextRange::up_to(place)].rsplit_once('\n').map(|(_, start)| start)
    }

    pub(super) fn finish(mut self) -> String {
        self.take(TextRange::up_to(TextSize::of(self.source)))
    }
}
