use std::sync::Arc;

use adk_core::{
    StoreError,
    store::{SessionFilter, SessionInfo, SessionWriter, Signal},
};
use adk_runner::Window;

use crate::fixture::*;

#[tokio::test]
async fn results_of_earlier_turns_are_cut_once_and_the_log_keeps_them_whole() {
    let world = World::new();
    let model = agreeable().call("big", json!({}));
    let big = FnTool::new("big", "", |(): (), _| async { Ok("é".repeat(2_000)) });
    let session =
        world.agent(&model).tool(big).window(Window::default()).build().unwrap().session("s");

    session.run("one").await.unwrap();
    assert_eq!(results(&model), ["é".repeat(2_000)]);
    session.run("two").await.unwrap();

    assert_eq!(
        results(&model),
        [format!("{}\n[500 more characters are not shown]", "é".repeat(1_500))]
    );
    assert_eq!(world.receipts().await[0].result.content, "é".repeat(2_000));
}

#[tokio::test]
async fn earlier_messages_are_shared_and_encoded_once() {
    let (world, encodings) = (World::new(), Notes::default());
    let model = ScriptedModel::from_fn({
        let encodings = encodings.clone();
        move |request| {
            for message in request.messages.iter() {
                message.encoded(1, |message| {
                    encodings.add(message.text());
                    Vec::new()
                });
            }
            let answered = request.messages.last().unwrap().results().next().is_some();
            Ok(if answered { ModelResponse::text("ok") } else { calls(&[("send", "a")]) })
        }
    });
    let session = world.agent(&model).tool(world.send()).window(None).build().unwrap().session("s");
    for _ in 0..40 {
        session.run("Go").await.unwrap();
    }
    assert_eq!(encodings.all().len(), 40 * 4 - 1);
}

#[tokio::test]
async fn recalled_context_precedes_the_request_for_one_turn_only() {
    struct Memory(Notes);

    #[async_trait]
    impl Plugin for Memory {
        async fn recall(&self, run: &RunContext) -> Option<String> {
            self.0.add("recalled");
            Some(format!("Fact {} about {}.", self.0.all().len(), run.input.text()))
        }
    }

    let (world, model, count) =
        (World::new(), agreeable().say("ok").call("pay", to("a")), Notes::default());
    let agent = || {
        world.agent(&model).tool(world.tool("pay").needs_approval()).plugin(Memory(count.clone()))
    };
    turn(agent(), "cats").await;
    turn(agent(), "dogs").await;
    resume(agent(), Resume::new().approve_all()).await;

    assert_eq!(texts(&model)[..3], ["cats", "ok", "Fact 2 about dogs.\n\ndogs"]);
}

#[tokio::test]
async fn the_anchor_jumps_above_sixteen_exchanges_to_keep_eight() {
    let (world, model) = (World::new(), agreeable());
    let session = world.agent(&model).window(Window::default()).build().unwrap().session("s");
    for number in 1..=26 {
        session.run(number.to_string()).await.unwrap();
    }

    let exchanges: Vec<_> = model.requests().iter().map(|r| r.messages.len().div_ceil(2)).collect();
    assert_eq!(exchanges, (1..=16).chain(8..=16).chain([8]).collect::<Vec<_>>());
    assert_eq!(texts(&model)[0], "[Earlier messages of this conversation are not shown.]\n\n19");

    turn(world.agent(&model).window(None), "27").await;
    assert_eq!((texts(&model).len(), &*texts(&model)[0]), (53, "1"));
}

#[tokio::test]
async fn the_anchor_jumps_above_twelve_thousand_tokens_to_keep_six() {
    let model = agreeable();
    let session =
        World::new().agent(&model).window(Window::default()).build().unwrap().session("s");
    for _ in 0..5 {
        session.run("7".repeat(2_500)).await.unwrap();
    }
    let exchanges: Vec<_> = model.requests().iter().map(|r| r.messages.len().div_ceil(2)).collect();
    assert_eq!(exchanges, [1, 2, 3, 4, 2]);
}

#[tokio::test]
async fn a_process_that_reads_the_log_sends_what_one_that_remembers_it_sends() {
    let mut sent = Vec::new();
    for remembers in [true, false] {
        let world = World::new();
        let long = "x".repeat(1_600);
        let model = (0..12).fold(ScriptedModel::new(), |model, n| match n % 3 {
            0 => model.call("send", to(&long)).say("ok"),
            1 => model.say("bad").say("ok"),
            _ => model.call("send", to("a")).fail(adk_core::ModelError::Unfinished),
        });
        let agent = || {
            let agent = world.agent(&model).tool(world.send()).plugin(Forbid("bad"));
            agent.window(Window::default().exchanges(4, 2)).build().unwrap()
        };
        let kept = agent();
        for number in 0..12 {
            let _ = if remembers { kept.clone() } else { agent() }
                .session("s")
                .run(number.to_string())
                .await;
        }
        let shape = |m: &adk_core::Message| {
            (m.role(), m.text(), m.results().map(|r| r.content.clone()).collect::<Vec<_>>())
        };
        let requests = model.requests();
        assert!(
            requests
                .iter()
                .all(|r| r.messages.windows(2).all(|pair| pair[0].role() != pair[1].role()))
        );
        sent.push(
            requests
                .iter()
                .map(|r| r.messages.iter().map(shape).collect::<Vec<_>>())
                .collect::<Vec<_>>(),
        );
    }
    assert_eq!(sent[0], sent[1]);
}

struct Counting(MemoryStore, Notes);

#[async_trait]
impl SessionStore for Counting {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        self.0.open(key).await
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        self.0.read(key, query).await.inspect(|events| events.iter().for_each(|_| self.1.add("")))
    }

    async fn state(&self, key: &SessionKey) -> Result<adk_core::State, StoreError> {
        self.0.state(key).await
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        self.0.list(filter).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        self.0.delete(key).await
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        self.0.post(key, signal).await
    }
}

#[tokio::test]
async fn opening_a_long_session_reads_only_the_window() {
    let (world, model, read) = (World::new(), agreeable(), Notes::default());
    let session = world.agent(&model).window(Window::default()).build().unwrap().session("s");
    for _ in 0..300 {
        session.run("Go").await.unwrap();
    }

    turn(Agent::builder(model).store(Counting(world.store.clone(), read.clone())), "Go").await;

    assert!((24..=52).contains(&read.all().len()), "{} events were read", read.all().len());
}
