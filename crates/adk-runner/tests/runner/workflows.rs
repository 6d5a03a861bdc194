//! Workflows: their steps, their types, and their places as a turn and as a tool.

use std::time::Duration;

use adk_runner::{Flow, OutputError, Workflow, policy::RepeatLimit};
use futures_util::future::{join_all, try_join_all};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::fixture::*;

/// Gives a workflow the tools `send` and `pay`, and the Task `clerk`, which has them too.
pub(crate) fn equipped(
    world: &World,
    workflow: Workflow,
    clerk: impl adk_core::Model + 'static,
) -> Workflow {
    let pay = || world.tool("pay").needs_approval();
    let clerk = Agent::builder(clerk).name("clerk").tool(world.send()).tool(pay());
    workflow.tool(world.send()).tool(pay()).agent(clerk.task(Task::new()).build().unwrap())
}

pub(crate) fn running(world: &World, workflow: Workflow) -> AgentBuilder {
    let workflow = equipped(world, workflow, clerk_model());
    Agent::from_workflow(workflow).name("assistant").store(world.store.clone())
}

/// Sends to each word of its input, or pays one that starts with `$`.
pub(crate) fn one_by_one() -> Workflow {
    Workflow::new("each", "Sends to each.", |names: String, flow: Flow| async move {
        for name in names.split(' ') {
            flow.call::<()>(if name.starts_with('$') { "pay" } else { "send" }, to(name)).await?;
        }
        Ok(names.split(' ').count())
    })
}

#[derive(Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
struct Names {
    names: Vec<String>,
}

#[tokio::test(start_paused = true)]
async fn a_turn_takes_a_typed_input_and_runs_its_steps_in_parallel_under_the_limit() {
    for (limit, seconds) in [(100, 2), (2, 4)] {
        let world = World::new();
        let all = Workflow::new("all", "", |Names { names }, flow: Flow| async move {
            Ok(Names { names: try_join_all(names.iter().map(|it| flow.agent("clerk", it))).await? })
        });
        let agent = Agent::from_workflow(equipped(&world, all, Slow(clerk_model())));
        let agent = agent.budget(Budget::default().parallel(limit)).build().unwrap();
        let (names, began) =
            (Names { names: ["a", "b", "c"].map(Into::into).into() }, Instant::now());

        let done: Names = agent.run(Input::json(&names).unwrap()).output().await.unwrap();

        assert_eq!((done, began.elapsed().as_secs()), (names, seconds));
        let refused = agent.run("a, b and c").await.unwrap_err();
        assert_has(&refused.to_string(), "takes JSON that matches");
    }
}

