//! The journal's records. Every later release must read what is written here, so fields may be
//! added with a default, and none may change its meaning.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt::Display,
    hash::{BuildHasher, RandomState},
    mem,
    sync::Arc,
};

use adk_core::{
    code::{ExecutionError, ExecutionResult, ExecutionStatus},
    file::{Blob, File},
    json::{exact_option, exact_value, too_deep},
    tool::{Journal, JournalEntry},
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

const VERSION: u32 = 1;
/// A longer record is stored in parts. Quoting can double a part, and a journal takes 16 MiB.
const PART_BYTES: usize = 4 << 20;
const PAGE: usize = 16;

#[derive(Serialize, Deserialize)]
struct Versioned<R> {
    version: u32,
    #[serde(flatten)]
    record: R,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    /// What a snippet that has not ended was told, and what it is about to have done. A later
    /// exchange replaces an earlier one of the same number.
    Progress {
        exchanges: Vec<Exchange>,
        #[serde(default)]
        dialect: Dialect,
        #[serde(default, skip_serializing_if = "is_zero")]
        seed: u64,
        #[serde(default, skip_serializing_if = "FolderChanges::is_empty")]
        folder: FolderChanges,
    },
    Snippet(Box<Snippet>),
    /// A piece of the JSON text of a record that is too long or too deep to store whole.
    Part {
        index: usize,
        last: bool,
        text: String,
    },
}

/// What a snippet that has not ended did to its working folder.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FolderChanges {
    /// The files that changed since the record before, with `None` for one that was removed.
    pub files: BTreeMap<String, Option<File>>,
    /// All the folders that it has made.
    pub folders: BTreeSet<String>,
}

impl FolderChanges {
    fn is_empty(&self) -> bool {
        self.files.is_empty() && self.folders.is_empty()
    }
}

/// A snippet that ended.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snippet {
    pub job: Arc<Job>,
    /// Whether its changes are a part of the state.
    pub kept: bool,
    /// A digest of what it could reach.
    pub reach: String,
    pub elapsed_ms: u64,
    pub exchanges: Vec<Exchange>,
    pub outcome: Outcome,
    /// Set if the record was committed with the call's receipt. The interpreter that ran the
    /// snippet never learned the record's position, and knows it by this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<u64>,
}

/// All that an interpreter needs to run a snippet.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub code: String,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "even_null")]
    pub input: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<String>,
    pub timeout_ms: u64,
    pub max_stdout_bytes: usize,
    #[serde(default)]
    pub max_stderr_bytes: usize,
    #[serde(default)]
    pub dialect: Dialect,
    /// What `random` starts from, if this snippet is the first to import it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub seed: u64,
    /// Whether the code is a workflow's, which knows its input as `request`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_workflow: bool,
}

/// The rules by which code runs. A snippet is replayed and resumed by those under which it began,
/// because it could take another path under others.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Dialect {
    /// Monty's own `gather`, and calls that fail through its futures.
    #[default]
    MontyGather,
    /// The kit's `gather`, and calls whose failures are raised in Python.
    OwnGather,
    /// That, and the additions of `worker/compat`.
    Extended,
}

impl Dialect {
    /// The dialect of new code.
    pub(crate) const LATEST: Self = Self::Extended;
}

/// What is settled when a snippet begins, and holds when it is resumed.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub dialect: Dialect,
    pub seed: u64,
}

impl Rules {
    pub(crate) fn for_new(code: &str) -> Self {
        let seed = if code.contains("random") { random_number() } else { 0 };
        Self { dialect: Dialect::LATEST, seed }
    }
}

/// Some readers of JSON lose the digits of a number beyond 53 bits, so it has no more.
pub(crate) fn random_number() -> u64 {
    RandomState::new().hash_one(()) >> 11
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    exact_value(deserializer).map(Some)
}

/// One question to the host.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Exchange {
    /// Its place among the snippet's questions, from 0.
    pub number: u32,
    /// Its fingerprint.
    pub question: String,
    /// Whether answering can have an effect that the gate knows nothing of.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub effect: bool,
    /// `None` while it is being answered.
    pub answer: Option<Arc<Answer>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Value(#[serde(deserialize_with = "exact_value")] Value),
    /// The bytes of a file in the working folder.
    File(Blob),
    /// `kind` is the name of a Python exception.
    Raise {
        kind: String,
        message: String,
    },
}

impl Answer {
    pub(crate) fn raise(kind: &str, message: impl Into<String>) -> Self {
        Self::Raise { kind: kind.into(), message: message.into() }
    }

    pub(crate) fn blob(&self) -> Option<&Blob> {
        if let Self::File(blob) = self { Some(blob) } else { None }
    }

    /// Estimates the bytes that the answer takes.
    pub(crate) fn size(&self) -> usize {
        fn size(value: &Value) -> usize {
            8 + match value {
                Value::String(text) => text.len(),
                Value::Array(items) => items.iter().map(size).sum(),
                Value::Object(fields) => fields.iter().map(|(key, v)| key.len() + size(v)).sum(),
                _ => 0,
            }
        }
        match self {
            Self::Value(value) => size(value),
            Self::File(blob) => blob.digest().len(),
            Self::Raise { message, .. } => message.len(),
        }
    }
}

