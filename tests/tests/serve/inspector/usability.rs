//! A phone, a keyboard, and eyes that need contrast.

use adk_core::ScriptedModel;
use serde_json::json;

use super::{
    browser::{DOWN, ENTER, ESCAPE, TAB},
    noting, open, turn,
};
use crate::fixture::{Calls, Effects, Served, go};

/// Lists the texts whose contrast is under 4.5:1, and counts all. A canvas blends the backgrounds.
const FAINT: &str = "
    const canvas = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
    const luminance = (colours) => {
        for (const colour of colours) {
            canvas.fillStyle = colour;
            canvas.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
            .map((it) => it / 255)
            .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (it) => (it ? [...behind(it.parentElement), getComputedStyle(it).backgroundColor] : []);
    const hasText = (it) => [...it.childNodes].some((node) => node.data?.trim());
    const texts = [...document.body.querySelectorAll('*')].filter(hasText);
    const isFaint = (it) => {
        const ratio = luminance(behind(it)) / luminance([...behind(it), getComputedStyle(it).color]);
        return Math.max(ratio, 1 / ratio) < 4.5;
    };
    return [texts.filter(isFaint).map((it) => it.textContent), texts.length];";

fn has_focus(selector: &str) -> String {
    format!("document.activeElement.matches({selector:?})")
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn on_a_phone_the_list_has_a_way_back_and_deny_stays_beside_approve() {
    let long = "https://example.com/".repeat(20);
    let table = format!("{0}|\n{1}|\n{0}|", "| a-wide-cell ".repeat(12), "|---".repeat(12));
    let model = ScriptedModel::new().say(table).call("publish", json!({"address": long}));
    let served = Served::agent(Effects::default().agent(model)).await;
    turn(&served, "s", &long).await;
    turn(&served, "s", "Publish it.").await;
    let browser = open(&served).await;
    browser.sees(".question", "Run publish?").await;

    for width in [320, 360, 390, 430] {
        browser.emulate(width, 700, "light").await;
        let tops = "[...document.querySelectorAll('.deny, .approve')].map(it => it.offsetTop)";
        let tops = browser.evaluate(&format!("return {tops}")).await;
        assert!(tops[0].is_number() && tops[0] == tops[1], "{tops}");
        assert!(browser.edge(".approve", "right").await < f64::from(width));
        let overflows = "[document.documentElement, document.querySelector('#scroll')]
            .some(it => it.scrollWidth > it.clientWidth)";
        browser.finds(overflows, false).await;
    }
    for way_back in ["aside .close", ".session"] {
        browser.click("#menu").await;
        browser.finds(&has_focus("aside .close"), true).await;
        browser.click(way_back).await;
        browser.finds("document.querySelector('aside').checkVisibility()", false).await;
    }
    browser.click(".approve").await;
    browser.lacks(".question").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn the_focus_survives_approve_cancel_and_a_change_of_the_list() {
    let model = noting().say("Other.").call("publish", json!({})).hang();
    let served = Served::agent(Effects::default().agent(model)).await;
    turn(&served, "other", "Other").await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;

    browser.write(".approve", ENTER).await;
    browser.sees(".call.completed", "publish").await;
    browser.finds(&has_focus(".call > .head"), true).await;
    browser.write("#cancel", ENTER).await;
    browser.sees(".ending", "cancelled").await;
    browser.finds(&has_focus("#text"), true).await;

    browser.write("#search", &DOWN.repeat(2)).await;
    browser.finds(&has_focus(".session[href*=other]"), true).await;
    turn(&served, "other", "Move up").await;
    browser.sees(".session:first-child", "Other").await;
    browser.finds(&has_focus(".session[href*=other]"), true).await;
    browser.press(TAB).await;
    browser.finds(&has_focus(".session[href$='=s']"), true).await;
    browser.press(ESCAPE).await;
    browser.finds(&has_focus("#text"), true).await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn every_text_has_enough_contrast_in_light_and_dark() {
    let model = ScriptedModel::new()
        .call("send", json!({"code": "if 1: print('a')  # b"}))
        .call("unknown", json!({}))
        .say("> A [link](https://example.com) and `code`.")
        .call("charge", json!({"sum": 5}))
        .call("publish", json!({"to": "ada", "old": "a", "new": "b"}));
    let served = Served::agent(Effects::default().agent(model)).await;
    turn(&served, "s", "One").await;
    turn(&served, "s", "Two").await;
    let browser = open(&served).await;
    browser.sees("#attention", "2 to decide").await;
    browser.write("#search", "two").await;
    browser.sees("mark", "Two").await;

    for scheme in ["light", "dark"] {
        browser.emulate(1280, 760, scheme).await;
        let found = browser.evaluate(FAINT).await;
        assert_eq!(found[0], json!([]), "{scheme}");
        assert!(found[1].as_u64().unwrap() > 50);
    }
}
