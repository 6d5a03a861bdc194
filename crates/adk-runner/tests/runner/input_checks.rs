use adk_core::Message;

use crate::fixture::*;

/// Refuses "forbidden", hides "1234", and notes what `recall` is shown.
struct Censor(Notes);

#[async_trait]
impl Plugin for Censor {
    async fn check_input(&self, input: &Incoming<'_>) -> InputDecision {
        tokio::task::yield_now().await;
        match input.message.text() {
            text if text.contains("forbidden") => InputDecision::Refuse("not allowed".into()),
            text if text.contains("1234") => {
                InputDecision::Replace(Message::user(text.replace("1234", "****")))
            }
            _ => InputDecision::Allow,
        }
    }

    async fn recall(&self, run: &RunContext) -> Option<String> {
        self.0.add(run.input.text());
        None
    }
}

#[tokio::test]
async fn a_refused_input_changes_nothing() {
    let (world, recalled) = (World::new(), Notes::default());
    let model = ScriptedModel::new().call("pay", to("a"));
    let agent = world.agent(&model).tool(world.tool("pay").needs_approval());
    let session = agent.plugin(Censor(recalled.clone())).build().unwrap().session("s");
    let refused = Err(RunError::Input("not allowed".into()));
    assert_eq!(session.run("forbidden").await, refused);
    assert!(world.store.list(&Default::default()).await.unwrap().is_empty());
    session.run("Pay").await.unwrap();
    let events = world.events().await;

    assert_eq!(session.run("forbidden").await, refused);
    assert!(session.provisional("forbidden").await.is_err());

    assert_eq!((world.events().await, recalled.all()), (events, vec!["Pay".into()]));
}

#[tokio::test]
async fn only_the_rewritten_input_is_recalled_stored_and_shown() {
    let (world, recalled) = (World::new(), Notes::default());
    let model = ScriptedModel::new().say("Noted.");
    let agent = || world.agent(&model).plugin(Censor(recalled.clone()));

    let outcome = turn(agent(), Input::new("PIN 1234").key("k")).await;

    assert_eq!(turn(agent(), Input::new("PIN 1234").key("k")).await, outcome);
    assert_eq!((texts(&model), recalled.all()), (vec!["PIN ****".into()], vec!["PIN ****".into()]));
    assert!(!format!("{:?}", world.events().await).contains("PIN 1234"));
}

#[tokio::test]
async fn a_clarification_is_checked_before_it_supersedes_anything() {
    for (text, effects, refusals) in [("forbidden", 2, 1), ("PIN 1234", 1, 0)] {
        let world = World::new();
        let model = ScriptedModel::new().then(calls(&[("send", "slow"), ("send", "b")])).say(".");
        let agent = world.agent(&model).tool(world.send()).plugin(Censor(Notes::default()));
        let run = agent.build().unwrap().session("s").run("Go");
        let (handle, run) = (run.handle(), tokio::spawn(run.collect::<Vec<_>>()));
        world.entered().await;

        handle.steer(text).unwrap();
        world.release(1);

        let streamed = run.await.unwrap();
        let refused = streamed.iter().filter(|e| matches!(e, Ok(RunEvent::SteerRefused { .. })));
        assert_eq!((world.effects.all().len(), refused.count()), (effects, refusals));
        assert!(!format!("{:?}", world.events().await).contains(text));
        assert_eq!(texts(&model).contains(&"PIN ****".into()), refusals == 0);
    }
}

#[tokio::test]
async fn a_task_checks_the_request_that_it_is_given() {
    let clerk = Agent::builder(ScriptedModel::new()).name("clerk").task(Task::new());
    let clerk = clerk.plugin(Censor(Notes::default())).build().unwrap();
    let boss = ScriptedModel::new().call("clerk", json!({"request": "forbidden"})).say(".");

    turn(World::new().agent(&boss).delegate(clerk), "Go").await;

    assert_has(&results(&boss)[0], "not allowed");
}
