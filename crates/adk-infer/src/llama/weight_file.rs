//! The quantised weights on disk: a version line, and then each tensor's blocks in a fixed order.
//!
//! The file is a cache. One that has the wrong version or size is made again.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use adk_core::ModelError;
use candle_core::{
    Device, Tensor,
    quantized::{GgmlDType, QTensor},
    utils::with_threadpool,
};
use rayon::prelude::*;

use super::{Config, failed, original::Original};
use crate::{
    Progress, Quantisation, Result,
    disk::{self, cannot},
    progress::Caller,
};

/// Change this whenever the order or the types of the tensors change.
const VERSION: &[u8; 16] = b"adk weights v1\n\0";

/// One tensor's place in the model.
pub(super) struct Slot {
    name: String,
    pub shape: Vec<usize>,
    pub dtype: GgmlDType,
}

impl Slot {
    fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() / self.dtype.block_size() * self.dtype.type_size()
    }
}

pub(crate) struct WeightFile {
    path: PathBuf,
    slots: Vec<Slot>,
}

impl WeightFile {
    /// Lays out the tensors in the order in which [`Llama::read`](super::Llama::read) takes them.
    pub(crate) fn new(path: PathBuf, config: &Config, quantisation: Quantisation) -> Self {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let shared = config.key_value_heads() * config.head_size();
        let (fine, bulk) = match quantisation {
            Quantisation::Q8_0 => (GgmlDType::Q8_0, GgmlDType::Q8_0),
            Quantisation::Q4K => (GgmlDType::Q8_0, GgmlDType::Q4K),
        };
        let mut slots = Vec::new();
        let mut add = |name: &str, shape: &[usize], dtype: GgmlDType| {
            let fits = shape.last().is_some_and(|row| row.is_multiple_of(dtype.block_size()));
            let dtype = if fits { dtype } else { fine };
            slots.push(Slot { name: format!("{name}.weight"), shape: shape.into(), dtype });
        };
        add("model.embed_tokens", &[config.vocab_size, hidden], fine);
        for layer in 0..config.num_hidden_layers {
            let name = |part| format!("model.layers.{layer}.{part}");
            add(&name("input_layernorm"), &[hidden], GgmlDType::F32);
            add(&name("self_attn.q_proj"), &[hidden, hidden], bulk);
            add(&name("self_attn.k_proj"), &[shared, hidden], bulk);
            add(&name("self_attn.v_proj"), &[shared, hidden], fine);
            add(&name("self_attn.o_proj"), &[hidden, hidden], bulk);
            add(&name("post_attention_layernorm"), &[hidden], GgmlDType::F32);
            add(&name("mlp.gate_proj"), &[inner, hidden], bulk);
            add(&name("mlp.up_proj"), &[inner, hidden], bulk);
            add(&name("mlp.down_proj"), &[hidden, inner], bulk);
        }
        add("model.norm", &[hidden], GgmlDType::F32);
        if !config.tie_word_embeddings {
            add("lm_head", &[config.vocab_size, hidden], fine);
        }
        Self { path, slots }
    }

    pub(crate) fn size(&self) -> u64 {
        (VERSION.len() + self.slots.iter().map(Slot::bytes).sum::<usize>()) as u64
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.open().is_ok()
    }

    /// Makes the file from the safetensors file `original`, unless it is there.
    pub(crate) fn ensure(&self, original: &Path, caller: &Caller) -> Result<()> {
        if self.is_whole() {
            return Ok(());
        }
        let _lock = disk::lock(&self.path.with_file_name("lock"), caller)?;
        if self.is_whole() {
            return Ok(());
        }
        self.remove_predecessors();
        disk::require_space(self.path.parent().unwrap_or(&self.path), self.size())?;
        let partial = self.path.with_file_name("incomplete");
        self.write(original, &partial, caller).inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    /// Returns a function that reads the next tensor each time it is called.
    pub(super) fn reader<'a>(&'a self) -> Result<impl FnMut() -> Result<(&'a Slot, Vec<u8>)>> {
        let (mut file, mut slots) = (self.open()?, self.slots.iter());
        Ok(move || {
            let slot = slots.next().ok_or_else(|| failed("its layout has too few tensors"))?;
            let mut bytes = vec![0; slot.bytes()];
            file.read_exact(&mut bytes).map_err(cannot("read", &self.path))?;
            Ok((slot, bytes))
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    fn open(&self) -> Result<File> {
        let mut file = File::open(&self.path).map_err(cannot("read", &self.path))?;
        let mut version = [0; VERSION.len()];
        file.read_exact(&mut version).map_err(cannot("read", &self.path))?;
        if version != *VERSION || disk::size(&self.path) != self.size() {
            return Err(cannot("use", &self.path)("it has the wrong version or size"));
        }
        Ok(file)
    }

    fn write(&self, original: &Path, partial: &Path, caller: &Caller) -> Result<()> {
        let mut original = Original::open(original)?;
        let mut file = File::create(partial).map_err(cannot("create", partial))?;
        file.write_all(VERSION).map_err(cannot("write", partial))?;
        let (mut done, total) = (VERSION.len() as u64, self.size());
        for slot in &self.slots {
            original.read(&slot.name, &slot.shape, |weights| {
                caller.check()?;
                let pieces = weights.par_chunks(1 << 16).map(|piece| quantise(piece, slot.dtype));
                let bytes = with_threadpool(|| pieces.collect::<Result<Vec<_>>>())?.concat();
                file.write_all(&bytes).map_err(cannot("write", partial))
            })?;
            done += slot.bytes() as u64;
            caller.report(Progress::Quantising { done, total });
        }
        disk::publish(file, partial, &self.path)
    }

    /// Removes what was made from earlier versions of the same model, each as large as this one.
    fn remove_predecessors(&self) {
        let siblings = self.path.parent().and_then(|folder| fs::read_dir(folder).ok());
        for path in siblings.into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.extension() == self.path.extension() || path.ends_with("incomplete") {
                let _ = fs::remove_file(path);
            }
        }
    }
}

pub(super) fn quantise(weights: &[f32], dtype: GgmlDType) -> Result<Vec<u8>, ModelError> {
    let tensor = Tensor::from_slice(weights, weights.len(), &Device::Cpu).map_err(failed)?;
    Ok(QTensor::quantize(&tensor, dtype).map_err(failed)?.data().map_err(failed)?.into_owned())
}
