//! One message of a transcript, and its shorter forms. Each says where the whole can be read.

use adk_core::{File, Message, Part, Role, ToolCall, ToolResult};
use serde_json::{Map, Value};

use crate::text::{annotate, head, tail};

/// What is shown of an old result, and the most that an old call's arguments keep as they are.
const SHORT_CHARS: usize = 240;

/// Below this, a new result says too little to be read on its own.
pub(crate) const FEWEST_RESULT_CHARS: usize = 200;

/// What is shown of an old result that begins by saying what may have happened.
const WARNING_CHARS: usize = 1_500;
const WARNINGS: [&str; 5] = ["uncertain", "partial", "unverified", "inner_calls", "edited"];

/// A cut that saves no more than this is not worth its notice.
const NOTICE_CHARS: usize = 60;

/// The most files that a shortened result names.
const NAMED_FILES: usize = 10;

/// The longest argument that a shortened call keeps.
const ARGUMENT_CHARS: usize = 80;

#[derive(Clone)]
pub(super) struct Entry {
    /// The position of the event that completed the message.
    pub(super) seq: u64,
    pub(super) message: Message,
    /// One for each result of the message.
    sources: Vec<Source>,
    is_shortened: bool,
}

#[derive(Clone, Copy)]
struct Source {
    /// The position of the receipt.
    seq: u64,
    /// The characters that the result had and those that are shown, if it is cut.
    cut: Option<(usize, usize)>,
}

/// Which part of a long result is shown.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    Head(usize),
    Ends(usize),
    /// The head, in the form that every earlier turn has under a fixed window.
    Earlier(usize),
}

impl Entry {
    pub(super) fn new(seq: u64, message: Message) -> Self {
        Self { seq, message, sources: Vec::new(), is_shortened: false }
    }

    /// Makes the message with these results, each of which comes with its receipt's position.
    pub(super) fn of_results(seq: u64, results: Vec<(u64, ToolResult)>) -> Self {
        let sources = results.iter().map(|(seq, _)| Source { seq: *seq, cut: None }).collect();
        let parts = results.into_iter().map(|(_, result)| Part::Result(result));
        Self { sources, ..Self::new(seq, Message::new(Role::Tool, parts)) }
    }

    pub(super) fn has_calls(&self) -> bool {
        self.message.calls().next().is_some()
    }

    /// Tells whether this is a response with calls, or their results.
    pub(super) fn is_tool_use(&self) -> bool {
        self.message.role() == Role::Tool || self.has_calls()
    }

    /// Returns the characters that are shown of the longest result that can still be cut.
    pub(super) fn longest_result(&self) -> usize {
        let results = self.message.results().zip(&self.sources).filter(|_| !self.is_shortened);
        let shown = |(result, source): (&ToolResult, &Source)| {
            source.cut.map_or_else(|| result.text().chars().count(), |(_, shown)| shown)
        };
        results.map(shown).max().unwrap_or(0)
    }

    /// Cuts long results, and tells whether there were any.
    pub(super) fn cut(&mut self, keep: Keep) -> bool {
        !self.is_shortened
            && self.cut_each(|result| match keep {
                Keep::Ends(chars) if warns(result) => Keep::Ends(chars.max(FEWEST_RESULT_CHARS)),
                _ => keep,
            })
    }

    /// Keeps little more than what was said, and tells whether that changed anything.
    pub(super) fn shorten(&mut self) -> bool {
        if std::mem::replace(&mut self.is_shortened, true) {
            return false;
        }
        let was_cut = self
            .cut_each(|result| Keep::Head(if warns(result) { WARNING_CHARS } else { SHORT_CHARS }));
        // Providers want the reasoning that led to a call, but not that which led to an answer.
        let needs_reasoning = self.has_calls();
        let mut sources = self.sources.iter();
        let parts = self.message.parts().iter().filter_map(|part| match part {
            Part::Reasoning(_) | Part::Opaque(_) if !needs_reasoning => None,
            Part::Image(_) => Some(Part::Text(format!("\n{}\n", no_picture(self.seq)))),
            Part::File(file) if file.is_media() => Some(Part::Text(format!(
                "\n[The file {file} is no longer shown; entry {}]\n",
                self.seq
            ))),
            Part::Call(call) => Some(Part::Call(short_call(call, self.seq))),
            Part::Result(result) => {
                let (mut result, seq) = (result.clone(), sources.next()?.seq);
                if !std::mem::take(&mut result.images).is_empty() {
                    annotate(&mut result.content, "left_out", no_picture(seq));
                }
                let files = std::mem::take(&mut result.files);
                if !files.is_empty() {
                    annotate(&mut result.content, "saved_files", file_names(&files, seq));
                }
                Some(Part::Result(result))
            }
            other => Some(other.clone()),
        });
        let short = Message::new(self.message.role(), parts);
        // A message that needs no change is shared, with its wire encoding.
        let differs = short != self.message;
        if differs {
            self.message = short;
        }
        was_cut || differs
    }

