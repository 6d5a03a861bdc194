//! Notices a server that drops part of a prompt without saying so, as Ollama does.

use adk_core::{
    Message, ModelRequest,
    model::{Counting, Usage},
};
use adk_internal::fewest_tokens;

use crate::route::Route;

/// Below this, a prompt fits any context, and odd counts are the server's own business.
const SMALLEST_CUT_PROMPT: u64 = 256;

pub(crate) fn warn_if_cut(route: &Route, request: &ModelRequest, usage: Option<Usage>) {
    let counting = route.0.resolved.get().map(|resolved| resolved.admission.counting);
    let read = usage.map_or(0, |usage| usage.input_tokens);
    if read == 0 || counting.is_some_and(|counting| counting != Counting::Estimated) {
        return;
    }
    // The usual estimate errs high, so it would cry wolf.
    let messages: u64 = request.messages.iter().map(Message::fewest_tokens).sum();
    let sent = fewest_tokens(&request.instruction) + messages;
    if sent >= SMALLEST_CUT_PROMPT && read < sent - sent / 10 {
        tracing::warn!(
            "the model server seems to have cut the prompt: it read {read} tokens of at least \
             {sent}; give the model a larger context, or set an input token limit that fits it"
        );
    }
}
