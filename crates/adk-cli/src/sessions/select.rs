//! Which sessions the flags mean.

use adk_core::{
    SessionKey, SessionStore, StoreError,
    store::{PageRequest, SessionFilter},
};

use crate::{failure::Failure, wiring::Setup};

pub(super) fn filter(setup: &Setup) -> SessionFilter {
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
pub(super) async fn find(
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
