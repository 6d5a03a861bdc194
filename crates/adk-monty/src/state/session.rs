//! Applies snippets to a session, each of them wholly or not at all.

use std::{sync::Arc, time::Duration};

use adk_core::{
    code::{
        ExecutionContext, ExecutionError, ExecutionRequest, ExecutionResult, ExecutionStatus,
        SandboxPolicy,
    },
    file::Files,
    tool::Journal,
};
use serde_json::json;

use super::{live::Live, local::LocalJournal, replay::Replay};
use crate::{
    folder::Folder,
    grants::Grants,
    host::Host,
    record::{
        Dialect, Exchange, FolderChanges, Job, Reader, Record, Rules, Snippet, random_number,
    },
    snippet,
};

pub(crate) struct Session {
    grants: Arc<Grants>,
    persistent: bool,
    /// Whether the code is a workflow's. The runner then has its steps and its result, and may enter
    /// it again with other code, so the journal gets only what the code has read.
    is_workflow: bool,
    terms: Option<Terms>,
    local: Arc<LocalJournal>,
    replay: Replay,
    /// A snippet takes this out, and puts it back once the journal has the snippet. So whatever
    /// cuts a snippet off, a dropped future included, takes its half-made changes with it.
    live: Option<Live>,
}

/// What the first request fixes for the rest of a session.
#[derive(PartialEq)]
struct Terms {
    reach: String,
    memory: Option<u64>,
    /// The conversation, if the requests come with its journal.
    owner: Option<Option<String>>,
}

/// What the journal has of a call that is entered again.
enum Earlier {
    Ended(Box<ExecutionResult>),
    Unfinished(Vec<Exchange>, Rules, FolderChanges),
}

impl Session {
    pub(crate) fn new(grants: Arc<Grants>, persistent: bool) -> Self {
        let (local, replay) = Default::default();
        Self { grants, persistent, is_workflow: false, terms: None, local, replay, live: None }
    }

    pub(crate) fn of_workflow(grants: Arc<Grants>) -> Self {
        Self { is_workflow: true, ..Self::new(grants, false) }
    }

    pub(crate) async fn started(grants: Arc<Grants>) -> Result<Self, ExecutionError> {
        let live = Live::empty(&grants, grants.memory).await?;
        Ok(Self { live: Some(live), ..Self::new(grants, true) })
    }

    pub(crate) async fn close(self) {
        if let Some(mut live) = self.live {
            live.link.close().await;
        }
    }

    pub(crate) fn idle_bytes(&self) -> Option<u64> {
        self.live.as_ref().map_or(Some(0), |live| live.link.resident_bytes())
    }

    pub(crate) async fn execute(
        &mut self,
        request: ExecutionRequest,
        context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        let (grants, policy) = (self.grants.clone(), &request.sandbox);
        let (reach, memory) = self.agree(policy, &context)?;
        let journal = context.journal.clone().unwrap_or_else(|| self.local.clone());
        let journal = &*journal;
        let (earlier, rules, changes) = match earlier(journal, &context, request.code()).await? {
            Earlier::Ended(result) => return Ok(*result),
            Earlier::Unfinished(exchanges, rules, changes) => (exchanges, rules, changes),
        };
        let gate = context.tools.as_deref();
        let files = context.session_files.as_ref();
        let folder = match files.filter(|_| rules.dialect == Dialect::Extended) {
            Some(files) => Some(Folder::open(files, &policy.mounts, changes).await?),
            None => None,
        };
        let mut host = Host::new(&grants, policy, journal, gate, earlier, rules, folder)?;
        (host.is_rehearsal, host.is_workflow) = (context.rehearsal, self.is_workflow);
        let mut live = self.interpreter(memory, journal, files).await?;

        let job = Arc::new(Job {
            code: request.code().into(),
            input: request.input.clone(),
            functions: host.functions(),
            timeout_ms: milliseconds(policy.timeout),
            max_stdout_bytes: policy.max_stdout_bytes,
            max_stderr_bytes: policy.max_stderr_bytes,
            dialect: rules.dialect,
            seed: rules.seed,
            is_workflow: self.is_workflow,
        });
        let (mut result, time) = snippet::run(&mut live.link, &job, &mut host, files).await?;
        let kept = self.persistent && !context.rehearsal && !result.status.is_cut_short();
        if !kept {
            live.link.close().await;
        }
        result.effect_free = !host.had_effect;
        self.explain(&mut result, &host, policy.timeout, memory);
        if !live.reach.is_empty() && live.reach != reach {
            let note =
                "The folders, environment or clock granted have changed since earlier code ran.";
            result.notes.push(note.into());
        }

        let mut folder = host.folder.take().filter(|_| !result.status.is_cut_short());
        if let Some(folder) = &mut folder {
            folder.store().await?;
        }
        if self.is_workflow {
            folder.iter_mut().for_each(Folder::keep);
            return Ok(result);
        }
        // Variables that are kept while their files are not would tell the model of lost work.
        let needs_receipt =
            context.journal.is_some() && folder.as_ref().is_some_and(Folder::is_changed);
        let ticket = needs_receipt.then(random_number);
        let record = Record::Snippet(Box::new(Snippet {
            job,
            kept,
            reach: reach.clone(),
            elapsed_ms: milliseconds(time),
            exchanges: if kept { host.into_exchanges() } else { Vec::new() },
            outcome: result.clone().into(),
            ticket,
        }));
        (live.reach, live.ticket) = (reach, ticket);
        if needs_receipt {
            record.append_with_receipt(journal).await?;
        } else {
            live.advance(record.append_to(journal).await?, time);
        }
        folder.iter_mut().for_each(Folder::keep);
        self.replay.mark_told(live.position);
        if kept && (needs_receipt || self.replay.checkpoint(&mut live, journal).await) {
            self.live = Some(live);
        }
        Ok(result)
    }

