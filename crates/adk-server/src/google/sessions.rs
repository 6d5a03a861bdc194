//! Makes, reads, changes and deletes sessions.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, SessionKey, State, StoreError,
    store::{Commit, SessionFilter, SessionInfo, SessionWriter},
};
use adk_internal::random_id;
use axum::{
    Extension,
    extract::{self, Path, rejection::PathRejection},
    http::StatusCode,
    response::Response,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{artifacts, content, events::Translator, seconds};
use crate::{
    caller::Caller, fields::Fields, refusal::Refusal, respond, service::Shared, target::Target,
};

type Owner = Result<Path<(String, String)>, PathRejection>;

pub(crate) async fn list(
    extract::State(service): Shared,
    Extension(caller): Extension<Caller>,
    owner: Owner,
) -> Result<Response, Refusal> {
    let Path((app, user)) = owner?;
    let owner = Target::new(&service, &caller, SessionKey::new(&*app, &*user, "-"))?;
    let mut filter = SessionFilter::default();
    (filter.app, filter.user) = (Some(app), Some(user));
    // ADK lists the session that changed last at the end.
    let oldest_first = owner.store().list(&filter).await?.into_iter().rev();
    let sessions = stream::iter(oldest_first).then(move |info| {
        let owner = owner.clone();
        async move {
            let state = match owner.store().state(&info.key).await {
                Err(StoreError::Incompatible(why)) => {
                    tracing::warn!("{} is listed without its state: {why}", info.key);
                    State::new()
                }
                state => state?,
            };
            let mut session = summary(&info, &state);
            session["events"] = json!([]);
            Ok(session)
        }
    });
    Ok(respond::array(String::new(), sessions, ""))
}

pub(crate) async fn get(target: Target) -> Result<Response, Refusal> {
    let info = target.info().await?;
    let mut head = summary(&info, &target.store().state(&info.key).await?).to_string();
    // The events are streamed as the object's last field.
    head.pop();
    head.push_str(r#","events":"#);
    let mut translator = Translator::new(target.agent(), &info.uid);
    let events = target.events(0, info.events);
    let events = events.try_filter_map(move |event| {
        let (target, mut shown) = (target.clone(), translator.stored(&event));
        async move {
            if let Some(shown) = &mut shown {
                artifacts::show_pictures(&target, &event, shown).await;
            }
            Ok(shown)
        }
    });
    Ok(respond::array(head, events, "}"))
}

pub(crate) async fn create(
    extract::State(service): Shared,
    Extension(caller): Extension<Caller>,
    owner: Owner,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let Path((app, user)) = owner?;
    let id = body.optional::<String>("sessionId")?.filter(|id| !id.is_empty());
    let key = SessionKey::new(app, user, id.unwrap_or_else(random_id));
    let target = Target::new(&service, &caller, key)?;
    let state = body.optional("state")?.unwrap_or_default();
    make(target, state, content::history(body.objects("events")?)?).await
}

pub(crate) async fn create_named(target: Target, body: Fields) -> Result<Response, Refusal> {
    make(target, body.into_state(), Vec::new()).await
}

/// A session that is made here always gets a first event, even with no state. That is how the
/// loser of a race on two replicas knows that it lost.
async fn make(target: Target, state: State, history: Vec<Event>) -> Result<Response, Refusal> {
    let mut events = vec![Event::new(0, EventKind::State).with_state(state)];
    events.extend(history);
    events.iter().try_for_each(|event| target.caller().may_write(event.state()))?;

    let key = target.key();
    let exists =
        || Refusal::new(StatusCode::CONFLICT, format!("Session already exists: {}", key.id));
    // Opening an existing session would make it busy for a moment.
    if target.find().await?.is_some_and(|info| info.events > 0) {
        return Err(exists());
    }
    match target.store().open(key).await {
        Ok(writer) if writer.info().events == 0 => append(writer, events).await?,
        Ok(_) | Err(StoreError::Conflict(_)) => return Err(exists()),
        Err(error) => return Err(error.into()),
    }
    get(target).await
}

pub(crate) async fn patch(target: Target, mut body: Fields) -> Result<Response, Refusal> {
    let state = body.required("stateDelta")?;
    target.caller().may_write(&state)?;
    target.info().await?;
    let writer = target.store().open(target.key()).await?;
    append(writer, vec![Event::new(0, EventKind::State).with_state(state)]).await?;
    get(target).await
}

pub(crate) async fn delete(target: Target) -> Result<Response, Refusal> {
    match target.session().delete().await {
        Ok(()) | Err(StoreError::NotFound(_)) => Ok(respond::json(&Value::Null)),
        Err(error) => Err(error.into()),
    }
}

/// Numbers the events, stores them and frees the session.
async fn append(writer: Box<dyn SessionWriter>, events: Vec<Event>) -> Result<(), StoreError> {
    let numbered = events.into_iter().zip(writer.info().events + 1..).map(|(mut event, seq)| {
        event.seq = seq;
        Arc::new(event)
    });
    let stored = writer.append(&numbered.collect::<Vec<_>>(), Commit::Synced).await;
    writer.close().await;
    stored
}

fn summary(info: &SessionInfo, state: &State) -> Value {
    json!({
        "id": info.key.id,
        "appName": info.key.app,
        "userId": info.key.user,
        "state": state,
        "lastUpdateTime": seconds(info.updated_ms),
    })
}
