//! Typed values that tools and plugins get from the program.

use adk_core::ToolContext;

use crate::fixture::*;

struct Token(&'static str);

fn whoami() -> FnTool<()> {
    FnTool::new(
        "whoami",
        "",
        |(), call: ToolContext| async move { Ok(call.dependency::<Token>()?.0) },
    )
}

fn asking() -> ScriptedModel {
    ScriptedModel::new().call("whoami", json!({})).say("Done.")
}

struct Doorman(Notes);

#[async_trait]
impl Plugin for Doorman {
    async fn before_run(&self, run: &RunContext) -> RunDecision {
        self.0.add(run.dependency::<Token>().map_or("nobody", |token| token.0));
        RunDecision::Continue
    }
}

#[tokio::test]
async fn each_handle_brings_its_own_also_on_resume_and_none_is_stored() {
    let (world, model, seen) = (World::new(), asking(), Notes::default());
    let agent = world.agent(&model).tool(whoami().needs_approval()).plugin(Doorman(seen.clone()));
    let agent = agent.dependency(Token("service")).build().unwrap();
    agent.session("s").dependency(Token("first-secret")).run("Go.").await.unwrap();

    let later = agent.session("s").dependency(Token("second"));
    later.resume(Resume::new().approve_all()).await.unwrap();

    assert_eq!(
        (seen.all().join(" "), results(&model).concat()),
        ("first-secret second".into(), "second".into())
    );
    assert!(!json!(world.events().await).to_string().contains("first-secret"));
    assert_has(&later.run("Go.").detach().await.unwrap_err().to_string(), "dependencies");
}

#[tokio::test]
async fn a_task_has_its_own_or_else_its_callers() {
    for (own, expected) in [(Some(Token("own")), "own"), (None, "boss")] {
        let (model, boss) =
            (asking(), ScriptedModel::new().then(asks("clerk", &["Go."])).say("Done."));
        let clerk = Agent::builder(model.clone()).name("clerk").tool(whoami());
        let clerk = own.into_iter().fold(clerk, AgentBuilder::dependency).build().unwrap();
        turn(Agent::builder(boss).dependency(Token("boss")).delegate(clerk), "Go.").await;
        assert_eq!(results(&model), [expected]);
    }
}

#[tokio::test]
async fn a_missing_one_is_a_plain_failure_that_names_the_type() {
    let model = asking();
    let outcome = turn(Agent::builder(model.clone()).tool(whoami()), "Go.").await;
    assert_eq!(outcome.status, Status::Completed);
    assert_has(&results(&model)[0], "dependencies::Token");
}
