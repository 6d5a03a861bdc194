//! Handoffs, parallel Tasks and workflows on the timeline.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use adk_core::{FnTool, ModelResponse, ScriptedModel, ToolError};
use adk_runner::{Agent, Flow, Task, Workflow};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use futures_util::future::try_join_all;
use serde_json::{Map, Value, json};
use tokio::sync::Barrier;

use super::{
    browser::{Browser, ESCAPE},
    noting, open,
};
use crate::{
    files::drawing,
    fixture::{Calls, Effects, Served, go},
};

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_handoff_has_its_row_and_each_step_names_its_agent() {
    let billing = Agent::builder(ScriptedModel::new().say("Billing here.")).name("billing");
    let billing = billing.description("Bills.").instruction("You handle bills.").build().unwrap();
    let model = ScriptedModel::new().call("transfer_to_agent", json!({"agent_name": "billing"}));
    let served = Served::agent(Agent::builder(model).handoff(billing)).await;
    served.client.post("turns", go()).await;

    let browser = open(&served).await;
    browser.sees(".handoff", "assistant hands over to billing").await;
    assert_eq!(browser.texts(".row .name").await, ["assistant", "billing"]);
    browser.finds("document.querySelector('#text').placeholder", "Message billing").await;
    browser.click(".model:last-child > .head").await;
    browser.click(".saw").await;
    browser.sees("dialog[open]", "You handle bills.").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn parallel_tasks_each_stream_into_their_own_row() {
    let workers =
        Server::answering(|asked| Reply::text(format!("On {}.", asked.last_text())).then_hang());
    let route = Kind::Local.builder(&workers.url(), "m").build().unwrap();
    let scout = Agent::builder(route).name("scout").description("Looks.").task(Task::new());
    let places = ["north", "south", "west"];
    let calls = ModelResponse::calls(places.map(|place| ("scout", json!({"request": place}))));
    let agent = Agent::builder(noting().then(calls)).delegate(scout.parallel().build().unwrap());
    let served = Served::agent(agent).await;
    let browser = Browser::open(served.client.address(), "").await;

    browser.say("Look around.").await;

    browser.sees(".beside", "3 in parallel").await;
    let texts = |selector| {
        format!("[...document.querySelectorAll('{selector}')].map(it => it.textContent)")
    };
    browser.finds(&texts(".parallel .news"), json!(places.map(|it| format!("On {it}.")))).await;
    browser.click(".task + .task > .head").await;
    browser.finds(&texts(".task .draft"), json!(["On south."])).await;
    browser.click("#cancel").await;
    browser.sees(".ending", "cancelled").await;
    assert_eq!(browser.texts(".task .draft").await, ["On south."]);
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_workflow_shows_its_steps_what_they_made_and_its_question() {
    async fn report(topic: String, flow: Flow) -> Result<String, ToolError> {
        let sides = ["costs", "risks"].map(|side| flow.agent("writer", format!("{topic} {side}")));
        let notes: Vec<String> = try_join_all(sides).await?;
        let _: String = flow.agent("artist", "Draw it.").await?;
        let title: String = flow.ask("What title?").await?;
        Ok(format!("**{title}**: {}", notes.join(" ")))
    }
    // Otherwise one writer could be done before the other has begun.
    let both = Arc::new(Barrier::new(2));
    let meet = FnTool::new("meet", "Waits for the other.", move |_: Map<String, Value>, _| {
        let both = both.clone();
        async move { Ok(both.wait().await.is_leader()) }
    });
    let model = ScriptedModel::from_fn(|request| match request.messages.len() {
        1 => Ok(ModelResponse::calls([("meet", json!({}))])),
        _ => Ok(ModelResponse::text("Noted.")),
    });
    let writer = Agent::builder(model).name("writer").instruction("Write well.");
    let writer = writer.tool(meet.read_only().parallel_safe());
    let artist = drawing(&noting().call("draw", json!({}))).name("artist");
    let workflow = Workflow::new("report", "Reports.", report);
    let workflow = workflow.agent(writer.build().unwrap()).agent(artist.build().unwrap());
    let served = Served::agent(Effects::default().agent(noting()).workflow(workflow)).await;
    served.client.post("turns", json!({"text": "Tea", "workflow": "report"})).await;

    let browser = open(&served).await;
    browser.sees(".question", "What title?").await;
    let names = ["report", "writer", "writer", "artist", "Question"];
    assert_eq!(browser.texts(".row > .head .name").await, names);
    assert_eq!(browser.texts(".beside").await, ["2 in parallel"]);
    browser.sees(".task .file:has(img)", "out/chart.png").await;
    browser.write(".question textarea", "Tea").await;
    browser.click(".submit").await;
    browser.sees(".reply strong", "Tea").await;
    assert_eq!(browser.texts(".reply").await, ["Tea: Noted. Noted."]);

    for button in [".task > .head", ".task .model > .head", ".saw"] {
        browser.click(button).await;
    }
    browser.sees("dialog[open]", "Write well.").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_workflow_goes_on_when_its_doubt_is_settled_and_after_its_code_has_failed() {
    static IS_BROKEN: AtomicBool = AtomicBool::new(true);
    async fn bill(_: String, flow: Flow) -> Result<String, ToolError> {
        let _: String = flow.agent("clerk", "Charge.").await?;
        match IS_BROKEN.load(Ordering::SeqCst) {
            true => Err(ToolError::failed("no template")),
            false => Ok("Billed.".into()),
        }
    }
    let effects = Effects::default();
    let clerk = effects.agent(noting().call("charge", json!({}))).name("clerk");
    let workflow = Workflow::new("bill", "Bills.", bill).agent(clerk.build().unwrap());
    let served = Served::agent(Agent::builder(noting()).workflow(workflow)).await;
    served.client.post("turns", json!({"text": "Ada", "workflow": "bill"})).await;
    let browser = open(&served).await;
    browser.sees(".question", "Did charge take effect?").await;

    browser.say("Something else").await;
    browser.sees("dialog[open]", "bill is still waiting").await;
    browser.press(ESCAPE).await;
    browser.click(".happened").await;
    browser.sees(".ending", "no template").await;
    IS_BROKEN.store(false, Ordering::SeqCst);
    browser.click(".resume").await;

    browser.sees(".reply", "Billed.").await;
    assert_eq!(effects.done(), ["charge"]);
    browser.had_no_errors().await;
}
