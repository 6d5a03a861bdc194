//! A conversation that passes between the agents of a team.

use adk_core::{event::Coverage, tool::ReadBack};
use adk_runner::Window;

use crate::fixture::*;

const TRANSFER: &str = "transfer_to_agent";

fn agent_name(name: &str) -> Value {
    json!({ "agent_name": name })
}

fn handing_to(name: &str) -> ScriptedModel {
    ScriptedModel::new().call(TRANSFER, agent_name(name))
}

fn member(name: &str, model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone()).name(name).instruction(format!("You are {name}."))
}

fn tools(model: &ScriptedModel) -> Vec<String> {
    model.requests().pop().unwrap().tools.iter().map(|spec| spec.name.clone()).collect()
}

async fn speakers(world: &World) -> Vec<String> {
    let events = world.events().await;
    let replies = events.iter().filter(|event| matches!(event.kind, EventKind::Reply(_)));
    replies.map(|event| event.agent.clone().unwrap()).collect()
}

#[tokio::test]
async fn the_target_gets_the_history_with_its_own_model_instruction_and_tools() {
    let world = World::new();
    let first = ScriptedModel::new().say("Hello.").call(TRANSFER, agent_name("billing"));
    let second = ScriptedModel::new().call("send", to("ada")).say("Refunded.");
    let team = || {
        let billing = member("billing", &second).description("Refunds.").tool(world.send());
        world.agent(&first).tool(echo(1)).handoff(billing.build().unwrap())
    };
    turn(team(), "I am Ada.").await;

    let outcome = turn(team(), "Refund me.").await;

    assert_eq!((outcome.status, &*outcome.text), (Status::Completed, "Refunded."));
    assert_has(&first.requests()[0].tools[1].description, "- billing: Refunds.");
    assert_eq!(&*second.requests()[0].instruction, "You are billing.");
    assert_eq!(texts(&second)[..3], ["I am Ada.", "Hello.", "Refund me."]);
    assert_eq!(tools(&second), ["send", TRANSFER], "it can hand back");
    assert_eq!(speakers(&world).await, ["assistant", "assistant", "billing", "billing"]);
}

#[tokio::test]
async fn the_target_stays_in_charge_across_restarts_and_past_the_window() {
    let (world, first, second) = (World::new(), handing_to("billing"), agreeable());
    let team = || {
        let first = world.agent(&first).window(Window::default().exchanges(2, 1));
        first.handoff(member("billing", &second).build().unwrap())
    };
    for _ in 0..8 {
        assert_eq!(turn(team(), "Go on.").await.text, "ok");
    }
    assert!(!windows(&world.events().await).is_empty());
    assert_eq!((first.requests().len(), second.requests().len()), (1, 8));
}

#[tokio::test]
async fn a_target_that_does_not_stay_returns_to_the_last_one_that_does() {
    let (world, first) = (World::new(), handing_to("billing"));
    let (second, third) = (handing_to("legal").say("Billing again."), agreeable());
    let team = || {
        let legal = member("legal", &third).stays_in_charge(false).build().unwrap();
        world.agent(&first).handoff(member("billing", &second).handoff(legal).build().unwrap())
    };
    assert_eq!(turn(team(), "One").await.text, "ok");
    assert_eq!(tools(&third), [""; 0]);
    assert_eq!(turn(team(), "Two").await.text, "Billing again.");
}

#[tokio::test]
async fn agents_in_a_circle_run_out_of_hops_and_one_of_them_answers() {
    let passing = |to: &'static str| {
        ScriptedModel::from_fn(move |request| {
            let told = request.messages.last().unwrap().results().any(|it| it.is_error);
            Ok(match told {
                true => ModelResponse::text("I will do it."),
                false => ModelResponse::calls([(TRANSFER, agent_name(to))]),
            })
        })
    };
    let (world, first, second) = (World::new(), passing("billing"), passing("assistant"));
    let billing = member("billing", &second).handoff_by_name("assistant").build().unwrap();
    let team = world.agent(&first).handoff(billing).budget(Budget::default().handoffs(3));

    assert_eq!(turn(team, "Help.").await.text, "I will do it.");
    assert_has(results(&second).last().unwrap(), "all of its 3 handoffs");
    assert_eq!(speakers(&world).await.len(), 5);
}

#[tokio::test]
async fn calls_beside_the_transfer_stay_with_the_agent_that_made_them() {
    let (world, second) = (World::new(), agreeable());
    let response =
        [(TRANSFER, agent_name("billing")), ("pay", to("a")), (TRANSFER, agent_name("tech"))];
    let first = ScriptedModel::new().then(ModelResponse::calls(response));
    let team = || {
        let [billing, tech] =
            ["billing", "tech"].map(|name| member(name, &second).build().unwrap());
        world.payer(&first).handoff(billing).handoff(tech)
    };
    assert_eq!(turn(team(), "Go.").await.status, Status::Waiting);

    assert_eq!(resume(team(), Resume::new().approve_all()).await.text, "ok");
    assert_eq!(world.effects.all(), ["a"]);
    assert_has(&results(&second)[2], "handed the conversation over already");
    assert_eq!(speakers(&world).await, ["assistant", "billing"]);
}

