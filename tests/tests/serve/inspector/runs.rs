//! Runs outlive the page, and the page says truly how they stand.

use adk_core::{MemoryStore, ModelError, ScriptedModel};
use adk_tests::{
    server::{Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};

use super::{address, browser::Browser, noting, open};
use crate::fixture::{Calls, Effects, SESSION, Served, field, go, until};

fn sending() -> ScriptedModel {
    ScriptedModel::new().call("send", json!({})).say("Sent.")
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_run_outlives_a_reload_and_its_tab_and_another_tab_sees_it_running() {
    let effects = Effects::default();
    let served = Served::agent(effects.agent(sending().say("Later."))).await;
    served.client.ok("POST", SESSION, Value::Null).await;
    effects.hold(true);
    let browser = open(&served).await;
    browser.say("Go.").await;
    browser.sees(".call .badge", "running").await;

    browser.reload().await;
    browser.sees(".ending .badge", "running").await;
    browser.replace_tab(&address("s")).await;
    browser.sees(".ending .badge", "running").await;
    assert_eq!(browser.texts(".resume, .question").await, [] as [&str; 0]);
    browser.write("#text", "And then?").await;
    browser.click("#queue").await;
    browser.sees(".queued", "And then?").await;

    effects.hold(false);
    browser.sees(".reply", "Later.").await;
    browser.lacks(".queued").await;
    assert_eq!(browser.texts(".reply").await, ["Sent.", "Later."]);
    assert_eq!(effects.done(), ["send"]);
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn eight_runs_of_one_tab_leave_a_connection_for_cancel() {
    let model = (0..8).fold(ScriptedModel::new(), |model, _| model.hang());
    let served = Served::agent(Effects::default().agent(model)).await;
    let browser = Browser::open(served.client.address(), "").await;
    for number in 1..=8 {
        browser.click("#new").await;
        browser.sees(".welcome", "assistant").await;
        browser.say(&format!("Job {number}.")).await;
        browser.sees(".ending .badge", "running").await;
    }

    browser.click("#cancel").await;

    browser.sees(".ending .badge", "cancelled").await;
    browser.finds("document.querySelectorAll('.session .running').length", 7).await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn after_a_crash_a_person_says_what_happened_before_the_model_runs() {
    for flags in [&[][..], &["--no-worker"]] {
        let model =
            Server::start([Reply::call("mail_send", json!({"to": "ada"})), Reply::text("Sent.")]);
        let folder = tempfile::tempdir().unwrap();
        let mail = json!([env!("CARGO_BIN_EXE_mail_server"), "outbox", "5000"]);
        let config = format!(
            "model = {{ base_url = {:?}, name = 'm' }}\nsession.store = 'db'\nmcp.mail.command = {mail}",
            model.url()
        );
        let start = async || {
            let mut command = Replica::command(folder.path(), &config).unwrap();
            Replica::start(command.args(flags)).await.unwrap()
        };
        let mut replica = start().await;
        let _run = replica.client().stream("POST", "turns", go()).await;
        until(async || folder.path().join("outbox").exists()).await;
        replica.kill().await.unwrap();
        let replica = start().await;

        let browser = Browser::open(replica.client().address(), &address("s")).await;
        browser.sees(".question", "Did mail_send take effect?").await;
        browser.sees(".call .badge", "uncertain").await;
        assert_eq!(model.requests().len(), 1);
        browser.click(".happened").await;

        browser.sees(".reply", "Sent.").await;
        assert!(json!(model.requests()[1].messages()).to_string().contains("did take effect"));
        browser.had_no_errors().await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_run_of_another_server_is_running_here_too_and_can_be_cancelled() {
    let (effects, store, model) = (Effects::default(), MemoryStore::new(), sending());
    let replica = || Served::agent(effects.agent(model.clone()).store(store.clone()));
    let (running, other) = (replica().await, replica().await);
    effects.hold(true);
    let _run = running.client.stream("POST", "turns", go()).await;
    until(async || effects.done() == ["send"]).await;

    let browser = open(&other).await;
    for place in [".call", ".ending", ".session"] {
        browser.sees(&format!("{place} .badge"), "running").await;
    }
    assert_eq!(browser.texts(".question, .resume").await, [] as [&str; 0]);

    browser.click("#cancel").await;
    browser.sees(".hint", "once its tool has finished").await;
    browser.click(".stop").await;
    browser.sees(".question", "Did send take effect?").await;
    browser.lacks(".hint").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn an_error_is_a_plain_sentence_that_goes_when_it_is_no_longer_true() {
    let model = noting().fail(ModelError::Protocol("the stream made no sense".into()));
    let served = Served::agent(Effects::default().agent(model)).await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;
    browser.sees(".ending .why", "The model did not answer.").await;
    browser.click(".resume").await;
    browser.sees(".reply", "Noted.").await;
    browser.lacks(".ending .why").await;

    let block = async |urls: Value| {
        browser.devtools("Network.enable", json!({})).await;
        browser.devtools("Network.setBlockedURLs", json!({"urls": urls})).await;
    };
    block(json!(["*"])).await;
    browser.say("Are you there?").await;
    browser.sees(".banner", "The server cannot be reached.").await;
    browser.sees(".composer .problem", "That did not reach the server.").await;
    block(json!([])).await;
    browser.lacks(".banner, .problem").await;

    browser.click("#send").await;
    browser.sees(".said", "Are you there?").await;
    let events = served.client.list("events").await;
    assert_eq!(field(&events, "type").iter().filter(|kind| **kind == "input").count(), 2);
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_turn_that_has_used_up_its_steps_offers_to_continue_and_keeps_the_draft() {
    let model = ScriptedModel::new().call("send", json!({})).say("All done.");
    let agent = Effects::default().agent(model).budget(adk_runner::Budget::default().steps(1));
    let served = Served::agent(agent).await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;
    browser.write("#text", "Half a thought").await;

    browser.click(".continue").await;

    browser.sees(".reply", "All done.").await;
    browser.lacks(".continue").await;
    assert_eq!(browser.texts(".said").await, ["Go.", "Continue"]);
    browser.finds("document.getElementById('text').value", "Half a thought").await;
}
