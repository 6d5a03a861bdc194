//! Which sessions an agent keeps in memory between their turns, and which it reads again.

use adk_core::{Image, ModelResponse, Part, ScriptedModel, SessionStore};
use adk_runner::{Agent, Input};
use adk_session::SqliteStore;

use crate::refused;

fn picture(bytes: usize) -> Input {
    Input::from_parts([Part::Image(Image::new("image/png", "A".repeat(bytes)))])
}

/// Tells whether a session's picture is still the same memory after other sessions have run.
async fn is_kept(picture_bytes: usize, others: usize) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
    let model = (0..others + 2).fold(ScriptedModel::new(), |model, _| model.say("Seen."));
    let agent = Agent::builder(model.clone()).store(store).cache_bytes(1 << 20).build().unwrap();
    agent.session("s").run(picture(picture_bytes)).await.unwrap();
    for _ in 0..others {
        agent.run(picture(picture_bytes)).await.unwrap();
    }
    agent.session("s").run("Again.").await.unwrap();
    let requests = model.requests();
    let (first, last) = (&requests[0].messages[0], &requests[others + 1].messages[0]);
    assert!(first == last);
    std::ptr::eq(first.parts(), last.parts())
}

#[tokio::test]
async fn recent_sessions_are_kept_while_their_bytes_fit() {
    assert!(is_kept(100, 100).await);
    assert!(is_kept(300_000, 2).await);
    assert!(!is_kept(300_000, 3).await);
    assert!(!is_kept(2_000_000, 0).await);
}

#[tokio::test]
async fn a_deleted_session_is_gone_however_it_was_deleted() {
    let model = ScriptedModel::from_fn(|request| {
        Ok(ModelResponse::text(format!("{} message", request.messages.len())))
    });
    let agent = Agent::builder(model).build().unwrap();
    let session = agent.session("s");
    refused!(session.delete().await, NotFound);
    session.run("One.").await.unwrap();
    session.delete().await.unwrap();
    assert_eq!(session.run("Two.").await.unwrap().text, "1 message");
    agent.store().unwrap().delete(session.key()).await.unwrap();
    assert_eq!(session.run("Three.").await.unwrap().text, "1 message");
}