#[tokio::test]
async fn a_doubt_holds_across_agents() {
    let world = World::new();
    let first = ScriptedModel::new().call("send", to("lost")).call(TRANSFER, agent_name("billing"));
    let second = ScriptedModel::new().call("send", to("new")).call("send", to("lost"));
    let billing = member("billing", &second).tool(world.send()).build().unwrap();

    let outcome = turn(world.payer(&first).handoff(billing), "Go.").await;

    assert_has(results(&second).last().unwrap(), "no new effect");
    assert_has(&outcome.waiting[0].reason, "may already have taken effect");
    assert_eq!(world.effects.all(), ["lost"]);
}

#[tokio::test]
async fn a_guard_and_a_standing_approval_hold_across_agents() {
    let world = World::new();
    let first = ScriptedModel::new().call("pay", to("a")).call(TRANSFER, agent_name("billing"));
    let second = ScriptedModel::new().then(calls(&[("pay", "b"), ("send", "c")])).say("Done.");
    let team = || {
        let billing = world.payer(&second).name("billing").build().unwrap();
        let guard = Guard("send", CallDecision::Refuse("not today".into()));
        world.payer(&first).plugin(guard).handoff(billing)
    };
    turn(team(), "Go.").await;

    let outcome = resume(team(), Resume::new().approve_all().allow("pay", Coverage::Turn)).await;

    assert_eq!((&*outcome.text, world.effects.all()), ("Done.", vec!["a".into(), "b".into()]));
    assert_has(results(&second).last().unwrap(), "not today");
}

#[tokio::test]
async fn a_crash_is_settled_with_the_tools_of_the_agent_that_was_in_charge() {
    let (world, second) =
        (World::new(), ScriptedModel::new().call("send", to("slow")).say("Sent."));
    let team = || {
        let send = world.send().with_read_back(|_, _| async { ReadBack::Found("there".into()) });
        let billing = member("billing", &second).tool(send).build().unwrap();
        world.agent(&handing_to("billing")).handoff(billing)
    };
    world.crash(team(), "Go.");
    let outcome = resume(team(), Resume::new()).await;

    assert_eq!((outcome.status, world.effects.all().len()), (Status::Completed, 1));
}

#[tokio::test]
async fn a_turn_is_not_resumed_without_its_agent() {
    let (world, first) = (World::new(), handing_to("billing"));
    let billing = world.payer(&ScriptedModel::new().call("pay", to("a"))).name("billing");
    turn(world.payer(&first).handoff(billing.build().unwrap()), "Go.").await;

    let why = refusal(world.payer(&first), Resume::new().approve_all()).await;

    assert_has(&why, "\"billing\", which is not in this team");
    assert!(world.effects.all().is_empty());
}

#[tokio::test]
async fn a_kept_turn_goes_on_with_its_own_agent() {
    let world = World::new();
    let first = handing_to("billing").say("Not yet.").say("Welcome.");
    let second = ScriptedModel::new().call("pay", to("a")).say("Paid.");
    let team = || {
        let billing = world.payer(&second).name("billing").stays_in_charge(false);
        world.agent(&first).keep_waiting(true).handoff(billing.build().unwrap())
    };
    let call = waiting(&turn(team(), "Refund me.").await);

    assert_eq!(turn(team(), "Any news?").await.text, "Not yet.");
    assert_eq!(resume(team(), Resume::new().approve(call)).await.text, "Paid.");
    assert_eq!(turn(team(), "Thanks.").await.text, "Welcome.");
}

#[tokio::test]
async fn the_first_agent_takes_over_from_one_that_has_left_the_team() {
    let (world, first) = (World::new(), handing_to("billing").say("Back."));
    let billing = member("billing", &agreeable()).build().unwrap();
    turn(world.agent(&first).handoff(billing), "One").await;

    assert_eq!(turn(world.agent(&first), "Two").await.text, "Back.");
}

#[tokio::test]
async fn a_team_that_cannot_work_says_why() {
    let named = |name| member(name, &agreeable());
    let why = |agent: AgentBuilder| agent.build().unwrap_err().to_string();
    let [one, twin] = ["a", "a"].map(|name| named(name).build().unwrap());
    let task = named("t").task(Task::new()).build().unwrap();
    let lost = named("b").handoff_by_name("bilings").build().unwrap();

    assert_has(&why(named("x").handoff(one).handoff(twin)), "two agents of the team are named");
    assert_has(&why(named("x").handoff(task)), "\"t\" is a Task");
    assert_has(&why(named("x").handoff_by_name("x")), "hands off to itself");
    assert_has(&why(named("x").delegate(lost.clone())), "cannot be called");
    let refused = named("x").handoff(lost).build().unwrap().run("Hi").await.unwrap_err();
    assert_has(&refused.to_string(), "\"b\" hands off to \"bilings\"");
}

#[tokio::test]
async fn a_target_that_cannot_take_its_first_step_does_not_stay_in_charge() {
    let (world, first) = (World::new(), handing_to("billing").say("Here I am."));
    let team = || {
        let billing = member("billing", &agreeable()).instruction_template("Serve {customer}.");
        world.agent(&first).handoff(billing.build().unwrap())
    };
    assert_has(&turn(team(), "Refund me.").await.detail, "customer");

    assert_eq!(turn(team(), "Hello?").await.text, "Here I am.");
}
