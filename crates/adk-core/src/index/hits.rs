//! Reads the candidates, ranks them, and makes hits of the best.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use adk_internal::{
    bm25::{self, WINDOW},
    terms::query_terms,
};

use super::{
    Index, Passage,
    candidates::{self, Candidates},
};
use crate::{
    SessionKey, SessionStore, StoreError,
    store::{Hit, Query, Search},
};

/// The passages that each term brings at first, and then if those make too few hits. They may all be
/// parts of one long message, copies in forks, or skipped.
const PER_TERM: [usize; 2] = [500, 5_000];

/// The candidates that are read at a time. More follow only if these make too few hits.
const BATCH: usize = 200;

/// A passage that has been read.
struct Counted {
    key: SessionKey,
    passage: Passage,
    length: f64,
    /// How often it has each term of the query.
    counts: Vec<f64>,
}

impl Counted {
    fn new(key: SessionKey, passage: Passage, terms: &[String]) -> Self {
        let (mut length, mut counts) = (0.0, vec![0.0; terms.len()]);
        for word in passage.words() {
            length += 1.0;
            if let Some(term) = terms.iter().position(|term| term == word) {
                counts[term] += 1.0;
            }
        }
        Self { key, passage, length, counts }
    }

    fn has_a_term(&self) -> bool {
        self.counts.iter().any(|count| *count > 0.0)
    }

    /// Names its message, and all of that user's copies of it.
    fn message(&self) -> (&str, &str, i64) {
        (&self.key.app, &self.key.user, self.passage.origin)
    }
}

/// Searches `index`, and takes the text of the hits from the events in `store`.
pub async fn search<S: SessionStore + ?Sized>(
    index: &dyn Index,
    store: &S,
    search: &Search,
) -> Result<Vec<Hit>, StoreError> {
    if search.limit > Search::MAX_LIMIT {
        let why = format!("the limit of a search must be at most {}", Search::MAX_LIMIT);
        return Err(StoreError::Invalid(why));
    }
    let terms = query_terms(&search.query);
    let names = [&search.filter.app, &search.filter.user, &search.filter.id];
    let is_unusable = |name: &String| SessionKey::new(name, "-", "-").check().is_err();
    if terms.is_empty() || names.into_iter().flatten().any(is_unusable) {
        return Ok(Vec::new());
    }
    let mut hits = Vec::new();
    for per_term in PER_TERM {
        let candidates = candidates::find(index, search, &terms, per_term).await?;
        hits = best_of(index, store, search, &terms, &candidates).await?;
        if hits.len() == search.limit || candidates.are_all {
            break;
        }
    }
    Ok(hits)
}

async fn best_of<S: SessionStore + ?Sized>(
    index: &dyn Index,
    store: &S,
    search: &Search,
    terms: &[String],
    Candidates { ids, rarities, .. }: &Candidates,
) -> Result<Vec<Hit>, StoreError> {
    let (mut read, mut done) = (BTreeMap::new(), 0);
    for batch in ids.chunks(BATCH.max(search.limit)) {
        let windows = batch.iter().flat_map(|id| WINDOW.map(|(distance, _)| id + distance));
        let wanted: BTreeSet<i64> = windows.filter(|id| !read.contains_key(id)).collect();
        for (id, key, passage) in index.load(wanted.into_iter().collect()).await? {
            // Labels only make the search quick. This is what keeps users apart.
            if search.filter.matches(&key) {
                read.insert(id, Counted::new(key, passage, terms));
            }
        }
        done += batch.len();
        let best = rank(&ids[..done], &read, rarities, search);
        if best.len() == search.limit || done == ids.len() {
            return quote(store, best).await;
        }
    }
    Ok(Vec::new())
}

/// The best passage of a message, and the earliest session that has the message.
struct Ranked<'a> {
    key: &'a SessionKey,
    passage: &'a Passage,
    score: f64,
}

fn rank<'a>(
    ids: &[i64],
    read: &'a BTreeMap<i64, Counted>,
    rarities: &[f64],
    search: &Search,
) -> Vec<Ranked<'a>> {
    let is_skipped = |counted: &&Counted| match &search.skip {
        Some((key, from)) => counted.key == *key && counted.passage.seq as u64 >= *from,
        None => false,
    };
    let skipped: HashSet<_> = read.values().filter(is_skipped).map(Counted::message).collect();
    let get = |id: i64| read.get(&id).filter(|counted| !skipped.contains(&counted.message()));
    let average = read.values().map(|counted| counted.length).sum::<f64>() / read.len() as f64;
    let score = |id: i64| {
        let window = WINDOW.map(|(distance, weight)| {
            let counted = get(id + distance)?;
            Some((&counted.counts, weight * bm25::occurrence(counted.length, average)))
        });
        let frequency = |term: usize| {
            window.iter().flatten().map(|(counts, weight)| counts[term] * weight).sum::<f64>()
        };
        bm25::score(rarities, (0..rarities.len()).map(frequency))
    };
    // A passage without any of the terms may still answer one that has them, or be answered by it.
    let is_hit = |id: &&i64| (**id - 1..=**id + 1).filter_map(get).any(Counted::has_a_term);
    let mut scored: Vec<_> =
        ids.iter().filter(is_hit).filter_map(|id| Some((get(*id)?, score(*id), *id))).collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.2.cmp(&a.2)));

    let mut earliest: HashMap<_, _> =
        read.values().rev().map(|counted| (counted.message(), &counted.key)).collect();
    let once = scored.into_iter().filter_map(|(counted, score, _)| {
        Some(Ranked { key: earliest.remove(&counted.message())?, passage: &counted.passage, score })
    });
    once.take(search.limit).collect()
}

/// A message that was deleted or changed meanwhile is no hit.
async fn quote<S: SessionStore + ?Sized>(
    store: &S,
    best: Vec<Ranked<'_>>,
) -> Result<Vec<Hit>, StoreError> {
    let mut hits = Vec::new();
    for Ranked { key, passage, score } in best {
        let query = Query::all().after((passage.seq as u64).saturating_sub(1)).limit(1);
        let events = match store.read(key, query).await {
            Err(StoreError::NotFound(_)) => continue,
            events => events?,
        };
        if let Some(event) = events.first()
            && let Some(text) = passage.text_in(event)
        {
            hits.push(Hit::new(key.clone(), event, text, score));
        }
    }
    Ok(hits)
}
