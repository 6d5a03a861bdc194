//! A workflow in Rust that sleeps, and one in Python that waits for approval, each after an effect.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use adk_core::{SessionStore, Status};
use adk_runner::{Agent, Flow, Resume, Session, Workflow};
use serde_json::json;

use super::{Sent, monty, send};

const NAP: Duration = Duration::from_secs(3);
const SCRIPT: &str = "import random
lot = random.randrange(10**9)
await send(to=request, lot=lot)
await send(to='Cy', lot=lot)
lot";

fn sleeper(store: &Arc<dyn SessionStore>, sent: &Sent) -> Session {
    let remind = Workflow::new("remind", "Writes twice.", |name: String, flow: Flow| async move {
        let first: String = flow.call("send", json!({"to": name})).await?;
        flow.sleep(NAP).await?;
        let second: String = flow.call("send", json!({"to": name, "again": true})).await?;
        Ok(format!("{first} and {second}"))
    });
    session(store, remind.tool(send(sent)), "sleeper")
}

fn script(store: &Arc<dyn SessionStore>, sent: &Sent) -> Session {
    let script = monty().build_script("draw", "Draws a lot.", SCRIPT).unwrap();
    session(store, Workflow::from_tool(script).tool(send(sent).needs_approval()), "script")
}

fn session(store: &Arc<dyn SessionStore>, workflow: Workflow, id: &str) -> Session {
    let agent = Agent::from_workflow(workflow).name("app").store(store.clone());
    agent.build().unwrap().session(id).user("ann")
}

pub(super) async fn begin(store: &Arc<dyn SessionStore>) {
    let sent = Sent::default();
    assert!(sleeper(store, &sent).run("Bo").await.unwrap().due_ms.is_some());
    let script = script(store, &sent);
    let first = script.run("Bo").await.unwrap().waiting.remove(0);
    let outcome = script.resume(Resume::new().approve(first.call.id)).await.unwrap();
    assert_eq!((outcome.status, sent.lock().unwrap().len()), (Status::Waiting, 2));
}

pub(super) async fn carry_on(store: &Arc<dyn SessionStore>) {
    wake_the_sleeper(store).await;

    let sent = Sent::default();
    let lot: u64 = script(store, &sent).resume(Resume::new().approve_all()).output().await.unwrap();
    assert_eq!(*sent.lock().unwrap(), [json!({"to": "Cy", "lot": lot})]);
}

async fn wake_the_sleeper(store: &Arc<dyn SessionStore>) {
    let due = store.claim_due("app", i64::MAX as u64 / 2, 10).await.unwrap();
    assert_eq!(due.iter().map(|session| &*session.key.id).collect::<Vec<_>>(), ["sleeper"]);
    // The sleep of a store that was written just now is not over yet.
    let time = UNIX_EPOCH + Duration::from_millis(due[0].outline.due_ms().unwrap() + 1);
    tokio::time::sleep(time.duration_since(SystemTime::now()).unwrap_or_default()).await;

    let sent = Sent::default();
    let outcome = sleeper(store, &sent).resume(Resume::new()).await.unwrap();
    assert_eq!(outcome.text, "sent and sent");
    assert_eq!(*sent.lock().unwrap(), [json!({"to": "Bo", "again": true})]);
}
