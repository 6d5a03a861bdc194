//! The session that a request names. A handler reaches a session only through a [`Target`], and
//! making one checks the caller.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, File, SessionKey, SessionStore, State, StoreError,
    event::Topic,
    file::Bytes,
    store::{Query, SessionFilter, SessionInfo},
    summary::Summary,
};
use adk_runner::{Agent, Input, Session};
use axum::{
    extract::{FromRequestParts, Path},
    http::{HeaderMap, request::Parts},
};
use futures_util::{Stream, TryStreamExt, stream};
use serde::Deserialize;

use crate::{
    caller::Caller,
    refusal::Refusal,
    runs::Begun,
    service::{App, Service},
};

/// How many events are read from the store at a time.
const PAGE: usize = 64;

#[derive(Clone)]
pub(crate) struct Target {
    app: App,
    key: SessionKey,
    caller: Caller,
}

impl Target {
    pub(crate) fn new(
        service: &Service,
        caller: &Caller,
        key: SessionKey,
    ) -> Result<Self, Refusal> {
        caller.may_act_as(&key.user)?;
        key.check()?;
        Ok(Self { app: service.app(&key.app)?.clone(), key, caller: caller.clone() })
    }

    pub(crate) fn key(&self) -> &SessionKey {
        &self.key
    }

    pub(crate) fn caller(&self) -> &Caller {
        &self.caller
    }

    pub(crate) fn store(&self) -> &dyn SessionStore {
        &*self.app.store
    }

    pub(crate) fn agent(&self) -> &Agent {
        &self.app.agent
    }

    pub(crate) fn session(&self) -> Session {
        self.app.agent.session(&*self.key.id).app(&*self.key.app).user(&*self.key.user)
    }

    /// Adds the request's state and its `Idempotency-Key` to an input, and returns that key too.
    pub(crate) fn complete(
        &self,
        input: Input,
        state: State,
        headers: &HeaderMap,
    ) -> Result<(Input, Option<String>), Refusal> {
        self.caller.may_write(&state)?;
        let input = state.into_iter().fold(input, |input, (key, value)| input.state(key, value));
        let Some(key) = headers.get("idempotency-key") else { return Ok((input, None)) };
        let key = key.to_str().map_err(|_| Refusal::invalid("an Idempotency-Key must be ASCII"))?;
        Ok((input.key(key), Some(key.into())))
    }

    pub(crate) async fn find(&self) -> Result<Option<SessionInfo>, Refusal> {
        Ok(self.store().list(&SessionFilter::only(&self.key)).await?.pop())
    }

    pub(crate) async fn info(&self) -> Result<SessionInfo, Refusal> {
        self.find().await?.ok_or_else(|| Refusal::not_found("Session not found"))
    }

    pub(crate) async fn summary(&self) -> Result<Summary, Refusal> {
        Ok(Summary::read(self.store(), &self.key).await?)
    }

    pub(crate) async fn read(&self, query: Query) -> Result<Vec<Arc<Event>>, Refusal> {
        Ok(self.store().read(&self.key, query).await?)
    }

    /// Reads a file as fast as its client does.
    pub(crate) fn chunks(
        &self,
        file: &File,
    ) -> impl Stream<Item = Result<Bytes, StoreError>> + Send + use<> {
        let chunks = file.blob().chunks(self.app.store.clone(), &self.key);
        chunks.inspect_err(|error| tracing::warn!("a download broke off: {error}"))
    }

    /// Reads the public events above `after` and up to `last`, a page at a time.
    pub(crate) fn events(
        &self,
        after: u64,
        last: u64,
    ) -> impl Stream<Item = Result<Arc<Event>, Refusal>> + Send + use<> {
        let pages = stream::try_unfold((self.clone(), after), move |(target, after)| async move {
            if after >= last {
                return Ok::<_, Refusal>(None);
            }
            let mut page = target.read(Query::public().after(after).limit(PAGE)).await?;
            let next = page.get(PAGE - 1).map_or(last, |event| event.seq);
            page.retain(|event| event.seq <= last);
            Ok(Some((stream::iter(page.into_iter().map(Ok)), (target, next))))
        });
        pages.try_flatten()
    }

    /// Reads what the turn of an idempotency key had logged before `run`, if the key is old.
    /// The client of a repeated request is sent that too, since it may have missed any of it.
    pub(crate) async fn missed(
        &self,
        run: &Begun,
        key: Option<String>,
    ) -> Result<Vec<Arc<Event>>, Refusal> {
        let Some(key) = key.filter(|_| !run.begins_turn()) else { return Ok(Vec::new()) };
        let query = Query::topic(Topic::input(&key));
        match self.read(query).await?.first() {
            Some(start) => self.events(start.seq - 1, run.position() - 1).try_collect().await,
            None => Ok(Vec::new()),
        }
    }

    /// Reads the public events from the user's latest message on, oldest first.
    pub(crate) async fn since_latest_message(&self) -> Result<Vec<Arc<Event>>, Refusal> {
        let mut limit = PAGE / 2;
        loop {
            let mut events = self.read(Query::public().newest_first().limit(limit)).await?;
            let start = events.iter().position(|event| is_message(event));
            if start.is_some() || events.len() < limit {
                events.truncate(start.map_or(0, |start| start + 1));
                events.reverse();
                return Ok(events);
            }
            limit *= 4;
        }
    }
}

fn is_message(event: &Event) -> bool {
    event.branch.is_none() && matches!(&event.kind, EventKind::Input(it) if it.takes_up.is_none())
}

impl FromRequestParts<Arc<Service>> for Target {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Named {
            app: String,
            user: String,
            id: String,
        }
        let Path(Named { app, user, id }) = Path::from_request_parts(parts, service).await?;
        Self::new(service, Caller::of(&parts.extensions)?, SessionKey::new(app, user, id))
    }
}
