//! Makes what code did to its working folder a change to the session's files.

use std::mem::take;

use adk_core::{code::ExecutionResult, file::Files};

/// Stages the changes that an executor returned, or undoes all of them if the code was cut short.
pub(crate) async fn settle(files: &Files, result: &mut ExecutionResult) {
    let (made, removed) = (take(&mut result.files), take(&mut result.removed));
    if result.status.is_cut_short() {
        if !(made.is_empty() && removed.is_empty() && files.changes().is_empty()) {
            result.notes.push("Its changes to the working folder were undone.".into());
        }
        return files.discard();
    }
    // A new file may take the place of a folder that was emptied.
    for name in removed {
        if let Err(error) = files.remove(&name).await {
            result.notes.push(format!("{name:?} was not removed: {error}."));
        }
    }
    for file in made {
        let name = file.name().to_owned();
        if let Err(error) = files.write(&name, file.into_content()).await {
            result.notes.push(format!("{name:?} was not kept: {error}."));
        }
    }
}
