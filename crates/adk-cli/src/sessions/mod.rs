//! `adk sessions`: reads, moves and deletes stored sessions.

mod files;
pub(crate) mod fork;
pub(crate) mod list;
mod prune;
mod search;
mod select;

use std::path::{Path, PathBuf};

use adk_core::{SessionKey, SessionStore, StoreError, store::SessionInfo};
use adk_session::TransferError;
use clap::Subcommand;

use self::select::{filter, find};
pub(crate) use self::select::{latest, latest_id};
use crate::{
    config,
    failure::{Exit, Failure},
    files::note_copies,
    show::{style::Tone, terminal},
    transcript,
    wiring::{Setup, Store},
};

#[derive(Debug, Subcommand)]
pub(crate) enum Sessions {
    /// List sessions of every app and user, unless --app or --user is given
    List(list::Options),
    /// Print a session's turns
    Show { id: Option<String> },
    /// Find what was said, in every app and user unless --app, --user or --session is given
    #[command(after_help = "Example:\n  adk sessions search invoice for March --limit 3")]
    Search(search::Options),
    /// Make a new session from the first turns of one, and print its id
    #[command(after_help = "Examples:\n  adk sessions fork notes --at 3\n  \
                            adk sessions fork notes --at 3 --to second-try")]
    Fork {
        id: Option<String>,
        /// The last turn to keep, as `show` numbers them [default: all of them]
        #[arg(long, value_name = "TURN")]
        at: Option<u64>,
        /// The new session's id [default: a random one]
        #[arg(long, value_name = "ID")]
        to: Option<String>,
    },
    /// List a session's files, or save them
    #[command(after_help = "Examples:\n  adk sessions files notes --out .\n  \
                            adk sessions files notes chart.png --file-version 0")]
    Files(files::Options),
    /// Print a whole session as JSON lines, files and Python state included
    #[command(after_help = "Example:\n  adk sessions export notes > notes.jsonl")]
    Export {
        id: Option<String>,
        /// Export every session that `list` would show
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
    /// Add the sessions of an export, or of a google-adk SQLite database
    Import { file: PathBuf },
    /// Delete a session for good
    Delete { id: Option<String> },
    /// Delete old sessions for good, except those in which a doubt or a pause is open
    #[command(after_help = "Example:\n  adk sessions prune --older-than 90d --dry-run")]
    Prune(prune::Options),
}

pub(crate) async fn execute(setup: &Setup, command: Sessions) -> Result<Exit, Failure> {
    let store = match command {
        Sessions::Import { .. } => setup.store().await?,
        Sessions::List { .. }
        | Sessions::Show { .. }
        | Sessions::Search(_)
        | Sessions::Export { .. }
        | Sessions::Files(_) => setup.readable_store().await?,
        _ => setup.existing_store().await?,
    };
    let done = apply(setup, &store, command).await;
    store.close().await;
    done.map(|()| Exit::Completed)
}

async fn apply(setup: &Setup, store: &Store, command: Sessions) -> Result<(), Failure> {
    let sessions = &*store.sessions;
    match command {
        Sessions::List(options) => list::execute(setup, store, options).await,
        Sessions::Prune(options) => prune::execute(setup, store, options).await,
        Sessions::Show { id } => {
            transcript::show(setup, sessions, &find(setup, sessions, id).await?).await
        }
        Sessions::Search(options) => search::execute(setup, store, options).await,
        Sessions::Fork { id, at, to } => {
            let from = find(setup, sessions, id).await?;
            fork::execute(setup, store, &from, to, at).await
        }
        Sessions::Files(which) => {
            let key = find(setup, sessions, which.id.clone()).await?;
            files::execute(setup, sessions, &key, which).await
        }
        Sessions::Export { all: true, .. } => export_all(setup, sessions).await,
        Sessions::Export { id, .. } => {
            Ok(export(sessions, &find(setup, sessions, id).await?).await?)
        }
        Sessions::Import { file } => {
            let file = config::resolve(Path::new(""), file);
            let report = adk_session::import(sessions, file).await?;
            terminal::line(Tone::Plain, &report.to_string());
            let partial = || Failure::failed("some sessions were not imported, as listed above");
            report.is_complete().then_some(()).ok_or_else(partial)
        }
        Sessions::Delete { id } => {
            let key = find(setup, sessions, id).await?;
            if key.user != setup.key(&key.id).user {
                let why = format!("only {key} has this id; to delete it, name its --user");
                return Err(Failure::usage(why));
            }
            sessions.delete(&key).await?;
            terminal::note(Tone::Plain, &format!("Deleted {key}."));
            note_copies(&key);
            Ok(())
        }
    }
}

async fn export_all(setup: &Setup, store: &dyn SessionStore) -> Result<(), Failure> {
    let mut done = Ok(());
    for SessionInfo { key, .. } in store.list(&filter(setup)).await? {
        match export(store, &key).await {
            Err(TransferError::Store(StoreError::NotFound(_))) => {}
            Err(TransferError::Store(StoreError::Incompatible(why))) => {
                terminal::note(Tone::Warning, &format!("{key} was not exported: {why}"));
                done = Err(Failure::failed("some sessions were not exported, as listed above"));
            }
            exported => exported?,
        }
    }
    done
}

async fn export(store: &dyn SessionStore, key: &SessionKey) -> Result<(), TransferError> {
    adk_session::export(store, key, terminal::JsonLines::default()).await
}
