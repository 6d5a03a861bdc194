//! Causal self-attention over a cache of keys and values.

use half::{f16, slice::HalfFloatSliceExt};
use rayon::prelude::*;

use super::{Config, transpose};

/// What one key-value head remembers of the tokens so far. Half precision halves the memory.
pub(super) struct Head {
    keys: Vec<f16>,
    values: Vec<f16>,
}

impl Head {
    /// Reserves address space for `numbers` keys and values; memory is used only as it fills.
    pub(super) fn with_capacity(numbers: usize) -> Self {
        Self { keys: Vec::with_capacity(numbers), values: Vec::with_capacity(numbers) }
    }
}

/// Rotary position embeddings for some consecutive positions.
pub(super) struct Rotation {
    sines_and_cosines: Vec<Vec<(f32, f32)>>,
}

impl Rotation {
    pub(super) fn new(config: &Config, positions: std::ops::Range<usize>) -> Self {
        let pairs = config.head_size() / 2;
        let at = |position: usize| {
            let turn = |pair| config.rope_theta().powf(-(pair as f64) / pairs as f64);
            let angles = (0..pairs).map(|pair| position as f64 * turn(pair));
            angles.map(|angle| (angle.sin() as f32, angle.cos() as f32)).collect()
        };
        Self { sines_and_cosines: positions.map(at).collect() }
    }

    /// Rotates every head of each position's vector. A head's two halves form the pairs.
    pub(super) fn apply(&self, mut vectors: Vec<f32>) -> Vec<f32> {
        let width = vectors.len() / self.sines_and_cosines.len();
        for (vector, angles) in vectors.chunks_exact_mut(width).zip(&self.sines_and_cosines) {
            for head in vector.chunks_exact_mut(2 * angles.len()) {
                let (first, second) = head.split_at_mut(angles.len());
                for ((x, y), (sin, cos)) in first.iter_mut().zip(second).zip(angles) {
                    (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
                }
            }
        }
        vectors
    }
}

/// Replaces whatever the heads hold after `past` tokens with the new keys and values, and lets each
/// query attend to the tokens up to its own.
pub(super) fn attend(
    config: &Config,
    heads: &mut [Head],
    past: usize,
    [queries, keys, values]: [&[f32]; 3],
) -> Vec<f32> {
    let size = config.head_size();
    let count = queries.len() / config.hidden_size;
    let [queries, keys, values] = [queries, keys, values].map(|all| transpose(all, count, size));
    let group = queries.len() / heads.len();
    let mut outputs = vec![0.0; queries.len()];
    heads.par_iter_mut().zip(outputs.par_chunks_mut(group)).enumerate().for_each(
        |(index, (head, outputs))| {
            let new = index * count * size..(index + 1) * count * size;
            let keys = extend(&mut head.keys, past * size, &keys[new.clone()]);
            let values = extend(&mut head.values, past * size, &values[new]);
            let queries = queries[index * group..].chunks_exact(size);
            for (n, (output, query)) in outputs.chunks_exact_mut(size).zip(queries).enumerate() {
                let visible = (past + n % count + 1) * size;
                mix(query, &keys[..visible], &values[..visible], output);
            }
        },
    );
    transpose(&outputs, config.num_attention_heads, size)
}

/// Puts `new` after the first `kept` numbers, and returns all of them in full precision.
fn extend(stored: &mut Vec<f16>, kept: usize, new: &[f32]) -> Vec<f32> {
    stored.resize(kept + new.len(), f16::ZERO);
    stored[kept..].convert_from_f32_slice(new);
    stored.to_f32_vec()
}

/// Averages the values, each weighted by how well its key matches the query.
fn mix(query: &[f32], keys: &[f32], values: &[f32], output: &mut [f32]) {
    let scale = (query.len() as f32).sqrt().recip();
    let mut weights: Vec<f32> =
        keys.chunks_exact(query.len()).map(|key| dot(query, key) * scale).collect();
    let best = weights.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    weights.iter_mut().for_each(|weight| *weight = (*weight - best).exp());
    let share = weights.iter().sum::<f32>().recip();
    for (value, weight) in values.chunks_exact(query.len()).zip(weights) {
        output.iter_mut().zip(value).for_each(|(sum, x)| *sum += x * (weight * share));
    }
}

/// Keeps eight separate sums, which lets the compiler use vector instructions.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum()
}
