//! Ranks tools for a query: BM25F over each one's name, description and parameters.

use std::collections::HashMap;

use super::{
    bm25,
    terms::{append_terms, query_terms},
};
use crate::ToolSpec;

/// The weights of the name, the description and the parameters' names. A name has only words that
/// matter, while a parameter mostly says what a tool needs rather than what it does.
const WEIGHTS: [f64; 3] = [2.0, 1.0, 0.25];

/// How much of one field is read.
const MAX_FIELD_BYTES: usize = 4_096;

/// The terms of some tools.
pub struct ToolIndex {
    tools: usize,
    /// For each term, the tools that have it, in order, each with the term's weighted frequency.
    postings: HashMap<String, Vec<(usize, f64)>>,
}

impl ToolIndex {
    /// Reads the tools.
    pub fn new<'a>(tools: impl IntoIterator<Item = &'a ToolSpec>) -> Self {
        let tools: Vec<[String; 3]> = tools.into_iter().map(fields).collect();
        let length = |terms: &str| terms.split_whitespace().count() as f64;
        let averages = [0, 1, 2].map(|field| {
            tools.iter().map(|fields| length(&fields[field])).sum::<f64>() / tools.len() as f64
        });

        let mut postings: HashMap<String, Vec<(usize, f64)>> = HashMap::new();
        for (tool, fields) in tools.iter().enumerate() {
            for (field, terms) in fields.iter().enumerate() {
                let weight = WEIGHTS[field] * bm25::occurrence(length(terms), averages[field]);
                for term in terms.split_whitespace() {
                    let having = postings.entry(term.into()).or_default();
                    match having.last_mut() {
                        Some((last, frequency)) if *last == tool => *frequency += weight,
                        _ => having.push((tool, weight)),
                    }
                }
            }
        }
        Self { tools: tools.len(), postings }
    }

    /// Returns the places of the tools that have any term of the query, best first.
    pub fn search(&self, query: &str) -> Vec<usize> {
        let mut scores = vec![0.0; self.tools];
        let terms = query_terms(&with_parts(query));
        for having in terms.iter().filter_map(|term| self.postings.get(term)) {
            let rarity = bm25::rarity(having.len() as f64, self.tools as f64);
            for &(tool, frequency) in having {
                scores[tool] += bm25::score(&[rarity], std::iter::once(frequency));
            }
        }
        let mut found: Vec<usize> = (0..self.tools).filter(|tool| scores[*tool] > 0.0).collect();
        found.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        found
    }
}

fn fields(tool: &ToolSpec) -> [String; 3] {
    let parameters = tool.schema["properties"].as_object().into_iter().flatten();
    let parameters = parameters.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ");
    [&tool.name, &tool.description, &parameters].map(|text| {
        let mut terms = String::new();
        append_terms(&with_parts(&text[..text.floor_char_boundary(MAX_FIELD_BYTES)]), &mut terms);
        terms
    })
}

/// Returns the text, followed by the parts of each word in camel case. The word stays, because
/// people write both "GitHub" and "github".
fn with_parts(text: &str) -> String {
    let mut all = String::from(text);
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()) {
        let letters = word.as_bytes();
        let begins_a_part = |at: &usize| {
            // In "HTTPProxy" a part begins at the last capital, but in "URLs" none does.
            let lower_case = letters[at + 1..].iter().take_while(|c| c.is_ascii_lowercase());
            letters[*at].is_ascii_uppercase()
                && (!letters[at - 1].is_ascii_uppercase() || lower_case.take(2).count() == 2)
        };
        let mut start = 0;
        for end in (1..word.len()).filter(begins_a_part) {
            all.extend([" ", &word[start..end]]);
            start = end;
        }
        if start > 0 {
            all.extend([" ", &word[start..]]);
        }
    }
    all
}
