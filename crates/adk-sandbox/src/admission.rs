//! The checks that a request passes before either executor spends anything on it.

use std::{collections::HashSet, time::Duration};

use adk_core::code::{CodeExecutor, ExecutionContext, ExecutionError, ExecutionRequest};

/// The longest wait that can be asked for, which also keeps sums of durations from overflowing.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
pub(crate) const MOST_FILES: usize = 256;
const MOST_ARGUMENTS: usize = 1000;
const MOST_ARGUMENT_BYTES: usize = 100_000;

pub(crate) fn check(
    executor: &impl CodeExecutor,
    request: &ExecutionRequest,
    context: &ExecutionContext,
) -> Result<(), ExecutionError> {
    if !executor.supports_language(&request.language) {
        let language = request.language.as_str().escape_debug().to_string();
        let problem = format!("this executor does not run `{language:.40}`");
        return Err(ExecutionError::Unsupported(problem));
    }
    executor.capabilities().check(request, context)?;
    request.sandbox.check_within(&executor.granted_policy())?;

    let invalid = |problem: String| Err(ExecutionError::Invalid(problem));
    if request.sandbox.timeout > LONGEST_WAIT {
        return invalid("the time limit must be at most 24 hours".into());
    }
    let argv = &request.argv;
    if argv.len() > MOST_ARGUMENTS
        || argv.iter().map(String::len).sum::<usize>() > MOST_ARGUMENT_BYTES
        || argv.iter().any(|argument| argument.contains('\0'))
    {
        return invalid(format!(
            "there may be {MOST_ARGUMENTS} arguments of {MOST_ARGUMENT_BYTES} bytes in all, \
             and none may contain NUL"
        ));
    }
    if context.files.len() > MOST_FILES {
        return invalid(format!("there may be at most {MOST_FILES} files"));
    }
    let mut names = HashSet::new();
    if let Some(file) = context.files.iter().find(|file| !names.insert(file.name())) {
        return invalid(format!("there are two files named {:?}", file.name()));
    }
    let mut folders = names.iter().flat_map(|n| n.match_indices('/').map(|(end, _)| &n[..end]));
    match folders.find(|folder| names.contains(folder)) {
        Some(name) => invalid(format!("{name:?} is both a file and a folder")),
        None => Ok(()),
    }
}
