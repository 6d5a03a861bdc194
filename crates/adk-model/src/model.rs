//! A route as a model.

use adk_core::{
    Model, ModelError, ModelRequest, async_trait,
    model::{Admission, ModelStream},
};
use serde_json::Map;

use crate::{exchange, route::Route, wire::chat};

#[async_trait]
impl Model for Route {
    fn name(&self) -> &str {
        if self.0.wire.model.is_empty() { "default" } else { &self.0.wire.model }
    }

    fn provider(&self) -> Option<&str> {
        Some(self.0.provider)
    }

    fn accepts(&self, media_type: &str) -> bool {
        self.0.wire.protocol.accepts(&self.0.wire, media_type)
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        exchange::stream(self.clone(), request, Map::new())
    }

    async fn admission(&self) -> Result<Admission, ModelError> {
        self.current_admission().await
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError> {
        match self.resolved().await?.counter {
            Some(counter) => counter.count(self, request).await,
            None => Err(ModelError::Unsupported("counting tokens".into())),
        }
    }

    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize, ModelError> {
        let (request, constraint) = chat::choice(&self.0.wire, request, labels)?;
        let answer = exchange::respond(self.clone(), request, constraint).await?.message.text();
        labels.iter().position(|label| label.trim() == answer.trim()).ok_or_else(|| {
            let answer = self.0.transport.quote(&answer);
            ModelError::Protocol(format!(
                "the model answered {answer:?}, which is none of the labels {labels:?}; \
                 use single-token labels and a server that constrains its output"
            ))
        })
    }
}
