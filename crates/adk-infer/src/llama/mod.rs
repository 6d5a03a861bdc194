//! The Llama architecture: from tokens to the scores of the next token.

mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod config;
mod matrix;
mod original;
mod weight_file;

use std::path::PathBuf;

use adk_core::ModelError;
use candle_core::utils::with_threadpool;

use self::{
    attention::{Head, Rotation, attend},
    matrix::Matrix,
};
pub(crate) use self::{config::Config, weight_file::WeightFile};
use crate::{Result, disk::cannot, progress::Caller};

/// How many tokens of a prompt go through the layers together. An abandoned request keeps its
/// finished batches in the cache, and stops within one layer of one batch.
const BATCH: usize = 32;

pub(crate) struct Llama {
    config: Config,
    file: PathBuf,
    embeddings: Matrix,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    /// This is absent when the embeddings serve as the output matrix too.
    output: Option<Matrix>,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    attention_output: Matrix,
    mlp_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// The tokens that the model read last, and what each layer made of them. A layer may hold more
/// than `tokens` after an interruption; the excess is overwritten and never read.
pub(crate) struct PromptCache {
    tokens: Vec<u32>,
    layers: Vec<Vec<Head>>,
}

impl PromptCache {
    /// Returns how many of `tokens` need not be read again. The last always is, for its scores.
    pub(crate) fn reusable(&self, tokens: &[u32]) -> usize {
        let shared = self.tokens.iter().zip(tokens).take_while(|(old, new)| old == new).count();
        shared.min(tokens.len().saturating_sub(1))
    }
}

impl Llama {
    pub(crate) fn read(config: Config, file: &WeightFile, caller: &Caller) -> Result<Self> {
        let mut next = file.reader()?;
        let vector = |(_, bytes): (_, Vec<u8>)| original::floats(&bytes, f32::from_ne_bytes);
        let matrix = |(slot, bytes): (&weight_file::Slot, _)| {
            caller.check()?;
            Matrix::new(slot.shape[0], slot.shape[1], slot.dtype, bytes)
        };
        let embeddings = matrix(next()?)?;
        let mut layers = Vec::new();
        for _ in 0..config.num_hidden_layers {
            layers.push(Layer {
                attention_norm: vector(next()?),
                query: matrix(next()?)?,
                key: matrix(next()?)?,
                value: matrix(next()?)?,
                attention_output: matrix(next()?)?,
                mlp_norm: vector(next()?),
                gate: matrix(next()?)?,
                up: matrix(next()?)?,
                down: matrix(next()?)?,
            });
        }
        let norm = vector(next()?);
        let output = if config.tie_word_embeddings { None } else { Some(matrix(next()?)?) };
        Ok(Self { config, file: file.path().into(), embeddings, layers, norm, output })
    }

    pub(crate) fn new_cache(&self, context: usize) -> PromptCache {
        let head = |_| Head::with_capacity(context * self.config.head_size());
        let layer = |_| (0..self.config.key_value_heads()).map(head).collect();
        PromptCache { tokens: Vec::new(), layers: self.layers.iter().map(layer).collect() }
    }

    /// Scores every token as the successor of `tokens`, reading only what the cache does not share.
    pub(crate) fn scores(
        &self,
        tokens: &[u32],
        cache: &mut PromptCache,
        caller: &Caller,
    ) -> Result<Vec<f32>> {
        let known = cache.reusable(tokens);
        cache.tokens.truncate(known);
        let scores = with_threadpool(|| {
            let mut states = Vec::new();
            for batch in tokens[known..].chunks(BATCH) {
                states = self.forward(batch, cache, caller)?;
            }
            let last = &states[states.len() - self.config.hidden_size..];
            let output = self.output.as_ref().unwrap_or(&self.embeddings);
            output.apply(&self.normalise(last, &self.norm))
        })?;
        if !scores.iter().all(|score| score.is_finite()) {
            return Err(cannot("use", &self.file)(
                "its weights are damaged; delete it and try again",
            ));
        }
        Ok(scores)
    }

    fn forward(&self, batch: &[u32], cache: &mut PromptCache, caller: &Caller) -> Result<Vec<f32>> {
        let past = cache.tokens.len();
        let rotation = Rotation::new(&self.config, past..past + batch.len());
        let mut states = self.embeddings.rows(batch)?;
        for (layer, heads) in self.layers.iter().zip(&mut cache.layers) {
            caller.check()?;
            let inputs = self.normalise(&states, &layer.attention_norm);
            let queries = rotation.apply(layer.query.apply(&inputs)?);
            let keys = rotation.apply(layer.key.apply(&inputs)?);
            let values = layer.value.apply(&inputs)?;
            let attended = attend(&self.config, heads, past, [&queries, &keys, &values]);
            add(&mut states, &layer.attention_output.apply(&attended)?);

            let inputs = self.normalise(&states, &layer.mlp_norm);
            let mut inner = layer.up.apply(&inputs)?;
            for (x, gate) in inner.iter_mut().zip(layer.gate.apply(&inputs)?) {
                *x *= gate / (1.0 + (-gate).exp());
            }
            add(&mut states, &layer.down.apply(&inner)?);
        }
        cache.tokens.extend(batch);
        Ok(states)
    }

    /// Scales each vector to a root mean square of one, and then by `weights`.
    fn normalise(&self, vectors: &[f32], weights: &[f32]) -> Vec<f32> {
        let mut scaled = Vec::with_capacity(vectors.len());
        for vector in vectors.chunks_exact(weights.len()) {
            let mean = vector.iter().map(|x| x * x).sum::<f32>() / vector.len() as f32;
            let scale = (mean + self.config.rms_norm_eps).sqrt().recip();
            scaled.extend(vector.iter().zip(weights).map(|(x, weight)| x * scale * weight));
        }
        scaled
    }
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Swaps the rows and columns of a table whose cells are `cell` numbers each.
#[inline]
fn transpose(table: &[f32], rows: usize, cell: usize) -> Vec<f32> {
    let width = table.len() / rows;
    let mut swapped = vec![0.0; table.len()];
    for (row, cells) in table.chunks_exact(width).enumerate() {
        for (column, numbers) in cells.chunks_exact(cell).enumerate() {
            swapped[(column * rows + row) * cell..][..cell].copy_from_slice(numbers);
        }
    }
    swapped
}

fn failed(error: impl std::fmt::Display) -> ModelError {
    let error = error.to_string();
    // Candle appends a backtrace when the environment asks for them.
    ModelError::Protocol(format!(
        "the embedded model failed: {}",
        error.lines().next().unwrap_or("")
    ))
}
