use adk_core::{event::Decision, model::Usage, store::Signal};

use crate::fixture::*;

fn delegating(world: &World, clerk: &ScriptedModel, boss: &ScriptedModel) -> AgentBuilder {
    let clerk = Agent::builder(clerk.clone()).name("clerk").task(Task::new());
    let clerk = clerk.tool(world.send()).tool(world.tool("pay").needs_approval());
    world.agent(boss).delegate(clerk.build().unwrap())
}

fn boss() -> ScriptedModel {
    ScriptedModel::new().call("clerk", json!({"request": "Do it"})).say("Done.")
}

#[tokio::test]
async fn a_delegation_streams_its_events_in_a_branch_that_the_parent_does_not_see() {
    let (world, boss) = (World::new(), boss());
    let clerk = ScriptedModel::new().call("send", to("hidden")).then(complete("Mailed."));
    let run = delegating(&world, &clerk, &boss).build().unwrap().session("s").run("Go");

    let streamed: Vec<_> = run.map(Result::unwrap).collect().await;

    let in_branch = streamed.iter().filter_map(|event| match event {
        RunEvent::Event(event) if event.branch.is_some() => {
            Some(json!(event)["type"].as_str()?.to_owned())
        }
        _ => None,
    });
    assert_eq!(
        in_branch.collect::<Vec<_>>().join(" "),
        "input reply started receipt reply started receipt ended"
    );
    assert_eq!(results(&boss), [r#"{"status":"completed","summary":"Mailed."}"#]);
    assert!(!format!("{:?}", boss.requests()).contains("hidden"));
    assert_eq!(texts(&clerk)[0], "Do it");
}

#[tokio::test]
async fn an_approval_reaches_through_a_delegation() {
    let (world, boss) = (World::new(), boss());
    let clerk =
        ScriptedModel::new().call("send", to("a")).call("pay", to("b")).then(complete("Paid."));

    let waiting = turn(delegating(&world, &clerk, &boss), "Go").await;
    assert_eq!((waiting.status, &*waiting.waiting[0].call.name), (Status::Waiting, "pay"));
    let outcome = resume(delegating(&world, &clerk, &boss), Resume::new().approve_all()).await;

    assert_eq!((outcome.status, world.effects.all().concat()), (Status::Completed, "ab".into()));
    assert_eq!(clerk.requests().len(), 3);
}

#[tokio::test]
async fn a_crash_inside_a_delegation_is_uncertain_for_the_task_and_for_its_parent() {
    let (world, boss) = (World::new(), boss());
    let clerk = ScriptedModel::new().call("send", to("slow")).then(complete("Perhaps."));
    world.crash(delegating(&world, &clerk, &boss), "Go");

    let outcome = resume(delegating(&world, &clerk, &boss), Resume::new()).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Uncertain, 1));
    assert_has(&results(&clerk)[0], "not known whether");
    assert_has(&results(&boss)[0], "may or may not have happened");
}

#[tokio::test]
async fn cancellation_and_the_parents_guards_reach_through_a_delegation() {
    let (world, boss) = (World::new(), boss());
    let clerk = ScriptedModel::new().call("send", to("a")).hang();
    let agent =
        delegating(&world, &clerk, &boss).plugin(Guard("send", CallDecision::Refuse("no".into())));
    let run = agent.build().unwrap().session("s").run("Go");
    let (handle, run) = (run.handle(), tokio::spawn(run.outcome()));
    asked(&clerk, 2).await;

    handle.cancel();

    assert_eq!(run.await.unwrap().unwrap().status, Status::Cancelled);
    assert_eq!(
        (world.statuses().await, world.effects.all().len()),
        (vec![CallStatus::Rejected], 0)
    );
}

#[tokio::test]
async fn a_task_spends_its_parents_calls_and_tokens() {
    let budget = Budget::default();
    for (budget, effects) in [(budget.tool_calls(3), 2), (budget.tokens(300), 3)] {
        let clerk = ScriptedModel::from_fn(|request| {
            let mut response = calls(&[("send", &request.messages.len().to_string())]);
            response.usage = Some(Usage::new(90, 10));
            Ok(response)
        });
        let mut order = ModelResponse::calls([("clerk", json!({"request": "Do it"}))]);
        order.usage = Some(Usage::new(1, 1));
        let (world, boss) = (World::new(), ScriptedModel::new().then(order).say("."));

        turn(delegating(&world, &clerk, &boss).budget(budget), "Go").await;

        assert_eq!(world.effects.all().len(), effects);
    }
}

#[tokio::test]
async fn a_clarification_ends_a_delegation_and_the_parent_learns_what_happened() {
    let (world, boss) = (World::new(), boss());
    let clerk = ScriptedModel::new().then(calls(&[("send", "slow"), ("send", "unwanted")]));
    let run = delegating(&world, &clerk, &boss).build().unwrap().session("s").run("Go");
    let (handle, run) = (run.handle(), tokio::spawn(run.outcome()));
    world.entered().await;

    handle.steer("Stop mailing").unwrap();
    world.release(1);

    assert_eq!(run.await.unwrap().unwrap().status, Status::Completed);
    assert_eq!((world.effects.all(), &*texts(&boss)[3]), (vec!["slow".into()], "Stop mailing"));
    assert_has(&results(&boss)[0], r#""outcome":"happened""#);
}

#[tokio::test]
async fn a_tasks_plugin_sees_each_event_once_though_the_task_is_entered_twice() {
    struct Watcher(Notes, MemoryStore);
    impl Plugin for Watcher {
        fn on_event(&self, session: &SessionKey, event: &Event) {
            self.0.add(event.seq.to_string());
            if let EventKind::ApprovalRequested(request) = &event.kind {
                let approve = Signal::Decide(Decision::new(&*request.call.id, true));
                futures_util::FutureExt::now_or_never(self.1.post(session, approve))
                    .unwrap()
                    .unwrap();
            }
        }
    }
    let (world, seen) = (World::new(), Notes::default());
    let clerk = Agent::builder(ScriptedModel::new().call("pay", to("a")).then(complete(".")))
        .name("clerk")
        .task(Task::new())
        .tool(world.tool("pay").needs_approval())
        .plugin(Watcher(seen.clone(), world.store.clone()));
    let both = [("clerk", json!({"request": "Pay"})), ("send", to("b"))];
    let boss = ScriptedModel::new().then(ModelResponse::calls(both)).say(".");
    let agent = world.agent(&boss).tool(world.send()).delegate(clerk.build().unwrap());

    assert_eq!(turn(agent.plugin(Yields), "Go").await.status, Status::Completed);

    let mut once = seen.all();
    once.dedup();
    assert_eq!(seen.all(), once);
}

/// Gives the inbox a moment before each call.
struct Yields;

#[async_trait]
impl Plugin for Yields {
    async fn before_tool(&self, _: &RunContext, _: &CallContext<'_>) -> CallDecision {
        tokio::task::yield_now().await;
        CallDecision::Allow
    }
}

#[tokio::test]
async fn the_bound_target_reaches_through_a_delegation() {
    let (world, boss) = (World::new(), boss());
    let clerk =
        ScriptedModel::new().then(calls(&[("send", "b"), ("send", "a")])).then(complete("."));
    let clerk =
        Agent::builder(clerk).name("clerk").task(Task::new()).tool(world.send().target("to"));

    turn(world.agent(&boss).delegate(clerk.build().unwrap()), Input::new("Go").target("a")).await;

    assert_eq!(world.effects.all(), ["a"]);
}
