//! Measures how fast the embedded model reads and writes.
//!
//! `cargo run --release -p adk-infer --example speed -- [QUANTISATION] [REPOSITORY]`

use std::time::Instant;

use adk_core::{Message, Model, ModelError, ModelRequest, model::Usage};
use adk_infer::{DEFAULT_REPOSITORY, EmbeddedModel, Quantisation};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), ModelError> {
    let mut arguments = std::env::args().skip(1);
    let quantisation = arguments.next().map_or(Ok(Quantisation::default()), |text| text.parse())?;
    let repository = arguments.next().unwrap_or(DEFAULT_REPOSITORY.into());
    let model =
        EmbeddedModel::builder().repository(repository).quantisation(quantisation).build()?;
    let start = Instant::now();
    model.prepare().await?;
    println!("ready in {:.1?}", start.elapsed());

    let story = "The keeper climbed the stairs, lit the lamp and watched the sea. ".repeat(16);
    let request = ModelRequest::new([Message::user(story + "Continue this story at length.")]);
    let (usage, seconds) = timed(&model, request.clone(), 1).await?;
    println!("reads {:.1} tokens/s", usage.input_tokens as f64 / seconds);
    // The prompt is in the cache now, so this times the writing alone.
    let (usage, seconds) = timed(&model, request, 48).await?;
    println!("writes {:.1} tokens/s", usage.output_tokens as f64 / seconds);
    Ok(())
}

async fn timed(
    model: &EmbeddedModel,
    mut request: ModelRequest,
    output_tokens: u64,
) -> Result<(Usage, f64), ModelError> {
    request.settings.max_output_tokens = Some(output_tokens);
    let start = Instant::now();
    let usage = model.respond(request).await?.usage.unwrap_or_default();
    Ok((usage, start.elapsed().as_secs_f64()))
}
