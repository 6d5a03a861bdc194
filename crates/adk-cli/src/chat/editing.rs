//! Lets the person edit a call's arguments: in their own editor if they have one, or at the prompt.

use std::{fs, io, process::Command};

use serde_json::Value;

use super::Chat;
use crate::{
    answers, config,
    show::{
        style::{Tone, is_unsafe},
        terminal,
    },
};

impl Chat<'_> {
    /// Edits the argument `field` as plain text, as also the only one that there is. Otherwise all
    /// are edited, as JSON.
    pub(super) async fn edit(&mut self, arguments: &Value, field: &str) -> Result<Value, String> {
        let names: Vec<_> = arguments.as_object().into_iter().flat_map(|it| it.keys()).collect();
        let name = match names[..] {
            [only] if field.is_empty() => only,
            _ if field.is_empty() || names.iter().any(|name| *name == field) => field,
            _ => return Err(format!("The call has no argument {field:?}; it has {names:?}.")),
        };
        // What a terminal cannot show is only safe as an escape in JSON.
        if let Some(text) = arguments[name].as_str().filter(|it| !it.contains(is_unsafe)) {
            let mut edited = arguments.clone();
            edited[name] = self.edit_text(text, ".txt").await?.into();
            return Ok(edited);
        }
        let mut json = terminal::safe_json(&format!("{arguments:#}"));
        loop {
            let edited = self.edit_text(&json, ".json").await?;
            match answers::json(&edited) {
                Err(why) if edited != json && !edited.trim().is_empty() => {
                    terminal::say(Tone::Warning, &why);
                    json = edited;
                }
                parsed => return parsed,
            }
        }
    }

    async fn edit_text(&mut self, text: &str, suffix: &'static str) -> Result<String, String> {
        let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
        if let Some(editor) = named.filter(|_| cfg!(unix)).find(|it| !it.trim().is_empty()) {
            let text = text.to_owned();
            let edited = tokio::task::spawn_blocking(move || in_editor(&editor, &text, suffix));
            let edited = edited.await.unwrap_or_else(|error| Err(io::Error::other(error)));
            return edited.map_err(|error| format!("Nothing changed: {error}."));
        }
        if self.prompter.is_plain() {
            return Err("This terminal cannot edit. Set EDITOR, or write e JSON.".into());
        }
        terminal::say(Tone::Quiet, "Enter ends the edit, and Alt-Enter begins a new line.");
        self.prompter.read("", text.into()).await.map_err(|_| "Nothing changed.".into())
    }
}

fn in_editor(editor: &str, text: &str, suffix: &str) -> io::Result<String> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(format!("arguments{suffix}"));
    fs::write(&path, text)?;
    // The variable may have flags, as in `code --wait`.
    let mut shell = Command::new("sh");
    let status = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&path).status()?;
    if !status.success() {
        return Err(io::Error::other(format!("{editor} ended with {status}")));
    }
    let edited = config::text::read(&path, 16)?;
    // Editors end the last line.
    Ok(edited.strip_suffix('\n').filter(|_| !text.ends_with('\n')).unwrap_or(&edited).into())
}
