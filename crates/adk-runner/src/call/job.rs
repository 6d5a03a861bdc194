//! A job that a tool starts elsewhere, and the token with which its result comes back.
//!
//! The token names its session and its call, so no table has to be searched for it. Its secret is
//! in a private record, which neither the model nor a reader of the session's events is shown.

use adk_core::{
    EventKind, SessionKey, SessionStore, StoreError, ToolError,
    event::{Record, Topic},
    json::digest,
    store::{Commit, Query},
    tool::{Pause, ToolErrorKind},
};
use adk_internal::random_id;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::{inner::Caller, pause};
use crate::log::{Approval, CallId, JOB, Log};

pub(crate) struct Token {
    pub(crate) session: SessionKey,
    pub(crate) call: String,
    secret: String,
}

impl Token {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let [app, user, id, call, secret]: [String; 5] = serde_json::from_slice(&bytes).ok()?;
        let session = SessionKey::new(app, user, id);
        let is_plain = session.check().is_ok() && !call.contains(char::is_control);
        is_plain.then_some(Self { session, call, secret })
    }

    /// Tells whether the store gave this token out.
    pub(crate) async fn is_genuine(&self, store: &dyn SessionStore) -> Result<bool, StoreError> {
        let stored = match Stored::read(store, &self.session, &self.call).await {
            Err(StoreError::NotFound(_)) => None,
            read => read?,
        };
        // The time that it takes to compare digests says nothing of the secret.
        let digest = |secret: &str| digest(secret, &Value::Null);
        Ok(stored.is_some_and(|stored| digest(&stored.secret) == digest(&self.secret)))
    }

    fn encode(&self) -> String {
        let SessionKey { app, user, id, .. } = &self.session;
        URL_SAFE_NO_PAD.encode(json!([app, user, id, self.call, self.secret]).to_string())
    }
}

/// What the private records of one job say.
struct Stored {
    secret: String,
    has_started: bool,
}

impl Stored {
    async fn read(
        store: &dyn SessionStore,
        session: &SessionKey,
        call: &str,
    ) -> Result<Option<Self>, StoreError> {
        let events =
            store.read(session, Query::topic(Topic::journal(None, &journal(call)))).await?;
        let secret = events.first().and_then(|event| match &event.kind {
            EventKind::Record(record) => record.data["secret"].as_str(),
            _ => None,
        });
        Ok(secret.map(|secret| Self { secret: secret.into(), has_started: events.len() > 1 }))
    }
}

fn journal(call: &str) -> String {
    format!("{JOB}:{call}")
}

fn write(log: &Log, call: &str, data: Value) {
    log.push(None, EventKind::Record(Record::new(journal(call), call, data)));
}

/// Logs the wait for the job `id`, and returns its token if the job has yet to be started.
pub(super) async fn open(
    caller: &Caller<'_>,
    id: &CallId,
    pause: &Pause,
) -> Result<Option<String>, ToolError> {
    let (branch, call) = (caller.dispatcher.gate.branch, pause::as_call(caller, id, pause)?);
    let (log, id) = (branch.log, id.as_str());
    let secret = match log.call(id) {
        _ if caller.dispatcher.rehearsal.is_some() => None,
        None => {
            let (request, secret) = (pause::request(caller, call, pause)?, random_id());
            let push = || {
                branch.push(EventKind::ApprovalRequested(request));
                write(log, id, json!({ "secret": secret }));
            };
            log.commit_with(Commit::Synced, push).await?;
            Some(secret)
        }
        Some(known) if known.is_waiting() && known.call == call => {
            let stored = Stored::read(&*log.store, log.key(), id).await?;
            stored.filter(|stored| !stored.has_started).map(|stored| stored.secret)
        }
        Some(_) => None,
    };
    Ok(secret.map(|secret| Token { session: log.key().clone(), call: id.into(), secret }.encode()))
}

/// Logs how the start of the job `id` went, and fails if there is no result to wait for.
pub(super) async fn started(
    caller: &Caller<'_>,
    id: &CallId,
    start: Result<(), ToolError>,
) -> Result<(), ToolError> {
    let log = caller.dispatcher.gate.branch.log;
    let Some(known) = log.call(id.as_str()) else { return start };
    match start {
        Ok(()) => {
            let push = || write(log, id.as_str(), json!({"started": true}));
            Ok(log.commit_with(Commit::Written, push).await?)
        }
        Err(error) if error.kind() == ToolErrorKind::Suspended => Err(error),
        // The reply to the start was lost, but the result has come.
        Err(_) if known.approval == Approval::Approved => Ok(()),
        Err(error) => {
            pause::close(caller, &known.call, Some(&error));
            Err(error)
        }
    }
}
