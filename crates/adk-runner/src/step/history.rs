//! `read_history`: the built-in tool with which a model reads what it is no longer shown.
//!
//! An entry is an event that the model has been shown, and its number is the event's position.

use std::{collections::VecDeque, sync::Arc};

use adk_core::{
    Effect, Event, EventKind, File, Message, Model, Part, Reason, StoreError, ToolError,
    ToolOutput, ToolSpec, file::SessionFiles, store::Query,
};
use adk_internal::estimated_tokens;
use serde_json::{Value, json};

use super::fit::ASSUMED_LIMIT;
use crate::{
    log::{Branch, CallId},
    text::{head, within},
};

const NAME: &str = "read_history";

/// The most that one call returns, however large the limit.
const MOST_TOKENS: u64 = 8_000;

/// What a match shows of the text before it, and in all.
const LEADING_CHARS: usize = 60;
const MATCH_CHARS: usize = 240;

/// The most matches of one entry, unless only that entry is searched.
const MATCHES_PER_ENTRY: usize = 3;

const PAGE: usize = 128;

pub(crate) fn spec() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {
            "find": {"type": "string", "description": "A word or exact phrase to look for."},
            "entry": {"type": "integer", "minimum": 1, "description": "The entry to read or search."},
            "offset": {"type": "integer", "minimum": 0, "description": "Where to go on."},
        },
        "additionalProperties": false,
    });
    let description = "Reads the parts of this conversation that are not shown. Without arguments, \
                       it lists the entries.";
    let mut spec = ToolSpec::new(NAME, description, schema);
    (spec.effect, spec.parallel_safe) = (Effect::ReadOnly, true);
    spec
}

/// Answers a call whose arguments are valid.
pub(crate) async fn read(
    branch: Branch<'_>,
    model: &dyn Model,
    arguments: &Value,
) -> Result<ToolOutput, ToolError> {
    let number = |name: &str| arguments[name].as_f64().map(|number| number as u64);
    let (wanted, offset) = (number("entry"), number("offset").unwrap_or(0) as usize);
    let find = fold_case(arguments["find"].as_str().unwrap_or_default().trim());
    let limit = model.admission().await.ok().and_then(|admission| admission.limit);
    let tokens = (limit.unwrap_or(ASSUMED_LIMIT) / 6).clamp(100, MOST_TOKENS);
    let unread = |error: StoreError| ToolError::failed(error.to_string());

    let mut listing = Listing { skip: offset, room: tokens, ..Listing::default() };
    let Some(seq) = wanted else {
        let start = branch.id.and_then(|_| branch.progress(|turn| Some(turn.input.as_ref()?.0)));
        let mut entries = Entries::starting_at(branch, start.unwrap_or(1));
        while !listing.is_full
            && let Some(entry) = entries.next().await.map_err(unread)?
        {
            if !entry.is_ours {
                listing.add(&entry, &find, if find.is_empty() { 1 } else { MATCHES_PER_ENTRY });
            }
        }
        return Ok(listing.into_output(offset));
    };
    let entry = Entries::starting_at(branch, seq).next().await.map_err(unread)?;
    let Some(mut entry) = entry.filter(|entry| entry.seq == seq) else {
        return Err(ToolError::failed(format!(
            "There is no entry {seq}. Use `find` to look for one."
        )));
    };
    if find.is_empty() {
        // A file without its version would be saved again, over any later one.
        let committed = |files: &SessionFiles| {
            let media = entry.media.files.iter().filter(|file| file.is_media());
            let same = |file: &File| {
                files.versions(file.name()).iter().find(|known| known.blob() == file.blob())
            };
            media.filter_map(same).cloned().collect()
        };
        entry.media.files = branch.log.with_files(committed).await.map_err(unread)?;
        return entry.part(offset, tokens);
    }
    listing.add(&entry, &find, usize::MAX);
    Ok(listing.into_output(offset))
}

struct Entry {
    seq: u64,
    author: String,
    text: String,
    /// Its pictures and files, as an output without content.
    media: ToolOutput,
    /// Whether it is a use of this tool, which would only match its own search.
    is_ours: bool,
}

impl Entry {
    fn of_message(seq: u64, author: &str, message: &Message) -> Self {
        let mut entry = Self::new(seq, author, message.text());
        for part in message.parts() {
            match part {
                Part::Call(call) => entry.text += &format!("\n{} {}", call.name, call.arguments),
                Part::Image(image) => entry.media.images.push(image.clone()),
                Part::File(file) => {
                    entry.text += &format!("\n[Attached file: {file}]");
                    entry.media.files.push(file.clone());
                }
                _ => {}
            }
        }
        entry.is_ours = message.calls().next().is_some() && message.calls().all(|c| c.name == NAME);
        entry
    }

    fn new(seq: u64, author: &str, text: String) -> Self {
        let media = ToolOutput::new(Value::Null);
        Self { seq, author: author.into(), text, media, is_ours: false }
    }

    /// Returns as much as fits, from character number `offset`.
    fn part(self, offset: usize, tokens: u64) -> Result<ToolOutput, ToolError> {
        let Self { seq, author, text, media, .. } = self;
        let length = text.chars().count();
        if offset > length {
            return Err(ToolError::failed(format!("Entry {seq} has only {length} characters.")));
        }
        let part = within(&text[head(&text, offset).len()..], tokens);
        let end = offset + part.chars().count();
        let mut content = format!("[Entry {seq}, from {author}]\n{part}");
        if end < length {
            content += &format!("\n[{} more characters; go on with offset {end}]", length - end);
        }
        let mut output = if offset == 0 { media } else { ToolOutput::new(Value::Null) };
        output.content = content.into();
        Ok(output)
    }
}

