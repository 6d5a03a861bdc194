//! Shows a model the files of a conversation: whole if it takes their type, and else in words.

use std::sync::Arc;

use adk_core::{File, Image, Message, Model, ModelError, ModelRequest, Part, Role, ToolResult};
use adk_internal::lock;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    log::{Log, ShownMessage, surround},
    text::annotate,
};

/// What one request carries of files, the newest first. In Base64, that is under the 32 MB at which
/// providers refuse a request. It also bounds what a run keeps of them between its steps.
const WHOLE_BYTES: u64 = 20 << 20;
const WHOLE_FILES: usize = 100;

/// A call may make thousands of files. Its result names this many, and shows the first few.
const LISTED: usize = 50;
const SHOWN: usize = 8;

/// Replaces each file in a request that does not hold its bytes with what the model can take of it.
pub(super) async fn show(log: &Log, model: &dyn Model, request: &mut ModelRequest) {
    let is_stored = |message: &Message| message.files().any(|file| file.content().is_none());
    if !request.messages.iter().any(is_stored) {
        return;
    }
    let mut earlier = std::mem::take(&mut *lock(&log.files.shown));
    let (mut shown, mut room, mut is_new) = (Vec::new(), Room::default(), true);
    for message in Arc::make_mut(&mut request.messages).iter_mut().rev() {
        is_new &= message.role() != Role::Assistant;
        if !is_stored(message) {
            continue;
        }
        let whole = room.choose(model, message);
        let known =
            earlier.iter().position(|known| known.stored == *message && known.whole == whole);
        let entry = match known {
            Some(index) => earlier.swap_remove(index),
            None => {
                let sent = Showing { log, model, is_new }.message(message, &whole).await;
                ShownMessage { stored: message.clone(), whole, sent }
            }
        };
        *message = entry.sent.clone();
        shown.push(entry);
    }
    *lock(&log.files.shown) = shown;
}

/// Tells whether a request overflowed because of PDFs or sounds that the model has yet to answer.
/// Only a server can count their pages and seconds, and no move of the window makes them fit.
pub(super) fn is_too_long(model: &dyn Model, request: &ModelRequest, error: &ModelError) -> bool {
    let ModelError::ContextOverflow { tokens, limit } = error else { return false };
    let new = request.messages.iter().rev().take_while(|it| it.role() != Role::Assistant);
    let mut types = new.flat_map(Message::files).map(File::media_type);
    types.any(|kind| !kind.starts_with("image/") && model.accepts(kind))
        && tokens.zip(*limit).is_none_or(|(tokens, limit)| {
            tokens.saturating_sub(request.estimated_tokens()) > limit / 4 * 3
        })
}

/// Takes out a result's own list of `files`, such as Python's, if it adds nothing to ours.
fn drop_repeated(content: &mut Value, files: &[File]) {
    let listed = files.iter().take(LISTED);
    let listed: Vec<_> = listed.map(|it| json!({"name": it.name(), "bytes": it.size()})).collect();
    if let Some(fields) = content.as_object_mut()
        && let Some(Value::Array(own)) = fields.get("files")
        && !own.is_empty()
        && own.iter().all(|entry| listed.contains(entry))
    {
        fields.shift_remove("files");
    }
}

/// What a request carries so far.
#[derive(Default)]
struct Room {
    bytes: u64,
    files: usize,
}

impl Room {
    /// Says for each file of a message whether it is sent whole.
    fn choose(&mut self, model: &dyn Model, message: &Message) -> Vec<bool> {
        let mut whole = Vec::new();
        for part in message.parts() {
            match part {
                Part::File(file) => whole.push(self.take(model, file)),
                Part::Result(result) => {
                    let before = self.files;
                    for (index, file) in result.files.iter().enumerate() {
                        whole.push(
                            index < LISTED && self.files - before < SHOWN && self.take(model, file),
                        );
                    }
                }
                _ => {}
            }
        }
        whole
    }

    fn take(&mut self, model: &dyn Model, file: &File) -> bool {
        let fits = file.size() <= WHOLE_BYTES - self.bytes && self.files < WHOLE_FILES;
        let is_taken = fits && file.size() > 0 && model.accepts(file.media_type());
        if is_taken {
            self.bytes += file.size();
            self.files += 1;
        }
        is_taken
    }
}

