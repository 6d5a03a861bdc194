//! Finds the passages that are worth reading, with work that does not grow with the store.
//!
//! Each term brings its newest passages, which for a rare term is all of them. An older passage
//! with common terms is found by having several of them.

use std::collections::BTreeMap;

use adk_internal::bm25::{self, WINDOW};

use super::{ENOUGH_PASSAGES, Index, passage::labels};
use crate::{
    SessionKey, StoreError,
    store::{Search, SessionFilter},
};

/// The passages that one combination of terms brings.
const PER_COMBINATION: usize = 100;

/// How many terms are tried in every combination.
const COMBINED_TERMS: usize = 4;

/// The passages of a term that has no more than this are read anyway, so it need not be combined.
const FEW: usize = 20;

/// Some of a query's terms, as a bit for each.
type TermSet = u64;

pub(super) struct Candidates {
    /// The most promising first. Some are only the place of a neighbour, and don't exist.
    pub(super) ids: Vec<i64>,
    /// The weight of each term.
    pub(super) rarities: Vec<f64>,
    /// Whether every passage that has a term is among them.
    pub(super) are_all: bool,
}

/// Each term brings up to `per_term` passages. One that has as many is common.
pub(super) async fn find(
    index: &dyn Index,
    search: &Search,
    terms: &[String],
    per_term: usize,
) -> Result<Candidates, StoreError> {
    // A label that every passage has rules nothing out, and is the slowest term to look for.
    let is_needless = matches_all(&search.filter, &index.ends().await?);
    let labels = if is_needless { Vec::new() } else { labels(&search.filter) };
    let group = |set: &TermSet| -> Vec<String> {
        let chosen = terms.iter().enumerate().filter(|(term, _)| set >> term & 1 == 1);
        chosen.map(|(_, term)| term).chain(&labels).cloned().collect()
    };
    let limit = per_term.max(search.limit);
    let mut sets: Vec<TermSet> = (0..terms.len()).map(|term| 1 << term).collect();
    let mut lists = index.newest(sets.iter().map(group).collect(), limit).await?;
    let passages = index.count(&search.filter).await?.min(ENOUGH_PASSAGES);
    let rarities = rarities(&lists, limit, passages as f64);
    let are_all = lists.iter().all(|list| list.len() < limit);

    let combinations = combinations(&lists, limit, &rarities);
    if !combinations.is_empty() {
        let groups = combinations.iter().map(group).collect();
        lists.extend(index.newest(groups, PER_COMBINATION.max(search.limit)).await?);
        sets.extend(combinations);
    }
    let mut known = BTreeMap::<i64, TermSet>::new();
    for (set, list) in sets.iter().zip(&lists) {
        for id in list {
            *known.entry(*id).or_default() |= set;
        }
    }
    Ok(Candidates { ids: by_promise(&known, &rarities), rarities, are_all })
}

fn matches_all(filter: &SessionFilter, ends: &[SessionKey]) -> bool {
    let [first, last] = ends else { return false };
    first.app == last.app && filter.id.is_none() && filter.matches(first) && filter.matches(last)
}

/// Of two common terms, the one whose newest passages reach less far back is the more common.
fn rarities(lists: &[Vec<i64>], limit: usize, passages: f64) -> Vec<f64> {
    let newest = lists.iter().filter_map(|list| list.first()).max().copied().unwrap_or(0);
    let reach = |list: &Vec<i64>| list.get(limit - 1).map(|oldest| (newest - oldest + 1) as f64);
    let furthest = lists.iter().filter_map(reach).fold(1.0, f64::max);
    let having = |list: &Vec<i64>| match reach(list) {
        Some(reach) => (limit as f64 * furthest / reach).min(passages),
        None => list.len() as f64,
    };
    lists.iter().map(|list| bm25::rarity(having(list), passages)).collect()
}

/// Returns the sets of terms whose shared passages the lists of single terms may lack.
fn combinations(lists: &[Vec<i64>], limit: usize, rarities: &[f64]) -> Vec<TermSet> {
    let having = |least: usize| (0..lists.len()).filter(move |term| lists[*term].len() >= least);
    let mut frequent: Vec<usize> = having(FEW + 1).collect();
    frequent.sort_by(|a, b| rarities[*b].total_cmp(&rarities[*a]));
    let mut sets: Vec<TermSet> = vec![0];
    for term in frequent.iter().take(COMBINED_TERMS) {
        sets = sets.iter().flat_map(|set| [*set, set | 1 << term]).collect();
    }
    if frequent.len() > COMBINED_TERMS {
        sets.push(frequent.iter().map(|term| 1 << term).sum());
    }
    let common: TermSet = having(limit).map(|term| 1 << term).sum();
    sets.retain(|set| set.count_ones() > 1 && set & common != 0);
    sets
}

/// Orders passages and their neighbours by the score that they would have if each known term
/// occurred once, in a passage of average length.
fn by_promise(known: &BTreeMap<i64, TermSet>, rarities: &[f64]) -> Vec<i64> {
    let mut ids: Vec<i64> =
        known.keys().flat_map(|id| WINDOW.map(|(distance, _)| id - distance)).collect();
    ids.sort_unstable();
    ids.dedup();
    let promise = |id: i64| {
        let window = WINDOW.map(|(distance, weight)| (known.get(&(id + distance)), weight));
        let frequency = |term: usize| {
            let having = window.iter().filter(|(set, _)| set.is_some_and(|s| s >> term & 1 == 1));
            having.map(|(_, weight)| weight).sum::<f64>()
        };
        bm25::score(rarities, (0..rarities.len()).map(frequency))
    };
    let mut scored: Vec<(f64, i64)> = ids.into_iter().map(|id| (promise(id), id)).collect();
    scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    scored.into_iter().map(|(_, id)| id).collect()
}
