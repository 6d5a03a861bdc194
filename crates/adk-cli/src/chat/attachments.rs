//! `/file` and `/detach`: the files for the next message.

use std::path::Path;

use adk_core::{File, file::SessionFiles};
use rustyline::completion::unescape;

use super::Chat;
use crate::{
    config,
    failure::Failure,
    files,
    show::{style::Tone, terminal},
};

impl Chat<'_> {
    pub(super) fn attach(&mut self, typed: &str) -> Result<(), Failure> {
        // Tab, and a terminal on which a file is dropped, quote its path or escape its spaces.
        let quoted = typed.trim_matches(['\'', '"']);
        let escaped = unescape(typed, Some('\\'));
        let exists = |path: &&str| config::resolve(Path::new(""), path).exists();
        let path = [typed, quoted, &escaped].into_iter().find(exists).unwrap_or(quoted);
        self.add_file(files::attachment(Path::new(path))?);
        Ok(())
    }

    pub(super) fn add_file(&mut self, file: File) {
        terminal::say(Tone::Quiet, &format!("{file} goes with your next message."));
        self.attached.retain(|earlier| earlier.name() != file.name());
        self.attached.push(file);
    }

    pub(super) fn detach(&mut self) {
        self.attached.clear();
        terminal::say(Tone::Quiet, "No file goes with your next message.");
    }

    pub(super) async fn list_files(&self) -> Result<(), Failure> {
        let mut lines = Vec::new();
        if self.store.has(self.key()).await? {
            let stored = SessionFiles::read(&*self.store.sessions, self.key()).await?;
            lines.extend(stored.list().map(|file| format!("{file} is in the session.")));
        }
        lines.extend(self.attached.iter().map(|it| format!("{it} goes with your next message.")));
        if lines.is_empty() {
            lines.push("The session has no files. /file PATH attaches one.".into());
        }
        terminal::say(Tone::Plain, &lines.join("\n"));
        Ok(())
    }
}
