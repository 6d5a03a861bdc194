use std::sync::Arc;

use adk_core::{Tool, ToolSpec, Toolset, tool::wire_name};
use adk_runner::trial::Suite;

use crate::fixture::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
struct Invoice {
    /// In cents.
    amount: u8,
    lines: Option<Vec<To>>,
}

fn described(name: &str, description: &str) -> FnTool<Invoice> {
    FnTool::new(name, description, |invoice: Invoice, _| async move { Ok(invoice.amount) })
        .deferred()
}

fn through(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

async fn search(arguments: Value) -> String {
    let model = ScriptedModel::new().call("search_tools", arguments).say("Found.");
    let agent = Agent::builder(model.clone())
        .tool(described("billing_createInvoice", "Bills a customer.\nIt is sent at once."))
        .tool(described("billing_listHTTPHooks", "Shows where invoices are reported."))
        .tool(described("weather", "Tells the forecast. 查询天气"));
    turn(agent, "Go").await;
    results(&model).remove(0)
}

#[tokio::test]
async fn a_search_returns_signatures_best_first() {
    let found = search(json!({"query": "creating an invoice", "limit": 1})).await;
    assert_eq!(
        found,
        "async def billing_createInvoice(amount: int, lines: list[dict] | None = ...)  # Bills a \
         customer.\n  It is sent at once.\n  amount: int, required. In cents.\n  \
         lines[].to: str, required\n\nThese are 1 of 2 matches. To use one, call \
         call_tool with its name and its arguments."
    );
    for (query, start) in [
        ("hook", "async def billing_listHTTPHooks("),
        ("明天的天气", "async def weather("),
        ("submarine", "No tool matches. Try other words. Among the 3 tools are: billing_create"),
    ] {
        let found = search(json!({"query": query})).await;
        assert!(found.starts_with(start), "{found}");
    }
    assert_has(&search(json!({"query": "billing_createInvoice"})).await, r#""maximum":255"#);
}

#[tokio::test]
async fn the_tool_whose_first_line_says_just_what_was_asked_comes_first() {
    let model = ScriptedModel::new().call("search_tools", json!({"query": "create an issue"}));
    let model = model.say(".");
    let wordy = format!("Create an issue\n{}", "Rate limits apply. ".repeat(40));
    let agent = Agent::builder(model.clone())
        .tool(described("issues_create_label", "Create a label for an issue"))
        .tool(described("issues_create_type", "Create an issue type\nCreates a type of issue."))
        .tool(described("issues_create", &wordy));

    turn(agent, "Go").await;

    assert!(results(&model)[0].starts_with("async def issues_create("), "{:?}", results(&model));
}

#[tokio::test]
async fn a_search_shows_what_each_form_of_an_argument_takes() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[serde(tag = "kind")]
    enum Pet {
        Cat,
        Dog,
    }
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Wish {
        pet: Pet,
    }
    let adopt = |wish: Wish, _| async move { Ok(matches!(wish.pet, Pet::Cat)) };
    let model = ScriptedModel::new().call("search_tools", json!({"query": "pet"})).say(".");

    turn(Agent::builder(model.clone()).tool(FnTool::new("adopt", "", adopt).deferred()), "Go")
        .await;

    assert_has(&results(&model)[0], r#"pet.kind: Literal["Cat"] | Literal["Dog"], required"#);
}

#[tokio::test]
async fn a_found_tool_is_called_either_way_and_the_list_never_changes() {
    let world = World::new();
    let model = ScriptedModel::new().call("search_tools", json!({"query": "send"}));
    let model =
        model.call("send", to("a")).call("call_tool", through("send", to("b"))).say("Done.");

    turn(world.agent(&model).tool(world.send().deferred()).tool(echo(1)), "Go").await;

    assert_eq!(world.effects.all(), ["a", "b"]);
    assert_eq!(results(&model)[1..], [r#"{"sent":"a"}"#, r#"{"sent":"b"}"#]);
    for request in model.requests() {
        let names: Vec<_> = request.tools.iter().map(|tool| wire_name(&tool.name)).collect();
        assert_eq!(names, ["echo", "search_tools", "call_tool"]);
        assert_eq!(request.tools, model.requests()[0].tools);
    }
}

#[tokio::test]
async fn the_gate_judges_the_tool_itself_and_not_the_way_to_it() {
    let world = World::new();
    let model = ScriptedModel::new().call("call_tool", through("send", json!({})));
    let model = model.call("call_tool", through("mail_send", to("a")));
    let model = model.call("call_tool", through("send", to("a"))).say("Done.");
    let agent = || world.agent(&model).tool(world.send().deferred().needs_approval());

    assert_eq!(turn(agent(), "Go").await.status, Status::Waiting);
    assert!(world.effects.all().is_empty());
    assert_eq!(resume(agent(), Resume::new().approve_all()).await.status, Status::Completed);

    assert_eq!(world.effects.all(), ["a"]);
    assert_has(&results(&model)[0], "is a required property");
    assert_has(&results(&model)[1], "no tool `mail_send`. The nearest are [send]");
}

#[tokio::test]
async fn an_edit_and_an_answer_reach_the_tool_behind_call_tool() {
    let world = World::new();
    let model = ScriptedModel::new().call("call_tool", through("ask", to("a"))).say("Done.");
    let ask = |To { to }, context: adk_core::ToolContext| async move {
        Ok(json!([to, context.ask("q", "Which?", json!({"type": "string"})).await?]))
    };
    let agent =
        || world.agent(&model).tool(FnTool::new("ask", "", ask).needs_approval().deferred());

    let call = turn(agent(), "Go").await.waiting.remove(0).call;
    let mut asking = resume(agent(), Resume::new().approve_with(call.id, to("b"))).await;
    let answer = Resume::new().answer(asking.waiting.remove(0).call.id, "this");

    assert_eq!((resume(agent(), answer).await.status, &*call.name), (Status::Completed, "ask"));
    assert_has(&results(&model)[0], r#"["b","this"]"#);
    assert_has(&results(&model)[0], "a person put in place of yours");
}

/// Lists `box_open`, and once that has been called, `box_take` too.
struct Locked(World);

#[async_trait]
impl Toolset for Locked {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        let names = ["box_open", "box_take"].into_iter().take(1 + self.0.effects.all().len());
        Ok(names.map(|name| Arc::new(self.0.tool(name).deferred()) as _).collect())
    }

    fn revision(&self) -> u64 {
        self.0.effects.all().len() as u64
    }
}

#[tokio::test]
async fn a_tool_that_appears_later_is_found_and_changes_no_request() {
    let world = World::new();
    let model = ScriptedModel::new().call("call_tool", through("box_open", to("a")));
    let model = model.call("search_tools", json!({"query": "take"}));
    let model = model.call("call_tool", through("box_take", to("b"))).say("Done.");

    turn(world.agent(&model).toolset(Locked(world.clone())), "Go").await;

    assert_has(&results(&model)[1], "async def box_take(");
    assert_eq!(world.effects.all(), ["a", "b"]);
    let as_sent = |request: &ModelRequest| {
        let tools = request.tools.iter().map(|it| json!([it.name, it.description, it.schema]));
        (tools.collect::<Vec<_>>(), request.stale_messages)
    };
    assert!(model.requests().iter().all(|it| as_sent(it) == as_sent(&model.requests()[0])));
}

#[tokio::test]
async fn a_call_that_a_crash_cut_off_is_uncertain_and_is_not_repeated() {
    let world = World::new();
    let model = ScriptedModel::new().call("call_tool", through("send", to("slow"))).say("Done.");
    let agent = || world.agent(&model).tool(world.send().deferred());

    world.crash(agent(), "Go");

    assert_eq!(resume(agent(), Resume::new()).await.status, Status::Uncertain);
    assert_eq!(world.effects.all(), ["slow"]);
    assert_has(&results(&model)[0], "may or may not");
}

#[tokio::test]
async fn slips_in_the_inner_arguments_are_repaired_too() {
    for arguments in [json!({"amount": "5"}), json!(r#"{"amount": "5"}"#)] {
        let model = ScriptedModel::new().call("call_tool", through("bill", arguments)).say("Done.");
        let agent = Agent::builder(model.clone()).tool(described("bill", ""));
        turn(agent.repair_arguments(true), "Go").await;
        assert_eq!(results(&model), ["5"]);
    }
}

struct Without(&'static str);

#[async_trait]
impl Plugin for Without {
    async fn before_model(&self, _: &RunContext, step: &mut Step) -> StepDecision {
        step.retain_tools(|tool: &ToolSpec| tool.name != self.0);
        StepDecision::Continue
    }
}

#[tokio::test]
async fn a_plugin_withholds_a_deferred_tool_as_it_does_any_other() {
    for (hidden, effects) in [("send", 0), ("echo", 2)] {
        let world = World::new();
        let model = ScriptedModel::new().call("send", to("a"));
        let model = model.call("call_tool", through("send", to("b"))).say("Done.");
        let agent = world.agent(&model).tool(world.send().deferred()).tool(echo(1));
        turn(agent.plugin(Without(hidden)), "Go").await;
        assert_eq!(world.effects.all().len(), effects);
    }
}

#[tokio::test]
async fn a_tool_that_takes_part_in_witnessing_is_always_listed() {
    let (world, model) = (World::new(), agreeable());
    turn(world.agent(&model).tool(world.send().target("to").needs_witness().deferred()), "Go")
        .await;
    assert_eq!(model.requests()[0].tools.iter().map(|it| &it.name).collect::<Vec<_>>(), ["send"]);
}

#[tokio::test]
async fn a_trial_searches_for_real_and_freezes_what_it_finds() {
    let world = World::new();
    let model = ScriptedModel::new().call("search_tools", json!({"query": "send"}));
    let model = model.call("call_tool", through("send", to("a"))).say("Done.");
    let agent = world.agent(&model).tool(world.send().deferred()).build().unwrap();
    let fixture = json!({"tool": "send", "result": "frozen"});
    let case = json!({"name": "c", "prompt": "Go", "requires": ["send"], "fixture": [fixture]});
    let suite: Suite = serde_json::from_value(json!({"case": [case]})).unwrap();

    let trials = suite.run(&agent, |_| {}).await.unwrap();

    assert!(trials[0].passed() && world.effects.all().is_empty(), "{trials:?}");
    assert_eq!(results(&model)[1], "frozen");
}
