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

#[tokio::test]
async fn code_cannot_call_a_tool_that_the_controller_withholds() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("script", to("$a b")).then(complete(".")));
    let agent = world.agent(&model).tool(script()).tool(world.send()).tool(world.tool("pay"));

    turn(agent.task(Task::new().controller(|_, tool| tool.name != "send")), "Go").await;

    assert_eq!(world.effects.all(), ["$a"]);
    assert_has(&results(&model)[0], "`send` is not available");
}
