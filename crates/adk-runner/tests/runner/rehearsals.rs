//! Rehearsals of scripts that wait.

use adk_core::ToolContext;
use adk_runner::policy::{ask_user, sleep};

use crate::fixture::*;

/// Returns the id of the list, the addressees of its calls, and why it ends early.
fn list(outcome: &Outcome) -> (String, Vec<String>, Option<String>) {
    let lists: Vec<_> =
        outcome.waiting.iter().filter(|it| it.call.name == "adk.rehearsal").collect();
    let [list] = lists[..] else { panic!("there is not one list in {outcome:?}") };
    let arguments = list.call.parsed_arguments().unwrap();
    let calls = arguments["calls"].as_array().unwrap().iter();
    let names = calls.map(|call| call["arguments"]["to"].as_str().unwrap().to_owned()).collect();
    (list.call.id.clone(), names, arguments["stopped"].as_str().map(Into::into))
}

fn rehearse() -> Resume {
    Resume::new().rehearse()
}

#[tokio::test]
async fn one_approval_covers_the_twenty_calls_that_were_listed() {
    let names: Vec<_> = (0..20).map(|number| format!("${}", number % 18)).collect();
    let model =
        ScriptedModel::new().call("script", to(&format!("first {}", names.join(" ")))).say(".");
    let world = World::new();
    let agent = || world.payer(&model).tool(script());
    turn(agent(), "Go").await;

    let (id, listed, stopped) = list(&resume(agent(), rehearse()).await);
    assert_eq!((&listed, stopped, world.effects.all().len()), (&names, None, 1));
    let outcome = resume(agent(), Resume::new().approve(id)).await;

    assert_eq!((outcome.status, &world.effects.all()[1..]), (Status::Completed, &names[..]));
    assert_eq!(results(&model), ["finished"]);
}

/// Pays whoever `look` names at each of three turns, and then does what `to` says.
fn payroll() -> FnTool<To> {
    let run = |To { to: then }, context: ToolContext| async move {
        context.journal().append(json!("entered")).await?;
        for round in 0..3 {
            let name = context.call_tool(&format!("look{round}"), "look", json!({})).await?.content;
            context.call_tool(&format!("pay{round}"), "pay", json!({ "to": name })).await?;
        }
        match &*then {
            "ask" => drop(context.call_tool("ask", "ask_user", json!({"question": "?"})).await?),
            "sleep" => drop(context.call_tool("nap", "sleep", json!({"seconds": 1e6})).await?),
            "fail" => return Err(ToolError::failed("no such key")),
            _ => {}
        }
        context.call_tool("last", "pay", to("last")).await.map(|_| "finished")
    };
    FnTool::new("payroll", "", run).read_only().calls(["look", "pay", "ask_user", "sleep"])
}

fn office(world: &World, model: &ScriptedModel, staff: &Notes) -> AgentBuilder {
    let staff = staff.clone();
    let look = move |(), _| std::future::ready(Ok(staff.all().pop().unwrap_or("ada".into())));
    let agent = world.payer(model).tool(FnTool::new("look", "", look).read_only());
    agent.tool(payroll()).tool(ask_user()).tool(sleep())
}

#[tokio::test]
async fn reads_are_real_and_a_call_that_turns_out_different_asks_again() {
    let (world, staff) = (World::new(), Notes::default());
    let model = ScriptedModel::new().call("payroll", to("")).say(".");
    turn(office(&world, &model, &staff), "Go").await;
    staff.add("bob");

    let (id, listed, _) = list(&resume(office(&world, &model, &staff), rehearse()).await);
    assert_eq!(listed, ["ada", "bob", "bob", "last"]);
    assert_eq!(world.events().await.iter().filter(|event| event.is_private()).count(), 1);
    staff.add("eve");
    let outcome = resume(office(&world, &model, &staff), Resume::new().approve(id)).await;

    assert_eq!(world.effects.all(), ["ada"]);
    assert_eq!(
        outcome.waiting.iter().map(|it| &*it.call.arguments).collect::<Vec<_>>(),
        [r#"{"to":"eve"}"#]
    );
}

#[tokio::test]
async fn a_listed_call_is_covered_only_as_often_as_it_is_listed() {
    let (world, staff) = (World::new(), Notes::default());
    let model = ScriptedModel::new().call("payroll", to("")).say(".");
    turn(office(&world, &model, &staff), "Go").await;
    staff.add("bob");
    let (id, ..) = list(&resume(office(&world, &model, &staff), rehearse()).await);

    staff.add("ada");
    let outcome = resume(office(&world, &model, &staff), Resume::new().approve(id)).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Waiting, 1));
}

