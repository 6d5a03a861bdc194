use adk_core::{ModelError, ToolResult};

use crate::fixture::*;

struct Spy(Notes);

#[async_trait]
impl Plugin for Spy {
    async fn before_run(&self, run: &RunContext) -> RunDecision {
        self.0.add("before_run");
        if run.input.text() == "stop" {
            RunDecision::Stop("closed".into())
        } else {
            RunDecision::Continue
        }
    }

    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        self.0.add(format!("before_model {}", run.steps));
        step.set_instruction("changed");
        StepDecision::Continue
    }

    async fn after_model(&self, _: &RunContext, response: &mut ModelResponse) {
        self.0.add("after_model");
        if response.message.text() == "raw" {
            *response = ModelResponse::text("polished");
        }
    }

    async fn on_model_error(&self, _: &RunContext, _: &ModelError) -> ErrorDecision {
        self.0.add("on_model_error");
        ErrorDecision::Respond(ModelResponse::text("raw"))
    }

    async fn before_tool(&self, _: &RunContext, _: &CallContext<'_>) -> CallDecision {
        self.0.add("before_tool");
        CallDecision::Allow
    }

    async fn on_tool_error(&self, _: &RunContext, _: &CallContext<'_>, error: &ToolError) {
        self.0.add(format!("on_tool_error {error}"));
    }

    async fn after_tool(&self, _: &RunContext, _: &CallContext<'_>, result: &mut ToolResult) {
        self.0.add("after_tool");
        (result.content, result.call, result.is_error) =
            ("redacted".into(), "forged".into(), false);
    }

    fn on_event(&self, _: &SessionKey, event: &Event) {
        self.0.add(format!("[{}]", json!(event)["type"].as_str().unwrap()));
    }

    async fn after_run(&self, _: &RunContext, outcome: &Outcome) {
        self.0.add(format!("after_run {}", outcome.status));
    }
}

#[tokio::test]
async fn hooks_run_in_order_and_cannot_hide_an_uncertain_effect() {
    let (world, hooks) = (World::new(), Notes::default());
    let model = ScriptedModel::new().call("send", to("lost")).fail(ModelError::Unfinished);

    let outcome =
        turn(world.agent(&model).tool(world.send()).plugin(Spy(hooks.clone())), "Go").await;

    assert_eq!(
        hooks.all().join(", "),
        "before_run, [input], before_model 0, after_model, before_tool, [reply], [started], \
         on_tool_error connection reset, after_tool, [receipt], before_model 1, on_model_error, \
         after_model, [reply], [ended], after_run uncertain"
    );
    assert_eq!((&*outcome.text, &*model.requests()[0].instruction), ("polished", "changed"));
    assert_has(&results(&model)[0], "not known whether it took effect");
    assert_has(&results(&model)[0], "redacted");
}

#[tokio::test]
async fn a_plugin_can_stop_a_run_before_any_inference() {
    let model = ScriptedModel::new();
    let outcome = turn(World::new().agent(&model).plugin(Spy(Notes::default())), "stop").await;
    assert_eq!((outcome.reason, &*outcome.detail), (Some(Reason::Plugin), "closed"));
    assert_eq!(model.requests().len(), 0);
}

#[tokio::test]
async fn the_strictest_decision_stands() {
    let (world, model) = (World::new(), ScriptedModel::new().call("send", to("a")).say("."));
    let decisions =
        [CallDecision::Ask("?".into()), CallDecision::Refuse("no".into()), CallDecision::Allow];
    let agent =
        decisions.into_iter().fold(world.agent(&model), |agent, d| agent.plugin(Guard("send", d)));

    turn(agent.tool(world.send()), "Go").await;

    assert_eq!(world.statuses().await, [CallStatus::Rejected]);
}

#[tokio::test]
async fn a_stopped_input_never_reaches_the_model() {
    for fresh_process in [false, true] {
        let (world, model) = (World::new(), ScriptedModel::new().say("Hello."));
        let agent = || world.agent(&model).plugin(Spy(Notes::default())).build().unwrap();
        let first = agent();
        first.session("s").run("stop").await.unwrap();

        if fresh_process { agent() } else { first }.session("s").run("Hi").await.unwrap();

        assert_eq!(texts(&model), ["[A message is withheld here.]", "[No reply was given.]", "Hi"]);
    }
}
