//! Tasks that run at the same time. The clock is paused, so times are exact.

use adk_core::ModelError;
use tokio::time::Instant;

use crate::fixture::*;

fn clerk(world: &World, model: impl adk_core::Model + 'static) -> AgentBuilder {
    let tools = Agent::builder(model).tool(world.send()).tool(world.tool("pay").needs_approval());
    tools.name("clerk").task(Task::new()).parallel()
}

fn boss(world: &World, model: &ScriptedModel, clerk: AgentBuilder) -> AgentBuilder {
    world.agent(model).delegate(clerk.build().unwrap())
}

fn asking(requests: &[&str]) -> ScriptedModel {
    ScriptedModel::new().then(asks("clerk", requests)).say("Done.")
}

#[tokio::test(start_paused = true)]
async fn tasks_run_together_up_to_the_limit() {
    for (limit, seconds) in [(100, 2), (3, 4), (1, 12)] {
        let (world, model) = (World::new(), asking(&["a", "b", "c", "d", "e", "f"]));
        let agent = boss(&world, &model, clerk(&world, Slow(clerk_model())));
        let began = Instant::now();

        turn(agent.budget(Budget::default().parallel(limit)), "Go.").await;

        assert_eq!(began.elapsed().as_secs(), seconds);
        assert_has(&results(&model)[5], r#""summary":"f""#);
        let events = world.events().await;
        assert!(events.iter().all(|it| it.agent.as_deref() == it.branch.as_ref().map(|_| "clerk")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_is_not_parallel_safe_runs_alone_in_whichever_task() {
    let (world, model) = (World::new(), asking(&["slow a", "slow b"]));
    let run = tokio::spawn(turn(boss(&world, &model, clerk(&world, clerk_model())), "Go."));
    tokio::time::sleep(DAY / 1_000).await;
    assert_eq!(world.effects.all(), ["slow a"]);

    world.release(2);
    assert_eq!((run.await.unwrap().status, world.effects.all().len()), (Status::Completed, 2));
}

#[tokio::test(start_paused = true)]
async fn an_effect_waits_for_its_twin_in_another_task_and_is_not_repeated_if_that_is_uncertain() {
    let (world, model) = (World::new(), asking(&["a", "a"]));
    let effects = world.effects.clone();
    let send = FnTool::new("send", "", move |To { to }, _| {
        effects.add(to);
        async {
            tokio::time::sleep(DAY / 1_000).await;
            Err::<(), _>(ToolError::uncertain("the connection was lost"))
        }
    });
    let clerk = Agent::builder(clerk_model()).name("clerk").tool(send.parallel_safe());

    let outcome = turn(boss(&world, &model, clerk.task(Task::new()).parallel()), "Go.").await;

    assert_eq!(world.effects.all(), ["a"]);
    assert_has(&outcome.waiting[0].reason, "may already have taken effect");
}

#[tokio::test(start_paused = true)]
async fn one_failing_model_spares_the_others_and_only_its_task_is_resumed() {
    let (world, model) = (World::new(), asking(&["a", "b", "c"]));
    let clerks = clerk_model().fail(ModelError::status(503, "busy", None));
    let agent = boss(&world, &model, clerk(&world, Slow(clerks.clone()))).build().unwrap();

    assert!(matches!(agent.session("s").run("Go.").await, Err(RunError::Model(_))));
    assert_eq!(world.effects.all(), ["b", "c"]);

    assert_eq!(agent.session("s").resume(Resume::new()).await.unwrap().text, "Done.");
    assert_eq!((world.effects.all().len(), clerks.requests().len()), (3, 7));
}

#[tokio::test]
async fn each_task_waits_for_its_own_approval() {
    let (world, model) = (World::new(), asking(&["$a", "$b", "c"]));
    let agent = || boss(&world, &model, clerk(&world, clerk_model()));
    let outcome = turn(agent(), "Go.").await;
    assert_eq!((outcome.waiting.len(), world.effects.all()), (2, vec!["c".into()]));

    let outcome = resume(agent(), Resume::new().approve(&outcome.waiting[1].call.id)).await;

    assert_eq!((outcome.waiting.len(), world.effects.all()), (1, vec!["c".into(), "$b".into()]));
}

#[tokio::test]
async fn tasks_share_one_budget() {
    let (world, model) = (World::new(), asking(&["a", "b", "c", "d"]));
    let agent = boss(&world, &model, clerk(&world, clerk_model()));

    turn(agent.budget(Budget::default().tool_calls(6)), "Go.").await;

    let events = world.events().await;
    let counts = |it: &&std::sync::Arc<Event>| matches!(&it.kind, EventKind::Started(it) if it.call.name != "task.complete");
    assert_eq!(events.iter().filter(counts).count(), 6);
    assert!(world.effects.all().len() < 4);
}
