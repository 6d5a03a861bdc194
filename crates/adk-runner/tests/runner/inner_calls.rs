use std::time::Duration;

use adk_core::ToolContext;

use crate::fixture::*;

fn agent(world: &World, model: &ScriptedModel) -> AgentBuilder {
    world.agent(model).tool(script()).tool(world.send()).tool(world.tool("pay").needs_approval())
}

#[tokio::test]
async fn an_inner_approval_suspends_the_tool_and_nothing_before_it_runs_again() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("script", to("a a $b a")).say("."));

    let waiting = turn(agent(&world, &model), "Go").await;
    assert_eq!((&*waiting.waiting[0].call.name, world.effects.all().len()), ("pay", 2));
    let outcome = resume(agent(&world, &model), Resume::new().approve_all()).await;

    assert_eq!((outcome.status, results(&model)), (Status::Completed, vec!["finished".into()]));
    assert_eq!(world.effects.all(), ["a", "a", "$b", "a"]);
    assert_eq!(world.statuses().await, [CallStatus::Returned; 5]);
}

#[tokio::test]
async fn a_denied_inner_call_is_an_error_for_the_tool() {
    let (world, model) = (World::new(), ScriptedModel::new().call("script", to("a $b c")).say("."));
    turn(agent(&world, &model), "Go").await;

    resume(agent(&world, &model), Resume::new().deny_all()).await;

    assert_eq!(world.effects.all(), ["a"]);
    assert_has(&results(&model)[0], "denied");
}

#[tokio::test]
async fn after_a_crash_the_model_is_told_which_inner_calls_happened() {
    for resumes in [false, true] {
        let (world, model) =
            (World::new(), ScriptedModel::new().call("script", to("a slow c")).say("."));
        world.crash(agent(&world, &model), "Go");

        match resumes {
            true => resume(agent(&world, &model), Resume::new()).await,
            false => turn(agent(&world, &model), "Well?").await,
        };

        assert_eq!(world.effects.all(), ["a", "slow"]);
        let told: Value = serde_json::from_str(&results(&model)[0]).unwrap();
        assert_has(&told["inner_calls"][0].to_string(), r#"slow\"}","outcome":"uncertain"#);
        assert_has(&told["inner_calls"][1].to_string(), r#"a\"}","outcome":"happened"#);
    }
}

#[tokio::test]
async fn inner_calls_pass_the_same_gate() {
    let world = World::new();
    let probe = FnTool::new("probe", "", |(): (), context: ToolContext| async move {
        let mut errors = Vec::new();
        for (key, tool, arguments) in [
            ("1", "other", to("a")),
            ("2", "send", json!({"to": 5})),
            ("3", "send", to("a")),
            ("3", "send", to("b")),
            ("a.b", "send", to("c")),
        ] {
            errors.push(context.call_tool(key, tool, arguments).await.unwrap_err().to_string());
        }
        Ok(errors.join("|"))
    });
    let model = ScriptedModel::new().call("probe", json!({})).say(".");
    let agent = world
        .agent(&model)
        .tool(probe.calls(["send"]))
        .tool(world.send())
        .tool(world.tool("other"));

    turn(agent.plugin(Guard("send", CallDecision::Refuse("not today".into()))), "Go").await;

    let expected = ["not available", "`to`", "not today", "a key of its own", "1 to 32"];
    results(&model)[0].split('|').zip(expected).for_each(|(error, part)| assert_has(error, part));
    assert_eq!((results(&model)[0].split('|').count(), world.effects.all().len()), (5, 0));
}

#[tokio::test(start_paused = true)]
async fn a_tools_clock_stands_while_its_inner_call_runs() {
    let (world, model) = (World::new(), ScriptedModel::new().call("script", to("slow")).say("."));
    let quick = script().timeout(Duration::from_secs(1));
    let agent = world.agent(&model).tool(quick).tool(world.send()).tool(world.tool("pay"));
    let late = async {
        tokio::time::sleep(Duration::from_secs(60)).await;
        world.release(1);
    };

    tokio::join!(turn(agent, "Go"), late);

    assert_eq!(results(&model), ["finished"]);
}

#[tokio::test]
async fn a_suspended_tool_is_entered_again_with_its_records() {
    let stepper = || {
        FnTool::new("stepper", "", |(): (), context: ToolContext| async move {
            if !context.is_resumed() {
                context.journal().append(json!("a private note")).await?;
                context.journal().save_checkpoint(vec![7]).await?;
            }
            context.confirm("go", "go on?").await?;
            let records = context.journal().read(0, 10).await?;
            let own = records[0].call == context.call_id() && records[0].data == "a private note";
            Ok(json!([records.len(), own, context.journal().checkpoint().await?]))
        })
    };
    let (world, model) = (World::new(), ScriptedModel::new().call("stepper", json!({})).say("."));
    let run = world.agent(&model).tool(stepper()).build().unwrap().session("s").run("Go");
    let streamed: Vec<_> = run.map(Result::unwrap).collect().await;
    assert_eq!(streamed.last().unwrap().outcome().unwrap().waiting[0].reason, "go on?");

    let outcome = resume(world.agent(&model).tool(stepper()), Resume::new().approve_all()).await;

    assert_eq!((outcome.status, results(&model)), (Status::Completed, vec!["[1,true,[7]]".into()]));
    assert!(!format!("{streamed:?} {:?}", model.requests()).contains("a private note"));
}

/// Waits for `release` before it asks, and has its effect only after a yes.
fn careful(world: &World) -> FnTool<To> {
    let world = world.clone();
    let run = move |To { to: name }, context: ToolContext| {
        let world = world.clone();
        async move {
            adk_core::Tool::call(&world.send(), to(&name), context.clone()).await?;
            context.confirm("sure", "Really?").await?;
            world.effects.add("confirmed");
            Ok("done")
        }
    };
    FnTool::new("careful", "", run).idempotent()
}

#[tokio::test]
async fn only_a_persons_approval_confirms_and_a_crash_does_not() {
    for approves in [false, true] {
        let (world, model) =
            (World::new(), ScriptedModel::new().call("careful", to("slow")).say("."));
        let agent = || world.agent(&model).tool(careful(&world));
        world.crash(agent(), "Go");
        world.release(2);

        let waiting = resume(agent(), Resume::new()).await;
        assert_eq!((&*waiting.waiting[0].reason, world.effects.all().len()), ("Really?", 2));
        let decision =
            if approves { Resume::new().approve_all() } else { Resume::new().deny_all() };
        resume(agent(), decision).await;

        assert_eq!(world.effects.all().contains(&"confirmed".into()), approves);
        assert_has(&results(&model)[0], if approves { "done" } else { "denied" });
    }
}

#[tokio::test]
async fn a_task_without_a_store_cannot_wait_for_a_confirmation() {
    let model = ScriptedModel::new().call("careful", to("a")).then(complete("."));
    let task = Agent::builder(model.clone()).tool(careful(&World::new())).task(Task::new());

    assert_eq!(turn(task, "Go").await.status, Status::Completed);
    assert_has(&results(&model)[0], "without a store");
}
