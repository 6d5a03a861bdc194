//! Builds the toolset of an OpenAPI file.

use std::time::Duration;

use adk_openapi::{OpenApiErrorKind, OpenApiToolset};

use super::{Setup, secret};
use crate::{config::openapi::OpenApi, failure::Failure};

impl Setup {
    pub(crate) async fn openapi(
        &self,
        name: &str,
        config: &OpenApi,
    ) -> Result<OpenApiToolset, Failure> {
        let wrong = |why: &str| Failure::usage(format!("[openapi.{name}] {why}"));
        let secret = |key: &str, variable| secret(&format!("openapi.{name}.{key}"), variable);
        let mut api = match config.spec.as_str() {
            "" => return Err(wrong("needs `spec`, the path or the URL of its OpenAPI file")),
            url if url.contains("://") => OpenApiToolset::url(name, url),
            path => OpenApiToolset::file(name, self.path(path)),
        };
        api = api
            .base_url(&config.base_url)
            .result_headers(&config.result_headers)
            .read_only(&config.read_only)
            .idempotent(&config.idempotent)
            .needs_approval(&config.approve)
            .except(&config.except);

        if let Some(variable) = &config.token_env {
            api = api.token(secret("token_env", variable)?);
        }
        if let Some(variable) = &config.username_env {
            let password = config.password_env.as_deref().map(|it| secret("password_env", it));
            let password = password.transpose()?.unwrap_or_default();
            api = api.basic(secret("username_env", variable)?, password);
        } else if config.password_env.is_some() {
            return Err(wrong("has `password_env`, and so needs `username_env`"));
        }
        for (header, value) in &config.headers {
            api = api.header(header, value);
        }
        for (header, variable) in &config.header_env {
            api = api.secret_header(header, secret("header_env", variable)?);
        }

        if let Some(header) = &config.idempotency_header {
            api = api.idempotency_header(header);
        }
        if config.approve_effects {
            api = api.effects_need_approval();
        }
        if let Some(only) = &config.only {
            api = api.only(only);
        }
        if let Some(deferred) = config.deferred {
            api = api.deferred(deferred);
        }
        if let Some(ms) = config.timeout_ms {
            api = api.timeout(Duration::from_millis(ms.get()));
        }
        api.load().await.map_err(|error| match error.kind() {
            OpenApiErrorKind::Configuration => Failure::usage(error),
            _ => Failure::failed(error),
        })
    }
}
