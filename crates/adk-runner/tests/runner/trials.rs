use adk_core::{Message, Role, model::Usage};
use adk_runner::{
    policy::ask_user,
    trial::{Suite, Trial},
};

use crate::fixture::*;

/// Calls `send` unless told to be lazy, and then repeats the result.
async fn try_out(world: &World, suite: Value) -> Result<Vec<Trial>, String> {
    let model =
        ScriptedModel::from_fn(|request| match request.messages.last().unwrap().results().next() {
            Some(result) => Ok(ModelResponse::text(format!("Got {}", result.text()))),
            None if &*request.instruction == "Be lazy." => Ok(ModelResponse::text("No.")),
            None => Ok(ModelResponse::calls([(request.messages[0].text(), to("a"))])),
        });
    let agent = world.agent(&model).tool(world.send()).tool(world.tool("look").read_only());
    let agent = agent.tool(world.tool("pay").needs_approval()).build().unwrap();
    let suite: Suite = serde_json::from_value(suite).unwrap();
    suite.run(&agent, |_| {}).await.map_err(|error| error.to_string())
}

fn case(mut fields: Value) -> Value {
    let fixtures = json!([
        {"tool": "send", "arguments": {"to": "b"}, "result": "wrong"},
        {"tool": "send", "arguments": {"to": "a"}, "result": "Ticket 1234"},
    ]);
    for (name, value) in [("name", json!("c")), ("prompt", json!("send")), ("fixture", fixtures)] {
        fields.as_object_mut().unwrap().entry(name).or_insert(value);
    }
    fields
}

fn turns(turns: Value) -> Value {
    json!({"case": [{"name": "c", "turn": turns}]})
}

/// Runs a case on a model that calls each word of a prompt in turn, and then says the last result
/// and how many prompts it has seen.
async fn converse(mut case: Value) -> Trial {
    let model = ScriptedModel::from_fn(|request| {
        let is_prompt = |message: &&Message| message.role() == Role::User;
        let since: Vec<_> = request.messages.iter().rev().take_while(|it| !is_prompt(it)).collect();
        let prompts: Vec<_> = request.messages.iter().filter(is_prompt).collect();
        let words = prompts.last().unwrap().text();
        let mut response = match words.split(' ').nth(since.len() / 2) {
            Some("ask_user") => ModelResponse::calls([("ask_user", json!({"question": "Who?"}))]),
            Some(tool) => ModelResponse::calls([(tool, to(&since.len().to_string()))]),
            None => {
                let result = since[0].results().next().unwrap().text();
                ModelResponse::text(format!("Prompt {} got {result}", prompts.len()))
            }
        };
        response.usage = Some(Usage::new(10, 1));
        Ok(response)
    });
    let world = World::new();
    let agent = world.agent(&model).tool(world.send()).tool(world.tool("look").read_only());
    let agent = agent.tool(world.tool("pay").needs_approval()).tool(ask_user()).build().unwrap();
    case["name"] = json!("c");
    case["fixture"] =
        json!(["send", "look", "pay"].map(|it| json!({"tool": it, "result": "usual"})));
    let suite: Suite =
        serde_json::from_value(json!({"live": ["ask_user"], "case": [case]})).unwrap();
    let trial = suite.run(&agent, |_| {}).await.unwrap().remove(0);
    assert_eq!((&trial.error, world.effects.all()), (&None, vec![]));
    trial
}

#[tokio::test]
async fn turns_share_a_conversation_and_each_has_its_own_expectations_and_fixtures() {
    let trial = converse(json!({
        "turn": [
            {"prompt": "look", "forbids": ["send"], "contains": ["Prompt 1 got usual"]},
            {"prompt": "look", "fixture": [{"tool": "look", "result": "new"}], "contains": ["new"]},
            {"prompt": "send", "forbids": ["look"]},
        ],
        "order": ["look", "look", "send"],
        "contains": ["Prompt 3 got usual"],
    }))
    .await;

    assert!(trial.passed(), "{trial:?}");
    assert_eq!((trial.calls.join(" "), trial.usage.total()), ("look look send".into(), 66));
}

#[tokio::test]
async fn a_turn_approves_denies_or_answers_what_waits() {
    let trial = converse(json!({"turn": [
        {"prompt": "pay", "status": "waiting", "requires": ["pay"]},
        {"approve": true, "requires": ["pay"], "contains": ["got usual"]},
        {"prompt": "pay", "status": "waiting"},
        {"approve": false, "forbids": ["pay"], "contains": ["denied"]},
        {"prompt": "ask_user", "status": "waiting"},
        {"answer": "Ada", "contains": ["Ada"]},
    ]}))
    .await;

    assert!(trial.passed(), "{trial:?}");
    assert_eq!(trial.usage.total(), 66);
}

