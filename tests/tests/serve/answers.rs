//! In the inspector, one gesture answers one question.

use adk_core::{MemoryStore, ModelResponse, ScriptedModel};
use serde_json::{Value, json};

use crate::{
    browser::Browser,
    fixture::{Calls, Effects, Served, field, go, until},
};

/// Clicks `BUTTON`, and then each new one in the instant at which it is drawn.
const HASTE: &str = "
    const first = document.querySelector('BUTTON');
    const asked = (button) => button.closest('.body').querySelector('pre').textContent;
    const seen = asked(first);
    new MutationObserver(() => {
        const next = document.querySelector('BUTTON');
        if (next && asked(next) !== seen && document.body.id !== 'tried') {
            next.click();
            document.body.id = 'tried';
        }
    }).observe(document.body, { childList: true, subtree: true });
    first.click();";

fn calling_twice(tool: &str) -> ScriptedModel {
    ScriptedModel::new().call(tool, json!({"n": 1})).call(tool, json!({"n": 2})).say("Done.")
}

async fn open(served: &Served, button: &str) -> Browser {
    let browser = Browser::open(served.client.address()).await;
    browser.click(".session").await;
    browser.sees(&format!("{button}:enabled"), "").await;
    browser
}

/// Waits until `button` can be used, which is after any run, and counts the answers in the log.
async fn answers(served: &Served, browser: &Browser, button: &str) -> usize {
    until(async || browser.texts("#send").await == ["Send"]).await;
    browser.sees(&format!("{button}:enabled"), "").await;
    let events = served.client.list("events").await;
    field(&events, "type").iter().filter(|kind| ["decided", "settled"].contains(kind)).count()
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_question_takes_no_answer_in_the_instant_at_which_it_appears() {
    let together = ModelResponse::calls([1, 2].map(|n| ("publish", json!({"n": n}))));
    let charge = |model: ScriptedModel, n| model.call("charge", json!({"n": n})).say("Perhaps.");
    for (model, turns, button) in [
        (calling_twice("publish"), 1, ".approve"),
        (calling_twice("publish"), 1, ".deny"),
        (ScriptedModel::new().then(together), 1, ".approve"),
        (charge(charge(ScriptedModel::new(), 1), 2), 2, ".happened"),
    ] {
        let served = Served::agent(Effects::default().agent(model)).await;
        for _ in 0..turns {
            served.client.post("turns", go()).await;
        }
        let browser = open(&served, button).await;

        browser.evaluate(&HASTE.replace("BUTTON", button)).await;

        browser.sees("#tried", "").await;
        assert_eq!(answers(&served, &browser, button).await, 1, "{button}");
        assert_eq!(browser.errors().await, [] as [Value; 0]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_slow_double_click_and_a_held_key_approve_one_call() {
    let effects = Effects::default();
    let served = Served::agent(effects.agent(calling_twice("publish"))).await;
    served.client.post("turns", go()).await;
    let browser = open(&served, ".approve").await;
    let click = async |count: u32| {
        let place = "return document.querySelector('.approve').getBoundingClientRect().toJSON()";
        let place = browser.evaluate(place).await;
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 10.0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": count});
            browser.input("Mouse", event).await;
        }
    };
    let enter = async |repeat: bool| {
        browser.evaluate("document.querySelector('.approve').focus()").await;
        let event = json!({"type": "keyDown", "key": "Enter", "text": "\r", "autoRepeat": repeat});
        browser.input("Key", event).await;
    };

    click(1).await;
    browser.sees(".call.waiting pre", r#""n": 2"#).await;
    assert_eq!(answers(&served, &browser, ".approve").await, 1);
    click(2).await;
    enter(true).await;
    assert_eq!(answers(&served, &browser, ".approve").await, 1);

    enter(false).await;
    browser.sees(".reply", "Done.").await;
    assert_eq!(effects.done(), ["publish", "publish"]);
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_call_without_a_known_run_is_uncertain_until_its_receipt_comes() {
    let (effects, store) = (Effects::default(), MemoryStore::new());
    let model = ScriptedModel::new().call("send", json!({})).say("Sent.");
    let replica = || Served::agent(effects.agent(model.clone()).store(store.clone()));
    let (running, other) = (replica().await, replica().await);
    effects.hold(true);
    let _run = running.client.stream("POST", "turns", go()).await;

    let browser = open(&other, ".happened").await;
    browser.sees(".question", "Unless it is running elsewhere").await;

    effects.hold(false);
    browser.sees(".reply", "Sent.").await;
    assert_eq!(browser.texts(".question").await, [] as [&str; 0]);
    assert_eq!(browser.errors().await, [] as [Value; 0]);
}
