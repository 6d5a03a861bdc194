//! The inspector in a real browser.

use std::time::Duration;

use adk_core::ScriptedModel;
use adk_server::Tokens;
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};

use crate::{
    browser::{Browser, ENTER},
    fixture::{Calls, Effects, SESSION, Served, go, server, until},
};

const OVERDUE: &str = r#"invoices = [("ada", 1200, 41), ("grace", 560, 12), ("alan", 310, 58)]
late = {name: round(due * 1.02, 2) for name, due, days in invoices if days > 30}
print(len(late), "overdue:", late)"#;

/// This is also the scene of the picture in the docs.
#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_turn_shows_its_code_and_output_and_waits_for_approval() {
    let paced = |reply: Reply| reply.paced(Duration::from_millis(40));
    let model = Server::start([
        Reply::text("The 30th is 832040."),
        Reply::error(503, "the model is loading"),
        paced(Reply::call("execute_code", json!({"code": OVERDUE})).usage(412, 86)),
        paced(Reply::call("mail_search", json!({"query": "ada"})).usage(561, 19)),
        paced(Reply::call("mail_send", json!({"to": "ada@example.com"})).usage(598, 24)),
        paced(Reply::text("Ada owes 1,224.00 and has been reminded.").usage(640, 15)),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let (url, mail) = (model.url(), json!([env!("CARGO_BIN_EXE_mail_server"), "outbox"]));
    let config = format!(
        "model = {{ base_url = {url:?}, name = 'scripted' }}\nsession.store = 'db'\n\
         mcp.mail = {{ command = {mail}, read_only = ['search'], approve = ['send'] }}"
    );
    let replica =
        Replica::start(&mut Replica::command(folder.path(), &config).unwrap()).await.unwrap();
    for (id, text) in
        [("sums", "What is the 30th Fibonacci number?"), ("notes", "Summarise the week's notes.")]
    {
        let path = format!("/apps/assistant/users/local/sessions/{id}/turns");
        replica.client().call("POST", &path, json!({"text": text})).await;
    }

    let browser = Browser::open(replica.client().address()).await;
    browser.sees(".session .badge", "failed").await;
    browser.shoot("welcome").await;
    let ask = "Which invoices are overdue? Add the 2% fee, and remind whoever owes most.";
    browser.write("#text", &format!("{ask}{ENTER}")).await;
    browser.sees(".question", "Run mail_send?").await;
    browser.sees(".call pre", OVERDUE).await;
    browser.sees(".call pre", "2 overdue: {'ada': 1224.0, 'alan': 316.2}").await;
    browser.sees(".model .tokens", "412 in · 86 out").await;
    browser.sees(".call .receipt", "returned").await;
    browser.sees(".session .badge", "waiting").await;
    browser.shoot("inspector").await;
    assert!(!folder.path().join("outbox").exists());

    browser.click(".approve").await;
    browser.sees(".ending", "completed").await;
    assert_eq!(std::fs::read_to_string(folder.path().join("outbox")).unwrap(), "ada@example.com\n");
    let live = browser.texts(".turn").await;
    browser.post("/refresh", json!({})).await;
    browser.sees(".reply", "has been reminded").await;
    assert_eq!(browser.texts(".turn").await, live, "the log alone gives the same page");
    browser.emulate(400, 800, "light").await;
    browser.shoot("narrow").await;
    assert_eq!(browser.errors().await, [] as [Value; 0]);
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_turn_of_another_client_appears_and_is_settled_and_denied() {
    let amount = json!({"account": 9_007_199_254_740_993_u64, "payee": "a\u{202e}b"});
    let model = ScriptedModel::new().call("charge", amount).call("publish", json!({})).say("Left.");
    let effects = Effects::default();
    let tokens = Tokens::new().user("token-of-the-user-u", "u").unwrap();
    let served = Served::start(server(effects.agent(model)).tokens(tokens)).await;
    let client = served.client.with("authorization", "Bearer token-of-the-user-u");
    client.ok("POST", SESSION, Value::Null).await;

    let browser = Browser::open(client.address()).await;
    browser.write("#token", &format!("not-a-token{ENTER}")).await;
    browser.sees("dialog[open]", "does not know").await;
    browser.shoot("sign-in").await;
    browser.write("#token", &format!("token-of-the-user-u{ENTER}")).await;
    browser.click(".session").await;
    browser.sees("#totals", "0 turns").await;
    client.post("turns", go()).await;
    browser.sees("#attention", "2 calls to decide").await;
    browser.sees(".uncertain pre", r#""account": 9007199254740993, "payee": "a\u{202e}b""#).await;
    browser.emulate(1280, 860, "dark").await;
    browser.shoot("dark").await;

    browser.click(".not-happened").await;
    browser.sees(".call .badge", "did not happen").await;
    until(async || browser.texts("#send").await == ["Send"]).await;
    browser.click(".deny").await;
    browser.sees(".reply", "Left.").await;
    assert_eq!(client.list("receipts").await[0]["settled"]["happened"], false);
    assert_eq!(effects.done(), ["charge"]);

    browser.click("#delete").await;
    browser.post("/alert/accept", json!({})).await;
    browser.sees("#sessions", "None yet.").await;
    assert_eq!(browser.errors().await, [] as [Value; 0]);
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_reply_streams_and_is_steered_cancelled_and_resumed() {
    let model =
        Server::start([Reply::text("Once upon a time").then_hang(), Reply::text("The end.")]);
    let route = Kind::Local.builder(&model.url(), "m").build().unwrap();
    let served = Served::agent(Effects::default().agent(route)).await;
    let browser = Browser::open(served.client.address()).await;
    browser.sees(".welcome", "assistant").await;
    browser.write("#text", &format!("Tell a story.{ENTER}")).await;
    browser.sees(".draft", "Once upon a time").await;
    browser.sees(".session .badge", "running").await;
    browser.shoot("streaming").await;
    browser.write("#text", &format!("Make it short.{ENTER}")).await;
    browser.sees("#notice", "clarification").await;
    browser.click("#cancel").await;
    browser.sees(".ending", "cancelled").await;
    browser.click(".resume").await;
    browser.sees(".reply", "The end.").await;
    browser.sees(".note", "Make it short.").await;
    assert_eq!(browser.errors().await, [] as [Value; 0]);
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

    let browser = Browser::open(served.client.address()).await;
    browser.click(".session").await;
    for place in [
        ".session",
        ".said",
        ".note",
        ".call pre.code",
        ".call pre.plain",
        ".name",
        ".reply p",
        ".reply pre",
    ] {
        browser.sees(place, if place == ".note" { "</u><img" } else { markup }).await;
    }
    browser.sees("#title", "<u>/#?&s").await;
    browser.write("#search", "onerror").await;
    browser.sees(".session .hit", markup).await;
    assert_eq!(browser.texts("u, main img").await, [] as [&str; 0]);
    assert_eq!(browser.texts("title").await, ["adk inspector"]);
    assert_eq!(browser.errors().await, [] as [Value; 0]);
}
