//! Text to tokens and back, in such a way that no text becomes a control token.

use std::{collections::HashMap, path::Path};

use adk_core::ModelError;
use tokenizers::{DecoderWrapper, Tokenizer};

use crate::{
    Result,
    disk::{self, cannot},
};

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    pieces: Vec<Piece>,
    pub(super) turn_start: u32,
    pub(super) turn_end: u32,
}

/// What a token stands for.
pub(super) enum Piece {
    /// Bytes, which need not be whole characters.
    Text(Vec<u8>),
    Control,
    /// The model has a row for it, and the tokenizer has no meaning.
    Unused,
}

impl Vocabulary {
    /// Reads a `tokenizer.json` for a model that scores `size` tokens.
    pub(crate) fn read(path: &Path, size: usize) -> Result<Self> {
        Self::parse(&disk::read_text(path)?, size).map_err(cannot("use", path))
    }

    fn parse(text: &str, size: usize) -> tokenizers::Result<Self> {
        let mut tokenizer: Tokenizer = text.parse()?;
        // This makes the name of a control token ordinary text.
        tokenizer.set_encode_special_tokens(true);
        // A fine-tuned model's file often keeps these from training.
        tokenizer.with_padding(None).with_truncation(None)?;
        if !matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
            return Err("the embedded model supports only byte-level tokenizers".into());
        }
        let (added, alphabet) = (tokenizer.get_added_tokens_decoder(), alphabet());
        let control = |name| {
            let id = tokenizer.token_to_id(name).filter(|&id| (id as usize) < size);
            id.filter(|id| added.get(id).is_some_and(|token| token.special)).ok_or_else(|| {
                format!("it has no control token {name}; the embedded model speaks only ChatML")
            })
        };
        let (turn_start, turn_end) = (control("<|im_start|>")?, control("<|im_end|>")?);
        let piece = |id| match added.get(&id) {
            Some(token) if token.special => Some(Piece::Control),
            Some(token) => Some(Piece::Text(token.content.clone().into())),
            None => {
                let spelling = tokenizer.id_to_token(id)?;
                let bytes = spelling.chars().map(|letter| alphabet.get(&letter).copied());
                bytes.collect::<Option<_>>().map(Piece::Text)
            }
        };
        let pieces = (0..size as u32).map(|id| piece(id).unwrap_or(Piece::Unused)).collect();
        Ok(Self { tokenizer, pieces, turn_start, turn_end })
    }

    pub(super) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let unfit = |why| ModelError::Config(format!("the model's tokenizer failed: {why}"));
        let encoding = self.tokenizer.encode_fast(text, false).map_err(|e| unfit(e.to_string()))?;
        match encoding.get_ids().iter().find(|&&id| !matches!(self.piece(id), Piece::Text(_))) {
            Some(id) => Err(unfit(format!("it made token {id}, which is not text, out of text"))),
            None => Ok(encoding.get_ids().to_vec()),
        }
    }

    pub(super) fn decode(&self, tokens: &[u32]) -> Vec<u8> {
        let mut text = Vec::new();
        for &token in tokens {
            if let Piece::Text(bytes) = self.piece(token) {
                text.extend(bytes);
            }
        }
        text
    }

    pub(super) fn piece(&self, token: u32) -> &Piece {
        self.pieces.get(token as usize).unwrap_or(&Piece::Unused)
    }
}

/// Maps the letters of a byte-level vocabulary to bytes. A visible Latin-1 character stands for
/// itself, and the other bytes take the code points from 256 on, in order.
fn alphabet() -> HashMap<char, u8> {
    let (visible, hidden): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..));
    visible.into_iter().map(|byte| (byte.into(), byte)).chain(('\u{100}'..).zip(hidden)).collect()
}
