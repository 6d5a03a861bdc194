//! The choice of how weights are stored.

use std::{fmt, str::FromStr};

use adk_core::ModelError;

/// How the weights are rounded. It parses from, and displays as, `q8_0` or `q4_k`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantisation {
    /// Eight bits a weight, which is close to the original model.
    #[default]
    Q8_0,
    /// Four bits a weight, and eight in the embeddings and the attention values. The file is
    /// smaller, and the rounding coarser.
    Q4K,
}

impl fmt::Display for Quantisation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Q8_0 => "q8_0",
            Self::Q4K => "q4_k",
        })
    }
}

impl FromStr for Quantisation {
    type Err = ModelError;

    fn from_str(text: &str) -> Result<Self, ModelError> {
        let known = [Self::Q8_0, Self::Q4K];
        known.into_iter().find(|q| q.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
            ModelError::Config(format!("unknown quantisation {text:?}; use \"q8_0\" or \"q4_k\""))
        })
    }
}
