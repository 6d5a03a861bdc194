//! A quantised matrix, and the kernel that suits it on this processor.

use candle_core::{
    Device, Tensor,
    quantized::{GgmlDType, QStorage, QTensor, QuantizedType},
};

use super::failed;
use crate::Result;

pub(super) struct Matrix {
    rows: usize,
    columns: usize,
    blocks: Blocks,
}

enum Blocks {
    #[cfg(target_arch = "x86_64")]
    Avx2(super::avx2::Q8Blocks),
    /// Candle's plain kernels. Its tiled ones keep a second copy, which is too much at eight bits.
    Plain(Box<dyn QuantizedType>),
    /// Candle's tiled kernels.
    Tiled(QTensor),
}

impl Matrix {
    pub(super) fn new(
        rows: usize,
        columns: usize,
        dtype: GgmlDType,
        bytes: Vec<u8>,
    ) -> Result<Self> {
        let blocks = match dtype {
            #[cfg(target_arch = "x86_64")]
            GgmlDType::Q8_0 if super::avx2::is_available() => {
                Blocks::Avx2(super::avx2::Q8Blocks::new(bytes, columns))
            }
            GgmlDType::Q8_0 => Blocks::Plain(dtype.from_data(bytes.into())),
            _ => {
                let storage = QStorage::Cpu(dtype.from_data(bytes.into()));
                Blocks::Tiled(QTensor::new(storage, (rows, columns)).map_err(failed)?)
            }
        };
        Ok(Self { rows, columns, blocks })
    }

    /// Multiplies the matrix by each of the vectors in `inputs`, and returns the results in a row.
    pub(super) fn apply(&self, inputs: &[f32]) -> Result<Vec<f32>> {
        let count = inputs.len() / self.columns;
        match &self.blocks {
            #[cfg(target_arch = "x86_64")]
            Blocks::Avx2(blocks) => Ok(blocks.apply(inputs)),
            Blocks::Plain(blocks) => {
                let mut outputs = vec![0.0; count * self.rows];
                let sizes = (count, self.columns, self.rows);
                blocks.matmul_t(sizes, inputs, &mut outputs).map_err(failed)?;
                Ok(outputs)
            }
            Blocks::Tiled(blocks) => {
                Tensor::from_slice(inputs, (count, self.columns), &Device::Cpu)
                    .and_then(|inputs| inputs.apply_op1_no_bwd(blocks)?.flatten_all()?.to_vec1())
                    .map_err(failed)
            }
        }
    }

    /// Returns the rows with the given indices, one after another.
    pub(super) fn rows(&self, indices: &[u32]) -> Result<Vec<f32>> {
        match &self.blocks {
            #[cfg(target_arch = "x86_64")]
            Blocks::Avx2(blocks) => {
                Ok(indices.iter().flat_map(|&i| blocks.row(i as usize)).collect())
            }
            Blocks::Plain(blocks) => blocks
                .embedding(indices, self.rows, self.columns)
                .and_then(|rows| Ok(rows.as_slice::<f32>()?.to_vec()))
                .map_err(failed),
            Blocks::Tiled(blocks) => Tensor::new(indices, &Device::Cpu)
                .and_then(|indices| blocks.embedding(&indices)?.flatten_all()?.to_vec1())
                .map_err(failed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::weight_file::quantise, *};

    fn error(found: &[f32], exact: &[f32]) -> f32 {
        assert_eq!(found.len(), exact.len());
        let wrong: f32 = found.iter().zip(exact).map(|(a, b)| (a - b).powi(2)).sum();
        (wrong / exact.iter().map(|x| x * x).sum::<f32>()).sqrt()
    }

    #[test]
    fn every_kernel_agrees_with_plain_arithmetic() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random = |n| (0..n).map(|_| rng.f32() - 0.5).collect::<Vec<_>>();
        for (rows, columns, count) in [(48, 256, 1), (37, 512, 7), (16, 256, 8)] {
            let (weights, mut inputs) = (random(rows * columns), random(count * columns));
            inputs[..32].fill(0.0);
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
            let exact: Vec<f32> = inputs
                .chunks(columns)
                .flat_map(|input| weights.chunks(columns).map(move |row| dot(row, input)))
                .collect();
            let bytes = |dtype| quantise(&weights, dtype).unwrap();
            let chosen = |dtype| Matrix::new(rows, columns, dtype, bytes(dtype)).unwrap();
            let blocks = Blocks::Plain(GgmlDType::Q8_0.from_data(bytes(GgmlDType::Q8_0).into()));
            for (matrix, tolerance) in [
                (chosen(GgmlDType::Q8_0), 0.01),
                (Matrix { rows, columns, blocks }, 0.01),
                (chosen(GgmlDType::Q4K), 0.1),
            ] {
                assert!(error(&matrix.apply(&inputs).unwrap(), &exact) < tolerance);
                let row = &weights[3 * columns..4 * columns];
                assert!(error(&matrix.rows(&[3]).unwrap(), row) < tolerance);
            }
        }
    }
}
