//! Models in local folders, and the quantised copies that are kept of them.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::UNIX_EPOCH,
};

use adk_core::Model;
use adk_infer::{Progress, Quantisation};
use serde_json::json;

use crate::{
    ask, assert_fails, prepare,
    tiny::{self, Tiny},
};

fn quantised(tiny: &Tiny) -> Vec<PathBuf> {
    let list = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    list(tiny.cache().join("assets/adk")).flat_map(list).filter(|p| !p.ends_with("lock")).collect()
}

async fn reply(tiny: &Tiny) -> String {
    tiny.model().respond(ask("Hello", 20)).await.unwrap().message.text()
}

#[tokio::test]
async fn each_quantisation_is_made_once_and_outside_the_folder() {
    let tiny = Tiny::new();
    for quantisation in [Quantisation::Q8_0, Quantisation::Q4K] {
        let builder = tiny.builder().quantisation(quantisation);
        let steps = prepare(builder.clone()).await.unwrap();
        assert_eq!(steps[steps.len() - 3].to_string(), "Quantising the model, once: 100%");
        assert_eq!(prepare(builder.clone()).await.unwrap(), [Progress::Loading, Progress::Ready]);
        builder.build().unwrap().respond(ask("Hello", 4)).await.unwrap();
    }
    assert_eq!(quantised(&tiny).len(), 2);
    assert_eq!(fs::read_dir(tiny.folder()).unwrap().count(), 3);
}

#[tokio::test]
async fn changed_weights_replace_their_quantised_copy() {
    let tiny = Tiny::new();
    let path = tiny.folder().join("model.safetensors");
    File::options().write(true).open(&path).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let before = reply(&tiny).await;
    fs::write(path, tiny::weights(2)).unwrap();
    assert_ne!(reply(&tiny).await, before);
    assert_eq!(quantised(&tiny).len(), 1);
}

#[tokio::test]
async fn a_truncated_copy_is_made_again_and_a_garbled_one_is_named() {
    let tiny = Tiny::new();
    let before = reply(&tiny).await;
    let path = quantised(&tiny).remove(0);
    let mut bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..1000]).unwrap();
    assert_eq!(reply(&tiny).await, before);

    bytes[1000..].fill(0xff);
    fs::write(&path, bytes).unwrap();
    assert_fails(tiny.model().respond(ask("Hello", 4)).await, path.to_str().unwrap());
}

#[tokio::test]
async fn a_byte_order_mark_and_crlf_are_no_obstacle() {
    let tiny = Tiny::new();
    let text = format!("\u{feff}{:#}", tiny::config()).replace('\n', "\r\n");
    fs::write(tiny.folder().join("config.json"), text).unwrap();
    assert_eq!(reply(&tiny).await, reply(&Tiny::new()).await);
}

#[tokio::test]
async fn a_model_that_would_run_wrongly_is_refused() {
    for (key, value, message) in [
        ("model_type", json!("qwen2"), "model_type"),
        ("rope_scaling", json!({"factor": 8}), "rope_scaling"),
        ("attention_bias", json!(true), "attention_bias"),
        ("num_attention_heads", json!(0), "out of range"),
        ("num_key_value_heads", json!(3), "divide evenly"),
        ("vocab_size", json!(u64::MAX), "out of range"),
        ("max_position_embeddings", json!(1 << 30), "out of range"),
        ("intermediate_size", json!(64), "config.json says [64, 32]"),
        ("num_hidden_layers", json!(3), "no tensor model.layers.2"),
    ] {
        let (tiny, mut config) = (Tiny::new(), tiny::config());
        config[key] = value;
        fs::write(tiny.folder().join("config.json"), config.to_string()).unwrap();
        assert_fails(prepare(tiny.builder()).await, message);
    }
}

#[tokio::test]
async fn a_broken_file_is_named() {
    let other_template = tiny::tokenizer().to_string().replace("im_start", "user");
    for (name, bytes, message) in [
        ("config.json", &b"{"[..], "config.json"),
        ("tokenizer.json", b"", "tokenizer.json"),
        ("tokenizer.json", other_template.as_bytes(), "ChatML"),
        ("model.safetensors", b"", "not a safetensors file"),
        ("model.safetensors", b"version https://git-lfs.test/spec/v1", "git lfs pull"),
        ("model.safetensors", &tiny::weights(1)[..50_000], "cut short"),
    ] {
        let tiny = Tiny::new();
        fs::write(tiny.folder().join(name), bytes).unwrap();
        assert_fails(prepare(tiny.builder()).await, message);
    }
    let tiny = Tiny::new();
    assert_fails(prepare(tiny.builder().folder(tiny.folder().join("typo"))).await, "typo");
    fs::remove_file(tiny.folder().join("tokenizer.json")).unwrap();
    assert!(!tiny.model().is_downloaded());
    assert_fails(prepare(tiny.builder()).await, "a model folder holds");
}
