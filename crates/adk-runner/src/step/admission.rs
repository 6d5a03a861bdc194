//! Holds a request to the model's input limit before it is sent.

use adk_core::{
    Model, ModelError, ModelRequest,
    model::{Counting, TokenCount},
};

/// Refuses a request that is over the model's limit. Returns its size, or nothing if the request
/// now carries the limit for the server to enforce.
pub(crate) async fn admit(
    model: &dyn Model,
    request: &mut ModelRequest,
) -> Result<Option<TokenCount>, ModelError> {
    let admission = model.admission().await?;
    let tokens = match admission.counting {
        Counting::Acknowledged => {
            let missing = || ModelError::Admission("acknowledged admission needs a limit".into());
            request.input_token_limit = Some(admission.limit.ok_or_else(missing)?);
            return Ok(None);
        }
        Counting::Counted => model.count_tokens(request).await?,
        _ => request.estimated_tokens(),
    };
    match admission.limit {
        Some(limit) if tokens > limit => {
            Err(ModelError::ContextOverflow { tokens: Some(tokens), limit: Some(limit) })
        }
        _ => Ok(Some(TokenCount::new(tokens, admission.counting))),
    }
}
