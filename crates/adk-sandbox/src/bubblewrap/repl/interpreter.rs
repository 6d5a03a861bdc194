//! One run of Python in the sandbox, and what the host can ask of it.

use std::{collections::BTreeSet, time::Duration};

use adk_core::{
    File, StoreError,
    code::{ExecutionError, ExecutionResult, ExecutionStatus, SandboxPolicy},
    file::{Blob, CHUNK_BYTES},
    tool::Journal,
};

use super::{
    Stop,
    calls::Calls,
    channel::{Channel, Order, Report},
    folder::{Contents, Folder},
    record::History,
};
use crate::{
    bubblewrap::{
        BubblewrapExecutor,
        jail::{Resident, Room, pages},
    },
    text,
};

/// How long Python may take to start and load a snapshot, or to save one.
pub(super) const UPKEEP_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_RESULT_BYTES: usize = 1 << 20;
const MOST_NOTES: usize = 20;
const MOST_NOTE_BYTES: usize = 4000;

macro_rules! sources {
    ($($path:literal),*) => {
        &[$((concat!("/code/", $path), include_str!(concat!("../../../python/", $path)))),*]
    };
}

/// The REPL's own Python, by its paths in the sandbox. The first is the program.
const SOURCES: &[(&str, &str)] = sources!(
    "start_repl.py",
    "adk_repl/__init__.py",
    "adk_repl/arrays.py",
    "adk_repl/channel.py",
    "adk_repl/chunks.py",
    "adk_repl/definitions.py",
    "adk_repl/figures.py",
    "adk_repl/folder.py",
    "adk_repl/main.py",
    "adk_repl/pickler.py",
    "adk_repl/rebuild.py",
    "adk_repl/snippet.py",
    "adk_repl/sources.py",
    "adk_repl/state.py",
    "adk_repl/tools.py",
    "adk_repl/values.py"
);

/// After a [`Stop`], it is of no more use.
pub(super) struct Interpreter {
    resident: Resident,
    channel: Channel,
    contents: Contents,
    /// The limits under which it does anything but run a snippet. The grants are the snippets' too.
    upkeep: SandboxPolicy,
    /// The most that the session's files may need. More would leave the code too little.
    room: Room,
    /// The snapshot that its variables are those of.
    pub(super) root: Option<String>,
}

/// A snapshot whose chunks are stored.
pub(super) struct Snapshot {
    pub(super) root: String,
    pub(super) new_chunks: Vec<Blob>,
    pub(super) notes: Vec<String>,
}

impl Interpreter {
    pub(super) fn held_bytes(&self) -> Option<u64> {
        self.resident.held_bytes()
    }

    pub(super) async fn start(
        sandbox: &BubblewrapExecutor,
        policy: &SandboxPolicy,
        files: &[File],
    ) -> Result<Self, ExecutionError> {
        let (channel, theirs) = Channel::pair().map_err(|error| {
            ExecutionError::Unavailable(format!("cannot start Python: {error}"))
        })?;
        let (upkeep, room) = (upkeep(policy), room_for(files));
        let resident =
            Resident::start(sandbox.jail.clone(), upkeep.clone(), SOURCES, room, theirs).await?;
        let disk = sandbox.settings.disk_bytes;
        let room = Room { in_all: room.in_all + disk / 2, largest: room.largest.max(disk) };
        Ok(Self { resident, channel, contents: Contents::new(), upkeep, room, root: None })
    }

    /// Tells whether it can run a snippet with these grants, files and variables.
    pub(super) fn suits(&self, policy: &SandboxPolicy, files: &[File], history: &History) -> bool {
        let needed = room_for(files);
        self.root == history.root
            && self.upkeep == upkeep(policy)
            && needed.in_all <= self.room.in_all
            && needed.largest <= self.room.largest
            && self.resident.is_alive()
    }

    pub(super) async fn wake(
        &mut self,
        folder: &mut Folder<'_>,
        files: &[File],
    ) -> Result<(), Stop> {
        self.resident.begin(&self.upkeep, false);
        folder.give(files, &mut self.contents, &mut self.channel).await
    }

    /// Loads a snapshot but for the groups in `skip`, and returns what the model should know. If
    /// that ends Python, the group that it was loading has been added to them.
    pub(super) async fn restore(
        &mut self,
        root: Option<&str>,
        skip: &mut Vec<u32>,
        history: &History,
        journal: &dyn Journal,
    ) -> Result<Vec<String>, Stop> {
        self.channel.send(Order::Restore { root, skip }).await?;
        let skipped = skip.len();
        loop {
            match self.channel.receive().await? {
                Report::Loading { group } => {
                    skip.truncate(skipped);
                    skip.push(group);
                }
                Report::Fetch { digest } => {
                    let chunk = match history.chunks.get(&digest) {
                        Some(blob) => self.resident.off_the_clock(journal.get(blob)).await,
                        None => Ok(Default::default()),
                    };
                    let chunk = match chunk {
                        Err(StoreError::Incompatible(_)) => Default::default(),
                        other => other?,
                    };
                    self.channel.begin(Order::Chunk, chunk.len() as u64).await?;
                    self.channel.write(&chunk).await?;
                }
                Report::Ready { notes } => {
                    self.root.clone_from(&history.root);
                    return Ok(bounded(notes));
                }
                _ => return Err(Stop::Broken),
            }
        }
    }