/// The matches that fit in one result.
#[derive(Default)]
struct Listing {
    lines: Vec<String>,
    /// How many matches are still to be passed over.
    skip: usize,
    room: u64,
    is_full: bool,
}

impl Listing {
    fn add(&mut self, entry: &Entry, find: &str, most: usize) {
        for (offset, text) in matches(&entry.text, find).take(most) {
            if self.skip > 0 {
                self.skip -= 1;
                continue;
            }
            let line =
                format!("[Entry {}, from {}, offset {offset}]\n{text}", entry.seq, entry.author);
            self.is_full = estimated_tokens(&line) > self.room && !self.lines.is_empty();
            if self.is_full {
                return;
            }
            self.room = self.room.saturating_sub(estimated_tokens(&line));
            self.lines.push(line);
        }
    }

    fn into_output(mut self, offset: usize) -> ToolOutput {
        if self.is_full {
            let next = offset + self.lines.len();
            self.lines.push(format!("[There is more; ask the same with offset {next}]"));
        } else if self.lines.is_empty() {
            self.lines.push("Nothing matches. Try one word, or another spelling.".into());
        }
        ToolOutput::new(self.lines.join("\n"))
    }
}

/// Returns the text around each match, with the number of its first character.
fn matches<'a>(text: &'a str, find: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
    let folded = fold_case(if find.is_empty() { "" } else { text });
    // The part that is yet to be searched: its first character, and its start in both texts.
    let (mut position, mut rest, mut folded_start) = (0, text, 0);
    std::iter::from_fn(move || {
        let folded_rest = folded.get(folded_start..).filter(|_| !rest.is_empty())?;
        let before = folded_rest[..folded_rest.find(find)?].chars().count();
        let passed = before.saturating_sub(LEADING_CHARS);
        let (offset, from_there) = (position + passed, &rest[head(rest, passed).len()..]);
        let shown = head(from_there, MATCH_CHARS);
        folded_start += head(folded_rest, passed + MATCH_CHARS).len();
        (position, rest) = (offset + MATCH_CHARS, &from_there[shown.len()..]);
        Some((offset, shown))
    })
}

/// Gives one character for each, so that positions are those of the original.
fn fold_case(text: &str) -> String {
    text.chars().flat_map(|character| character.to_lowercase().next()).collect()
}

/// Reads the entries of one branch in order, a page of the log at a time.
struct Entries<'a> {
    branch: Branch<'a>,
    after: u64,
    page: VecDeque<Arc<Event>>,
}

impl<'a> Entries<'a> {
    fn starting_at(branch: Branch<'a>, seq: u64) -> Self {
        Self { branch, after: seq.saturating_sub(1), page: VecDeque::new() }
    }

    async fn next(&mut self) -> Result<Option<Entry>, StoreError> {
        while let Some(event) = self.next_event().await? {
            return Ok(Some(match &event.kind {
                EventKind::Input(input)
                    if self.was_let_through(event.seq, input.withheld).await? =>
                {
                    Entry::of_message(event.seq, "the user", &input.message)
                }
                EventKind::Steered(more) => Entry::new(event.seq, "the user", more.text.clone()),
                EventKind::Reply(reply) if reply.rejected.is_none() => {
                    Entry::of_message(event.seq, "you", &reply.message)
                }
                // The results of a script's calls are for the script alone.
                EventKind::Receipt(receipt)
                    if CallId::stored(&receipt.result.call).caller().is_none() =>
                {
                    let result = &receipt.result;
                    let mut entry = Entry::new(event.seq, &result.name, result.text().into());
                    entry.text.extend(result.files.iter().map(|file| format!("\n[Saved: {file}]")));
                    entry.media.images.clone_from(&result.images);
                    entry.media.files.clone_from(&result.files);
                    entry.is_ours = result.name == NAME;
                    entry
                }
                _ => continue,
            }));
        }
        Ok(None)
    }

    /// An input that plugins kept from the model stays hidden, unless a later run let it through.
    async fn was_let_through(&self, seq: u64, mut withheld: bool) -> Result<bool, StoreError> {
        let mut ahead =
            Self { branch: self.branch, after: self.after.max(seq), page: self.page.clone() };
        while let Some(event) = ahead.next_event().await? {
            match &event.kind {
                EventKind::Reply(_) => return Ok(true),
                EventKind::Input(_) => break,
                EventKind::Ended(outcome) => withheld |= outcome.reason == Some(Reason::Plugin),
                _ => {}
            }
        }
        Ok(!withheld)
    }

    async fn next_event(&mut self) -> Result<Option<Arc<Event>>, StoreError> {
        loop {
            if self.page.is_empty() && self.after < self.branch.log.view(|view| view.seq) {
                let (log, query) = (self.branch.log, Query::public().after(self.after).limit(PAGE));
                self.page = log.store.read(log.key(), query).await?.into();
                self.after = self.page.back().map_or(self.after, |last| last.seq);
            }
            match self.page.pop_front() {
                Some(event) if event.branch.as_deref() != self.branch.id => {}
                event => return Ok(event),
            }
        }
    }
}
