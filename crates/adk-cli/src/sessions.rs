//! `adk sessions`: reads, moves and deletes stored sessions.

use std::path::Path;

use adk_core::{
    SessionKey, SessionStore, StoreError,
    store::{PageRequest, SessionFilter, SessionInfo},
};
use adk_session::TransferError;

use crate::{
    args::Sessions,
    config,
    failure::{Exit, Failure},
    files, fork,
    show::terminal::{self, Tone},
    transcript,
    wiring::{Setup, Store},
};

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
        Sessions::List(options) => crate::list::execute(setup, store, options).await,
        Sessions::Prune(options) => crate::prune::execute(setup, store, options).await,
        Sessions::Show { id } => {
            transcript::show(setup, sessions, &find(setup, sessions, id).await?).await
        }
        Sessions::Search(options) => crate::search::execute(setup, store, options).await,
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
            files::note_copies(&key);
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

pub(crate) fn filter(setup: &Setup) -> SessionFilter {
    let mut filter = SessionFilter::default();
    filter.app.clone_from(&setup.flags.app);
    filter.user.clone_from(&setup.flags.user);
    filter
}

/// Asks for the latest sessions of the app and the user that `adk run` would use.
pub(crate) fn latest(setup: &Setup, limit: usize) -> PageRequest {
    let mut filter = SessionFilter::only(&setup.key(""));
    filter.id = None;
    PageRequest::new(filter, limit)
}

/// Returns the id of the session that `--continue` means.
pub(crate) async fn latest_id(setup: &Setup) -> Result<String, Failure> {
    let store = setup.readable_store().await?;
    let (page, SessionKey { app, user, .. }) =
        (store.sessions.page(&latest(setup, 1)).await, setup.key(""));
    let none = format!(
        "there is no session to continue for the app {app:?} and the user {user:?} in {}",
        store.place
    );
    store.close().await;
    Ok(page?.sessions.pop().ok_or_else(|| Failure::usage(none))?.key.id)
}

/// Finds the session that `adk run` would use, or else the only one with this id.
async fn find(
    setup: &Setup,
    store: &dyn SessionStore,
    id: Option<String>,
) -> Result<SessionKey, Failure> {
    let missing = || Failure::usage("name a session; `adk sessions list` has them");
    let usual = setup.key(&id.or(setup.flags.session.clone()).ok_or_else(missing)?);
    let mut filter = filter(setup);
    filter.id = Some(usual.id.clone());
    match &store.list(&filter).await?[..] {
        found if found.iter().any(|session| session.key == usual) => Ok(usual),
        [] => Err(StoreError::NotFound(usual).into()),
        [only] => Ok(only.key.clone()),
        found => Err(Failure::usage(format!(
            "{} sessions have the id {:?}; choose one with --app and --user",
            found.len(),
            usual.id
        ))),
    }
}

pub(crate) fn time(ms: u64) -> String {
    let time = i64::try_from(ms).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map(|time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default()
}
