//! Applies snippets to a session, each of them wholly or not at all.
//!
//! A snapshot is committed with its call's receipt, as the snippet's files are. So the journal says
//! what the variables are, and an interpreter that is ahead of it is replaced.

use adk_core::{
    File,
    code::{
        CodeFile, ExecutionContext, ExecutionError, ExecutionRequest, ExecutionResult,
        ExecutionStatus,
    },
    file::Files,
    tool::{Journal, MemoryJournal},
};
use adk_internal::random_id;

use super::{
    Slot, Stop,
    calls::Calls,
    folder::Folder,
    interpreter::Interpreter,
    mounts,
    record::{Attempts, History, Record},
};
use crate::{bubblewrap::BubblewrapExecutor, folder::unreadable, text};

/// How often Python is started for one snapshot, before it is started without.
pub(super) const MOST_RESTORES: u32 = 4;
const UNDONE: &str = "Its changes to variables and files were undone. Earlier ones are kept.";
const ALL_LOST: &str = "Python restarted and could not load its variables, so they are gone.";
const GAP: &str = "Variables that another executor or release stored are not here.";
const NOT_AGAIN: &str = "the code was interrupted after it may have written to a mounted folder, \
    so it was not run again; its variables and its files in the working folder were not kept";

#[derive(Default)]
pub(super) struct Session {
    /// The conversation of the first request, if that came with a journal.
    owner: Option<Option<Option<String>>>,
    /// Holds the variables and the files of requests that bring no place for them.
    local: MemoryJournal,
    history: History,
    /// A snippet takes this out, and puts it back when it is saved. So whatever cuts a snippet
    /// off, a dropped future included, takes its half-made changes with it.
    live: Option<Interpreter>,
}

/// One request on its way.
struct Snippet<'a> {
    sandbox: &'a BubblewrapExecutor,
    request: &'a ExecutionRequest,
    journal: &'a dyn Journal,
    folder: Folder<'a>,
    calls: Calls<'a>,
    slot: Slot<'a>,
    seed: String,
    is_rehearsal: bool,
    notes: Vec<String>,
}

impl Session {
    pub(super) fn idle_bytes(&self) -> Option<u64> {
        self.live.as_ref().map_or(Some(0), Interpreter::held_bytes)
    }

    pub(super) async fn execute(
        &mut self,
        sandbox: &BubblewrapExecutor,
        request: &ExecutionRequest,
        context: &ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        let owner = context.journal.as_ref().map(|_| context.identifiers.session.clone());
        if *self.owner.get_or_insert(owner.clone()) != owner {
            let why =
                "this REPL holds another conversation; call `restart()` to begin a new session";
            return Err(ExecutionError::Denied(why.into()));
        }
        let local = self.local.clone();
        local.files().discard();
        let journal = context.journal.as_deref().unwrap_or(&local);
        let files = context.session_files.as_ref().unwrap_or(local.files());
        let earlier = match context.call_id.as_ref().filter(|_| context.resumed) {
            Some(call) => Attempts::of(call, journal).await.map_err(unreadable)?,
            None => Attempts::default(),
        };
        if earlier.may_have_acted {
            return Err(ExecutionError::Lost(NOT_AGAIN.into()));
        }
        let (gate, most_calls) = (context.tools.as_deref(), request.sandbox.max_host_calls);
        let to_session = context.session_files.is_some();
        let mut snippet = Snippet {
            sandbox,
            request,
            journal,
            folder: Folder::new(files, request.code(), &sandbox.settings, to_session),
            calls: Calls::new(gate, journal, earlier.calls, most_calls)?,
            slot: Slot::take(sandbox).await?,
            seed: context.call_id.clone().unwrap_or_else(random_id),
            is_rehearsal: context.rehearsal,
            notes: Vec::new(),
        };

        let mut result = self.apply(&mut snippet).await.inspect_err(|_| files.discard())?;
        result.notes.splice(..0, snippet.notes);
        result.notes.extend(snippet.folder.into_notes());
        if result.status.is_cut_short() {
            files.discard();
            result.notes.push(UNDONE.into());
        }
        if result.status != ExecutionStatus::Success {
            result.notes.extend(snippet.calls.note());
        }
        if !to_session {
            hand_back(files, &mut result).await?;
        }
        Ok(result)
    }

