//! Bare reqwest, which sends requests of given sizes and drains the responses. The job's file has
//! the sizes.

use anyhow::{Context, Error, Result, ensure};
use bytes::Bytes;
use workload::chat::{CALL_DELTAS, Job, REPLY_DELTAS};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let sizes = std::fs::read(job.file.as_ref().context("give a file of sizes")?)?;
    let sizes: Vec<usize> = serde_json::from_slice(&sizes)?;
    let spaces = Bytes::from(vec![b' '; *sizes.iter().max().context("there are no sizes")?]);
    let url = reqwest::Url::parse(&format!("{}/chat/completions", job.url))?;
    let client = adk_http::client_for(&url).map_err(Error::msg)?.build()?;
    job.time(async |turn| {
        for (size, deltas) in sizes[2 * turn..].iter().zip([CALL_DELTAS, REPLY_DELTAS]) {
            let request = client.post(url.clone()).header("content-type", "application/json");
            let mut response = request.body(spaces.slice(..size)).send().await?;
            let mut chunks = 0;
            while response.chunk().await?.is_some() {
                chunks += 1;
            }
            ensure!(chunks > deltas, "turn {turn} had a response of {chunks} chunks");
        }
        Ok(())
    })
    .await
}
