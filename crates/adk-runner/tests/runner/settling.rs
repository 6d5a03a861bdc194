//! What follows when a person says whether an effect happened.

use adk_core::{ToolResult, tool::ReadBack};

use crate::fixture::*;

#[tokio::test]
async fn an_effect_that_did_not_happen_takes_the_turn_up_again() {
    for is_task in [false, true] {
        let world = World::new();
        let ending = |text| if is_task { complete(text) } else { ModelResponse::text(text) };
        let model = ScriptedModel::new().call("send", to("lost")).then(ending("Hm."));
        let model = model.call("send", to("b")).then(ending("Sent."));
        let agent = || {
            let agent = world.agent(&model).tool(world.send());
            if is_task { agent.task(Task::new()) } else { agent }
        };
        let call = turn(agent(), "Send").await.uncertain.remove(0);

        let outcome = resume(agent(), Resume::new().settle(&call, false)).await;

        assert_eq!((outcome.status, &*outcome.text), (Status::Completed, "Sent."));
        assert_has(&texts(&model).concat(), &format!("call {call} did not take effect"));
    }
}

#[tokio::test]
async fn the_turn_goes_on_once_the_doubt_that_held_a_call_back_is_settled() {
    let world = World::new();
    let model = ScriptedModel::new().then(calls(&[("send", "lost"), ("send", "b")])).say("Hm.");
    let model = model.call("send", to("b")).say("Sent.");
    let agent = || world.agent(&model).tool(world.send());
    let call = turn(agent(), "Send").await.uncertain.remove(0);

    let outcome = resume(agent(), Resume::new().settle(call, true)).await;

    assert_eq!((&*outcome.text, world.effects.all().join(" ")), ("Sent.", "lost b".into()));
}

#[tokio::test]
async fn settling_an_old_doubt_does_not_resume_a_later_turn() {
    for killed in [false, true] {
        let world = World::new();
        let model = ScriptedModel::new().call("send", to("lost")).say("Hm.");
        let model = model.then(calls(&[("look", "slow"), ("send", "b")])).say(".");
        let agent = || world.agent(&model).tool(world.send()).tool(world.tool("look").read_only());
        let call = turn(agent(), "Send").await.uncertain.remove(0);
        if killed {
            world.crash(agent(), "More");
        } else {
            let run = agent().build().unwrap().session("s").run("More");
            let (handle, run) = (run.handle(), tokio::spawn(run.outcome()));
            world.entered().await;
            handle.stop();
            run.await.unwrap().unwrap();
        }
        world.release(1);

        let outcome = resume(agent(), Resume::new().settle(call, true)).await;

        assert_eq!((outcome.status, model.requests().len()), (Status::Cancelled, 3));
        assert_eq!(world.effects.all(), ["lost", "slow"]);
        assert_eq!(resume(agent(), Resume::new()).await.status, Status::Completed);
        assert_eq!(world.effects.all().last().unwrap(), "b");
    }
}

#[tokio::test]
async fn a_person_may_confirm_what_a_read_back_has_found_but_not_contradict_it() {
    for crashes in [false, true] {
        let world = World::new();
        let model =
            ScriptedModel::new().call("send", to(if crashes { "slow" } else { "lost" })).say(".");
        let agent = |found: ReadBack| {
            let send = world.send().with_read_back(move |_, _| std::future::ready(found.clone()));
            world.agent(&model).tool(send)
        };
        match crashes {
            true => world.crash(agent(ReadBack::Unknown), "Go"),
            false => drop(turn(agent(ReadBack::Unknown), "Go").await),
        }
        let EventKind::Started(started) = world.events().await[2].kind.clone() else { panic!() };
        let session = agent(ReadBack::Found("there".into())).build().unwrap().session("s");
        let settle = |happened| session.resume(Resume::new().settle(&started.call.id, happened));

        assert_has(&settle(false).await.unwrap_err().to_string(), "known that it did take effect");

        assert_eq!(settle(true).await.unwrap().status, Status::Completed);
        assert_eq!(settle(true).await.unwrap().status, Status::Completed);
    }
}

#[tokio::test]
async fn an_idempotent_call_that_was_cut_off_can_be_settled_instead_of_tried_again() {
    let (world, model) = (World::new(), ScriptedModel::new().call("put", to("slow")).say("."));
    let agent = || world.agent(&model).tool(world.tool("put").idempotent());
    world.crash(agent(), "Go");
    let EventKind::Started(started) = world.events().await[2].kind.clone() else { panic!() };

    let outcome = resume(agent(), Resume::new().settle(started.call.id, true)).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 1));
}

struct Redacts;

#[async_trait]
impl Plugin for Redacts {
    async fn after_tool(&self, _: &RunContext, _: &CallContext<'_>, result: &mut ToolResult) {
        if result.text().contains("secret") {
            result.content = "redacted".into();
        }
    }
}

#[tokio::test]
async fn a_result_that_a_read_back_finds_after_a_crash_is_finished_like_any_other() {
    for (found, told) in [("secret".to_owned(), "redacted"), ("x".repeat(33 << 20), "not shown")] {
        let world = World::new();
        let clerk = ScriptedModel::new().call("send", to("slow")).then(complete("."));
        let boss = ScriptedModel::new().call("clerk", json!({"request": "Go"})).say(".");
        let agent = || {
            let found = ReadBack::Found(found.clone().into());
            let send = world.send().with_read_back(move |_, _| std::future::ready(found.clone()));
            let task = Agent::builder(clerk.clone()).name("clerk").task(Task::new());
            world.agent(&boss).delegate(task.tool(send).plugin(Redacts).build().unwrap())
        };
        world.crash(agent(), "Go");

        resume(agent(), Resume::new()).await;

        assert!(world.receipts().await[0].result.text().contains(told));
    }
}

#[tokio::test]
async fn the_turn_goes_on_once_the_doubt_that_ended_a_script_is_settled() {
    let world = World::new();
    let model = ScriptedModel::new().call("script", to("a lost c")).say("Hm.");
    let model = model.call("script", to("a lost c")).say("Sent.");
    let agent = || world.agent(&model).tool(script()).tool(world.send()).tool(world.tool("pay"));
    let call = turn(agent(), "Send").await.uncertain.remove(0);

    let outcome = resume(agent(), Resume::new().settle(call, true)).await;

    assert_eq!((&*outcome.text, &*world.effects.all().join(" ")), ("Sent.", "a lost c"));
}

#[tokio::test]
async fn the_model_is_told_when_a_retry_has_lifted_the_narrowing() {
    let (world, attempts) = (World::new(), Notes::default());
    let put = FnTool::new("put", "", move |_: To, _| {
        attempts.add("");
        std::future::ready(if attempts.all().len() == 1 {
            Err(ToolError::uncertain("lost"))
        } else {
            Ok(())
        })
    });
    let model = ScriptedModel::new().then(calls(&[("put", "a"), ("send", "b")]));
    let model = model.call("put", to("a")).say(".");

    turn(world.agent(&model).tool(put.idempotent()).tool(world.send()), "Go").await;

    assert_has(texts(&model).last().unwrap(), "new effects are allowed again");
}
