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
    a_rehearsal_lists_the_rest_of_a_script_and_leaves_no_trace_in_its_variables
    a_rehearsal_says_that_the_code_raised_over_a_result_that_was_made_up
    a_kept_script_goes_on_after_other_code_has_run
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

/// Returns the arguments of the list that a rehearsal makes, and the session.
async fn rehearsed(
    folder: &Path,
    send: &Arc<Outbox>,
    model: &ScriptedModel,
) -> (Value, adk_runner::Session) {
    let session = send.agent(folder, model).await.build().unwrap().session("a");
    session.run("Go.").await.unwrap();
    let mut waiting = session.resume(Resume::new().rehearse()).await.unwrap().waiting;
    (waiting.pop().unwrap().call.parsed_arguments().unwrap(), session)
}

fn approved(python: Python) -> Arc<Outbox> {
    let mut send = Outbox::new(python);
    send.spec.needs_approval = true;
    Arc::new(send)
}

#[tokio::main(flavor = "current_thread")]
async fn a_rehearsal_lists_the_rest_of_a_script_and_leaves_no_trace_in_its_variables(
    python: Python,
) {
    let (folder, send) = (tempfile::tempdir().unwrap(), approved(python));
    let script = "runs.append(1)\nfor n in range(1, 4):\n    sent.append(await send(n))\n\
                  with open('log', 'a') as log:\n    log.write('x')";
    let model = writing(&["runs, sent = [], []", script, "[runs, sent, open('log').read()]"]);

    let (list, session) = rehearsed(folder.path(), &send, &model).await;
    let listed: Vec<_> = (1..4).map(|n| json!({"tool": "send", "arguments": {"n": n}})).collect();
    assert_eq!(
        (&list["calls"], &list["stopped"], send.effects().len()),
        (&json!(listed), &Value::Null, 0)
    );
    session.resume(Resume::new().approve_all()).await.unwrap();

    assert_eq!(send.effects(), [1, 2, 3]);
    assert_eq!(last_result(&model).content["result"], json!([[1], [10, 20, 30], "x"]));
}

#[tokio::main(flavor = "current_thread")]
async fn a_rehearsal_says_that_the_code_raised_over_a_result_that_was_made_up(python: Python) {
    let (folder, send) = (tempfile::tempdir().unwrap(), approved(python));
    let model = writing(&["first = await send(1)\nawait send(first + 1)"]);

    let (list, _) = rehearsed(folder.path(), &send, &model).await;

    assert_eq!(list["calls"].as_array().unwrap().len(), 1);
    assert!(list["stopped"].as_str().unwrap().contains("TypeError"), "{list}");
}

#[tokio::main(flavor = "current_thread")]
async fn a_kept_script_goes_on_after_other_code_has_run(python: Python) {
    let (folder, send) = (tempfile::tempdir().unwrap(), Arc::new(Outbox::new(python)));
    let code = |code| json!({ "code": code });
    let model = ScriptedModel::new()
        .call("execute_code", code(TEN))
        .call("execute_code", code("other = 5"))
        .say("Not yet.")
        .call("execute_code", code("[other, sum(sent)]"))
        .say("Done.");
    let session = async || {
        let agent = send.agent(folder.path(), &model).await.plugin(AskAtSix).keep_waiting(true);
        agent.build().unwrap().session("a")
    };
    session().await.run("Go.").await.unwrap();
    session().await.run("Any news?").await.unwrap();

    session().await.resume(Resume::new().approve_all()).await.unwrap();

    assert_eq!(send.effects(), (1..=10).collect::<Vec<_>>());
    assert_eq!(last_result(&model).content["result"], json!([5, 550]));
}

#[tokio::test]
async fn a_rehearsal_on_monty_stops_before_a_mounted_folder_is_changed() {
    let (folder, data, send) = (
        tempfile::tempdir().unwrap(),
        tempfile::tempdir().unwrap(),
        approved(|| toolset(python())),
    );
    let mounted = python().mount(adk_code::Mount::read_write(data.path(), "/data"));
    let list = rehearse_writing(folder.path(), toolset(mounted), &send).await;

    assert!(list["stopped"].as_str().unwrap().contains("mounted folder"), "{list}");
    assert!(!data.path().join("out").exists());
}

/// Rehearses code that sends a message, and then writes to `/data`.
pub(crate) async fn rehearse_writing(
    folder: &Path,
    code: CodeToolsetBuilder,
    send: &Arc<Outbox>,
) -> Value {
    let model = writing(&["await send(6)\nopen('/data/out', 'w').write('x')\nawait send(7)"]);
    let agent = agent(folder, &model, code.tools([send.spec.clone()])).await.tool(send.clone());
    let session = agent.plugin(AskAtSix).build().unwrap().session("a");
    session.run("Go.").await.unwrap();
    let mut waiting = session.resume(Resume::new().rehearse()).await.unwrap().waiting;
    waiting.pop().unwrap().call.parsed_arguments().unwrap()
}
