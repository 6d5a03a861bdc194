//! Finds the skills under a path.

use std::{fs, path::Path};

use walkdir::WalkDir;

use crate::{folder::is_clutter, skill::Skill};

const MAX_DEPTH: usize = 5;
/// More than this under one path means that it is the wrong one, such as a home folder.
const MAX_FOLDERS: usize = 10_000;
const MAX_SKILLS: usize = 1_000;

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) skills: Vec<Skill>,
    pub(crate) problems: Vec<String>,
}

impl Found {
    pub(crate) fn search(&mut self, path: &Path) -> Result<(), String> {
        let is_main = path.is_file() && path.file_name().is_some_and(is_main_file);
        let path = path.parent().filter(|_| is_main).unwrap_or(path);
        fs::read_dir(path).map_err(|error| format!("cannot read the folder {path:?}: {error}"))?;

        // Installers link a skill's folder into place.
        let walk = WalkDir::new(path).follow_links(true).max_depth(MAX_DEPTH).sort_by_file_name();
        let mut folders = walk
            .into_iter()
            .filter_entry(|it| it.file_type().is_dir() && (it.depth() == 0 || !is_clutter(it)));
        let (mut visited, mut has_any) = (0, false);
        while let Some(folder) = folders.next() {
            visited += 1;
            if visited > MAX_FOLDERS {
                return Err(format!(
                    "{path:?} has over {MAX_FOLDERS} folders; name those of skills"
                ));
            }
            match folder.map(|folder| (main_file(folder.path()), folder.into_path())) {
                Ok((Some(main), folder)) => {
                    folders.skip_current_dir();
                    has_any = true;
                    self.add(&folder, &main);
                }
                Ok((None, _)) => {}
                Err(error) => self.problems.push(format!("skipped a folder of skills: {error}")),
            }
        }
        if !has_any {
            self.problems.push(format!("{path:?} has no folder with a SKILL.md"));
        }
        match self.skills.len() > MAX_SKILLS {
            true => Err(format!("with {path:?} there are more than {MAX_SKILLS}")),
            false => Ok(()),
        }
    }

    fn add(&mut self, folder: &Path, main: &str) {
        let skip = |why: String| format!("skipped the skill {:?}: {why}", folder.join(main));
        match Skill::read(folder, main) {
            Ok(Some(skill)) => match self.skills.iter().find(|other| other.name == skill.name) {
                Some(other) if other.folder.path() == skill.folder.path() => {}
                Some(other) => {
                    self.problems.push(skip(format!("{:?} has its name", other.folder.path())));
                }
                None => self.skills.push(skill),
            },
            Ok(None) => {}
            Err(why) => self.problems.push(skip(why)),
        }
    }
}

/// A skill that was written on Windows or macOS may have this name in any case.
fn is_main_file(name: &std::ffi::OsStr) -> bool {
    name.eq_ignore_ascii_case("SKILL.md")
}

fn main_file(folder: &Path) -> Option<String> {
    let names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    names.filter(|name| is_main_file(name)).min()?.into_string().ok()
}
