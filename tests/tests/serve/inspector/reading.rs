//! What a turn looks like, and that the reader keeps their place in it.

use std::time::Duration;

use adk_core::{
    MemoryStore, ModelResponse, ScriptedModel,
    model::{Cost, Usage},
};
use adk_tests::{
    routes::Kind,
    server::{Latch, Reply, Server},
    serving::Replica,
};
use serde_json::json;

use super::{
    browser::{Browser, ENTER},
    noting, open, turn,
};
use crate::fixture::{Calls, Effects, Served, go};

const OVERDUE: &str = r#"invoices = [("ada", 1200, 41), ("grace", 560, 12), ("alan", 310, 58)]
print({name: round(due * 1.02, 2) for name, due, days in invoices if days > 30})"#;

const FINDINGS: &str = "Two invoices are overdue. **Ada** owes most, so I will remind her.

| Customer | Days late | With the fee |
|---|--:|--:|
| Ada | 41 | 1,224.00 |
| Alan | 58 | 316.20 |";

/// This is also the scene of the picture in the docs.
#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_turn_shows_its_code_its_cost_and_all_that_was_said_before_an_approval() {
    let paced = |reply: Reply| reply.paced(Duration::from_millis(20));
    let remind = Reply::text(FINDINGS).and_call("mail_send", json!({"to": "ada@example.com"}));
    let model = Server::start([
        Reply::text("The 30th is 832040."),
        Reply::call("ask_user", json!({"question": "Which week?"})),
        paced(Reply::call("execute_code", json!({"code": OVERDUE})).usage(412, 86)),
        paced(remind.usage(598, 74)),
        paced(Reply::text("Ada has been reminded.").usage(640, 15)),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let (url, mail) = (model.url(), json!([env!("CARGO_BIN_EXE_mail_server"), "outbox"]));
    let config = format!(
        "model = {{ base_url = {url:?}, name = 'scripted', prices = {{ input = 3, output = 15 }} }}
         session.store = 'db'
         agent.ask_user = true
         mcp.mail = {{ command = {mail}, approve = ['send'] }}"
    );
    let replica =
        Replica::start(&mut Replica::command(folder.path(), &config).unwrap()).await.unwrap();
    for (id, text) in
        [("sums", "What is the 30th Fibonacci number?"), ("notes", "Summarise the week's notes.")]
    {
        let path = format!("/apps/assistant/users/local/sessions/{id}/turns");
        replica.client().call("POST", &path, json!({"text": text})).await;
    }

    let browser = Browser::open(replica.client().address(), "").await;
    browser.emulate(1280, 800, "light").await;
    let ask = "Which invoices are overdue? Add the 2% fee, and remind whoever owes most.";
    browser.write("#text", &format!("{ask}{ENTER}")).await;
    browser.sees(".question", "Run mail_send?").await;
    browser.sees("#title", ask).await;
    browser.sees(".call pre", OVERDUE).await;
    browser.sees(".call pre", "{'ada': 1224.0, 'alan': 316.2}").await;
    browser.sees(".model .tokens", "412 in · 86 out").await;
    browser.sees("#totals", "1,170 tokens · $0.0054").await;
    browser
        .sees(".reply p", "Two invoices are overdue. Ada owes most, so I will remind her.")
        .await;
    browser.sees(".reply td", "316.20").await;
    browser.sees("#inbox .badge", "2").await;
    browser.sees(".approve[aria-disabled=false]", "Approve").await;
    browser.finds("document.getAnimations().length", 0).await;
    browser.shoot("inspector").await;
    assert!(!folder.path().join("outbox").exists());

    browser.click(".approve").await;
    browser.sees(".ending", "completed").await;
    assert_eq!(std::fs::read_to_string(folder.path().join("outbox")).unwrap(), "ada@example.com\n");
    let live = browser.texts(".turn").await;
    browser.reload().await;
    browser.sees(".reply", "has been reminded").await;
    assert_eq!(browser.texts(".turn").await, live, "the log alone gives the same page");
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn markdown_is_rendered_and_nothing_in_it_loads_or_runs() {
    let elsewhere = Server::start([]);
    let pixel = format!("{}/pixel.png", elsewhere.origin());
    let stars = "*".repeat(10_000);
    let text = format!(
        "# Plan\n\n3. *three* &amp; `a < b`\n4. four\n   - inner\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n\
         ```python\nif x: pass\n```\n\n[good](https://example.com/a) [bad](javascript:alert(1)) \
         [data](data:text/html,x) [own](/health) [far](//example.com) setup.py ![pixel]({pixel})\n\n1. one\n\n{stars}deep{stars}"
    );
    let served = Served::agent(Effects::default().agent(ScriptedModel::new().say(text))).await;
    served.client.post("turns", go()).await;

    let browser = open(&served).await;
    for (place, text) in [
        ("h2", "Plan"),
        ("ol[start='3'] > li > em", "three"),
        ("li", "three & a < b"),
        ("li code", "a < b"),
        ("ol ul li", "inner"),
        ("table td.right", "2"),
        ("pre .keyword", "if"),
        ("strong", "deep"),
    ] {
        browser.sees(&format!(".reply {place}"), text).await;
    }
    browser
        .finds("[...document.querySelectorAll('.reply ol')].map(it => it.start)", json!([3, 1]))
        .await;
    let links = "[...document.querySelectorAll('.reply a')].map(a => [a.href, a.rel, a.target])";
    let safe = |href| json!([href, "noopener noreferrer", "_blank"]);
    browser.finds(links, json!([safe("https://example.com/a"), safe(&pixel)])).await;
    assert_eq!((browser.texts("main img").await.len(), elsewhere.connections()), (0, 0));
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn markup_from_users_models_and_tools_stays_text() {
    let markup = r#"<u id="made">x</u><img src="data:," onerror="document.title = 'ran'">"#;
    let model = ScriptedModel::new()
        .call("send", json!({"code": markup, "echo": markup}))
        .call(markup, json!({}))
        .say(format!("{markup}\n```html\n{markup}\n```"));
    let served = Served::agent(Effects::default().agent(model)).await;
    let path = "/apps/assistant/users/%3Cu%3Eu/sessions/%3Cu%3E%2F%23%3F%26s/turns";
    served.client.ok("POST", path, json!({"text": markup, "state": {markup: markup}})).await;

    let browser = Browser::open(served.client.address(), "").await;
    browser.click(".session").await;
    for place in [
        ".session",
        "#title",
        ".said",
        ".note",
        ".call .code",
        ".call .plain",
        ".name",
        ".reply p",
        ".reply pre",
    ] {
        browser.sees(place, markup).await;
    }
    browser.sees(".session", "<u>/#?&s").await;
    browser.write("#search", "onerror").await;
    browser.sees(".session .hit", "onerror=").await;
    assert_eq!(browser.texts("u, main img").await, [] as [&str; 0]);
    browser.sees("title", "<u id=").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_reply_stays_in_view_when_it_is_steered_and_when_it_is_cancelled() {
    let latch = Latch::default();
    let model = Server::start([
        Reply::text("A long story.").after(&latch),
        Reply::text("Once *upon* a time").then_hang(),
        Reply::text("The end."),
    ]);
    let route = Kind::Local.builder(&model.url(), "m").build().unwrap();
    let served = Served::agent(Effects::default().agent(route)).await;
    let browser = Browser::open(served.client.address(), "").await;
    browser.say("Tell a story.").await;
    browser.sees(".session .badge", "running").await;
    browser.sees("#send", "Steer").await;
    browser.say("Make it short.").await;
    browser.sees(".pending", "Make it short.").await;
    browser.finds("document.querySelector('#text').value", "").await;

    latch.open();
    browser.sees(".draft em", "upon").await;
    browser.sees(".steer", "Make it short.").await;
    browser.click("#cancel").await;
    browser.sees(".ending", "cancelled").await;
    browser.sees(".model .badge", "not saved").await;
    browser.click(".resume").await;
    browser.sees(".ending", "completed").await;
    assert_eq!(browser.texts(".reply").await, ["A long story.", "Once upon a time", "The end."]);
    browser.lacks(".pending").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn showing_earlier_turns_keeps_the_readers_place() {
    let served = Served::agent(Effects::default().agent(noting())).await;
    for number in 1..=35 {
        turn(&served, "s", &format!("Message {number}.")).await;
    }
    let browser = open(&served).await;
    browser.sees(".said", "Message 35.").await;
    assert_eq!(browser.texts(".turn").await.len(), 30);
    browser.finds("document.querySelector('#scroll').scrollTop > 0", true).await;
    browser.evaluate("document.querySelector('#scroll').scrollTop = 0").await;
    let before = browser.edge("[data-turn='6']", "top").await;

    browser.click(".earlier").await;
    browser.sees(".said", "Message 1.").await;
    turn(&served, "s", "Message 36.").await;
    browser.sees(".said", "Message 36.").await;

    let after = browser.edge("[data-turn='6']", "top").await;
    assert!((after - before).abs() < 2.0, "the turn moved from {before} to {after}");
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_step_shows_what_the_model_saw() {
    let model = ScriptedModel::new().call("send", json!({"echo": "a receipt"})).say("Sent.");
    let served = Served::agent(Effects::default().agent(model).instruction("Be brief.")).await;
    served.client.post("turns", go()).await;

    let browser = open(&served).await;
    browser.click(".model:last-child > .head").await;
    browser.click(".saw").await;
    for text in ["Be brief.", "publish", "Go.", "Result of send", "a receipt"] {
        browser.sees("dialog[open]", text).await;
    }
    assert!(!browser.texts("dialog").await[0].contains("Sent."));
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_summary_has_its_row_and_is_what_the_model_sees_next() {
    let model = noting().say("One.").say("Two.").say("The code is 4711.");
    let (effects, store) = (Effects::default(), MemoryStore::new());
    let agent = || effects.agent(model.clone()).store(store.clone());
    let served = Served::agent(agent()).await;
    turn(&served, "s", "My code is 4711").await;
    turn(&served, "s", "How are you?").await;
    agent().build().unwrap().session("s").user("u").compact().await.unwrap();
    turn(&served, "s", "Code?").await;
    let browser = open(&served).await;

    browser.sees(".note", "The code is 4711.").await;
    browser.click("[data-turn='3'] .model .head").await;
    browser.click(".saw").await;

    browser.sees("dialog", "The code is 4711.").await;
    assert!(!browser.texts("dialog").await.concat().contains("My code"));
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_total_says_so_if_part_of_its_cost_is_unknown() {
    let costing = |dollars: Option<f64>| {
        let (mut response, mut usage) = (ModelResponse::text("Noted."), Usage::new(90, 10));
        usage.cost = dollars.map(Cost::from_dollars);
        response.usage = Some(usage);
        response
    };
    let model = ScriptedModel::new().then(costing(Some(0.25))).then(costing(None));
    let served = Served::agent(Effects::default().agent(model)).await;
    turn(&served, "s", "One").await;
    turn(&served, "s", "Two").await;

    let browser = open(&served).await;

    browser.sees("#totals", "200 tokens · over $0.25").await;
    browser.sees(".ending", "100 tokens · $0.25").await;
}
