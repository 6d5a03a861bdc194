//! A sandbox service: bubblewrap behind the remote protocol.
//!
//! ```text
//! ADK_SANDBOX_TOKEN=… cargo run -p adk-sandbox --example service -- 127.0.0.1:8700 python shell
//! ```
//!
//! It speaks plain HTTP. To serve other machines, put a proxy that adds TLS in front of it.

mod routes;

use std::{env, error::Error};

use adk_sandbox::{BubblewrapExecutor, RemoteService};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (address, languages) = arguments.split_first().ok_or("usage: service ADDRESS LANGUAGE…")?;
    let token = env::var("ADK_SANDBOX_TOKEN").map_err(|_| "ADK_SANDBOX_TOKEN is not set")?;

    let sandbox = BubblewrapExecutor::builder().languages(languages.iter().map(String::as_str));
    // In Base64, this much fits in the reply that a client reads by default.
    let service = RemoteService::new(sandbox.max_returned_bytes(20 << 20).build()?, &token)?;
    let listener = TcpListener::bind(address).await?;
    println!("http://{}/v1/execute", listener.local_addr()?);
    Ok(axum::serve(listener, routes::router(service)).await?)
}
