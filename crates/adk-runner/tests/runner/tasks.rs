use adk_core::model::ToolChoice;
use adk_runner::policy::RepeatLimit;

use crate::fixture::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Tree {
    size: u8,
    children: Vec<Tree>,
}

#[tokio::test]
async fn only_task_complete_finishes_and_its_result_is_validated() {
    let world = World::new();
    let report =
        |result: Value| json!({"status": "completed", "summary": "Counted.", "result": result});
    let leaf = |size: i32| json!({"size": size, "children": []});
    let model = ScriptedModel::new()
        .say("I am done.")
        .call("task_complete", json!({"status": "completed", "summary": "No result."}))
        .call("send", to("a"))
        .call("task_complete", report(json!({"size": 1, "children": [leaf(300)]})))
        .then(ModelResponse::calls([
            ("task_complete", report(json!({"size": 1, "children": [leaf(2)]}))),
            ("send", to("late")),
        ]));

    let outcome =
        turn(world.agent(&model).tool(world.send()).task(Task::new().result::<Tree>()), "Count")
            .await;

    let tree: Tree = serde_json::from_value(outcome.result.unwrap()).unwrap();
    assert_eq!(
        (outcome.status, &*outcome.text, tree.children[0].size),
        (Status::Completed, "Counted.", 2)
    );
    assert!(model.requests().iter().all(|request| request.tool_choice == ToolChoice::Required));
    assert_has(&texts(&model)[0], "Plain text does nothing");
    assert_has(&results(&model)[0], r#"\"result\" is a required property"#);
    assert_eq!(results(&model)[1], r#"{"steps_left":21,"sent":"a"}"#);
    assert_has(&results(&model)[2], "`result/children/0/size`");
    assert_eq!(
        (world.effects.all().len(), &*world.receipts().await[3].result.name),
        (1, "task.complete")
    );
}

#[tokio::test]
async fn a_task_may_admit_failure_but_a_claim_of_success_is_checked() {
    let failed = ScriptedModel::new()
        .call("task_complete", json!({"status": "failed", "summary": "bad luck"}));
    let boastful = ScriptedModel::from_fn(|_| Ok(complete("bad claim")));
    for (model, reason) in [(failed, Reason::TaskFailed), (boastful, Reason::RejectedCompletions)] {
        let outcome =
            turn(World::new().agent(&model).task(Task::new()).plugin(Forbid("bad")), "Go").await;
        assert_eq!(outcome.reason, Some(reason));
    }
}

#[tokio::test]
async fn the_controller_decides_what_is_offered_and_the_gate_enforces_it() {
    let world = World::new();
    let model = ScriptedModel::new()
        .call("send", to("early"))
        .call("look", to("x"))
        .call("send", to("a"))
        .then(complete("."));
    let task = Task::new().controller(|run, tool| {
        let looked = run.receipts.iter().any(|receipt| receipt.result.name == "look");
        tool.name == if looked { "send" } else { "look" }
    });

    turn(world.agent(&model).tool(world.tool("look")).tool(world.send()).task(task), "Go").await;

    let offered =
        |r: &ModelRequest| r.tools.iter().map(|t| t.name.clone()).collect::<Vec<_>>().join(" ");
    let offered: Vec<_> = model.requests().iter().map(offered).collect();
    assert_eq!(offered[1..3], ["look task.complete", "send task.complete"]);
    assert_eq!(world.effects.all(), ["x", "a"]);
}

#[tokio::test]
async fn the_third_identical_call_is_refused_unless_the_tool_polls() {
    let world = World::new();
    let model = ScriptedModel::new()
        .then(calls(&[("send", "a"), ("poll", "p"), ("send", "b"), ("send", "a")]))
        .then(calls(&[("poll", "p"), ("poll", "p"), ("send", "a")]))
        .then(complete("."));
    let agent = world.agent(&model).tool(world.send()).tool(world.tool("poll").polling());
    turn(agent.task(Task::new()), "Go").await;
    assert_eq!(world.effects.all().concat(), "apbapp");

    let (world, model) =
        (World::new(), ScriptedModel::new().then(calls(&[("send", "a"); 4])).say("."));
    turn(world.agent(&model).tool(world.send().parallel_safe()).plugin(RepeatLimit::new()), "Go")
        .await;
    assert_eq!(world.effects.all().concat(), "aa");
}

#[tokio::test]
async fn a_task_without_a_store_keeps_nothing_and_refuses_approvals() {
    let world = World::new();
    let model =
        ScriptedModel::new().call("pay", to("a")).then(complete("No.")).then(complete("Again."));
    let task =
        Agent::builder(model.clone()).tool(world.tool("pay").needs_approval()).task(Task::new());
    let session = task.build().unwrap().session("s");

    assert_eq!(session.run("Pay").await.unwrap().status, Status::Completed);
    assert_has(&results(&model)[0], "without a store");
    session.run("Next").await.unwrap();
    assert_eq!((texts(&model), world.effects.all().len()), (vec!["Next".into()], 0));
}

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
        (vec![CallStatus::Rejected, CallStatus::Error], 0)
    );
}
