//! Jobs whose results are delivered with a token.

use adk_core::{ToolContext, event::Wait};
use adk_runner::{Delivery, DeliveryError, policy::Job};

use crate::fixture::*;

/// Notes the token as its effect. As with [`World::tool`], `to` says how the start goes.
fn render(world: &World) -> FnTool<To> {
    let world = world.clone();
    FnTool::new("render", "", move |To { to: how }, context: ToolContext| {
        let world = world.clone();
        async move {
            let start = async |token: String| {
                world.effects.add(token);
                let mut elsewhere = world.clone();
                elsewhere.effects = Notes::default();
                let service = elsewhere.send();
                adk_core::Tool::call(&service, to(&how), ToolContext::detached()).await.map(drop)
            };
            context.within(DAY).wait_for_job("job", "a film", start).await
        }
    })
}

fn setup(how: &str) -> (World, ScriptedModel, impl Fn() -> AgentBuilder + use<>) {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("render", to(how)).say("Done.").say("."));
    let (same_world, same_model) = (world.clone(), model.clone());
    (world, model, move || same_world.agent(&same_model).tool(render(&same_world)))
}

fn token(world: &World) -> String {
    world.effects.all().remove(0)
}

async fn deliver(agent: AgentBuilder, world: &World, result: &str) -> Delivery {
    agent.build().unwrap().deliver(&token(world), result.into()).await.unwrap()
}

