//! The targets. Each has a folder of its name in `seeds`.

mod address;
mod calls;
mod commands;
mod config;
mod files;
mod import;
mod markdown;
mod mcp;
mod messages;
mod openapi;
mod python;
mod skills;
mod streams;
mod worker;

use anyhow::{Result, bail};

/// Fails if the input shows a fault. A refusal of the input is no fault.
pub(crate) async fn check(target: &str, input: &[u8]) -> Result<()> {
    match target {
        "address" => address::check(input),
        "calls" => calls::check(input).await,
        "commands" => commands::check(input).await,
        "config" => config::check(input),
        "files" => files::check(input).await,
        "import" => import::check(input).await,
        "markdown" => markdown::check(input),
        "mcp" => mcp::check(input).await,
        "messages" => messages::check(input),
        "openapi" => openapi::check(input).await,
        "python" => python::check(input),
        "skills" => skills::check(input).await,
        "streams" => streams::check(input).await,
        "worker" => worker::check(input).await,
        _ => bail!("there is no target {target:?}"),
    }
}
