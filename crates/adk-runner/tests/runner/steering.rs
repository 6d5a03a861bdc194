use adk_core::store::Signal;
use adk_runner::{RunHandle, SteerError};

use crate::fixture::*;

/// Steers the run while each of its first `times` responses is on its way.
struct Interrupts {
    handle: std::sync::Arc<std::sync::OnceLock<RunHandle>>,
    times: u32,
}

#[async_trait]
impl Plugin for Interrupts {
    async fn after_model(&self, run: &RunContext, _: &mut ModelResponse) {
        if run.steps < self.times {
            self.handle.get().unwrap().steer(format!("No, {}", run.steps)).unwrap();
        }
    }
}

async fn interrupted(agent: AgentBuilder, times: u32) -> Outcome {
    let handle = std::sync::Arc::new(std::sync::OnceLock::new());
    let run = agent
        .plugin(Interrupts { handle: handle.clone(), times })
        .build()
        .unwrap()
        .session("s")
        .run("Go");
    handle.set(run.handle()).unwrap();
    run.await.unwrap()
}

#[tokio::test]
async fn calls_proposed_meanwhile_are_superseded_without_a_strike() {
    let world = World::new();
    let model = (0..4).fold(ScriptedModel::new(), |m, _| m.call("send", to("wrong")));
    let model = model.call("send", to("right")).say("Done.");

    let outcome = interrupted(world.agent(&model).tool(world.send()), 4).await;

    assert_eq!((outcome.status, world.effects.all()), (Status::Completed, vec!["right".into()]));
    assert_has(&results(&model)[0], "superseded");
    assert_eq!(texts(&model)[3], "No, 0");
}

#[tokio::test]
async fn a_run_goes_on_past_a_reply_only_for_a_clarification() {
    let model = ScriptedModel::new().say("First.").say("Second.").say("Never.");

    let outcome = interrupted(World::new().agent(&model), 1).await;

    assert_eq!(
        (&*outcome.text, texts(&model)),
        ("Second.", ["Go", "First.", "No, 0"].map(String::from).into())
    );
}

#[tokio::test]
async fn a_running_tool_finishes_before_a_clarification_from_the_inbox_applies() {
    let (world, model) = (World::new(), ScriptedModel::new().call("send", to("slow")).say("."));
    let steer = async {
        world.entered().await;
        world.store.post(&key(), Signal::Steer("Be brief".into())).await.unwrap();
        world.release(1);
    };

    tokio::join!(turn(world.agent(&model).tool(world.send()), "Go"), steer);

    assert_eq!(
        (world.statuses().await, &*texts(&model)[3]),
        (vec![CallStatus::Returned], "Be brief")
    );
}

#[tokio::test]
async fn a_turn_takes_eight_clarifications_of_two_thousand_characters() {
    let run = Agent::builder(ScriptedModel::new().say(".")).build().unwrap().run("Go");
    let handle = run.handle();

    assert_eq!(handle.steer("é".repeat(2_001)), Err(SteerError::Length));
    assert_eq!(handle.steer(" "), Err(SteerError::Length));
    (0..8).for_each(|_| handle.steer("é".repeat(2_000)).unwrap());
    assert_eq!(handle.steer("more"), Err(SteerError::TooMany));
    run.await.unwrap();
    assert_eq!(handle.steer("late"), Err(SteerError::Ended));
}
