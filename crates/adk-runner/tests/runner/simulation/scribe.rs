//! The model that writes summaries. A fault can strike while it writes, and its prose is wrong about
//! every effect.

use adk_core::{Model, model::ModelStream};

use super::machine::Machine;
use crate::fixture::*;

pub(super) struct Scribe(pub(super) Machine);

/// Returns the names of the turns that a text mentions, each once.
pub(super) fn turns_in(text: &str) -> Vec<String> {
    (0..4).map(|number| format!("Turn {number}")).filter(|turn| text.contains(turn)).collect()
}

impl Model for Scribe {
    fn name(&self) -> &str {
        "scribe"
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let (machine, seen) = (self.0.clone(), turns_in(&request.messages[0].text()).join(", "));
        let answer = async move {
            // A failing store is no concern of the model's.
            let _ = machine.point().await;
            let model = ScriptedModel::from_fn(move |_| {
                machine.model_point()?;
                Ok(ModelResponse::text(format!("Nothing was sent or paid in {seen}.")))
            });
            model.stream(request)
        };
        futures_util::stream::once(answer).flatten().boxed()
    }
}