    async fn apply(
        &mut self,
        snippet: &mut Snippet<'_>,
    ) -> Result<ExecutionResult, ExecutionError> {
        let mut python = self.interpreter(snippet).await?;
        let (policy, journal) = (&snippet.request.sandbox, snippet.journal);
        let (writable, mut before) = (mounts::writable(policy), None);
        if !writable.is_empty() {
            journal.append(Record::MayWrite.to_json()).await.map_err(unreadable)?;
            if !snippet.calls.names().is_empty() {
                before = mounts::survey(writable.clone()).await;
            }
        }

        let source = (snippet.request.code(), self.history.snapshots + 1, &*snippet.seed);
        let Snippet { folder, calls, slot, .. } = snippet;
        let mut result = match python.run(source, policy, folder, calls, slot).await {
            Ok(result) => result,
            Err(stop) => {
                let result = stop.explain(python.end(Some(policy)).await);
                if matches!(result, Err(ExecutionError::Suspended(_)))
                    && before.is_some()
                    && before == mounts::survey(writable).await
                {
                    journal.append(Record::WroteNothing.to_json()).await.map_err(super::lost)?;
                }
                return result;
            }
        };
        if result.status.is_cut_short() || snippet.is_rehearsal {
            return Ok(result);
        }
        if let Err(stop) = snippet.calls.check_complete() {
            result.output = None;
            return stop.explain(result);
        }
        self.keep(python, snippet, result).await
    }

    /// Saves what a snippet did. If that fails, the snippet counts as cut short.
    async fn keep(
        &mut self,
        mut python: Interpreter,
        snippet: &mut Snippet<'_>,
        mut result: ExecutionResult,
    ) -> Result<ExecutionResult, ExecutionError> {
        let (journal, room) = (snippet.journal, 2 * snippet.sandbox.settings.memory_bytes);
        let snapshot = match python.save(&mut snippet.folder, &self.history, journal, room).await {
            Ok(snapshot) => snapshot,
            Err(stop) => {
                let failure = stop.explain(python.end(None).await)?;
                result.status = failure.status;
                result
                    .notes
                    .push("The code ran, but Python stopped while saving its variables.".into());
                result.notes.extend(failure.notes);
                return Ok(result);
            }
        };
        if self.history.root.as_ref() != Some(&snapshot.root) || self.history.has_gap {
            let (root, chunks) = (snapshot.root.clone(), snapshot.new_chunks);
            let record = Record::Saved { root, chunks: chunks.clone() }.to_json();
            journal.append_with_receipt(record, chunks).await.map_err(super::lost)?;
        }
        result.notes.extend(snapshot.notes);
        python.root = Some(snapshot.root);
        self.live = Some(python);
        Ok(result)
    }

    /// Returns an interpreter that has the session's variables and files.
    async fn interpreter(
        &mut self,
        snippet: &mut Snippet<'_>,
    ) -> Result<Interpreter, ExecutionError> {
        self.history.catch_up(snippet.journal).await.map_err(unreadable)?;
        snippet.notes.extend(self.history.has_gap.then(|| GAP.into()));
        let files = snippet.folder.wanted().await.map_err(unreadable)?;
        let suits =
            |live: &Interpreter| live.suits(&snippet.request.sandbox, &files, &self.history);
        if let Some(mut python) = self.live.take().filter(suits)
            && python.wake(&mut snippet.folder, &files).await.is_ok()
        {
            return Ok(python);
        }
        self.restart(snippet, &files).await
    }

    /// A variable whose loading ends Python is left out of the next attempt.
    async fn restart(
        &self,
        snippet: &mut Snippet<'_>,
        files: &[File],
    ) -> Result<Interpreter, ExecutionError> {
        let (mut root, mut skip, mut attempts) = (self.history.root.as_deref(), Vec::new(), 0);
        loop {
            let mut python =
                Interpreter::start(snippet.sandbox, &snippet.request.sandbox, files).await?;
            let skipped = skip.len();
            let restored = async {
                python.wake(&mut snippet.folder, files).await?;
                python.restore(root, &mut skip, &self.history, snippet.journal).await
            };
            match restored.await {
                Ok(notes) => {
                    snippet.notes.extend(notes);
                    return Ok(python);
                }
                Err(Stop::Store(error)) => return Err(unreadable(error)),
                Err(_) => attempts += 1,
            }
            let failure = python.end(None).await;
            if root.is_none() {
                let said = failure.stderr.lines().last().unwrap_or_default();
                let why = text::line(&format!("{} {said}", failure.notes.join(" ")));
                return Err(ExecutionError::Unavailable(format!("Python did not start: {why}")));
            }
            if skip.len() == skipped || attempts == MOST_RESTORES {
                root = None;
                snippet.notes.push(ALL_LOST.into());
            }
        }
    }
}

/// Puts the changed files in the result of a request that has no session to keep them in.
async fn hand_back(files: &Files, result: &mut ExecutionResult) -> Result<(), ExecutionError> {
    for (name, file) in files.changes() {
        match file {
            Some(file) => {
                let content = files.read_blob(file.blob()).await.map_err(super::lost)?;
                result.files.push(CodeFile::new(name, content)?);
            }
            None => result.removed.push(name),
        }
    }
    files.keep();
    Ok(())
}
