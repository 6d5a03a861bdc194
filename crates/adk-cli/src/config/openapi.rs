//! A table of `[openapi]`.

use std::{collections::BTreeMap, num::NonZeroU64};

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OpenApi {
    pub(crate) spec: String,
    pub(crate) base_url: String,
    pub(crate) token_env: Option<String>,
    pub(crate) username_env: Option<String>,
    pub(crate) password_env: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) header_env: BTreeMap<String, String>,
    pub(crate) result_headers: Vec<String>,
    pub(crate) read_only: Vec<String>,
    pub(crate) idempotent: Vec<String>,
    pub(crate) idempotency_header: Option<String>,
    pub(crate) approve: Vec<String>,
    pub(crate) approve_effects: bool,
    pub(crate) only: Option<Vec<String>>,
    pub(crate) except: Vec<String>,
    pub(crate) deferred: Option<bool>,
    pub(crate) timeout_ms: Option<NonZeroU64>,
}
