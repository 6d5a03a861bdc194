//! The score of a passage: BM25F, with the passages around it as fields of less weight.

/// How soon more of the same term stops counting.
const K1: f64 = 1.2;

/// How much length counts against a passage. It is low, since a longer message mostly says more.
const B: f64 = 0.4;

/// Each passage that counts, by its distance, with its weight. The one before has the most, because
/// an answer seldom repeats its question. Together they weigh less than the passage itself.
pub const WINDOW: [(i64, f64); 5] = [(-2, 0.15), (-1, 0.4), (0, 1.0), (1, 0.25), (2, 0.1)];

/// Returns the weight of a term that `having` of all `passages` have.
pub fn rarity(having: f64, passages: f64) -> f64 {
    (1.0 + ((passages - having).max(0.0) + 0.5) / (having + 0.5)).ln()
}

/// Returns what a term counts for, each time that it occurs in a passage of this length.
pub fn occurrence(length: f64, average_length: f64) -> f64 {
    1.0 / (1.0 - B + B * length / average_length)
}

/// Scores a passage by each term's rarity and its weighted frequency in the window.
pub fn score(rarities: &[f64], frequencies: impl Iterator<Item = f64>) -> f64 {
    let each = rarities.iter().zip(frequencies);
    each.map(|(rarity, frequency)| rarity * frequency * (K1 + 1.0) / (frequency + K1)).sum()
}
