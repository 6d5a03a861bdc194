//! A tool that says it failed, but may have acted first.

use crate::fixture::*;

/// Notes its argument, and then fails if that was its first effect.
fn flaky(world: &World) -> FnTool<To> {
    let effects = world.effects.clone();
    FnTool::new("send", "", move |To { to }, _| {
        effects.add(to);
        let fails = effects.all().len() == 1;
        async move { if fails { Err(ToolError::partial("bad result")) } else { Ok("sent") } }
    })
}

#[tokio::test]
async fn a_corrected_call_runs_and_the_identical_one_waits() {
    for (second, status, effects) in [("b", Status::Completed, 2), ("a", Status::Waiting, 1)] {
        let world = World::new();
        let model = ScriptedModel::new().call("send", to("a")).call("send", to(second)).say(".");

        let outcome = turn(world.agent(&model).tool(flaky(&world)), "Go").await;

        assert_eq!((outcome.status, world.effects.all().len()), (status, effects));
        assert_has(&results(&model)[0], "may have acted");
    }
}

#[tokio::test]
async fn it_waits_beyond_the_window_too_until_a_repeat_has_succeeded() {
    let world = World::new();
    let model = ScriptedModel::new().call("send", to("a")).say("Failed.").say("Yes.").say("Yes.");
    let model = model.call("send", to("a")).say("Sent.").say("Yes.").say("Yes.");
    let model = model.call("send", to("a")).say("Sent again.");
    let window = adk_runner::Window::default().exchanges(2, 1);
    let agent = || world.agent(&model).tool(flaky(&world)).window(window);
    for _ in 0..3 {
        assert_eq!(turn(agent(), "Go").await.status, Status::Completed);
    }

    assert_eq!(turn(agent(), "Try again").await.status, Status::Waiting);
    resume(agent(), Resume::new().approve_all()).await;

    for _ in 0..3 {
        assert_eq!(turn(agent(), "Go").await.status, Status::Completed);
    }
    assert_eq!(world.effects.all().len(), 3);
}

#[tokio::test]
async fn a_script_that_is_run_again_repeats_nothing_that_came_before_the_failure() {
    let world = World::new();
    let model =
        ScriptedModel::new().call("script", to("$a b $c")).call("script", to("$a b $c")).say(".");
    let payments = World::new();
    let agent =
        || world.agent(&model).tool(script()).tool(flaky(&world)).tool(payments.tool("pay"));
    let failure = turn(agent(), "Go").await.waiting.remove(0).repeats.unwrap();

    let outcome = resume(agent(), Resume::new().settle(failure, true)).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 1));
    assert_eq!(payments.effects.all(), ["$a", "$c"]);
}