#[tokio::test]
async fn a_model_calls_a_workflow_as_a_tool_and_cannot_call_its_steps() {
    let world = World::new();
    let model =
        ScriptedModel::new().then(asks("each", &["a b"])).call("send", to("c")).say("Done.");

    turn(world.agent(&model).workflow(equipped(&world, one_by_one(), clerk_model())), "Go.").await;

    assert_eq!(results(&model)[0], r#"{"result":2}"#);
    assert_has(&results(&model)[1], "not available");
    assert_eq!(world.effects.all(), ["a", "b"]);
}

#[tokio::test]
async fn a_workflow_turn_spends_no_tokens_and_a_later_turn_can_read_it() {
    let (world, model) =
        (World::new(), ScriptedModel::new().then(asks("each", &["c"])).say("Two."));
    let agent = || world.agent(&model).workflow(one_by_one().tool(world.send()).unlisted());

    let outcome = turn(agent(), Input::new("a b").workflow("each")).await;
    assert_eq!((&*outcome.text, outcome.result), ("2", Some(json!(2))));
    assert!(model.requests().is_empty());

    turn(agent(), "How many?").await;
    assert_eq!(texts(&model)[3], "2");
    assert_has(&results(&model)[1], "not available");
    let unknown = agent().build().unwrap().run(Input::new("a").workflow("eech")).await;
    assert_has(&unknown.unwrap_err().to_string(), "the agent has: [each]");
}

#[tokio::test]
async fn equal_calls_in_two_rounds_are_two_effects_also_across_a_pause() {
    let world = World::new();
    let rounds = || {
        let rounds = Workflow::new("rounds", "", |_: String, flow: Flow| async move {
            for _ in 0..3 {
                flow.call::<()>("send", to("a")).await?;
                flow.agent::<String>("clerk", "b").await?;
                flow.confirm("Again?").await?;
            }
            Ok(())
        });
        running(&world, rounds).plugin(RepeatLimit::new())
    };
    let mut outcome = turn(rounds(), "Go.").await;
    for _ in 0..3 {
        outcome = resume(rounds(), Resume::new().approve(waiting(&outcome))).await;
    }
    assert_eq!(outcome.status, Status::Completed);
    assert_eq!(world.effects.all(), ["a", "b", "a", "b", "a", "b"]);
}

#[tokio::test]
async fn workflows_nest_ask_sleep_and_keep_their_types_through_an_edit() {
    let world = World::new();
    let agent = || {
        let outer = Workflow::new("outer", "", |names: String, flow: Flow| async move {
            let count: u32 = flow.call("each", names).await?;
            flow.sleep(DAY).await?;
            Ok(count + flow.ask::<u32>("How many more?").await?)
        });
        running(&world, outer.workflow(equipped(&world, one_by_one(), clerk_model())))
    };
    let call = waiting(&turn(agent(), "a $250").await);
    let outcome = resume(agent(), Resume::new().approve_with(call, to("$120"))).await;
    assert!(outcome.due_ms.is_some());
    world.pass_deadlines().await;
    let question = waiting(&resume(agent(), Resume::new()).await);
    assert_has(
        &refusal(agent(), Resume::new().answer(&question, 5_000_000_000u64)).await,
        "maximum",
    );

    let outcome = resume(agent(), Resume::new().answer(question, 40)).await;

    assert_eq!(
        (outcome.result, world.effects.all()),
        (Some(json!(42)), vec!["a".into(), "$120".into()])
    );
}

#[tokio::test]
async fn a_step_that_fails_or_waits_spares_the_others() {
    let world = World::new();
    let agent = || {
        let all = Workflow::new("all", "", |_: String, flow: Flow| async move {
            let chain = async |(tool, name): (&str, &str)| {
                flow.call::<()>(tool, to(name)).await?;
                flow.call::<()>("send", to(&format!("after {name}"))).await
            };
            let (a, b, c) =
                tokio::join!(chain(("pay", "a")), chain(("send", "refused")), chain(("send", "c")));
            Ok([a, b, c].map(|it| it.is_ok()))
        });
        running(&world, all)
    };
    assert_eq!(turn(agent(), "Go.").await.waiting.len(), 1);
    assert_eq!(world.effects.all(), ["refused", "c", "after c"]);

    let outcome = resume(agent(), Resume::new().approve_all()).await;

    assert_eq!(outcome.result, Some(json!([true, false, true])));
    assert_eq!(world.effects.all()[3..], ["a", "after a"]);
}

#[tokio::test(start_paused = true)]
async fn identical_steps_of_parallel_branches_get_their_own_results_again() {
    let (world, tickets) = (World::new(), Notes::default());
    let agent = || {
        let tickets = tickets.clone();
        let ticket = FnTool::new("ticket", "", move |(), _| {
            tickets.add("");
            std::future::ready(Ok(tickets.all().len()))
        });
        let all = Workflow::new("all", "", |_: String, flow: Flow| async move {
            let flow = &flow;
            let chains = ["3 a", "1 b", "2 c"].map(|name| async move {
                flow.agent::<String>("clerk", name).await?;
                let ticket: u32 = flow.call("ticket", ()).await?;
                flow.call::<()>("pay", to(&format!("{name} {ticket}"))).await
            });
            Ok(join_all(chains).await.iter().all(Result::is_ok))
        });
        let all = equipped(&world, all.tool(ticket), Slow(clerk_model()));
        Agent::from_workflow(all).name("assistant").store(world.store.clone())
    };
    turn(agent(), "Go.").await;

    assert_eq!(resume(agent(), Resume::new().approve_all()).await.result, Some(json!(true)));
    assert_eq!(world.effects.all()[3..], ["1 b 1", "2 c 2", "3 a 3"]);
}

#[tokio::test]
async fn a_question_can_race_a_timer() {
    let world = World::new();
    let agent = || {
        let race = Workflow::new("race", "", |_: String, flow: Flow| async move {
            let winner = tokio::select! {
                answer = flow.ask::<String>("Who?") => answer?,
                _ = flow.sleep(Duration::from_secs(60)) => "nobody".into(),
            };
            flow.call::<()>("pay", to(&winner)).await
        });
        running(&world, race)
    };
    turn(agent(), "Go.").await;
    world.pass_deadlines().await;
    let waits = resume(agent(), Resume::new()).await.waiting;
    let id = |name: &str| &waits.iter().find(|it| it.call.name == name).unwrap().call.id;

    let late = Resume::new().answer(id("adk.question"), "ada").approve(id("pay"));

    assert_eq!(resume(agent(), late).await.status, Status::Completed);
    assert_eq!(world.effects.all(), ["nobody"]);
}

#[tokio::test]
async fn an_error_or_a_spent_budget_fails_the_turn() {
    let world = World::new();
    let agent = running(&world, one_by_one()).build().unwrap();
    let Err(OutputError::Incomplete(failed)) = agent.run("a refused b").output::<u32>().await
    else {
        panic!("it went through");
    };
    assert_eq!(failed.reason, Some(Reason::WorkflowFailed));
    assert_has(&failed.detail, "no such address");

    let poor = running(&world, one_by_one()).budget(Budget::default().tool_calls(2));
    assert_eq!(turn(poor, "c d").await.reason, Some(Reason::CallBudget));
    assert_eq!(world.effects.all(), ["a", "refused", "c"]);
}

#[tokio::test]
async fn a_rehearsal_lists_the_rest_and_one_approval_covers_it() {
    let world = World::new();
    let agent = || running(&world, one_by_one());
    turn(agent(), "a $b $c $d").await;

    let list = resume(agent(), Resume::new().rehearse()).await.waiting.pop().unwrap();
    assert_has(&list.reason, "these 3 calls, and no more");
    assert_eq!(world.effects.all(), ["a"]);

    assert_eq!(resume(agent(), Resume::new().approve(list.call.id)).await.text, "4");
    assert_eq!(world.effects.all(), ["a", "$b", "$c", "$d"]);
}

#[tokio::test(start_paused = true)]
async fn a_detached_workflow_is_finished_by_a_worker() {
    let world = World::new();
    let agent = running(&world, one_by_one()).build().unwrap();
    let _worker = crate::working::Working::start(&agent);
    agent.session("s").run("a $b c").detach().await.unwrap();
    crate::working::a_while().await;

    agent.session("s").record(Resume::new().approve(waiting(&world.ending().await))).await.unwrap();
    crate::working::a_while().await;

    assert_eq!((&*world.ending().await.text, world.effects.all().len()), ("3", 3));
}
