//! Chooses which of the session's files go into a working folder.

use std::path::Path;

use adk_core::{
    File, StoreError,
    code::{CodeFile, ExecutionContext, ExecutionError},
};

use crate::admission::MOST_FILES;

const MOST_NAMES_TOLD: usize = 10;

/// The files that fit, and a note about the others.
pub(crate) struct Choice {
    pub(crate) files: Vec<File>,
    pub(crate) note: Option<String>,
}

/// Prefers the files that `code` names, and then the small ones.
pub(crate) fn choose(mut all: Vec<File>, code: &str, most_files: usize, most_bytes: u64) -> Choice {
    if all.len() > most_files || all.iter().map(File::size).sum::<u64>() > most_bytes {
        all.sort_by_cached_key(|file| (!code.contains(file.name()), file.size()));
    }
    let (mut files, mut left_out, mut room) = (Vec::new(), Vec::new(), most_bytes);
    for file in all {
        if files.len() < most_files && file.size() <= room {
            room -= file.size();
            files.push(file);
        } else {
            left_out.push(format!("{:?}", file.name()));
        }
    }
    let note = (!left_out.is_empty()).then(|| {
        let more = if left_out.len() > MOST_NAMES_TOLD { " and others" } else { "" };
        left_out.truncate(MOST_NAMES_TOLD);
        format!(
            "The working folder takes {most_files} of the session's files and {most_bytes} bytes, \
             so it lacks {}{more}.",
            left_out.join(", ")
        )
    });
    Choice { files, note }
}

/// Adds the session's files to a request's own, which hide those that they clash with.
pub(crate) async fn add_session_files(
    context: &mut ExecutionContext,
    code: &str,
    most_bytes: u64,
) -> Result<Option<String>, ExecutionError> {
    let Some(session) = &context.session_files else { return Ok(None) };
    let clash = |a: &str, b: &str| Path::new(a).starts_with(b) || Path::new(b).starts_with(a);
    let mut all = session.list().await.map_err(unreadable)?;
    all.retain(|file| !context.files.iter().any(|own| clash(own.name(), file.name())));
    let choice = choose(all, code, MOST_FILES.saturating_sub(context.files.len()), most_bytes);
    let mut notes = Vec::from_iter(choice.note);
    for file in choice.files {
        match session.read_blob(file.blob()).await {
            Ok(content) => context.files.push(CodeFile::new(file.name(), content)?),
            Err(StoreError::Incompatible(why)) => notes.push(damaged(file.name(), &why)),
            Err(error) => return Err(unreadable(error)),
        }
    }
    Ok((!notes.is_empty()).then(|| notes.join(" ")))
}

pub(crate) fn damaged(name: &str, why: &str) -> String {
    format!("{name:?} is not in the working folder: {why}.")
}

pub(crate) fn unreadable(error: StoreError) -> ExecutionError {
    ExecutionError::Unavailable(format!("the session could not be read: {error}"))
}
