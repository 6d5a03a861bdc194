//! A model with random weights and one token for each byte.

use std::{fs, path::PathBuf};

use adk_infer::{EmbeddedModel, EmbeddedModelBuilder};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

const CONTROL: [&str; 2] = ["<|im_start|>", "<|im_end|>"];
/// Two rows more than the tokenizer has, as in models that pad their vocabulary.
const VOCABULARY: usize = 260;
const HIDDEN: usize = 32;
const INNER: usize = 256;

/// A folder that holds the model, and an empty cache.
pub(crate) struct Tiny(TempDir);

impl Tiny {
    pub(crate) fn new() -> Self {
        let tiny = Self(TempDir::new().unwrap());
        fs::create_dir(tiny.folder()).unwrap();
        for (name, bytes) in files() {
            fs::write(tiny.folder().join(name), bytes).unwrap();
        }
        tiny
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.0.path().join("my model")
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    pub(crate) fn builder(&self) -> EmbeddedModelBuilder {
        EmbeddedModel::builder().folder(self.folder()).cache(self.cache())
    }

    pub(crate) fn model(&self) -> EmbeddedModel {
        self.builder().build().unwrap()
    }
}

pub(crate) fn files() -> [(&'static str, Vec<u8>); 3] {
    [
        ("config.json", config().to_string().into()),
        ("tokenizer.json", tokenizer().to_string().into()),
        ("model.safetensors", weights(1)),
    ]
}

pub(crate) fn config() -> Value {
    json!({
        "model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": INNER,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
        "vocab_size": VOCABULARY, "max_position_embeddings": 2048, "rms_norm_eps": 1e-5,
    })
}

pub(crate) fn tokenizer() -> Value {
    let letters = ('!'..='~').chain('¡'..='¬').chain('®'..='\u{143}').map(String::from);
    let tokens = CONTROL.map(String::from).into_iter().chain(letters);
    let vocabulary: Map<_, _> = tokens.zip((0..).map(Value::from)).collect();
    let added = [0, 1].map(|id| {
        json!({"id": id, "content": CONTROL[id], "special": true, "normalized": false,
               "single_word": false, "lstrip": false, "rstrip": false})
    });
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true});
    json!({
        "version": "1.0", "added_tokens": added, "pre_tokenizer": bytes, "decoder": bytes,
        "truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}

pub(crate) fn weights(seed: u64) -> Vec<u8> {
    let (mut header, mut data, mut rng) = (Map::new(), Vec::new(), fastrand::Rng::with_seed(seed));
    let mut add = |name: &str, shape: &[usize]| {
        let start = data.len();
        for _ in 0..shape.iter().product() {
            data.extend(if shape.len() == 1 { 1.0 } else { rng.f32() - 0.5 }.to_le_bytes());
        }
        let entry = json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
        header.insert(format!("{name}.weight"), entry);
    };
    add("model.embed_tokens", &[VOCABULARY, HIDDEN]);
    add("model.norm", &[HIDDEN]);
    add("lm_head", &[VOCABULARY, HIDDEN]);
    for layer in 0..2 {
        for (part, shape) in [
            ("input_layernorm", &[HIDDEN][..]),
            ("post_attention_layernorm", &[HIDDEN]),
            ("self_attn.q_proj", &[HIDDEN, HIDDEN]),
            ("self_attn.k_proj", &[HIDDEN / 2, HIDDEN]),
            ("self_attn.v_proj", &[HIDDEN / 2, HIDDEN]),
            ("self_attn.o_proj", &[HIDDEN, HIDDEN]),
            ("mlp.gate_proj", &[INNER, HIDDEN]),
            ("mlp.up_proj", &[INNER, HIDDEN]),
            ("mlp.down_proj", &[HIDDEN, INNER]),
        ] {
            add(&format!("model.layers.{layer}.{part}"), shape);
        }
    }
    let header = Value::Object(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}