#[tokio::test]
async fn a_result_that_comes_days_later_and_twice_is_given_once() {
    let (world, model, agent) = setup("a");
    let started = turn(agent(), "Render").await;
    assert_eq!((started.waiting[0].waits_for, &*started.waiting[0].reason), (Wait::Job, "a film"));
    assert_eq!(resume(agent(), Resume::new().approve_all()).await, started);
    assert_has(
        &refusal(agent(), Resume::new().approve(waiting(&started))).await,
        "not for approval",
    );

    let deliver =
        async |result| agent().build().unwrap().deliver(&token(&world), result).await.unwrap();
    let (first, second) = (deliver(json!({"url": "one"})).await, deliver(json!("two")).await);

    assert!(first.is_first && !second.is_first && world.ending().await.due_ms.is_some());
    assert_eq!(first.session.resume(Resume::new()).await.unwrap().text, "Done.");
    assert_eq!((results(&model), world.effects.all().len()), (vec![r#"{"url":"one"}"#.into()], 1));
    turn(agent(), "Thanks").await;
    assert!(!deliver(Value::Null).await.is_first);
}

#[tokio::test]
async fn a_result_may_come_before_the_start_has_returned() {
    let (world, model, agent) = setup("slow");
    let run = tokio::spawn(agent().build().unwrap().session("s").run("Render").outcome());
    world.entered().await;

    let delivery = agent().build().unwrap().deliver(&token(&world), Value::Null).await.unwrap();
    world.release(1);

    assert!(delivery.is_first);
    assert_eq!(run.await.unwrap().unwrap().text, "Done.");
    assert_eq!(results(&model), ["null"]);
}

#[tokio::test]
async fn only_the_token_itself_is_taken_and_no_public_event_has_its_secret() {
    let (world, _, agent) = setup("a");
    turn(agent(), "Render").await;
    let (agent, token) = (agent().build().unwrap(), token(&world));
    let engine = base64::engine::general_purpose::URL_SAFE_NO_PAD;
    let parts: Vec<String> =
        serde_json::from_slice(&base64::Engine::decode(&engine, &token).unwrap()).unwrap();

    for index in 0..parts.len() {
        let mut forged = parts.clone();
        forged[index].push('0');
        let forged = base64::Engine::encode(&engine, json!(forged).to_string());
        assert_eq!(agent.deliver(&forged, json!(1)).await.unwrap_err(), DeliveryError::Unknown);
    }
    assert_eq!(agent.deliver("?", json!(1)).await.unwrap_err(), DeliveryError::Unknown);
    let public = world.store.read(&key(), Query::public()).await.unwrap();
    assert!(!json!(public).to_string().contains(&parts[4]));
    let too_large = agent.deliver(&token, "x".repeat(9 << 20).into()).await.unwrap_err();
    assert_has(&too_large.to_string(), "8 MiB");
    assert!(agent.deliver(&token, json!(1)).await.unwrap().is_first);
}

#[tokio::test]
async fn a_job_that_misses_its_deadline_or_is_abandoned_is_uncertain_and_its_result_is_still_told()
{
    for is_late in [true, false] {
        let (world, model, agent) = setup("a");
        turn(agent(), "Render").await;

        if is_late {
            world.pass_deadlines().await;
            resume(agent(), Resume::new()).await;
        } else {
            turn(agent(), "Never mind").await;
        }

        assert_has(&results(&model)[0], "not known whether it took effect");
        let (late, again) =
            (deliver(agent(), &world, "one").await, deliver(agent(), &world, "two").await);
        assert!(late.is_first && late.is_late && !again.is_first && !again.is_late);
        assert_eq!(world.outline().await.due_ms(), None);
        turn(agent(), "Any news?").await;
        let told = texts(&model).concat();
        assert!(told.contains(r#"words: "one"]"#) && !told.contains(r#""two""#), "{told}");
    }
}

#[tokio::test]
async fn a_message_does_not_drop_a_result_that_has_come() {
    let (world, model, agent) = setup("a");
    turn(agent(), "Render").await;
    agent().build().unwrap().deliver(&token(&world), json!("the film")).await.unwrap();

    assert!(turn(agent(), "Any news?").await.due_ms.is_some());
    resume(agent(), Resume::new()).await;

    assert_eq!(results(&model).pop().unwrap(), "the film");
}

#[tokio::test]
async fn a_start_that_fails_leaves_nothing_waiting() {
    let (_, model, agent) = setup("refused");

    let outcome = turn(agent(), "Render").await;

    assert_eq!((outcome.status, outcome.due_ms), (Status::Completed, None));
    assert_has(&results(&model)[0], "no such address");
}

#[tokio::test]
async fn a_kill_during_the_start_neither_starts_the_job_again_nor_loses_its_result() {
    for comes_before_the_recovery in [true, false] {
        let (world, model, agent) = setup("slow");
        world.crash(agent(), "Render");
        if comes_before_the_recovery {
            assert!(!deliver(agent(), &world, "the film").await.is_late);
        }

        let outcome = resume(agent(), Resume::new()).await;
        if !comes_before_the_recovery {
            assert!(deliver(agent(), &world, "the film").await.is_late);
            turn(agent(), "Any news?").await;
        }

        assert_eq!((outcome.status, world.effects.all().len()), (Status::Uncertain, 1));
        assert_eq!(texts(&model).concat().matches("the film").count(), 1);
    }
}

#[tokio::test]
async fn a_start_that_waits_for_approval_goes_on_with_the_same_token() {
    let (world, model) = (World::new(), ScriptedModel::new().call("order", json!({})).say("."));
    let order = |(), context: ToolContext| async move {
        let start =
            async |token: String| context.call_tool("start", "pay", to(&token)).await.map(drop);
        context.wait_for_job("job", "an order", start).await
    };
    let agent =
        || world.payer(&model).tool(FnTool::new("order", "", order).read_only().calls(["pay"]));
    assert_eq!(turn(agent(), "Order").await.waiting.len(), 2);

    assert_eq!(resume(agent(), Resume::new().approve_all()).await.waiting.len(), 1);
    agent().build().unwrap().deliver(&token(&world), json!("here")).await.unwrap();
    resume(agent(), Resume::new()).await;

    assert_eq!((results(&model), world.effects.all().len()), (vec!["here".into()], 1));
}

#[tokio::test]
async fn a_wrapped_tool_is_given_the_address_and_the_model_never_sees_it() {
    let (world, model) = (World::new(), ScriptedModel::new().call("send", json!({})).say("."));
    let agent = || world.agent(&model).tool(Job::new(world.send(), "to", "hooks/").unwrap());
    turn(agent(), "Go").await;

    let token = token(&world).strip_prefix("hooks/").unwrap().to_owned();
    agent().build().unwrap().deliver(&token, json!("sent")).await.unwrap();
    resume(agent(), Resume::new()).await;

    assert_eq!(results(&model), ["sent"]);
    assert_eq!(model.requests()[0].tools[0].schema["properties"], json!({}));
    assert_has(&Job::new(world.send(), "url", "").unwrap_err().to_string(), "no argument \"url\"");
}