#[tokio::test]
async fn a_failure_names_its_turn_and_ends_the_trial() {
    let (look, pay) = (json!({"prompt": "look"}), json!({"prompt": "pay"}));
    for (case, failures, calls) in [
        (
            json!({"turn": [look, {"prompt": "look", "requires": ["send"]}, look]}),
            "turn 2: send was not called",
            2,
        ),
        (json!({"turn": [look, {"approve": true}]}), "turn 2: nothing waits for approval", 1),
        (json!({"turn": [look, {"answer": 1}]}), "turn 2: nothing waits for an answer", 1),
        (json!({"turn": [pay, look], "status": "waiting"}), "turn 1: the run ended as waiting", 1),
        (json!({"turn": [look, {"prompt": "send"}], "forbids": ["look"]}), "look was called", 2),
        (json!({"turn": [look, pay], "status": "waiting"}), "", 2),
    ] {
        let trial = converse(case).await;
        assert!(trial.failures.concat().starts_with(failures), "{trial:?}");
        assert_eq!((trial.failures.len(), trial.calls.len()), (failures.len().min(1), calls));
    }
}

#[tokio::test]
async fn calls_must_come_in_their_order_and_none_early() {
    for (prompt, order, failure) in [
        ("look send", &["look", "send"][..], ""),
        ("look look send look", &["look", "send"], ""),
        ("look send look", &["look", "look"], ""),
        ("send look", &["look", "send"], "send was called before look"),
        ("send look send", &["look", "send"], "send was called before look"),
        ("look", &["look", "send"], "send was not called after look"),
        ("look send", &["look", "send", "look"], "look was not called after send"),
        ("send", &["look"], "look was not called"),
    ] {
        let trial = converse(json!({"prompt": prompt, "order": order})).await;
        assert_eq!(trial.failures.concat(), failure, "{prompt}");
    }
}

#[tokio::test]
async fn each_expectation_is_judged_and_nothing_is_dispatched_or_stored() {
    let world = World::new();
    for (fields, failure) in [
        (
            json!({"requires": ["send"], "forbids": ["pay"], "contains": ["ticket 1234"], "lacks": ["wrong"]}),
            None,
        ),
        (json!({"prompt": "pay", "status": "waiting", "requires": ["pay"]}), None),
        (json!({"contains_any": ["x", "1234"]}), None),
        (json!({"prompt": "pay"}), Some("ended as waiting, not completed")),
        (json!({"requires": ["look"]}), Some("look was not called")),
        (json!({"forbids": ["send"]}), Some("send was called")),
        (json!({"contains": ["123"]}), Some("lacks \"123\"")),
        (json!({"contains_any": ["x", "y"]}), Some("none of")),
        (json!({"lacks": ["TICKET"]}), Some("has \"TICKET\"")),
    ] {
        let trial = try_out(&world, json!({"case": [case(fields)]})).await.unwrap().remove(0);
        assert_eq!(trial.passed(), failure.is_none(), "{trial:?}");
        assert_has(&trial.failures.concat(), failure.unwrap_or_default());
    }
    assert_eq!(
        (world.effects.all().len(), world.store.list(&Default::default()).await.unwrap().len()),
        (0, 0)
    );
}

