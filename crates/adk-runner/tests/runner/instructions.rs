//! Instructions that take values from the state, and answers that go into it.

use crate::fixture::*;

async fn instruction(agent: impl FnOnce(AgentBuilder) -> AgentBuilder, input: Input) -> String {
    let model = agreeable();
    turn(agent(Agent::builder(model.clone())), input).await;
    model.requests()[0].instruction.to_string()
}

#[tokio::test]
async fn a_template_takes_values_and_a_plain_instruction_stays_as_it_is() {
    let input = || Input::new("Hi").state("user:name", "{Ada}").state("größen", json!([1, 2]));
    let template = "{user:name}, { größen }, ({absent?}) {{\"a\": {{}}}}";

    let both = instruction(|it| it.instruction("Say {x}.").instruction_template(template), input());
    assert_eq!(both.await, "Say {x}.\n\n{Ada}, [1,2], () {\"a\": {}}");
    let function = |run: &RunContext| format!("{} of {}", run.agent, run.session.user);
    assert_eq!(instruction(|it| it.instruction_fn(function), input()).await, "assistant of local");
}

#[tokio::test]
async fn a_missing_key_or_a_stray_brace_is_named() {
    let model = agreeable();
    let outcome = turn(Agent::builder(model.clone()).instruction_template("{topic}"), "Hi").await;
    assert_eq!((outcome.status, model.requests().len()), (Status::Failed, 0));
    assert_has(&outcome.detail, "needs the key \"topic\"");

    for stray in ["Say {\"a\": 1}", "Say }", "Say {open", "Say {}"] {
        let built = Agent::builder(agreeable()).instruction_template(stray).build();
        assert_has(&built.unwrap_err().to_string(), "write {{ and }}");
    }
}

#[tokio::test]
async fn one_agents_answer_reaches_anothers_instruction() {
    let (world, boss) =
        (World::new(), ScriptedModel::new().then(asks("scout", &["Look."])).say("Bye."));
    let scout = Agent::builder(ScriptedModel::new().then(complete("All clear."))).name("scout");
    let scout = scout.task(Task::new()).output_key("report").build().unwrap();
    let agent = world.agent(&boss).delegate(scout).instruction_template("Report: {report?}");

    turn(agent.output_key("answer"), "Go.").await;

    assert_eq!(&*boss.requests()[1].instruction, "Report: All clear.");
    assert_eq!(world.store.state(&key()).await.unwrap()["answer"], "Bye.");
}

#[tokio::test]
async fn a_rejected_answer_is_not_stored() {
    let world = World::new();
    turn(world.agent(&agreeable()).output_key("answer").plugin(Forbid("ok")), "Go.").await;
    assert!(world.store.state(&key()).await.unwrap().is_empty());
}

struct Scribe;

#[async_trait]
impl Plugin for Scribe {
    async fn before_run(&self, run: &RunContext) -> RunDecision {
        run.set_state("plan", "gold");
        RunDecision::Continue
    }

    async fn before_tool(&self, run: &RunContext, _: &CallContext<'_>) -> CallDecision {
        run.set_state("temp:seen", true);
        CallDecision::Allow
    }

    async fn after_run(&self, run: &RunContext, outcome: &Outcome) {
        run.set_state("user:last", outcome.status.to_string());
    }
}

#[tokio::test]
async fn a_plugin_writes_state_from_any_hook() {
    let (world, model) = (World::new(), ScriptedModel::new().call("look", json!({})).say("Done."));
    let look = FnTool::new("look", "", |(), call: adk_core::ToolContext| async move {
        Ok(call.state("temp:seen"))
    });
    let agent = world.agent(&model).tool(look).plugin(Scribe).instruction_template("{plan}");

    assert_eq!(turn(agent, "Go.").await.text, "Done.");

    assert_eq!((&*model.requests()[0].instruction, &*results(&model)[0]), ("gold", "true"));
    let stored = json!(world.store.state(&key()).await.unwrap());
    assert_eq!(stored, json!({"plan": "gold", "user:last": "completed"}));
}
