//! Python that calls tools through the gate.

use std::sync::{Arc, Mutex};

use adk_core::{
    Effect, Plugin, Status, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait,
    plugin::{CallContext, CallDecision, RunContext},
};
use adk_runner::Resume;
use serde_json::Value;
use tokio::sync::{Barrier, Notify};

use crate::*;

const TEN: &str = "sent = []\nfor n in range(1, 11):\n    sent.append(await send(n))\nsent";

/// Makes a toolset with one of the REPLs.
type Python = fn() -> CodeToolsetBuilder;

macro_rules! on_both {
    ($($case:ident)*) => {
        mod monty {
            $(#[test]
            fn $case() {
                super::$case(|| crate::toolset(crate::python()));
            })*
        }

        #[cfg(target_os = "linux")]
        mod cpython {
            $(#[test]
            #[ignore = "needs bubblewrap and Python"]
            fn $case() {
                super::$case(|| crate::cpython::toolset([]));
            })*
        }
    };
}

on_both! {
    a_script_waits_for_approval_and_finishes_elsewhere_with_exactly_ten_effects
    a_denial_raises_at_the_line_that_waited
    the_gate_checks_each_inner_call_and_only_listed_tools_exist
    gathered_calls_of_a_parallel_safe_tool_run_together
    after_a_crash_in_mid_script_no_call_is_repeated_and_the_model_learns_which_happened
}

/// A tool whose effects outlive any one agent.
pub(crate) struct Outbox {
    python: Python,
    pub(crate) spec: ToolSpec,
    effects: Mutex<Vec<u64>>,
    pub(crate) hangs_at: Option<u64>,
    pub(crate) hanging: Notify,
    together: Barrier,
}

impl Outbox {
    pub(crate) fn new(python: Python) -> Self {
        let schema =
            json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
        Self {
            python,
            spec: ToolSpec::new("send", "Sends a message.", schema),
            effects: Mutex::default(),
            hangs_at: None,
            hanging: Notify::new(),
            together: Barrier::new(1),
        }
    }

    pub(crate) fn effects(&self) -> Vec<u64> {
        self.effects.lock().unwrap().clone()
    }

    pub(crate) async fn agent(
        self: &Arc<Self>,
        folder: &Path,
        model: &ScriptedModel,
    ) -> AgentBuilder {
        agent(folder, model, (self.python)().tools([self.spec.clone()])).await.tool(self.clone())
    }
}

#[async_trait]
impl Tool for Outbox {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let n = arguments["n"].as_u64().unwrap();
        self.effects.lock().unwrap().push(n);
        if self.hangs_at == Some(n) {
            self.hanging.notify_one();
            std::future::pending::<()>().await;
        }
        self.together.wait().await;
        Ok(ToolOutput::new(n * 10))
    }
}

pub(crate) struct AskAtSix;

#[async_trait]
impl Plugin for AskAtSix {
    async fn before_tool(&self, _: &RunContext, call: &CallContext<'_>) -> CallDecision {
        if call.arguments["n"] == 6 {
            CallDecision::Ask("It is the sixth.".into())
        } else {
            CallDecision::Allow
        }
    }
}

