//! A snippet on CPython goes on by running again, from the state before it.

use std::{fs, sync::Arc};

use adk_code::Mount;
use adk_core::Status;
use adk_runner::Resume;
use adk_sandbox::{BubblewrapExecutor, BubblewrapExecutorBuilder};
use tempfile::TempDir;

use crate::{
    mode::{AskAtSix, Outbox, rehearse_writing},
    *,
};

const FOLLOW_THE_PLAN: &str = "done.append('begun')
for n in open('/data/plan').read().split():
    await send(int(n))";

pub(crate) fn toolset(mounts: impl IntoIterator<Item = Mount>) -> CodeToolsetBuilder {
    let jail =
        mounts.into_iter().fold(BubblewrapExecutor::builder(), BubblewrapExecutorBuilder::mount);
    CodeToolset::builder(jail.build_repl_factory().unwrap()).timeout(Duration::from_secs(120))
}

/// What outlives an agent.
struct World {
    store: TempDir,
    data: TempDir,
    is_writable: bool,
    send: Arc<Outbox>,
}

impl World {
    fn new(hangs_at: Option<u64>) -> Self {
        let mut send = Outbox::new(|| toolset([]));
        send.hangs_at = hangs_at;
        let (store, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        Self { store, data, is_writable: false, send: Arc::new(send) }
    }

    fn plan(&self, calls: &str) {
        fs::write(self.data.path().join("plan"), calls).unwrap();
    }

    async fn session(&self, model: &ScriptedModel) -> adk_runner::Session {
        let mount = match self.is_writable {
            true => Mount::read_write(self.data.path(), "/data"),
            false => Mount::read_only(self.data.path(), "/data"),
        };
        let code = toolset([mount]).tools([self.send.spec.clone()]);
        let agent = agent(self.store.path(), model, code).await.tool(self.send.clone());
        agent.plugin(AskAtSix).build().unwrap().session("a")
    }

    async fn wait_in(&self, snippets: &[&str]) {
        let outcome = self.session(&writing(snippets)).await.run("Go.").await.unwrap();
        assert_eq!(outcome.status, Status::Waiting);
    }

    /// Returns the result of the snippet that was cut off, and then the value of `next`.
    async fn resume(&self, next: &str) -> (ToolResult, serde_json::Value) {
        let model = writing(&[next]);
        self.session(&model).await.resume(Resume::new().approve_all()).await.unwrap();
        let request = model.requests().remove(0);
        let resumed = request.messages.iter().flat_map(|message| message.results()).last();
        (resumed.unwrap().clone(), last_result(&model).content["result"].clone())
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn what_a_snippet_did_before_it_waited_is_done_once() {
    let world = World::new(None);
    let code = "done.append(await send(random.randrange(10, 10**9)))
with open('log', 'a') as log: log.write('x')
for word in {'a', 'bb', 'ccc', 'dddd'}: await send(len(word))
await send(6)";
    world.wait_in(&["import random\ndone = []", code]).await;
    let (result, state) = world.resume("done, open('log').read()").await;
    assert_eq!(result.content["result"], 60, "{result:?}");
    let effects = world.send.effects();
    assert_eq!((effects.len(), state), (6, json!([[effects[0] * 10], "x"])));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_snippet_that_makes_other_calls_after_an_approval_is_stopped_and_undone() {
    for plan in ["2 6", "1 7", "1", ""] {
        let world = World::new(None);
        world.plan("1 6");
        world.wait_in(&["done = []", FOLLOW_THE_PLAN]).await;
        world.plan(plan);
        let (result, done) = world.resume("done").await;
        assert!(result.is_error && result.text().contains("made other calls"), "{result:?}");
        assert_eq!((world.send.effects(), done), (vec![1], json!([])), "{plan}");
    }
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn a_snippet_that_makes_other_calls_after_a_crash_is_stopped_and_undone() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let world = World::new(Some(2));
    world.plan("1 2");
    runtime().block_on(async {
        let session = world.session(&writing(&["done = []", FOLLOW_THE_PLAN])).await;
        tokio::spawn(session.run("Go.").outcome());
        world.send.hanging.notified().await;
    });
    world.plan("3 4");
    let (result, done) = runtime().block_on(world.resume("done"));
    assert!(result.is_error && result.text().contains("made other calls"), "{result:?}");
    assert_eq!((world.send.effects(), done), (vec![1, 2], json!([])));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_snippet_goes_on_only_if_it_has_not_written_to_a_mount() {
    let append = "with open('/data/log', 'a') as log: log.write('x')";
    for (code, effects) in [
        (format!("await send(6)\n{append}"), vec![6]),
        (format!("{append}\nawait send(6)"), vec![]),
    ] {
        let world = World { is_writable: true, ..World::new(None) };
        world.wait_in(&[&code]).await;
        let model = writing(&[]);
        world.session(&model).await.resume(Resume::new().approve_all()).await.unwrap();
        let result = last_result(&model);
        assert_eq!(result.text().contains("not run again"), effects.is_empty(), "{result:?}");
        assert_eq!(world.send.effects(), effects);
        assert_eq!(fs::read_to_string(world.data.path().join("log")).unwrap(), "x");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_rehearsal_cannot_write_to_a_mounted_folder() {
    let world = World::new(None);
    let code = toolset([Mount::read_write(world.data.path(), "/data")]);

    let list = rehearse_writing(world.store.path(), code, &world.send).await;

    assert!(list["stopped"].as_str().unwrap().contains("Read-only file system"), "{list}");
    assert!(!world.data.path().join("out").exists());
}
