//! A model may take back its deltas and start again, as a fallback does.

use std::num::NonZeroUsize;

use adk_core::{
    Model,
    model::{Delta, ModelEvent, ModelStream},
};
use adk_runner::policy::{EarlySpeech, Leased, Speech};

use crate::fixture::*;

struct StartsAgain;

impl Model for StartsAgain {
    fn name(&self) -> &str {
        "first"
    }

    fn stream(&self, _: ModelRequest) -> ModelStream {
        let text = |text: &str| ModelEvent::Delta(Delta::Text(text.into()));
        let whole = "It is sunny. Go out. Now";
        let done = ModelEvent::Done(ModelResponse::text(whole));
        let events = [text("Rain. Stay"), ModelEvent::Retracted, text(whole), done];
        futures_util::stream::iter(events.map(Ok)).boxed()
    }
}

#[tokio::test]
async fn speech_starts_again_too_and_a_lease_lasts() {
    let heard = Notes::default();
    let sink = heard.clone();
    let speech = EarlySpeech::new(move |_, speech| match speech {
        Speech::Sentence(sentence) => sink.add(sentence),
        _ => sink.add("retract"),
    });

    turn(Agent::builder(Leased::new(StartsAgain, NonZeroUsize::MIN)).plugin(speech), "Weather?")
        .await;

    assert_eq!(heard.all(), ["Rain.", "retract", "It is sunny.", "Go out.", "Now"]);
}
