//! A call's arguments on the first line, and then an OpenAPI file.

use std::sync::{Arc, OnceLock};

use adk_openapi::OpenApiToolset;
use anyhow::{Result, ensure};
use axum::{Router, http::Uri};

use crate::{server::serve, turn};

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let (arguments, file) = turn::split_arguments(input);
    let stray = Arc::new(OnceLock::new());
    let seen = stray.clone();
    let respond = async move |uri: Uri| {
        let mut segments = uri.path().split('/').skip(1);
        if segments.next() != Some("base") || segments.any(|segment| segment == "..") {
            seen.get_or_init(|| uri.clone());
        }
        "{}"
    };
    let url = serve(Router::new().fallback(respond)).await?;
    let service = OpenApiToolset::text("service", String::from_utf8_lossy(file));
    let Ok(service) = service.base_url(url + "/base").token("key").load().await else {
        return Ok(());
    };
    turn::run(turn::agent(arguments).toolset(service), "Act.").await?;
    ensure!(stray.get().is_none(), "a request left the base URL: {:?}", stray.get());
    Ok(())
}
