//! Lays out a call's arguments or its result: a field to a line, and an edit as a diff.

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    diff::{self, Context},
    line::Line,
    style::Tone,
    terminal::one_line,
};

/// A list or an object whose JSON is no longer than this stays on one line.
const SHORT: usize = 60;
/// What is kept of each line, unless all lines are wanted.
const LINE_BYTES: usize = 8_192;
/// The largest file that new content is compared with.
const COMPARED_BYTES: u64 = 1 << 20;

pub(crate) struct Fields {
    pub(crate) lines: Vec<Line>,
    /// How many more lines there was no room for.
    pub(crate) more: usize,
    room: Option<usize>,
    /// Whether an edit shows only the lines that it changes.
    is_terse: bool,
}

impl Fields {
    /// Lays out the first `room` lines, or all.
    pub(crate) fn of(value: &Value, room: Option<usize>) -> Self {
        let mut fields = Self { lines: Vec::new(), more: 0, room, is_terse: false };
        fields.value("", value, 0);
        fields
    }

    /// Lays out the first `room` lines, with only the changed ones of each edit.
    pub(super) fn terse(value: &Value, room: usize) -> Self {
        let mut fields = Self { lines: Vec::new(), more: 0, room: Some(room), is_terse: true };
        fields.value("", value, 0);
        fields
    }

    /// Lays out a call that would overwrite a file of this machine as the changes to that file.
    pub(crate) fn of_overwrite(tool: &str, arguments: &Value) -> Option<Self> {
        let mut rest = arguments.as_object().filter(|_| tool.contains("write"))?.clone();
        let content = rest.shift_remove("content")?;
        let path = Path::new(rest.get("path").or(rest.get("file_path"))?.as_str()?);
        let is_small = |file: std::fs::Metadata| file.is_file() && file.len() <= COMPARED_BYTES;
        if !path.is_absolute() || !path.metadata().is_ok_and(is_small) {
            return None;
        }
        let old = std::fs::read_to_string(path).ok()?;
        let changes = diff::lines(&old, content.as_str()?, Context::Near);
        let mut fields = Self::of(&rest.into(), None);
        let label = match changes.is_empty() {
            true => "content: the same as this machine's file",
            false => "content, as changes to this machine's file:",
        };
        fields.add(0, || Line::new(Tone::Quiet, label));
        for line in changes {
            fields.add(1, || line);
        }
        Some(fields)
    }

    /// Returns the lines, indented so that a tool's text can never pass for a line of our own.
    pub(crate) fn indented(&self) -> Vec<Line> {
        self.lines.iter().map(|line| Line::spaces(4).then(line)).collect()
    }

    fn value(&mut self, name: &str, value: &Value, depth: usize) {
        let inner = depth + usize::from(!name.is_empty());
        match value {
            Value::String(text) => self.text(name, text, depth),
            Value::Object(fields) if self.is_terse && has_edit(fields) => {
                self.object(fields, depth)
            }
            Value::Object(fields) if name.is_empty() || !is_short(value) => {
                self.heading(name, depth);
                self.object(fields, inner);
            }
            Value::Array(items) if !is_short(value) && items.iter().all(is_simple) => {
                self.heading(name, depth);
                for item in items {
                    self.text("", &item.to_string(), inner);
                }
            }
            Value::Array(items) if !is_short(value) => {
                for (index, item) in items.iter().enumerate() {
                    self.value(&format!("{name}[{index}]"), item, depth);
                }
            }
            _ => self.text(name, &value.to_string(), depth),
        }
    }

    fn object(&mut self, fields: &Map<String, Value>, depth: usize) {
        let edits: Vec<_> = fields.keys().filter_map(|name| edit(fields, name)).collect();
        for (name, value) in fields {
            if let Some(edit) = edits.iter().find(|edit| edit.old_name == name) {
                self.edit(edit, depth);
            } else if !edits.iter().any(|edit| edit.new_name == *name) {
                self.value(if name.trim().is_empty() { "\"\"" } else { name }, value, depth);
            }
        }
    }

    fn edit(&mut self, edit: &Edit<'_>, mut depth: usize) {
        if !self.is_terse {
            self.heading(&format!("{} → {}", edit.old_name, edit.new_name), depth);
            depth += 1;
        }
        let context = if self.is_terse { Context::Nothing } else { Context::All };
        for line in diff::lines(edit.old, edit.new, context) {
            self.add(depth, || line);
        }
    }

    fn text(&mut self, name: &str, text: &str, depth: usize) {
        let (text, tone) = (text.trim_end_matches('\n'), diff::tones(text));
        let most = self.room.map_or(usize::MAX, |_| LINE_BYTES);
        if !name.is_empty() && !text.contains('\n') {
            let label = Line::new(Tone::Plain, &format!("{}: ", one_line(name)));
            return self.add(depth, || label.and(Tone::Plain, start(text, most)));
        }
        self.heading(name, depth);
        for line in text.lines() {
            let depth = depth + usize::from(!name.is_empty());
            self.add(depth, || Line::new(tone(line), start(line, most)));
        }
    }

    fn heading(&mut self, name: &str, depth: usize) {
        if !name.is_empty() {
            self.add(depth, || Line::new(Tone::Quiet, &format!("{}:", one_line(name))));
        }
    }

    fn add(&mut self, depth: usize, line: impl FnOnce() -> Line) {
        if self.room.is_some_and(|room| self.lines.len() >= room) {
            self.more += 1;
        } else {
            self.lines.push(Line::spaces(2 * depth).then(&line()));
        }
    }
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Two texts, of which one is to replace the other.
struct Edit<'a> {
    old_name: &'a str,
    new_name: String,
    old: &'a str,
    new: &'a str,
}

/// Tools name the halves of an edit `oldText` and `newText`, `old_str` and `new_str`, and so on.
fn edit<'a>(fields: &'a Map<String, Value>, old_name: &'a str) -> Option<Edit<'a>> {
    let new_name = match old_name {
        "search" | "find" => "replace".into(),
        _ => format!("new{}", old_name.strip_prefix("old")?),
    };
    let (old, new) = (fields.get(old_name)?.as_str()?, fields.get(&new_name)?.as_str()?);
    Some(Edit { old_name, new_name, old, new })
}

fn has_edit(fields: &Map<String, Value>) -> bool {
    fields.keys().any(|name| edit(fields, name).is_some())
}

/// Tells whether a value reads well as its JSON, on one line.
fn is_short(value: &Value) -> bool {
    let is_flat = match value {
        Value::Array(items) => items.len() <= SHORT && items.iter().all(is_short),
        Value::Object(fields) => !has_edit(fields) && fields.values().all(is_short),
        _ => is_simple(value),
    };
    is_flat && value.to_string().len() <= SHORT
}

fn is_simple(value: &Value) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) => false,
        Value::String(text) => !text.contains('\n'),
        _ => true,
    }
}
