//! What each exchange checks of its request and its response.

mod cut;
mod tools;

use adk_core::{ModelError, ModelRequest, Part};
use reqwest::header::HeaderMap;

pub(crate) use self::{cut::warn_if_cut, tools::warn_of_many_tools};

/// Returns the count that the server acknowledged against `limit`.
pub(crate) fn acknowledged(headers: &HeaderMap, limit: u64) -> Result<u64, ModelError> {
    let number = |name: &str| {
        // LiteLLM passes its backend's headers on under a prefix.
        let value = headers.get(name).or_else(|| headers.get(format!("llm_provider-{name}")))?;
        value.to_str().ok()?.trim().parse::<u64>().ok()
    };
    let fault = match (number("x-llama-input-token-limit"), number("x-llama-input-tokens")) {
        (None, _) => "sent no X-LLAMA-Input-Token-Limit".into(),
        (Some(echo), _) if echo != limit => format!("echoed a limit of {echo}"),
        (_, None) => "sent no count in X-LLAMA-Input-Tokens".into(),
        (_, Some(tokens)) if tokens > limit => format!("admitted {tokens} tokens"),
        (_, Some(tokens)) => return Ok(tokens),
    };
    Err(ModelError::Admission(format!(
        "the model server did not acknowledge the input token limit of {limit}: it {fault}; \
         use a llama-server that reports supports_input_token_limit, or choose another admission"
    )))
}

pub(crate) fn has_images(request: &ModelRequest) -> bool {
    request.messages.iter().flat_map(|message| message.parts()).any(|part| match part {
        Part::Result(result) => !result.images.is_empty() || !result.files.is_empty(),
        part => matches!(part, Part::Image(_) | Part::File(_)),
    })
}