    /// Fixes the session's terms, or holds the request to them.
    fn agree(
        &mut self,
        policy: &SandboxPolicy,
        context: &ExecutionContext,
    ) -> Result<(String, Option<u64>), ExecutionError> {
        let asked = Terms {
            reach: reach(policy),
            memory: policy.max_memory_bytes.or(self.grants.memory),
            owner: context.journal.as_ref().map(|_| context.identifiers.session.clone()),
        };
        let why = match &self.terms {
            Some(terms) if terms.owner != asked.owner => "this REPL holds another conversation",
            Some(terms) if *terms != asked => {
                "the mounts, environment, clock or memory differ from those of this REPL's first request"
            }
            Some(_) => return Ok((asked.reach, asked.memory)),
            None => {
                // An interpreter from `start` knows nothing of a journal's checkpoint.
                self.live.take_if(|live| live.memory != asked.memory || asked.owner.is_some());
                let terms = self.terms.insert(asked);
                return Ok((terms.reach.clone(), terms.memory));
            }
        };
        Err(ExecutionError::Denied(format!("{why}; call `restart()` to begin a new session")))
    }

    async fn interpreter(
        &mut self,
        memory: Option<u64>,
        journal: &dyn Journal,
        files: Option<&Files>,
    ) -> Result<Live, ExecutionError> {
        if !self.persistent {
            return Live::empty(&self.grants, memory).await;
        }
        let live = self.live.take().and_then(|mut live| live.link.is_alive().then_some(live));
        self.replay.catch_up(live, &self.grants, memory, journal, files).await
    }

    /// Adds what the model must know to go on.
    fn explain(
        &self,
        result: &mut ExecutionResult,
        host: &Host,
        timeout: Duration,
        memory: Option<u64>,
    ) {
        result.notes.extend(match (result.status, memory) {
            (ExecutionStatus::Timeout, _) => Some(format!("The code ran for over {timeout:?}.")),
            (ExecutionStatus::OutOfMemory, Some(bytes)) => {
                Some(format!("The code needed over {} MiB of memory.", bytes >> 20))
            }
            (ExecutionStatus::Crashed, _) => {
                Some("The interpreter crashed on this code. Try another way to write it.".into())
            }
            _ => None,
        });
        if self.persistent && result.status.is_cut_short() {
            result
                .notes
                .push("Its changes to variables were undone. Earlier variables are kept.".into());
        }
        if result.status.is_cut_short() && host.folder.as_ref().is_some_and(Folder::is_changed) {
            result.notes.push("Its changes to the working folder were undone.".into());
        }
        if result.status != ExecutionStatus::Success {
            result.notes.extend(host.calls_made());
        }
        result.notes.extend(self.replay.warning());
    }
}

async fn earlier(
    journal: &dyn Journal,
    context: &ExecutionContext,
    code: &str,
) -> Result<Earlier, ExecutionError> {
    let (mut known, mut begun_in) = (Vec::new(), Rules::for_new(code));
    let mut changes = FolderChanges::default();
    if let Some(call) = context.call_id.as_ref().filter(|_| context.resumed) {
        let mut reader = Reader::new(journal, 0);
        while let Some(found) = reader.next().await? {
            match found.record {
                _ if found.call != *call => {}
                Some(Record::Snippet(snippet)) => {
                    return Ok(Earlier::Ended(Box::new(snippet.outcome.into())));
                }
                Some(Record::Progress { exchanges, dialect, seed, folder }) => {
                    changes.files.extend(folder.files);
                    changes.folders = folder.folders;
                    known.extend(exchanges);
                    begun_in = Rules { dialect, seed };
                }
                _ => {
                    let why =
                        "the record of how far this code got is unreadable, so it was not resumed";
                    return Err(ExecutionError::Lost(why.into()));
                }
            }
        }
    }
    Ok(Earlier::Unfinished(known, begun_in, changes))
}

/// Returns a digest of what code under `policy` can reach, whatever the order of its lists.
fn reach(policy: &SandboxPolicy) -> String {
    let mut mounts: Vec<_> =
        policy.mounts.iter().map(|mount| (&mount.path, mount.access)).collect();
    let mut environment: Vec<_> = policy.environment.iter().collect();
    mounts.sort_unstable_by_key(|(path, _)| *path);
    environment.sort_unstable();
    environment.dedup();
    let mut digest = adk_core::json::digest("reach", &json!([mounts, environment, policy.clock]));
    digest.truncate(16);
    digest
}

fn milliseconds(time: Duration) -> u64 {
    time.as_micros().div_ceil(1000).try_into().unwrap_or(u64::MAX)
}