    /// Runs a snippet to its end. `seed` is for the random numbers of a session's first.
    pub(super) async fn run(
        &mut self,
        (code, number, seed): (&str, u64, &str),
        policy: &SandboxPolicy,
        folder: &mut Folder<'_>,
        calls: &mut Calls<'_>,
        slot: &mut super::Slot<'_>,
    ) -> Result<ExecutionResult, Stop> {
        let result_bytes = policy.max_stdout_bytes.min(MOST_RESULT_BYTES);
        let order = Order::Run { code, number, seed, functions: calls.names(), result_bytes };
        self.resident.begin(policy, true);
        self.channel.send(order).await?;
        let ending = loop {
            match folder.take(&mut self.contents, &mut self.channel).await? {
                Report::Calls { calls: asked } => {
                    let answers = slot.lend(calls.answer(asked));
                    let answers = self.resident.off_the_clock(answers).await?;
                    let files = folder.wanted().await?;
                    folder.give(&files, &mut self.contents, &mut self.channel).await?;
                    self.channel.send(Order::Answers { answers }).await?;
                }
                Report::Ran(ending) => break ending,
                _ => return Err(Stop::Broken),
            }
        };
        self.resident.freeze().await;
        let mut result = self.resident.result(policy, ending.symptom.as_deref());
        (result.output, result.traceback, result.exit_code) =
            (ending.output, ending.traceback, None);
        Ok(result)
    }

    /// Stages the files that have changed, and stores up to `room` bytes of the variables.
    pub(super) async fn save(
        &mut self,
        folder: &mut Folder<'_>,
        history: &History,
        journal: &dyn Journal,
        mut room: u64,
    ) -> Result<Snapshot, Stop> {
        self.resident.begin(&self.upkeep, false);
        self.channel.send(Order::Save).await?;
        let mut new_chunks = BTreeSet::new();
        loop {
            match folder.take(&mut self.contents, &mut self.channel).await? {
                Report::Chunk {} => {
                    let chunk = self.channel.body(&mut (CHUNK_BYTES as u64)).await?;
                    let chunk = chunk.ok_or(Stop::Broken)?;
                    // Even a small chunk costs the store a row.
                    room = room.checked_sub(pages(chunk.len().max(1))).ok_or_else(|| {
                        Stop::Limit("The variables are too large to save.".into())
                    })?;
                    let blob = journal.put(chunk.into()).await?;
                    if !history.chunks.contains_key(blob.digest()) {
                        new_chunks.insert(blob);
                    }
                }
                Report::Saved { root, notes } => {
                    let is_new = new_chunks.iter().any(|blob| blob.digest() == root);
                    if !is_new && !history.chunks.contains_key(&root) {
                        return Err(Stop::Broken);
                    }
                    self.resident.freeze().await;
                    let new_chunks = new_chunks.into_iter().collect();
                    return Ok(Snapshot { root, new_chunks, notes: bounded(notes) });
                }
                _ => return Err(Stop::Broken),
            }
        }
    }

    /// Returns once no process is left, with a result that is cut short. `policy` is that of the
    /// snippet, if one was running.
    pub(super) async fn end(self, policy: Option<&SandboxPolicy>) -> ExecutionResult {
        let mut result = self.resident.end(policy.unwrap_or(&self.upkeep)).await;
        if !result.status.is_cut_short() {
            result.status = ExecutionStatus::Crashed;
            result.notes.push("Python exited.".into());
        }
        result
    }
}

/// Returns the grants of `policy`, with limits that are the same for every request.
fn upkeep(policy: &SandboxPolicy) -> SandboxPolicy {
    let mut upkeep = SandboxPolicy::default().with_timeout(UPKEEP_TIMEOUT);
    upkeep.max_memory_bytes = policy.max_memory_bytes;
    upkeep.mounts.clone_from(&policy.mounts);
    upkeep.environment.clone_from(&policy.environment);
    upkeep
}

fn room_for(files: &[File]) -> Room {
    let sizes = || files.iter().map(|file| pages(file.size() as usize));
    Room { in_all: sizes().sum(), largest: sizes().max().unwrap_or(0) }
}

fn bounded(mut notes: Vec<String>) -> Vec<String> {
    notes.truncate(MOST_NOTES);
    for note in &mut notes {
        if text::cut(note, MOST_NOTE_BYTES) {
            note.push('…');
        }
    }
    notes
}
