//! The original weights, in a safetensors file.
//!
//! They are read a piece at a time. A memory map would be shorter, but it would make the whole
//! file resident, and that is more memory than the model needs to run.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use half::{bf16, f16};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Result,
    disk::{self, cannot},
};

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;
/// How many weights are converted at a time. It is a whole number of blocks in every quantisation.
const PIECE: usize = 1 << 22;

type Convert = fn(&[u8]) -> Vec<f32>;

pub(super) struct Original<'a> {
    path: &'a Path,
    file: File,
    header: Value,
    data_start: u64,
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

impl<'a> Original<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let mut file = File::open(path).map_err(cannot("read", path))?;
        let mut length = [0; 8];
        let length = file.read_exact(&mut length).map_or(0, |()| u64::from_le_bytes(length));
        let mut text = Vec::new();
        if length <= MAX_HEADER {
            (&mut file).take(length).read_to_end(&mut text).map_err(cannot("read", path))?;
        }
        let header = serde_json::from_slice(&text).map_err(|_| {
            cannot("use", path)(
                "it is not a safetensors file; after a Git clone, run `git lfs pull`",
            )
        })?;
        Ok(Self { path, file, header, data_start: 8 + length })
    }

    /// Passes a tensor's weights to `consume`, in order, a piece at a time.
    pub(super) fn read(
        &mut self,
        name: &str,
        shape: &[usize],
        mut consume: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let unusable = cannot::<String>("use", self.path);
        let entry = Entry::deserialize(&self.header[name])
            .map_err(|_| unusable(format!("it has no tensor {name}")))?;
        if entry.shape != shape {
            let found = entry.shape;
            return Err(unusable(format!("{name} is {found:?}, and config.json says {shape:?}")));
        }
        let (width, convert): (usize, Convert) = match &*entry.dtype {
            "BF16" => (2, |bytes| floats(bytes, |b| bf16::from_le_bytes(b).to_f32())),
            "F16" => (2, |bytes| floats(bytes, |b| f16::from_le_bytes(b).to_f32())),
            "F32" => (4, |bytes| floats(bytes, f32::from_le_bytes)),
            other => return Err(unusable(format!("{name} is {other:?}, not BF16, F16 or F32"))),
        };
        let (start, end) = entry.data_offsets;
        let mut left = shape.iter().product::<usize>() * width;
        if end.checked_sub(start) != Some(left as u64)
            || end.saturating_add(self.data_start) > disk::size(self.path)
        {
            return Err(unusable(format!("{name} is cut short; delete the file and get it again")));
        }
        let start = SeekFrom::Start(self.data_start + start);
        self.file.seek(start).map_err(cannot("read", self.path))?;
        let mut buffer = vec![0; left.min(PIECE * width)];
        while left > 0 {
            buffer.truncate(left);
            self.file.read_exact(&mut buffer).map_err(cannot("read", self.path))?;
            consume(&convert(&buffer))?;
            left -= buffer.len();
        }
        Ok(())
    }
}

pub(super) fn floats<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| convert(bytes)).collect()
}
