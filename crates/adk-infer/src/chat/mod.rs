//! From a request to a response, on the calling thread.

mod calls;
mod prompt;
mod reply;
mod sampler;
mod vocabulary;

use std::sync::Arc;

use adk_core::{
    ModelError, ModelRequest, ModelResponse,
    model::{Delta, Finish, Usage},
};
use tokio::sync::{Mutex, OwnedMutexGuard};

pub(crate) use self::vocabulary::Vocabulary;
use self::{reply::Reply, sampler::Sampler, vocabulary::Piece};
use crate::{
    Result,
    llama::{Llama, PromptCache},
    progress::Caller,
};

/// The part of the context that no request may take from its response.
const OUTPUT_RESERVE: usize = 512;

/// Returns the context that leaves a request `limit` tokens.
pub(crate) fn context_for(limit: u64) -> usize {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    limit.saturating_add(OUTPUT_RESERVE.min(limit / 3))
}
/// Without a limit, a model that repeats itself would go on for many minutes.
const DEFAULT_MAX_OUTPUT: u64 = 1024;
/// Tokenizing takes far more memory than the text, and this much fits no context anyway.
const MAX_PROMPT_BYTES: usize = 1 << 20;

/// A loaded model.
pub(crate) struct Chat {
    llama: Llama,
    vocabulary: Vocabulary,
    context: usize,
    cache: Arc<Mutex<PromptCache>>,
}

impl Chat {
    pub(crate) fn new(llama: Llama, vocabulary: Vocabulary, context: usize) -> Self {
        let cache = Arc::new(Mutex::new(llama.new_cache(context)));
        Self { llama, vocabulary, context, cache }
    }

    /// Waits for the earlier requests to finish.
    pub(crate) async fn cache(&self) -> OwnedMutexGuard<PromptCache> {
        self.cache.clone().lock_owned().await
    }

    pub(crate) fn input_limit(&self) -> usize {
        self.context - OUTPUT_RESERVE.min(self.context / 4)
    }

    /// Returns a request's tokens. This is the only place that makes control tokens.
    pub(crate) fn prompt(&self, request: &ModelRequest) -> Result<Vec<u32>> {
        let turns = prompt::turns(request)?;
        if turns.iter().map(String::len).sum::<usize>() > MAX_PROMPT_BYTES {
            return Err(self.overflow(None));
        }
        let (mut tokens, line_break) = (Vec::new(), self.vocabulary.encode("\n")?);
        for turn in turns {
            tokens.push(self.vocabulary.turn_start);
            tokens.extend(self.vocabulary.encode(&turn)?);
            tokens.push(self.vocabulary.turn_end);
            tokens.extend(&line_break);
        }
        tokens.push(self.vocabulary.turn_start);
        tokens.extend(self.vocabulary.encode("assistant\n")?);
        Ok(tokens)
    }

    pub(crate) fn respond(
        &self,
        request: &ModelRequest,
        cache: &mut PromptCache,
        caller: &Caller,
        emit: impl Fn(Delta),
    ) -> Result<ModelResponse> {
        if request.settings.response_schema.is_some() {
            return Err(ModelError::Unsupported("a response schema".into()));
        }
        let (mut sampler, mut reply) = (Sampler::new(&request.settings)?, Reply::new(request));
        let mut tokens = self.admit(request)?;
        let (input, cached) = (tokens.len(), cache.reusable(&tokens));
        let wanted = request.settings.max_output_tokens.unwrap_or(DEFAULT_MAX_OUTPUT);
        let end = input + wanted.min((self.context - input) as u64) as usize;

        let finish = loop {
            if reply.is_complete() {
                break Finish::Stop;
            } else if tokens.len() == end {
                break Finish::Length;
            }
            if let Some(output) =
                self.skip_ahead(&reply).filter(|output| input + output.len() <= end)
            {
                tokens.splice(input.., output);
            } else {
                let scores = self.llama.scores(&tokens, cache, caller)?;
                let token = sampler.pick(&scores, |token| match self.vocabulary.piece(token) {
                    Piece::Text(bytes) => reply.allows(bytes),
                    Piece::Control => reply.may_end(),
                    Piece::Unused => false,
                });
                let token = token.ok_or(ModelError::Unfinished)?;
                tokens.push(token);
                if matches!(self.vocabulary.piece(token), Piece::Control) {
                    break Finish::Stop;
                }
            }
            reply.update(self.vocabulary.decode(&tokens[input..])).into_iter().for_each(&emit);
        };

        let (rest, mut response) = reply.finish(finish);
        rest.into_iter().for_each(emit);
        let mut usage = Usage::new(input as u64, (tokens.len() - input) as u64);
        usage.cached_tokens = cached as u64;
        response.usage = Some(usage);
        Ok(response)
    }

    /// Returns the index of the label that the model scores highest as its first token.
    pub(crate) fn choose(
        &self,
        request: &ModelRequest,
        labels: &[String],
        cache: &mut PromptCache,
        caller: &Caller,
    ) -> Result<usize> {
        let token = |label: &String| match self.vocabulary.encode(label)?[..] {
            [token] => Ok(token as usize),
            _ => Err(ModelError::Config(format!("the label {label:?} is not a single token"))),
        };
        let labels = labels.iter().map(token).collect::<Result<Vec<_>>>()?;
        let scores = self.llama.scores(&self.admit(request)?, cache, caller)?;
        let best =
            (0..labels.len()).min_by(|&a, &b| scores[labels[b]].total_cmp(&scores[labels[a]]));
        best.ok_or_else(|| ModelError::Config("there are no labels to choose from".into()))
    }

    /// Returns the reply's tokens with the text that the grammar dictates, which is faster to read
    /// than to write. The last token is left to the model, since it may join with what follows.
    fn skip_ahead(&self, reply: &Reply) -> Option<Vec<u32>> {
        let text = reply.foregone()?;
        let mut tokens = self.vocabulary.encode(&text).ok()?;
        tokens.pop();
        let bytes = self.vocabulary.decode(&tokens);
        (bytes.len() > reply.len() && text.as_bytes().starts_with(&bytes)).then_some(tokens)
    }

    fn admit(&self, request: &ModelRequest) -> Result<Vec<u32>> {
        let tokens = self.prompt(request)?;
        if tokens.len() > self.input_limit() {
            return Err(self.overflow(Some(tokens.len() as u64)));
        }
        Ok(tokens)
    }

    fn overflow(&self, tokens: Option<u64>) -> ModelError {
        ModelError::ContextOverflow { tokens, limit: Some(self.input_limit() as u64) }
    }
}
