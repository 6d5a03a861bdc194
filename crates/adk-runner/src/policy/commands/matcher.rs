//! Finds every way in which a template matches a whole sentence.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Slot, SlotKind, fold, template::Node};

/// The work that one sentence may cost. A search that needs more is left to the model.
const MAX_STEPS: usize = 200_000;

pub(super) type Values = Map<String, Value>;

pub(super) struct Matcher {
    /// The sentence as written, with single spaces.
    chars: Vec<char>,
    steps: usize,
}

/// A partial match: how much of the sentence it has used, and the slots that it has filled.
type Partial = (usize, Values);

impl Matcher {
    pub(super) fn new(sentence: &str) -> Self {
        let words: Vec<&str> = super::trim_closing(sentence).split_whitespace().collect();
        Self { chars: words.join(" ").chars().collect(), steps: 0 }
    }

    /// Returns the slots of each match, or nothing if the search was too long.
    pub(super) fn matches(
        &mut self,
        template: &[Node],
        slots: &BTreeMap<String, Slot>,
    ) -> Option<Vec<Values>> {
        let ends = self.advance(template, slots, vec![(0, Values::new())])?;
        Some(ends.into_iter().filter(|(at, _)| *at == self.chars.len()).map(|(_, v)| v).collect())
    }

    fn advance(
        &mut self,
        nodes: &[Node],
        slots: &BTreeMap<String, Slot>,
        mut partials: Vec<Partial>,
    ) -> Option<Vec<Partial>> {
        for node in nodes {
            let mut next = Vec::new();
            for (at, values) in partials {
                match node {
                    Node::Char(c) if self.chars.get(at).is_some_and(|own| fold(*own) == *c) => {
                        next.push((at + 1, values));
                    }
                    Node::Space if self.chars.get(at) == Some(&' ') => next.push((at + 1, values)),
                    Node::Space
                        if at == 0 || at == self.chars.len() || self.chars[at - 1] == ' ' =>
                    {
                        next.push((at, values));
                    }
                    Node::Char(_) | Node::Space => {}
                    Node::Either(options) => {
                        for option in options {
                            next.extend(self.advance(option, slots, vec![(at, values.clone())])?);
                        }
                    }
                    Node::Slot { list, name } => {
                        for (end, value) in self.fill(slots.get(list)?, at) {
                            let mut values = values.clone();
                            values.insert(name.clone(), value);
                            next.push((end, values));
                        }
                    }
                }
                if self.steps + next.len() > MAX_STEPS {
                    return None;
                }
            }
            self.steps += next.len();
            partials = next;
        }
        Some(partials)
    }

    /// Returns each value that a slot can take at `at`, with where it ends.
    fn fill(&self, slot: &Slot, at: usize) -> Vec<(usize, Value)> {
        let rest = &self.chars[at..];
        match &slot.0 {
            SlotKind::List(values) => (values.iter())
                .filter(|(spoken, _)| {
                    rest.iter().take(spoken.len()).map(|c| fold(*c)).eq(spoken.clone())
                })
                .map(|(spoken, value)| (at + spoken.len(), value.clone()))
                .collect(),
            SlotKind::Range(range) => {
                let sign = usize::from(rest.first() == Some(&'-'));
                let end = sign + rest[sign..].iter().take_while(|c| c.is_ascii_digit()).count();
                let number = String::from_iter(&rest[..end]).parse::<i64>().ok();
                number
                    .filter(|n| range.contains(n))
                    .map(|n| (at + end, n.into()))
                    .into_iter()
                    .collect()
            }
            // A wildcard takes whole words, in the case in which they were written.
            SlotKind::Wildcard => (1..=rest.len())
                .filter(|end| rest[0] != ' ' && rest[end - 1] != ' ')
                .filter(|end| rest.get(*end).is_none_or(|c| !c.is_ascii_alphanumeric()))
                .map(|end| (at + end, String::from_iter(&rest[..end]).into()))
                .collect(),
        }
    }
}
