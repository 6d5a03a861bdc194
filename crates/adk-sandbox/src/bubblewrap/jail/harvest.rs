//! Takes the files that code made or changed, and names those that it removed. No process of the
//! sandbox is left by then, so nothing can be swapped for a link between the look and the read.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use adk_core::code::{CodeFile, ExecutionResult};

use super::{Job, WORK, usage::path_of, watch::MOST_ENTRIES};

const MOST_NOTES: usize = 8;
const DEEPEST: usize = 32;

pub(super) fn collect(
    scratch: &File,
    job: &Job<'_>,
    (most_files, limit): (usize, u64),
    result: &mut ExecutionResult,
) {
    let root = path_of(scratch).join("work");
    let (mut room, mut left_out) = (limit, Vec::new());
    let present = list(&root, &mut left_out);
    for name in job.files.iter().filter_map(|(path, _)| path.strip_prefix(WORK)?.strip_prefix('/'))
    {
        let path = Path::new(name);
        let is_unseen = left_out.iter().any(|(unseen, _)| path.starts_with(unseen));
        if !is_unseen && !present.iter().any(|(other, _)| other == path) {
            result.removed.push(name.into());
        }
    }
    for (name, size) in present {
        let (path, inside) = (root.join(&name), Path::new(WORK).join(&name));
        let given = job.files.iter().find(|(given, _)| Path::new(given) == inside);
        if given.is_some_and(|(_, content)| {
            content.len() as u64 == size && fs::read(&path).is_ok_and(|now| now == *content)
        }) {
            continue;
        }
        let file = if result.files.len() == most_files {
            Err(format!("at most {most_files} files come back"))
        } else if size > room {
            Err(format!("it has {size} bytes, and at most {limit} come back in all"))
        } else {
            read(&path, &name)
        };
        match file {
            Ok(file) => {
                room -= size;
                result.files.push(file);
            }
            Err(reason) => left_out.push((name, reason)),
        }
    }

    for (name, reason) in left_out.iter().take(MOST_NOTES) {
        let name: String = name.to_string_lossy().chars().take(100).collect();
        result.notes.push(format!("{name:?} was not returned: {reason}."));
    }
    if left_out.len() > MOST_NOTES {
        result.notes.push(format!("{} more were not returned.", left_out.len() - MOST_NOTES));
    }
}

fn read(path: &Path, name: &Path) -> Result<CodeFile, String> {
    let name = name.to_str().ok_or("its name is not UTF-8")?;
    let content = fs::read(path).map_err(|error| error.to_string())?;
    CodeFile::new(name, content).map_err(|error| error.to_string())
}

/// Returns the ordinary files under `root` with their sizes, in order. It follows no link.
fn list(root: &Path, left_out: &mut Vec<(PathBuf, String)>) -> Vec<(PathBuf, u64)> {
    let (mut files, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    let mut budget = 2 * MOST_ENTRIES as usize;
    while let Some(name) = pending.pop() {
        // Joining an empty name would add a slash, through which a link is followed.
        let path: PathBuf = root.components().chain(name.components()).collect();
        let reason = match path.symlink_metadata() {
            Ok(kind) if kind.is_file() && path != root => {
                files.push((name, kind.len()));
                continue;
            }
            Ok(kind) if !kind.is_dir() => "it is not an ordinary file".into(),
            Ok(_) if name.components().count() > DEEPEST => "it is nested too deeply".into(),
            Ok(_) => match fs::read_dir(&path) {
                Ok(entries) => {
                    let entries: Vec<_> = entries.flatten().take(budget).collect();
                    budget -= entries.len();
                    pending.extend(entries.iter().map(|entry| name.join(entry.file_name())));
                    continue;
                }
                Err(error) => error.to_string(),
            },
            Err(error) => error.to_string(),
        };
        left_out.push((name, reason));
    }
    files.sort();
    files
}
