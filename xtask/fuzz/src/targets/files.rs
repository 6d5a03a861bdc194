//! A file's path, its declared media type and its content, each after a line end.

use adk_core::{File, file::safe_name};
use adk_runner::Input;
use anyhow::{Context, Result};
use serde_json::json;

use crate::turn;

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let mut lines = input.splitn(3, |byte| *byte == b'\n');
    let [path, media_type, content] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let [path, media_type] = [path, media_type].map(String::from_utf8_lossy);
    let file = File::new(safe_name(&path, &media_type), content.to_vec());
    let file = file.context("a name that was made safe is refused")?.with_media_type(&media_type);
    turn::run(turn::agent(json!({})), Input::new("Look.").file(file)).await
}