/// The stored form of an [`ExecutionResult`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub status: ExecutionStatus,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stdout: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stdout_truncated: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stderr_truncated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "exact_option")]
    pub output: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceback: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_effect: bool,
}

impl From<ExecutionResult> for Outcome {
    fn from(result: ExecutionResult) -> Self {
        Self {
            status: result.status,
            stdout: result.stdout,
            stdout_truncated: result.stdout_truncated,
            stderr: result.stderr,
            stderr_truncated: result.stderr_truncated,
            output: result.output,
            traceback: result.traceback,
            notes: result.notes,
            had_effect: !result.effect_free,
        }
    }
}

impl From<Outcome> for ExecutionResult {
    fn from(outcome: Outcome) -> Self {
        let mut result = Self::new(outcome.status);
        result.stdout = outcome.stdout;
        result.stdout_truncated = outcome.stdout_truncated;
        result.stderr = outcome.stderr;
        result.stderr_truncated = outcome.stderr_truncated;
        result.output = outcome.output;
        result.traceback = outcome.traceback;
        result.notes = outcome.notes;
        result.effect_free = !outcome.had_effect;
        result
    }
}

impl Record {
    /// Stores the record and returns its position.
    pub(crate) async fn append_to(&self, journal: &dyn Journal) -> Result<u64, ExecutionError> {
        let last = self.all_but_last_part(journal).await?;
        journal.append_with(last, self.blobs()).await.map_err(not_stored)
    }

    /// Stores the record if the call's files are committed, and together with them.
    pub(crate) async fn append_with_receipt(
        &self,
        journal: &dyn Journal,
    ) -> Result<(), ExecutionError> {
        let last = self.all_but_last_part(journal).await?;
        journal.append_with_receipt(last, self.blobs()).await.map_err(not_stored)
    }

    /// Returns what completes the record, which is all of it unless it has to be stored in parts.
    async fn all_but_last_part(&self, journal: &dyn Journal) -> Result<Value, ExecutionError> {
        let whole = self.to_json().map_err(not_stored)?;
        let text = serde_json::to_string(&whole).map_err(not_stored)?;
        if text.len() <= PART_BYTES && !too_deep(&whole) {
            return Ok(whole);
        }
        drop(whole);
        let (mut rest, mut index) = (&*text, 0);
        loop {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            let part = Self::Part { index, last: after.is_empty(), text: piece.into() };
            let part = part.to_json().map_err(not_stored)?;
            if after.is_empty() {
                return Ok(part);
            }
            journal.append(part).await.map_err(not_stored)?;
            (rest, index) = (after, index + 1);
        }
    }

    /// Returns the stored bytes that a replay or a resumption needs.
    fn blobs(&self) -> Vec<Blob> {
        let mut blobs = BTreeSet::new();
        let exchanges = match self {
            Self::Progress { exchanges, folder, .. } => {
                blobs.extend(folder.files.values().flatten().map(File::blob));
                exchanges
            }
            Self::Snippet(snippet) => &snippet.exchanges,
            Self::Part { .. } => return Vec::new(),
        };
        blobs.extend(exchanges.iter().filter_map(|exchange| exchange.answer.as_ref()?.blob()));
        blobs.into_iter().cloned().collect()
    }

    fn to_json(&self) -> serde_json::Result<Value> {
        serde_json::to_value(Versioned { version: VERSION, record: self })
    }

    fn from_json(data: serde_json::Result<Versioned<Self>>) -> Option<Self> {
        data.ok().filter(|stored| stored.version == VERSION).map(|stored| stored.record)
    }
}

fn not_stored(error: impl Display) -> ExecutionError {
    ExecutionError::Lost(format!("the session could not store the code's progress: {error}"))
}

/// A record as it was found.
pub(crate) struct Found {
    pub position: u64,
    pub call: String,
    /// `None` if it is damaged or from a later release.
    pub record: Option<Record>,
}

/// Reads records in order, and joins those that are in parts.
pub(crate) struct Reader<'a> {
    journal: &'a dyn Journal,
    after: u64,
    page: VecDeque<JournalEntry>,
    exhausted: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(journal: &'a dyn Journal, after: u64) -> Self {
        Self { journal, after, page: VecDeque::new(), exhausted: false }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Found>, ExecutionError> {
        // Parts without a last one are what a crash left of a record that was never stored.
        let mut joined = String::new();
        while let Some(JournalEntry { position, call, data, .. }) = self.entry().await? {
            let record = match Record::from_json(serde_json::from_value(data)) {
                Some(Record::Part { index, last, text }) => {
                    if index == 0 {
                        joined.clear();
                    }
                    joined += &text;
                    if !last {
                        continue;
                    }
                    Record::from_json(serde_json::from_str(&mem::take(&mut joined)))
                }
                record => record,
            };
            return Ok(Some(Found { position, call, record }));
        }
        Ok(None)
    }

    async fn entry(&mut self) -> Result<Option<JournalEntry>, ExecutionError> {
        if self.page.is_empty() && !self.exhausted {
            let page = self.journal.read(self.after, PAGE).await.map_err(|error| {
                ExecutionError::Unavailable(format!(
                    "the session's Python state is unreadable: {error}"
                ))
            })?;
            self.exhausted = page.len() < PAGE;
            self.after = page.last().map_or(self.after, |entry| entry.position);
            self.page = page.into();
        }
        Ok(self.page.pop_front())
    }
}