/// What the model gets of a file, beside its name, type and size.
enum Form {
    Picture(Image),
    Whole(File),
    /// Why a picture, a PDF or a sound is not shown.
    Missing(&'static str),
    Words,
}

struct Showing<'a> {
    log: &'a Log,
    model: &'a dyn Model,
    /// Whether the model has yet to answer the message.
    is_new: bool,
}

impl Showing<'_> {
    async fn message(&self, message: &Message, mut whole: &[bool]) -> Message {
        let mut parts = Vec::new();
        let mut next = |count| whole.split_off(..count).unwrap_or_default();
        for part in message.parts() {
            match part {
                Part::File(file) => parts.extend(self.attachment(file, next(1) == [true]).await),
                Part::Result(result) => {
                    parts.push(Part::Result(self.result(result, next(result.files.len())).await));
                }
                other => parts.push(other.clone()),
            }
        }
        let shown = Message::new(message.role(), parts);
        // A server for text alone may not take a list of parts, and this joins them.
        if shown.role() == Role::User { surround(&[], &shown, None) } else { shown }
    }

    async fn attachment(&self, file: &File, is_whole: bool) -> Vec<Part> {
        let line = |more: &str| Part::Text(format!("\n\n[Attached file: {file}.{more}]\n"));
        match (self.form(file, is_whole).await, &file.preview) {
            (Form::Picture(image), _) => vec![line(""), Part::Image(image)],
            (Form::Whole(file), _) => vec![line(""), Part::File(file)],
            (Form::Missing(why), _) => {
                self.warn(file, why);
                vec![line(&format!(" It is not shown: {why}."))]
            }
            (Form::Words, Some(lines)) => {
                vec![line(" It begins:"), Part::Text(format!("{lines}\n"))]
            }
            (Form::Words, None) => vec![line("")],
        }
    }

    async fn result(&self, stored: &ToolResult, whole: &[bool]) -> ToolResult {
        let mut result = stored.clone();
        let mut listing = Vec::new();
        result.files.clear();
        for (index, (file, is_whole)) in stored.files.iter().zip(whole).enumerate().take(LISTED) {
            let mut entry =
                json!({"name": file.name(), "type": file.media_type(), "bytes": file.size()});
            match (self.form(file, *is_whole).await, &file.preview) {
                (Form::Picture(image), _) => result.images.push(image),
                (Form::Whole(file), _) => result.files.push(file),
                (Form::Missing(why), _) => {
                    self.warn(file, why);
                    entry["not_shown"] = why.into();
                }
                (Form::Words, Some(lines)) if index < SHOWN => {
                    entry["begins"] = lines.as_str().into()
                }
                (Form::Words, _) => {}
            }
            listing.push(entry);
        }
        if stored.files.len() > LISTED {
            listing.push(json!({"more": stored.files.len() - LISTED}));
        }
        if !listing.is_empty() {
            drop_repeated(&mut result.content, &stored.files);
            annotate(&mut result.content, "saved_files", Value::Array(listing));
        }
        result
    }

    fn warn(&self, file: &File, why: &str) {
        if self.is_new {
            tracing::warn!("the model is told of {file}, but is not shown it: {why}");
        }
    }

    async fn form(&self, file: &File, is_whole: bool) -> Form {
        if !is_whole {
            let is_picture = file.media_type().starts_with("image/") && file.preview.is_none();
            return match (file.is_media() || is_picture, self.model.accepts(file.media_type())) {
                (true, true) if file.size() > WHOLE_BYTES => Form::Missing("it is over 20 MiB"),
                (true, true) => Form::Missing("the request has no room for it"),
                (true, false) => Form::Missing("this model does not take its type"),
                (false, _) => Form::Words,
            };
        }
        match file.blob().read(&*self.log.store, self.log.key()).await {
            Ok(bytes) if file.media_type().starts_with("image/") => {
                Form::Picture(Image::new(file.media_type(), STANDARD.encode(bytes)))
            }
            Ok(bytes) => {
                let mut file = file.clone();
                file.replace_content(Some(bytes));
                Form::Whole(file)
            }
            Err(error) => {
                tracing::warn!("{file} cannot be read: {error}");
                Form::Missing("it cannot be read from the store")
            }
        }
    }
}
