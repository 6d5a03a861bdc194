//! A model's `config.json`.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Result,
    disk::{self, cannot},
};

/// No real model comes near this, and below it no product of sizes overflows.
const MAX_SIZE: usize = 1 << 20;
const MAX_LAYERS: usize = 256;

/// The shape of a Llama model, in the file's own words.
#[derive(Deserialize)]
pub(crate) struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    rope_theta: Option<f64>,
    #[serde(default)]
    rope_parameters: Value,
    #[serde(default)]
    pub tie_word_embeddings: bool,
}

impl Config {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(&disk::read_text(path)?).map_err(cannot("use", path))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let fields: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        // Ignoring any of these would give fluent nonsense instead of an error.
        for (pointer, supported) in [
            ("/model_type", json!("llama")),
            ("/hidden_act", json!("silu")),
            ("/attention_bias", json!(false)),
            ("/mlp_bias", json!(false)),
            ("/rope_scaling", Value::Null),
            ("/rope_parameters/rope_type", json!("default")),
            ("/quantization_config", Value::Null),
        ] {
            if let Some(found) = fields.pointer(pointer).filter(|found| **found != supported) {
                return Err(format!(
                    "its {} is {found}, and the embedded model supports only {supported}; \
                     run this model in a server such as llama-server",
                    &pointer[1..]
                ));
            }
        }
        let config = Self::deserialize(fields).map_err(|error| error.to_string())?;
        if config.is_sound() {
            Ok(config)
        } else {
            Err("its sizes are out of range, do not divide evenly or are not multiples of 32"
                .into())
        }
    }

    fn is_sound(&self) -> bool {
        let widths = [self.hidden_size, self.intermediate_size];
        let (heads, shared) = (self.num_attention_heads, self.key_value_heads());
        let counts = [heads, shared, self.vocab_size, self.max_position_embeddings];
        widths.iter().chain(&counts).all(|size| (1..=MAX_SIZE).contains(size))
            && (1..=MAX_LAYERS).contains(&self.num_hidden_layers)
            && widths.iter().all(|width| width.is_multiple_of(32))
            && heads.is_multiple_of(shared)
            && self.head_size().is_multiple_of(8)
            && self.head_size() * heads == self.hidden_size
            && self.head_dim.is_none_or(|size| size == self.head_size())
    }

    pub(super) fn key_value_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(super) fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    pub(super) fn rope_theta(&self) -> f64 {
        self.rope_theta.or(self.rope_parameters["rope_theta"].as_f64()).unwrap_or(10_000.0)
    }
}
