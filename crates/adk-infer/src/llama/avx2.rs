//! Eight-bit matrix products with AVX2, detected at run time.
//!
//! Candle uses AVX2 for eight-bit weights only when the whole program is compiled for it, which a
//! plain `cargo build` does not do.

use std::arch::x86_64::*;

use half::f16;
use rayon::prelude::*;

/// A block is a 16-bit scale and this many signed bytes.
const BLOCK: usize = 32;
type Block = [u8; 2 + BLOCK];
/// How many rows one parallel job takes.
const BAND: usize = 16;
/// How many inputs share each load of a block.
const TILE: usize = 4;

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

/// A matrix of Q8_0 blocks, row by row. One exists only where [`is_available`] holds.
pub(super) struct Q8Blocks {
    bytes: Vec<u8>,
    blocks_per_row: usize,
}

/// A block of an input. Its values stay within ±127, so no 16-bit sum of two products saturates.
struct InputBlock {
    scale: f32,
    values: [u8; BLOCK],
}

impl Q8Blocks {
    pub(super) fn new(bytes: Vec<u8>, columns: usize) -> Self {
        assert!(is_available());
        Self { bytes, blocks_per_row: columns / BLOCK }
    }

    fn blocks(&self) -> &[Block] {
        self.bytes.as_chunks().0
    }

    pub(super) fn row(&self, index: usize) -> impl Iterator<Item = f32> {
        let row = &self.blocks()[index * self.blocks_per_row..][..self.blocks_per_row];
        row.iter().flat_map(|[low, high, values @ ..]| {
            let scale = f16::from_le_bytes([*low, *high]).to_f32();
            values.iter().map(move |&value| f32::from(value as i8) * scale)
        })
    }

    pub(super) fn apply(&self, inputs: &[f32]) -> Vec<f32> {
        let width = self.blocks_per_row;
        // SAFETY: `new` checked that the processor has the features.
        let inputs = unsafe { quantise(inputs) };
        let (rows, count) = (self.blocks().len() / width, inputs.len() / width);
        let mut by_row = vec![0.0; rows * count];
        let bands = self.blocks().par_chunks(BAND * width).zip(by_row.par_chunks_mut(BAND * count));
        // SAFETY: `new` checked that the processor has the features.
        bands.for_each(|(band, outputs)| unsafe { multiply(band, &inputs, width, outputs) });
        super::transpose(&by_row, rows, 1)
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn quantise(inputs: &[f32]) -> Vec<InputBlock> {
    let mut blocks = Vec::with_capacity(inputs.len() / BLOCK);
    for block in inputs.as_chunks::<BLOCK>().0 {
        // The bits of magnitudes are ordered like the magnitudes, and a NaN wins.
        let largest = f32::from_bits(block.iter().fold(0, |most, x| x.abs().to_bits().max(most)));
        let inverse = 127.0 / largest.max(1e-30);
        let mut values = [0; BLOCK];
        for (value, x) in values.iter_mut().zip(block) {
            *value = (x * inverse).round_ties_even() as i8 as u8;
        }
        blocks.push(InputBlock { scale: largest / 127.0, values });
    }
    blocks
}

/// Writes the product of each row and each input, row by row.
#[target_feature(enable = "avx2,fma,f16c")]
fn multiply(band: &[Block], inputs: &[InputBlock], width: usize, outputs: &mut [f32]) {
    let count = inputs.len() / width;
    let tiled = count - count % TILE;
    for first in (0..tiled).step_by(TILE).chain(tiled..count) {
        let inputs = &inputs[first * width..];
        for (row, outputs) in band.chunks_exact(width).zip(outputs.chunks_exact_mut(count)) {
            if first < tiled {
                outputs[first..first + TILE].copy_from_slice(&dots::<TILE>(row, inputs));
            } else {
                outputs[first] = dots::<1>(row, inputs)[0];
            }
        }
    }
}

/// Multiplies a row by each of the first `N` inputs.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn dots<const N: usize>(row: &[Block], inputs: &[InputBlock]) -> [f32; N] {
    let inputs: [_; N] = std::array::from_fn(|n| &inputs[n * row.len()..][..row.len()]);
    let mut sums = [_mm256_setzero_ps(); N];
    for (index, [low, high, values @ ..]) in row.iter().enumerate() {
        let scale = _mm256_cvtph_ps(_mm_set1_epi16(i16::from_le_bytes([*low, *high])));
        let weights = load(values);
        // The instruction wants one side unsigned, so the weights' signs move to the input.
        let magnitudes = _mm256_abs_epi8(weights);
        for (sum, input) in sums.iter_mut().zip(inputs) {
            let input = &input[index];
            let signed = _mm256_sign_epi8(load(&input.values), weights);
            let pairs = _mm256_maddubs_epi16(magnitudes, signed);
            let quads = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            *sum = _mm256_fmadd_ps(quads, _mm256_mul_ps(scale, _mm256_set1_ps(input.scale)), *sum);
        }
    }
    let mut totals = [0.0; N];
    for (total, sum) in totals.iter_mut().zip(sums) {
        let four = _mm_add_ps(_mm256_castps256_ps128(sum), _mm256_extractf128_ps::<1>(sum));
        let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
        *total = _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
    }
    totals
}

#[inline]
#[target_feature(enable = "avx2")]
fn load(bytes: &[u8; BLOCK]) -> __m256i {
    // SAFETY: The array is as large as the vector, and this load needs no alignment.
    unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) }
}
