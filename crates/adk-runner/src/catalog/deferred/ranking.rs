//! Ranks tools for a query: BM25F over each one's name, description and parameters.

use std::collections::{HashMap, HashSet};

use adk_core::ToolSpec;
use adk_internal::{
    bm25,
    terms::{append_terms, query_terms},
};

/// The weights of the name, the description's first line, its other lines and the parameters'
/// names. A name has only words that matter, while a parameter mostly says what a tool needs rather
/// than what it does. The first line stands apart, so that long notes after it do not bury it.
const WEIGHTS: [f64; 4] = [2.0, 1.0, 0.5, 0.25];

/// How much of one field is read.
const MAX_FIELD_BYTES: usize = 4_096;

/// The terms of some tools.
pub(super) struct ToolIndex {
    /// For each tool, the terms of its description's first line.
    summaries: Vec<HashSet<String>>,
    /// For each term, the tools that have it, in order, each with the term's weighted frequency.
    postings: HashMap<String, Vec<(usize, f64)>>,
}

impl ToolIndex {
    /// Reads the tools.
    pub(super) fn new<'a>(tools: impl IntoIterator<Item = &'a ToolSpec>) -> Self {
        let tools: Vec<[String; 4]> = tools.into_iter().map(fields).collect();
        let length = |terms: &str| terms.split_whitespace().count() as f64;
        let averages = [0, 1, 2, 3].map(|field| {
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
        let distinct = |terms: &str| terms.split_whitespace().map(String::from).collect();
        let summaries = tools.iter().map(|[_, summary, ..]| distinct(summary)).collect();
        Self { summaries, postings }
    }

    /// Returns the places of the tools that have any term of the query, best first.
    pub(super) fn search(&self, query: &str) -> Vec<usize> {
        let tools = self.summaries.len();
        let mut scores = vec![0.0; tools];
        let terms = query_terms(&with_parts(query));
        for having in terms.iter().filter_map(|term| self.postings.get(term)) {
            let rarity = bm25::rarity(having.len() as f64, tools as f64);
            for &(tool, frequency) in having {
                scores[tool] += bm25::score(&[rarity], std::iter::once(frequency));
            }
        }
        // In a large API, many tools have every term. The one that is meant says little else.
        for (score, summary) in scores.iter_mut().zip(&self.summaries) {
            let shared = terms.iter().filter(|term| summary.contains(*term)).count();
            let all = (terms.len() + summary.len() - shared).max(1);
            *score *= 1.0 + shared as f64 / all as f64;
        }
        let mut found: Vec<usize> = (0..tools).filter(|tool| scores[*tool] > 0.0).collect();
        found.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        found
    }
}

fn fields(tool: &ToolSpec) -> [String; 4] {
    let parameters = tool.schema["properties"].as_object().into_iter().flatten();
    let parameters = parameters.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ");
    let description = tool.description.trim();
    let (summary, notes) = description.split_once('\n').unwrap_or((description, ""));
    [tool.name.as_str(), summary, notes, parameters.as_str()].map(|text| {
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
