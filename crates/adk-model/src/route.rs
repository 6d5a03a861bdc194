//! One model on one server.

use std::{
    fmt,
    sync::{Arc, Mutex, Once},
};

use adk_core::{
    Model, ModelError, ModelRequest,
    model::{Admission, Counting},
};
use adk_internal::lock;
use tokio::sync::OnceCell;

use crate::{
    http::Transport,
    prices::Prices,
    wire::{Concessions, Counter, Wire},
};

/// A smaller number in an error's words is something else.
const SMALLEST_CONTEXT: u64 = 256;

/// One model on one server. A clone shares its connections and what it learned of the server.
///
/// Traces name the provider of its preset or host, such as `anthropic`, `gcp.gemini` or
/// `azure.ai.openai`. A LiteLLM route is `litellm`, and any other server that speaks OpenAI's
/// protocols is `openai`. A fallback has the provider of its first model.
///
/// # Requests
///
/// | Setting | `local`, `litellm` | `responses` | `anthropic` | `gemini` |
/// |---|---|---|---|---|
/// | Output limit | `max_tokens`; `max_completion_tokens` for OpenAI | `max_output_tokens` | `max_tokens`; by default 8,192 and room to think | `maxOutputTokens` |
/// | Reasoning effort | `reasoning_effort`, and for a template in `chat_template_kwargs` | `reasoning.effort` | Adaptive thinking; a budget up to Claude 4.5 | A level; a budget up to Gemini 2.5 |
/// | Pictures in a result | A user message after the results | In the result | In the result | In the result; after it up to Gemini 2.5 |
/// | Seed, stop texts | Both | Neither | Stop texts | Both |
/// | Choosing a label | On llama-server and vLLM | No | No | No |
///
/// For Anthropic and Gemini, an effort that is a number is a budget in tokens. For Anthropic:
///
/// - `minimal` is `low`. `none` turns thinking off, or as low as the model allows.
/// - A budget is kept below the output limit. From Claude 4.7 on, it becomes the nearest effort.
/// - A model that is asked to think gets no temperature. One that can be forced to call a tool is
///   not asked to think in such a step.
/// - The prompt cache is marked after the instruction and after the last message.
///
/// llama-server fails a whole request over a schema that it cannot turn into a grammar. So servers
/// other than well-known hosted ones are not shown length bounds above 256, numeric bounds beyond
/// 10¹⁸, references outside `#/`, or patterns that are unanchored or use escapes. Hosted providers
/// get a top-level `oneOf`, `anyOf` or `allOf` as one object. Calls are still checked against the
/// original schema.
///
/// Where llama-server can only count a rendered template, a request with pictures is counted by
/// asking for one token. The server caches that prompt for the real request.
///
/// An image that is not a picture, such as a PDF, is refused in an input, and replaced by a notice
/// in a tool's result. A PNG, JPEG or GIF with the wrong media type gets the right one.
///
/// # Replies
///
/// A route streams deltas and then one response. Dropping the stream closes the connection, which
/// frees the server's slot.
///
/// - A stream that ends without a known finish reason is an error, even if its calls look whole.
/// - A reply that was cut by the output limit, refused or filtered says so, and has no calls.
/// - In Responses, llama-server calls every reply complete. One that used all of
///   `max_output_tokens` is taken as cut, but one that ran into the end of the context goes
///   unnoticed.
/// - Reasoning is kept apart from the answer. In chat completions, that includes a `<think>` block
///   at the start of the text.
/// - A whole JSON reply in place of a stream is read, and so is a gzipped one, with the default
///   `gzip` feature.
/// - Bytes that are not UTF-8 become U+FFFD.
/// - A call that the server could not read, such as Gemini's `MALFORMED_FUNCTION_CALL` or Groq's
///   `tool_use_failed`, has estimated tokens and no cost.
/// - Signatures and encrypted reasoning are stored with the message. They go back only on the same
///   route to the same host, so a session can move between routes.
/// - Recent Claude models refuse their thinking once anything before it has changed. So it is left
///   out for finished turns, and for the steps before a move of the window or a change of the
///   tools.
///
/// # Refusals
///
/// When a request is refused, the route tries other ways to word it, and remembers the one that
/// works. It can stop forcing a call, make roles alternate by adding a short line, send or leave
/// out past reasoning, and leave out or rename fields that it added itself. If the server takes no
/// temperature, no budget for thinking, or no `none`, the route gives up that setting, with a
/// warning if it took a refusal to find that out. It keeps any input limit that a refusal names,
/// including Groq's on the tokens of one minute when a single request is over that.
///
/// The runner then tries leaving out content after a 400, 413, 415, 422 or 451, a moderator's 403,
/// an error that names a picture, reasoning or the template, or a 500 in the very words that failed
/// the turn before. It also leaves out unanswered turns after a reply that is filtered or refused,
/// and after an input that was too large to fit. If the server gave no reason, the whole request is
/// first sent once more, in case the fault was passing. The reply of such a step is not streamed.
#[derive(Clone)]
pub struct Route(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) wire: Wire,
    pub(crate) provider: &'static str,
    pub(crate) transport: Transport,
    pub(crate) policy: Policy,
    pub(crate) prices: Option<Prices>,
    pub(crate) resolved: OnceCell<Resolved>,
    /// The context that the server has revealed since it was surveyed.
    pub(crate) revealed_context: Mutex<Option<u64>>,
    pub(crate) conceded: Mutex<Concessions>,
    pub(crate) warned_of_tools: Once,
}

/// What the user asked for. Whatever is unset is the server's to say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    pub(crate) counting: Option<Counting>,
    pub(crate) limit: Option<u64>,
    pub(crate) reserve: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Resolved {
    pub(crate) admission: Admission,
    pub(crate) counter: Option<Counter>,
}

impl Route {
    pub(crate) fn new(
        wire: Wire,
        provider: &'static str,
        transport: Transport,
        policy: Policy,
        prices: Option<Prices>,
    ) -> Self {
        let conceded = Mutex::new(wire.known_concessions());
        let (resolved, revealed_context) = Default::default();
        Self(Arc::new(Parts {
            wire,
            provider,
            transport,
            policy,
            prices,
            resolved,
            revealed_context,
            conceded,
            warned_of_tools: Once::new(),
        }))
    }

    /// Remembers the context that an overflow reveals, so that later requests are held to it.
    pub(crate) fn learn_context(&self, request: &ModelRequest, error: &ModelError) {
        if let ModelError::ContextOverflow { limit: Some(limit), .. } = *error
            && limit >= SMALLEST_CONTEXT
            && request.input_token_limit != Some(limit)
        {
            *lock(&self.0.revealed_context) = Some(limit);
        }
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("protocol", &self.0.wire.protocol.name())
            .field("base_url", &self.0.transport.endpoint.to_string())
            .field("model", &self.name())
            .finish_non_exhaustive()
    }
}