    fn cut_each(&mut self, keep: impl Fn(&ToolResult) -> Keep) -> bool {
        let cuts: Vec<Option<String>> = (self.message.results().zip(&mut self.sources))
            .map(|(result, source)| source.cut(&result.text(), keep(result)))
            .collect();
        if cuts.iter().all(Option::is_none) {
            return false;
        }
        let results = self.message.results().zip(cuts).map(|(result, cut)| {
            let mut result = result.clone();
            result.content = cut.map_or(result.content, Into::into);
            Part::Result(result)
        });
        self.message = Message::new(Role::Tool, results);
        true
    }
}

impl Source {
    /// Returns less of `text`, which may have been cut before, unless it is short enough.
    fn cut(&mut self, text: &str, keep: Keep) -> Option<String> {
        let (Keep::Head(chars) | Keep::Ends(chars) | Keep::Earlier(chars)) = keep;
        if text.len() <= chars {
            return None;
        }
        let (whole, shown) = self.cut.unwrap_or_else(|| {
            let whole = text.chars().count();
            (whole, whole)
        });
        let slack = if matches!(keep, Keep::Head(_)) { NOTICE_CHARS } else { 0 };
        if shown <= chars + slack {
            return None;
        }
        // Of a text that was cut to its ends, only the first half is surely its head.
        let head_chars = if self.cut.is_some() { chars.min(shown / 2) } else { chars };
        let (first, last) = match keep {
            Keep::Ends(_) => (chars / 2, chars - chars / 2),
            Keep::Head(_) | Keep::Earlier(_) => (head_chars, 0),
        };
        self.cut = Some((whole, first + last));
        let (start, hidden, seq) = (head(text, first), whole - first - last, self.seq);
        Some(match keep {
            Keep::Earlier(_) => format!("{start}\n[{hidden} more characters are not shown]"),
            Keep::Head(_) => {
                format!("{start}\n[{hidden} more characters are not shown; entry {seq}]")
            }
            Keep::Ends(_) => {
                let notice =
                    format!("{hidden} characters are not shown; entry {seq}, offset {first}");
                format!("{start}\n[{notice}]\n{}", tail(text, last))
            }
        })
    }
}

fn warns(result: &ToolResult) -> bool {
    WARNINGS.iter().any(|key| result.content.get(key).is_some())
}

fn no_picture(seq: u64) -> String {
    format!("[A picture is no longer shown; entry {seq}]")
}

fn file_names(files: &[File], seq: u64) -> String {
    let names: Vec<_> = files.iter().take(NAMED_FILES).map(File::name).collect();
    let more = if files.len() > NAMED_FILES { " and others" } else { "" };
    format!("{}{more}; entry {seq}", names.join(", "))
}

/// Long arguments are taken out rather than cut. A model that copies the form of an old call then
/// makes an invalid one, where it would otherwise write half a file.
fn short_call(call: &ToolCall, seq: u64) -> ToolCall {
    if call.arguments.len() <= SHORT_CHARS {
        return call.clone();
    }
    let arguments = match call.parsed_arguments() {
        Ok(Value::Object(arguments)) => arguments,
        _ => Map::new(),
    };
    let (mut kept, mut room, mut gone) = (Map::new(), SHORT_CHARS, Vec::new());
    for (name, value) in arguments {
        let size = name.len() + value.to_string().len();
        if size <= ARGUMENT_CHARS.min(room) {
            room -= size;
            kept.insert(name, value);
        } else {
            gone.push(name);
        }
    }
    let gone = gone.join(", ");
    kept.insert("not_shown".into(), format!("{}; entry {seq}", head(&gone, ARGUMENT_CHARS)).into());
    ToolCall::new(&*call.id, &*call.name, Value::Object(kept))
}