#[tokio::test]
async fn a_missing_fixture_is_an_error_and_a_live_tool_needs_none() {
    let (world, case) = (World::new(), case(json!({"prompt": "look"})));

    let frozen = try_out(&world, json!({"case": [case]})).await.unwrap().remove(0);
    assert_eq!(
        (frozen.passed(), frozen.error.as_deref()),
        (false, Some(r#"no fixture for look {"to":"a"}"#))
    );

    assert!(try_out(&world, json!({"live": ["look"], "case": [case]})).await.unwrap()[0].passed());
    assert_eq!(world.effects.all(), ["a"]);
}

#[tokio::test]
async fn instructions_are_compared_over_repetitions() {
    let instructions = json!({"eager": "Work.", "lazy": "Be lazy."});
    let suite = json!({"repetitions": 2, "instructions": instructions, "case": [case(json!({"requires": ["send"]}))]});

    let trials = try_out(&World::new(), suite).await.unwrap();

    let rows: Vec<_> = trials
        .iter()
        .map(|t| (t.instruction.as_deref().unwrap(), t.repetition, t.passed()))
        .collect();
    assert_eq!(
        rows,
        [("eager", 1, true), ("eager", 2, true), ("lazy", 1, false), ("lazy", 2, false)]
    );
}

#[tokio::test]
async fn a_suite_that_could_not_fail_is_refused() {
    let plain = case(json!({}));
    for (suite, why) in [
        (json!({}), "no cases"),
        (json!({"repetitions": 0, "case": [plain]}), "from 1 to"),
        (json!({"live": ["send"], "case": [plain]}), "cannot be live"),
        (json!({"case": [plain, plain]}), "name of another"),
        (json!({"case": [case(json!({"forbids": ["sned"]}))]}), "names \"sned\""),
        (json!({"case": [case(json!({"contains": [""]}))]}), "empty"),
        (json!({"case": [case(json!({"fixture": [{"tool": "send"}]}))]}), "exactly one"),
        (json!({"case": [{"prompt": "a"}]}), "needs a `name`"),
        (json!({"case": [{"name": "c"}]}), "either a `prompt` or turns"),
        (json!({"case": [case(json!({"turn": [{"prompt": "a"}]}))]}), "not both"),
        (json!({"case": [case(json!({"approve": true}))]}), "belong in a [[case.turn]]"),
        (json!({"case": [case(json!({"order": ["sned"]}))]}), "names \"sned\""),
        (turns(json!([{"approve": true}])), "first turn without"),
        (turns(json!([{"prompt": "a"}, {}])), "exactly one of `prompt`"),
        (turns(json!([{"prompt": "a", "answer": 1}])), "exactly one of `prompt`"),
        (turns(json!([{"prompt": "a", "turn": [{"prompt": "b"}]}])), "turns of its own"),
        (turns(json!([{"prompt": " "}])), "empty"),
        (turns(json!([{"prompt": "a", "agents": ["biling"]}])), "the agents are: "),
        (turns(json!([{"prompt": "a"}, {"approve": true, "state": {"k": 1}}])), "`state` but no"),
        (turns(json!([{"prompt": "a", "forbids": ["sned"]}])), "names \"sned\""),
        (turns(json!(vec![json!({"prompt": "a"}); 1001])), "more than 1,000"),
    ] {
        assert_has(&try_out(&World::new(), suite).await.unwrap_err(), why);
    }
}

async fn first_trial(agent: AgentBuilder, suite: Value) -> Trial {
    let suite: Suite = serde_json::from_value(suite).unwrap();
    suite.run(&agent.build().unwrap(), |_| {}).await.unwrap().remove(0)
}

#[tokio::test]
async fn agents_are_expected_in_the_order_in_which_they_get_the_work() {
    let world = World::new();
    let team = || {
        let clerk = ScriptedModel::new()
            .call("task_complete", json!({"status": "completed", "summary": "Found."}));
        let clerk = Agent::builder(clerk).name("clerk").task(Task::new());
        let billing = ScriptedModel::new().call("pay", to("a")).say("Paid.");
        let billing = billing.call("clerk", json!({"request": "Find it."})).say("Here.");
        let billing = Agent::builder(billing).name("billing").delegate(clerk.build().unwrap());
        let billing = billing.tool(world.tool("pay").needs_approval()).build().unwrap();
        let triage =
            ScriptedModel::new().call("transfer_to_agent", json!({"agent_name": "billing"}));
        Agent::builder(triage).name("triage").handoff(billing)
    };
    let suite = |agents: Value| {
        let turns = json!([
            {"prompt": "Refund.", "status": "waiting", "agents": ["triage", "billing"]},
            {"approve": true, "agents": ["billing"]},
            {"prompt": "Receipt?", "agents": ["billing", "clerk"]},
        ]);
        let fixture = json!([{"tool": "pay", "result": "done"}]);
        let order = ["transfer_to_agent", "pay", "clerk"];
        json!({"case": [{"name": "c", "turn": turns, "agents": agents, "order": order, "fixture": fixture}]})
    };

    let right = first_trial(team(), suite(json!(["triage", "billing", "clerk"]))).await;
    assert!(right.passed(), "{right:?}");
    assert_eq!(right.agents, ["triage", "billing", "clerk"]);

    let wrong = first_trial(team(), suite(json!(["triage"]))).await;
    assert_eq!(
        wrong.failures,
        [r#"the agents were ["triage", "billing", "clerk"], not ["triage"]"#]
    );
    assert_eq!(world.effects.all().len(), 0);
}

#[tokio::test]
async fn a_case_and_its_turns_set_the_state() {
    let model = ScriptedModel::from_fn(|request| Ok(ModelResponse::text(&*request.instruction)));
    let turns = json!([
        {"prompt": "a", "contains": ["Ann, gold"], "state": {"tier": "gold"}},
        {"prompt": "b", "contains": ["Bo, gold"], "state": {"name": "Bo"}},
        {"prompt": "c", "contains": ["Bo, gold"], "agents": ["assistant"]},
    ]);
    let suite = json!({"case": [{"name": "c", "state": {"name": "Ann"}, "turn": turns}]});
    let trial =
        first_trial(Agent::builder(model).instruction_template("{name}, {tier}"), suite).await;
    assert!(trial.passed(), "{trial:?}");
}

#[tokio::test]
async fn an_instruction_under_test_replaces_a_template_but_not_the_demand_for_a_type() {
    let model = ScriptedModel::new().say("7");
    let agent = Agent::builder(model.clone()).instruction_template("{missing}").output::<u8>();
    let suite = json!({"instructions": {"new": "Count."}, "case": [{"name": "c", "prompt": "a"}]});

    assert!(first_trial(agent, suite).await.passed());
    assert_has(&model.requests()[0].instruction, "Count.\n\nGive your final answer as JSON");
}
