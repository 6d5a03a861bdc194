//! Commits the files that a call made, together with its receipt.

use std::collections::BTreeMap;

use adk_core::{
    File, Image, StoreError, ToolOutput, ToolResult,
    file::{FileChanges, Files},
};
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    log::{Log, View, add_preview},
    text::annotate,
};

/// Puts the files that a call has staged before those of its output, and returns the names of those
/// that it has removed.
pub(super) fn take_staged(staged: Option<&Files>, output: &mut ToolOutput) -> Vec<String> {
    let (returned, mut removed) = (std::mem::take(&mut output.files), Vec::new());
    for (name, file) in staged.map(Files::changes).unwrap_or_default() {
        match file {
            Some(file) => output.files.push(file),
            None => removed.push(name),
        }
    }
    output.files.extend(returned);
    removed
}

/// Stores the bytes of a result's files. The effect has happened by now, so a file that cannot be
/// kept is left out with a notice.
pub(super) async fn store(log: &Log, result: &mut ToolResult, removed: &[String]) {
    let mut failures = Vec::new();
    let mut kept = BTreeMap::new();
    for mut file in std::mem::take(&mut result.files) {
        add_preview(&mut file);
        let picture = result.images.iter().position(|image| is_same(image, &file));
        match store_one(log, &mut file, removed).await {
            Ok(()) => {
                if let Some(index) = picture {
                    result.images.remove(index);
                }
                kept.insert(file.name().to_owned(), file);
            }
            Err(error) => failures.push(format!("{file} was not saved: {error}")),
        }
    }
    result.files = kept.into_values().collect();
    if let Some(first) = failures.first() {
        tracing::warn!("{first}");
        annotate(&mut result.content, "files_not_saved", failures);
    }
}

async fn store_one(log: &Log, file: &mut File, removed: &[String]) -> Result<(), StoreError> {
    let place = log.with_files(|files| files.check([&*file])).await?;
    // The call's own view has checked a file that takes the place of one which it removed.
    if removed.is_empty() || file.content().is_some() {
        place?;
    }
    log.store_content(file).await
}

/// Tells whether a tool gave this file as a picture too, which the log then need not hold.
pub(super) fn is_same(image: &Image, file: &File) -> bool {
    file.content().is_some_and(|content| {
        image.base64.len() / 4 == content.len().div_ceil(3)
            && image.base64 == STANDARD.encode(content)
    })
}

/// Gives the result's files their versions, and returns the changes for the log.
pub(super) fn commit(log: &Log, result: &mut ToolResult, removed: Vec<String>) -> FileChanges {
    // A file that has a version was committed before, and is only passed on.
    let mut new: Vec<_> = result.files.iter_mut().filter(|file| file.version.is_none()).collect();
    let saved = new.iter().map(|file| (file.name().to_owned(), Some(File::clone(file))));
    let changes = log.version_files(removed.into_iter().map(|name| (name, None)).chain(saved));
    for (file, saved) in new.iter_mut().zip(&changes.saved) {
        file.version = saved.version;
    }
    changes
}

/// Adds the files that were saved inside a call, since the model sees no result but the call's own.
pub(super) fn add_inner(view: &View, result: &mut ToolResult, removed: &[String]) {
    let inner = view.ledger.under(Some(&result.call)).filter_map(|call| call.receipt());
    let mut files: Vec<&File> = inner.flat_map(|receipt| &receipt.result.files).collect();
    if files.is_empty() {
        return;
    }
    files.retain(|file| !removed.iter().any(|name| name == file.name()));
    files.extend(&result.files);
    files.sort_by_key(|file| file.version);
    let latest: BTreeMap<_, _> = files.into_iter().map(|file| (file.name(), file)).collect();
    result.files = latest.into_values().cloned().collect();
}