/// Runs the script up to the sixth call, and resumes it in another agent.
async fn paused_and_resumed(folder: &Path, send: &Arc<Outbox>, resume: Resume) -> ToolResult {
    let first = send.agent(folder, &writing(&[TEN])).await.plugin(AskAtSix).build().unwrap();
    let outcome = first.session("a").run("Go.").await.unwrap();
    assert_eq!((outcome.status, send.effects()), (Status::Waiting, vec![1, 2, 3, 4, 5]));
    let waiting: Vec<_> =
        outcome.waiting.iter().map(|w| (&*w.call.name, &*w.call.arguments)).collect();
    assert_eq!(waiting, [("send", r#"{"n":6}"#)]);
    drop(first);

    let model = writing(&[]);
    let second = send.agent(folder, &model).await.plugin(AskAtSix).build().unwrap();
    assert_eq!(second.session("a").resume(resume).await.unwrap().status, Status::Completed);
    last_result(&model)
}

#[tokio::main(flavor = "current_thread")]
async fn a_script_waits_for_approval_and_finishes_elsewhere_with_exactly_ten_effects(
    python: Python,
) {
    let (folder, send) = (tempfile::tempdir().unwrap(), Arc::new(Outbox::new(python)));
    let result = paused_and_resumed(folder.path(), &send, Resume::new().approve_all()).await;
    assert_eq!(result.content["result"], json!([10, 20, 30, 40, 50, 60, 70, 80, 90, 100]));

    let model = writing(&["sum(sent)"]);
    let third = send.agent(folder.path(), &model).await.build().unwrap();
    third.session("a").run("Add them up.").await.unwrap();
    assert_eq!(last_result(&model).content, json!({"status": "success", "result": 550}));
    assert_eq!(send.effects(), (1..=10).collect::<Vec<_>>());
}

#[tokio::main(flavor = "current_thread")]
async fn a_denial_raises_at_the_line_that_waited(python: Python) {
    let (folder, send) = (tempfile::tempdir().unwrap(), Arc::new(Outbox::new(python)));
    let result = paused_and_resumed(folder.path(), &send, Resume::new().deny_all()).await;
    let traceback = result.content["traceback"].as_str().unwrap();
    assert!(
        traceback.contains("line 3") && traceback.contains("RuntimeError: send:"),
        "{traceback}"
    );
    assert_eq!(send.effects(), [1, 2, 3, 4, 5]);
}

#[tokio::main(flavor = "current_thread")]
async fn the_gate_checks_each_inner_call_and_only_listed_tools_exist(python: Python) {
    let (folder, send) = (tempfile::tempdir().unwrap(), Arc::new(Outbox::new(python)));
    let model = writing(&["await send('one')"]);
    send.agent(folder.path(), &model).await.build().unwrap().run("Go.").await.unwrap();
    assert!(last_result(&model).content["traceback"].as_str().unwrap().contains("integer"));
    let tools = model.requests()[0].tools.clone();
    assert!(tools.iter().any(|tool| tool.description.contains("async def send(n: int)")));

    let model = writing(&["await send(1)"]);
    let unlisted = agent(folder.path(), &model, python()).await.tool(send.clone());
    unlisted.build().unwrap().run("Go.").await.unwrap();
    assert!(last_result(&model).content["traceback"].as_str().unwrap().contains("NameError"));
    assert_eq!(send.effects(), [0; 0]);
}

#[tokio::main(flavor = "current_thread")]
async fn gathered_calls_of_a_parallel_safe_tool_run_together(python: Python) {
    let mut send = Outbox { together: Barrier::new(3), ..Outbox::new(python) };
    (send.spec.parallel_safe, send.spec.effect) = (true, Effect::ReadOnly);
    send.spec.timeout = Some(Duration::from_secs(30));
    let folder = tempfile::tempdir().unwrap();
    let model = writing(&["import asyncio\nawait asyncio.gather(*[send(n) for n in (1, 2, 3)])"]);
    Arc::new(send).agent(folder.path(), &model).await.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(last_result(&model).content["result"], json!([10, 20, 30]));
}

/// Dropping a runtime ends the run at some await with no chance to tidy up, as a crash does.
fn after_a_crash_in_mid_script_no_call_is_repeated_and_the_model_learns_which_happened(
    python: Python,
) {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for resumed in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let send = Arc::new(Outbox { hangs_at: Some(4), ..Outbox::new(python) });
        runtime().block_on(async {
            let agent =
                send.agent(folder.path(), &writing(&["x = 41", TEN])).await.build().unwrap();
            tokio::spawn(agent.session("a").run("Go.").outcome());
            send.hanging.notified().await;
        });

        let model = writing(&["x + 1"]);
        runtime().block_on(async {
            let session = send.agent(folder.path(), &model).await.build().unwrap().session("a");
            if resumed { session.resume(Resume::new()) } else { session.run("What happened?") }
                .await
                .unwrap()
        });
        assert_eq!(send.effects(), [1, 2, 3, 4]);
        assert_eq!(last_result(&model).content["result"], 42);
        let told = serde_json::to_string(&model.requests()[0].messages).unwrap();
        assert!(told.contains("inner_calls") && told.contains("uncertain"), "{told}");
    }
}
