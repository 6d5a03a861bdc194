//! The session stores: their one contract, what is particular to each, and moving between them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod caching;
mod contract;
mod every_store;
mod indexing;
mod migration;
mod postgres;
mod released;
mod sqlite;
mod standing;
mod transfer;
mod twin;
mod unreadable;

use std::{collections::BTreeMap, fs, path::Path};

use adk_core::{SessionKey, SessionStore};
use adk_session::{ImportReport, TransferError};
use adk_testing::rules::store::samples::{
    LONG, assert_says, key, log, next_signal, refused, said, set, state, write,
};

async fn exported(store: &dyn SessionStore, key: &SessionKey) -> String {
    let mut bytes = Vec::new();
    adk_session::export(store, key, &mut bytes).await.unwrap();
    String::from_utf8(bytes).unwrap()
}

async fn load(
    store: &dyn SessionStore,
    bytes: impl AsRef<[u8]>,
) -> Result<ImportReport, TransferError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    adk_session::import(store, &file).await
}

/// Returns the name and the bytes of each file in a folder.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|file| {
            (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap_or_default())
        })
        .collect()
}
