//! Messages that wait for a busy session.

use adk_core::{File, Message, file::Bytes};

use crate::{fixture::*, working::*};

async fn inputs(world: &World) -> Vec<String> {
    let text = |event: &std::sync::Arc<Event>| match &event.kind {
        EventKind::Input(input) => Some(input.message.text()),
        _ => None,
    };
    world.events().await.iter().filter_map(text).collect()
}

fn after_a_call(name: &str) -> ScriptedModel {
    ScriptedModel::new().call("send", to(name)).say("1").say("2").say("3")
}

#[tokio::test(start_paused = true)]
async fn messages_for_a_busy_session_run_once_each_and_in_order() {
    let world = World::new();
    let agent = world.agent(&after_a_call("slow")).tool(world.send()).build().unwrap();
    let (session, _workers) = (agent.session("s"), [(); 3].map(|()| Working::start(&agent)));
    let first = tokio::spawn(session.run("First.").outcome());
    world.entered().await;

    let second = || Input::new("Second.").key("k\0").state("n", 2);
    for _ in 0..2 {
        assert_eq!(session.enqueue(second()).await.unwrap(), "k\0");
    }
    let other = session.enqueue(Input::new("Other.").key("k\0")).await.unwrap_err();
    assert_has(&other.to_string(), "a different input");
    let regretted = session.enqueue("Never mind.").await.unwrap();
    let third = session.enqueue("Third.").await.unwrap();
    assert_eq!(session.withdraw(&regretted).await, Ok(true));
    assert_eq!(session.withdraw(&regretted).await, Ok(false));
    let waiting = [("k\0".into(), Message::user("Second.")), (third, Message::user("Third."))];
    let queued = session.queued().await.unwrap().into_iter();
    assert_eq!(queued.map(|it| (it.key, it.message)).collect::<Vec<_>>(), waiting);

    world.release(1);
    assert_eq!(first.await.unwrap().unwrap().text, "1");
    a_while().await;
    session.enqueue(second()).await.unwrap();
    a_while().await;
    assert_eq!(inputs(&world).await, ["First.", "Second.", "Third."]);
    assert_eq!(world.store.state(&key()).await.unwrap()["n"], 2);
    assert_eq!(world.store.queued(&key()).await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_message_whose_turn_began_before_a_crash_is_not_begun_again() {
    let world = World::new();
    let agent = world.agent(&ScriptedModel::new().say("1")).build().unwrap();
    agent.session("s").enqueue(Input::new("Go.").key("k")).await.unwrap();
    let entry = world.store.queued(&key()).await.unwrap().remove(0);
    let _working = Working::start(&agent);
    a_while().await;

    world.store.enqueue(&key(), entry).await.unwrap();
    assert_eq!(agent.session("s").queued().await.unwrap(), []);
    a_while().await;
    assert_eq!(world.types().await, ["claimed", "input", "reply", "ended"]);
    assert_eq!(world.store.queued(&key()).await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_queued_message_keeps_a_turn_that_waits_unless_it_says_otherwise() {
    for (input, kept) in [(Input::new("News?"), 1), (Input::new("Stop.").keep_waiting(false), 0)] {
        let world = World::new();
        let agent = world.agent(&after_a_call("ann")).tool(world.send().needs_approval());
        let agent = agent.build().unwrap();
        let (session, _working) = (agent.session("s"), Working::start(&agent));
        session.run("First.").await.unwrap();
        session.enqueue(input).await.unwrap();
        a_while().await;

        let ended = session.resume(Resume::new()).await.unwrap();
        assert_eq!((&*ended.text, ended.pending.len()), ("1", kept));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_cannot_begin_leaves_a_waiting_turn_waiting() {
    let world = World::new();
    let agent = world.agent(&after_a_call("ann")).tool(world.send().needs_approval());
    let agent = agent.build().unwrap();
    let (session, _working) = (agent.session("s"), Working::start(&agent));
    let call = session.run("First.").await.unwrap().waiting.remove(0).call.id;
    session.enqueue(unstorable("Second.")).await.unwrap();
    a_while().await;

    session.resume(Resume::new().approve(call)).await.unwrap();
    assert_eq!(world.effects.all(), ["ann"]);
}

/// Makes an input that names a file which the session does not have.
fn unstorable(text: &str) -> Input {
    let mut missing = File::new("gone.txt", "never stored").unwrap();
    missing.replace_content(None);
    Input::new(text).file(missing)
}

struct Redact;

#[async_trait]
impl Plugin for Redact {
    async fn check_input(&self, input: &Incoming<'_>) -> InputDecision {
        match input.message.text() {
            text if text.contains("rude") => InputDecision::Refuse("be polite".into()),
            text => InputDecision::Replace(Message::user(text.replace("secret", "…") + "!")),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn plugins_check_a_message_once_and_before_it_is_stored() {
    let world = World::new();
    let agent = world.agent(&ScriptedModel::new().say("1")).plugin(Redact).build().unwrap();
    let session = agent.session("s");
    assert_eq!(session.enqueue("rude").await, Err(RunError::Input("be polite".into())));
    session.enqueue("my secret").await.unwrap();
    assert!(!world.store.queued(&key()).await.unwrap()[0].body.contains("secret"));

    let _working = Working::start(&agent);
    ending(&session, 0).await;
    assert_eq!(inputs(&world).await, ["my …!"]);
}

#[tokio::test(start_paused = true)]
async fn files_wait_with_their_message_and_a_message_that_cannot_begin_says_why() {
    let world = World::new();
    let agent = world.agent(&ScriptedModel::new().say("1")).build().unwrap();
    let session = agent.session("s");
    session.enqueue(unstorable("First.")).await.unwrap();
    let bytes = Bytes::from_static(b"\0\xff\xfe");
    let file = File::new("a.bin", bytes.clone()).unwrap();
    session.enqueue(Input::new("Second.").file(file.clone())).await.unwrap();

    let _working = Working::start(&agent);
    assert_eq!(ending(&session, 0).await.reason, Some(Reason::InvalidInput));
    a_while().await;
    assert_has(&inputs(&world).await[0], "[not attached: \"gone.txt\"");
    assert_eq!(session.read_file(&file).await.unwrap(), bytes);
    assert_eq!(session.resume(Resume::new()).await.unwrap().text, "1");
}
