//! Holds a request to a model's input limit.

use super::{Counting, Model, ModelError, ModelRequest, ModelResponse, TokenCount};

/// The proof that a request may be sent, which [`admit`] gives.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(Basis);

#[derive(Clone, Copy, Debug)]
enum Basis {
    /// The request has this size, which is within the limit.
    Measured(TokenCount),
    /// The request carries this limit, for the server to enforce.
    Limited(u64),
}

/// Refuses a request that is over the model's limit, or gives it the limit to carry.
///
/// The runner does this before each step. So must a model that sends the request on to one of
/// several others, and a plugin that makes a request of its own.
pub async fn admit(model: &dyn Model, request: &mut ModelRequest) -> Result<Ticket, ModelError> {
    let admission = model.admission().await?;
    let tokens = match admission.counting {
        Counting::Acknowledged => {
            let missing = || ModelError::Admission("acknowledged admission needs a limit".into());
            let limit = admission.limit.ok_or_else(missing)?;
            request.input_token_limit = Some(limit);
            return Ok(Ticket(Basis::Limited(limit)));
        }
        Counting::Counted => model.count_tokens(request).await?,
        Counting::Estimated => request.estimated_tokens(),
    };
    match admission.limit {
        Some(limit) if tokens > limit => {
            Err(ModelError::ContextOverflow { tokens: Some(tokens), limit: Some(limit) })
        }
        _ => Ok(Ticket(Basis::Measured(TokenCount::new(tokens, admission.counting)))),
    }
}

impl Ticket {
    /// Returns the request's size, unless only the server's response will tell.
    pub fn tokens(self) -> Option<u64> {
        match self.0 {
            Basis::Measured(count) => Some(count.tokens),
            Basis::Limited(_) => None,
        }
    }

    /// Returns the size at which the request for `response` was admitted. It fails if the server
    /// had to acknowledge a limit, and did not.
    pub fn confirm(self, response: &ModelResponse) -> Result<TokenCount, ModelError> {
        match (self.0, response.acknowledged_tokens) {
            (Basis::Measured(count), _) => Ok(response.admitted.unwrap_or(count)),
            (Basis::Limited(limit), Some(tokens)) if tokens <= limit => {
                Ok(TokenCount::new(tokens, Counting::Acknowledged))
            }
            (Basis::Limited(_), _) => Err(ModelError::Admission(
                "the server did not acknowledge the input token limit".into(),
            )),
        }
    }
}
