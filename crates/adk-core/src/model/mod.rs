//! The seam between the loop and a language model.

mod admit;
mod error;
pub(crate) mod estimate;
mod request;
mod response;
mod scripted;
mod usage;

use async_trait::async_trait;
use futures_util::{StreamExt, stream::BoxStream};

pub use self::{
    admit::{Ticket, admit},
    error::{ModelError, Refused},
    request::{ModelRequest, Priority, Settings, ToolChoice},
    response::{Admission, Counting, Delta, Finish, ModelEvent, ModelResponse, TokenCount},
    scripted::ScriptedModel,
    usage::{Cost, Usage},
};
use crate::pointers::for_pointers;

/// The media types of the pictures that every provider accepts.
pub const IMAGE_TYPES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Deltas, and then exactly one [`ModelEvent::Done`] or one error.
pub type ModelStream = BoxStream<'static, Result<ModelEvent, ModelError>>;

/// A language model. Retries and leases are wrappers that implement this trait too.
#[async_trait]
pub trait Model: Send + Sync {
    /// Returns the model's name, for metrics.
    fn name(&self) -> &str;

    /// Returns who serves the model, as OpenTelemetry's `gen_ai.provider.name` spells it.
    fn provider(&self) -> Option<&str> {
        None
    }

    /// Starts one response. Dropping the stream stops the inference and closes its connection.
    fn stream(&self, request: ModelRequest) -> ModelStream;

    /// Tells whether the model takes files of this media type as they are. Of any other file it is
    /// told the name, the type and the size. By default, it takes PNG, JPEG, GIF and WebP.
    fn accepts(&self, media_type: &str) -> bool {
        IMAGE_TYPES.contains(&media_type)
    }

    /// Says how large a request may be and how its size is known. The runner asks before every
    /// step, so a route that has to ask its server remembers the answer.
    async fn admission(&self) -> Result<Admission, ModelError> {
        Ok(Admission::new(Counting::Estimated, None))
    }

    /// Counts a request's input tokens exactly. A model that admits by [`Counting::Counted`] must
    /// provide this.
    async fn count_tokens(&self, _request: &ModelRequest) -> Result<u64, ModelError> {
        Err(ModelError::Unsupported("counting tokens".into()))
    }

    /// Answers the request with exactly one of `labels`, each a single token, and returns its
    /// index.
    async fn choose(&self, _request: ModelRequest, _labels: &[&str]) -> Result<usize, ModelError> {
        Err(ModelError::Unsupported("choosing a label".into()))
    }

    /// Collects the stream into its final response.
    async fn respond(&self, request: ModelRequest) -> Result<ModelResponse, ModelError> {
        let mut stream = self.stream(request);
        while let Some(event) = stream.next().await {
            if let ModelEvent::Done(response) = event? {
                return Ok(response);
            }
        }
        Err(ModelError::Unfinished)
    }
}

for_pointers! { impl<M> Model:
    fn name(&self) -> &str;
    fn provider(&self) -> Option<&str>;
    fn stream(&self, request: ModelRequest) -> ModelStream;
    fn accepts(&self, media_type: &str) -> bool;
    async fn admission(&self) -> Result<Admission, ModelError>;
    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError>;
    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize, ModelError>;
    async fn respond(&self, request: ModelRequest) -> Result<ModelResponse, ModelError>;
}
