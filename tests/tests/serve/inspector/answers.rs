//! One gesture answers one question.

use adk_core::{ModelResponse, ScriptedModel};
use serde_json::json;

use super::browser::Browser;
use crate::fixture::{Calls, Effects, Served, field, go};

/// Clicks `BUTTON`, and then each new one in the instant at which it is drawn.
const HASTE: &str = "
    const first = document.querySelector('BUTTON');
    const asked = (button) => button.closest('.question').querySelector('pre').textContent;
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
    let browser = super::open(served).await;
    browser.sees(&format!("{button}[aria-disabled=false]"), "").await;
    browser
}

/// Waits until `button` can be used, which is after any run, and counts the answers in the log.
async fn answers(served: &Served, browser: &Browser, button: &str) -> usize {
    browser.lacks("#cancel, [aria-busy=true]").await;
    browser.sees(&format!("{button}[aria-disabled=false]"), "").await;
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
        browser.had_no_errors().await;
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
        let (x, y) = (browser.edge(".approve", "x").await, browser.edge(".approve", "y").await);
        let (x, y) = (x + 10.0, y + 10.0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": count});
            browser.devtools("Input.dispatchMouseEvent", event).await;
        }
    };
    let enter = async |repeat: bool| {
        browser.evaluate("document.querySelector('.approve').focus()").await;
        let event = json!({"type": "keyDown", "key": "Enter", "text": "\r", "autoRepeat": repeat});
        browser.devtools("Input.dispatchKeyEvent", event).await;
    };

    click(1).await;
    browser.sees(".question pre", "2").await;
    assert_eq!(answers(&served, &browser, ".approve").await, 1);
    click(2).await;
    enter(true).await;
    assert_eq!(answers(&served, &browser, ".approve").await, 1);

    enter(false).await;
    browser.sees(".reply", "Done.").await;
    assert_eq!(effects.done(), ["publish", "publish"]);
}
