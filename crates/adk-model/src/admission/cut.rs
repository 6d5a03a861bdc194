//! Notices a server that drops part of a prompt without saying so, as Ollama does.

use adk_core::{
    Message, ModelRequest, Part,
    model::{Counting, Usage},
};

use crate::Route;

/// The key under which a message remembers its floor. A route's own keys are hashes.
const FLOOR: u64 = u64::MAX - 1;
/// Below this, a prompt fits any context, and odd counts are the server's own business.
const SMALLEST_CUT_PROMPT: u64 = 256;

pub(crate) fn warn_if_cut(route: &Route, request: &ModelRequest, usage: Option<Usage>) {
    let counting = route.0.resolved.get().map(|resolved| resolved.admission.counting);
    let read = usage.map_or(0, |usage| usage.input_tokens);
    if read == 0 || counting.is_some_and(|counting| counting != Counting::Estimated) {
        return;
    }
    let sent = floor(&request.instruction) + request.messages.iter().map(message).sum::<u64>();
    if sent >= SMALLEST_CUT_PROMPT && read < sent - sent / 10 {
        tracing::warn!(
            "the model server seems to have cut the prompt: it read {read} tokens of at least \
             {sent}; give the model a larger context, or set an input token limit that fits it"
        );
    }
}

/// Reasoning is left out, because many templates drop it.
fn message(message: &Message) -> u64 {
    let bytes = message.encoded(FLOOR, |message| {
        let floors = message.parts().iter().map(|part| match part {
            Part::Text(text) => floor(text),
            Part::Call(call) => floor(call.replayed_arguments()),
            Part::Result(result) => floor(&result.text()),
            _ => 0,
        });
        floors.sum::<u64>().to_le_bytes().into()
    });
    bytes.try_into().map_or(0, u64::from_le_bytes)
}

/// The usual estimate errs high, so it would cry wolf. This errs low: a word is at least a token,
/// and so are twelve bytes without a space, unless they only repeat, as rules and padding do.
fn floor(text: &str) -> u64 {
    let words = text.split_ascii_whitespace().map(|word| {
        let changes = word.as_bytes().windows(2).filter(|pair| pair[0] != pair[1]).count();
        1 + changes as u64 / 12
    });
    words.sum()
}