#[tokio::test]
async fn it_says_where_it_had_to_stop_and_passes_over_a_sleep() {
    for (then, calls, why) in [
        ("ask", 3, Some("`ask_user` waits for an answer")),
        ("fail", 3, Some("no such key")),
        ("sleep", 4, None),
    ] {
        let (world, staff) = (World::new(), Notes::default());
        let model = ScriptedModel::new().call("payroll", to(then));
        turn(office(&world, &model, &staff), "Go").await;

        let outcome = resume(office(&world, &model, &staff), rehearse()).await;

        let (_, listed, stopped) = list(&outcome);
        assert_eq!((listed.len(), stopped.as_deref(), outcome.waiting.len()), (calls, why, 2));
    }
}

#[tokio::test]
async fn a_list_lapses_when_the_script_goes_on_or_is_rehearsed_again() {
    let (world, model) =
        (World::new(), ScriptedModel::new().call("script", to("$a $b $c")).say("."));
    let agent = || world.payer(&model).tool(script());
    let first = waiting(&turn(agent(), "Go").await);
    resume(agent(), rehearse()).await;
    let (id, ..) = list(&resume(agent(), rehearse()).await);

    let outcome = resume(agent(), Resume::new().approve(first)).await;

    assert_eq!((outcome.waiting.len(), world.effects.all().len()), (1, 1));
    assert_has(&refusal(agent(), Resume::new().approve(id)).await, "is not waiting");
    let (id, listed, _) = list(&resume(agent(), rehearse()).await);
    assert_eq!(listed, ["$b", "$c"]);
    resume(agent(), Resume::new().deny_because(id, "Not those.")).await;
    assert_eq!(world.effects.all().len(), 1);
    assert_has(&results(&model)[0], "Not those.");
}

#[tokio::test]
async fn the_approval_stops_counting_once_an_effect_is_uncertain() {
    let (world, model) = (World::new(), ScriptedModel::new().call("careless", json!({})));
    let careless = |(), context: ToolContext| async move {
        for name in ["a", "lost", "b"] {
            match context.call_tool(name, "pay", to(name)).await {
                Err(error) if error.kind() == adk_core::tool::ToolErrorKind::Suspended => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(())
    };
    let agent = || {
        world.payer(&model).tool(FnTool::new("careless", "", careless).read_only().calls(["pay"]))
    };
    turn(agent(), "Go").await;
    resume(agent(), rehearse()).await;

    let outcome = resume(agent(), Resume::new().approve_all()).await;

    assert_eq!(
        (outcome.status, world.effects.all()),
        (Status::Waiting, vec!["a".into(), "lost".into()])
    );
}

#[tokio::test]
async fn a_script_in_a_task_of_a_kept_turn_is_rehearsed_too() {
    let world = World::new();
    let inner = ScriptedModel::new().call("script", to("$a $b")).then(complete("Paid."));
    let model = ScriptedModel::new().call("clerk", json!({"request": "Pay"})).say(".").say(".");
    let agent = || {
        let clerk = Agent::builder(inner.clone()).name("clerk").task(Task::new()).tool(script());
        let clerk = clerk.tool(world.send()).tool(world.tool("pay").needs_approval());
        world.agent(&model).delegate(clerk.build().unwrap()).keep_waiting(true)
    };
    turn(agent(), "Go").await;
    turn(agent(), "News?").await;

    let (id, listed, _) = list(&resume(agent(), rehearse()).await);
    let outcome = resume(agent(), Resume::new().approve(id)).await;

    assert_eq!((outcome.status, world.effects.all()), (Status::Completed, listed));
}

#[tokio::test]
async fn what_cannot_be_rehearsed_is_refused_and_nothing_is_logged() {
    let mutating = |(), context: ToolContext| async move {
        context.call_tool("0", "pay", to("a")).await.map(drop)
    };
    for (call, why) in [("pay", "no script waits"), ("own", "effects of its own")] {
        let (world, model) = (World::new(), ScriptedModel::new().call(call, to("a")));
        let agent = || world.payer(&model).tool(FnTool::new("own", "", mutating).calls(["pay"]));
        turn(agent(), "Go").await;
        let events = world.events().await;

        assert_has(&refusal(agent(), rehearse()).await, why);
        assert_has(&refusal(agent(), rehearse().approve_all()).await, "goes with no decision");

        assert_eq!(world.events().await, events);
    }
}

#[tokio::test]
async fn a_list_does_not_cover_another_try_at_a_call_that_was_denied() {
    let insist = |(), context: ToolContext| async move {
        match context.call_tool("first", "pay", to("a")).await {
            Err(denial) if denial.message().contains("denied") => {
                context.call_tool("again", "pay", to("a")).await?
            }
            first => first?,
        };
        context.call_tool("next", "pay", to("b")).await.map(drop)
    };
    let (world, model) = (World::new(), ScriptedModel::new().call("insist", json!({})).say("."));
    let agent =
        || world.payer(&model).tool(FnTool::new("insist", "", insist).read_only().calls(["pay"]));
    let first = waiting(&turn(agent(), "Go").await);
    let (id, ..) = list(&resume(agent(), rehearse()).await);

    let outcome = resume(agent(), Resume::new().deny(first).approve(id)).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Waiting, 0));
}
