//! Every way in which a person ends a wait.

use std::time::Duration;

use adk_core::{FnTool, ModelResponse, ScriptedModel, ToolContext, ToolError};
use adk_runner::policy::ask_user;
use serde_json::{Value, json};

use super::{
    browser::{Browser, ENTER},
    last_sent, noting, open, told, turn,
};
use crate::fixture::{Calls, Effects, Served, go};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    account: u64,
    payee: String,
    #[schemars(range(max = 500))]
    amount: u32,
    note: Option<String>,
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_call_is_edited_in_a_form_and_denied_with_a_reason() {
    let refund = FnTool::new("refund", "Pays.", |it: Refund, _| async move {
        Ok(format!("{} {} {} {:?}", it.account, it.payee.escape_default(), it.amount, it.note))
    });
    let asked =
        json!({"account": 9_007_199_254_740_993_u64, "payee": "a\u{202e}b\r\nc", "amount": 250});
    let model = ScriptedModel::new().call("refund", asked).call("publish", json!({})).say("Fine.");
    let served =
        Served::agent(Effects::default().agent(model.clone()).tool(refund.needs_approval())).await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;
    browser.sees(".question pre", "9007199254740993").await;
    browser.sees(".question pre", r"a\u{202e}b").await;

    browser.click(".question .edit").await;
    for (wrong, why) in [("lots", "amount needs a number."), ("900", "500")] {
        browser.replace("[name=amount]", wrong).await;
        browser.click(".submit").await;
        browser.sees(".question .problem", why).await;
    }
    assert!(!browser.texts(".problem").await.concat().contains("call \""));
    browser.replace("[name=amount]", "120").await;
    browser.write("[name=note]", "half").await;
    browser.click(".submit").await;
    browser.sees(".question", "Run publish?").await;
    browser.sees(".call .badge", "edited").await;
    let ran = r#"9007199254740993 a\u{202e}b\r\nc 120 Some("half")"#;
    assert_eq!(served.client.list("receipts").await[0]["result"]["content"]["result"], ran);

    browser.click(".question .reason").await;
    browser.write(".question textarea", "Not before Monday.").await;
    browser.click(".submit").await;
    browser.sees(".reply", "Fine.").await;
    assert!(told(&model).contains("Not before Monday."));
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn questions_a_sleep_and_a_job_are_each_ended_in_their_own_way() {
    let book = FnTool::new("book", "Books.", |(), context: ToolContext| async move {
        let fields = json!({"seats": {"type": "integer"}, "window": {"type": "boolean"}});
        let schema =
            json!({"type": "object", "properties": fields, "required": ["seats", "window"]});
        let wish = context.ask("wish", "How will you travel?", schema).await?;
        context.confirm("sure", "It is not refundable. Go on?").await?;
        context.sleep("nap", Duration::from_secs(3600)).await?;
        let ticket = context.wait_for_job("job", "the printer", async |_| Ok(())).await?;
        Ok::<_, ToolError>(json!([wish, ticket]))
    });
    let model = ScriptedModel::new()
        .call("ask_user", json!({"question": "Where to?", "options": ["Oslo", "Bergen"]}))
        .call("ask_user", json!({"question": "In whose name?"}))
        .call("book", json!({}))
        .say("Booked.");
    let served =
        Served::agent(Effects::default().agent(model.clone()).tool(ask_user()).tool(book)).await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;

    browser.click(".option + .option").await;
    browser.sees(".question", "In whose name?").await;
    assert!(told(&model).contains("Bergen"));
    browser.sees(".submit[aria-disabled=false]", "Answer").await;
    browser.write(".question textarea", &format!("Ada{ENTER}")).await;
    browser.write("[name=seats]", "2").await;
    assert!(told(&model).contains("Ada"));
    browser.click("[name=window] [value=true]").await;
    browser.click(".submit").await;
    browser.sees(".question", "not refundable").await;
    browser.click(".approve").await;
    browser.sees(".question", "Asleep until").await;
    browser.click(".approve").await;
    browser.sees(".question", "The printer").await;
    browser.click(".question .edit").await;
    browser.write(".question textarea", "[7]").await;
    browser.click(".submit").await;

    browser.sees(".reply", "Booked.").await;
    assert!(told(&model).contains(r#"[{"seats":2,"window":true},[7]]"#), "{}", told(&model));
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_preview_lists_a_scripts_calls_and_one_approval_covers_them() {
    let script = FnTool::new("script", "Publishes three.", |(), context: ToolContext| async move {
        for name in ["ada", "bob", "cy"] {
            context.call_tool(name, "publish", json!({"to": name})).await?;
        }
        Ok::<_, ToolError>("over")
    });
    let (effects, model) = (Effects::default(), noting().call("script", json!({})));
    let served =
        Served::agent(effects.agent(model).tool(script.read_only().calls(["publish"]))).await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;

    browser.click(".rehearse").await;
    browser.sees(".question", "these 3 calls").await;
    assert_eq!(browser.texts(".listed pre").await, ["ada", "bob", "cy"]);
    assert_eq!((effects.done().len(), browser.texts(".question").await.len()), (0, 1));
    browser.click(".approve").await;

    browser.sees(".reply", "Noted.").await;
    assert_eq!(effects.done(), ["publish"; 3]);
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn calls_are_approved_together_and_a_standing_approval_is_given_and_withdrawn() {
    let together = ModelResponse::calls([1, 2].map(|n| ("publish", json!({"n": n}))));
    let publish = |model: ScriptedModel, n| model.call("publish", json!({"n": n}));
    let model = publish(publish(publish(noting().then(together), 3), 4).say("Four."), 5);
    let effects = Effects::default();
    let served = Served::agent(effects.agent(model)).await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;

    browser.click(".approve-all").await;
    browser.sees(".question pre", "3").await;
    browser.click(".allow").await;
    browser.click(".allow-session").await;
    browser.sees(".ending", "completed").await;
    assert_eq!(effects.done().len(), 4);
    browser.click("#details").await;
    browser.click(".withdraw").await;
    browser.lacks(".withdraw").await;
    browser.click("dialog .close").await;
    browser.say("One more.").await;

    browser.sees(".question pre", "5").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_new_message_warns_of_a_waiting_call_and_can_keep_it() {
    for (choice, done) in [(".keep", 1), (".drop", 0)] {
        let (effects, model) =
            (Effects::default(), noting().call("publish", json!({})).say("Soon."));
        let served = Served::agent(effects.agent(model.clone())).await;
        served.client.post("turns", go()).await;
        let browser = open(&served).await;
        browser.sees(".question", "Run publish?").await;

        browser.say("Any news?").await;
        browser.sees("dialog[open]", "publish is still waiting").await;
        assert_eq!(model.requests().len(), 1);
        browser.click(choice).await;
        browser.sees(".reply", "Soon.").await;
        assert!(last_sent(&model).text().contains("Any news?"));

        if choice == ".keep" {
            browser.click(".approve").await;
            browser.sees("[data-turn='3'] .call.completed", "publish").await;
            browser.sees("[data-turn='1'] .ending", "It goes on in turn 3.").await;
        } else {
            browser.sees("[data-turn='1'] .ending", "dropped").await;
        }
        browser.lacks(".question").await;
        assert_eq!(effects.done().len(), done);
        browser.had_no_errors().await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn one_list_has_all_that_waits_in_any_session_and_decides_it() {
    let model = noting()
        .call("charge", json!({"sum": 5}))
        .say("Perhaps.")
        .say("Moved on.")
        .call("publish", json!({}))
        .say("It waits.")
        .call("ask_user", json!({"question": "Which?", "options": ["This"]}));
    let effects = Effects::default();
    let served = Served::agent(effects.agent(model).tool(ask_user()).keep_waiting(true)).await;
    for id in ["old-doubt", "old-doubt", "kept", "kept", "asks", "done"] {
        turn(&served, id, id).await;
    }
    let browser = Browser::open(served.client.address(), "").await;
    browser.sees("title", "(3)").await;
    browser.click("#inbox").await;
    browser.finds("document.querySelectorAll('.card .question').length", 3).await;
    assert_eq!(browser.texts(".card > h2").await, ["asks", "kept", "old-doubt"]);

    for button in [".option", ".approve", ".not-happened"] {
        browser.click(button).await;
        browser.lacks(button).await;
    }

    browser.sees(".blank", "Nothing waits for you").await;
    let path = "/apps/assistant/users/u/sessions/old-doubt/receipts";
    assert_eq!(served.client.ok("GET", path, Value::Null).await[0]["settled"]["happened"], false);
    assert_eq!(effects.done(), ["charge", "publish"]);
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn an_edit_is_a_diff_that_hides_nothing_and_is_read_from_its_start() {
    let edits = json!([
        {"oldText": "a\n<b>1</b>\nz", "newText": "a\n2\u{202e}\n3\nz", "all": true},
        {"oldText": "", "newText": "tall\n".repeat(60)},
        7
    ]);
    let model = ScriptedModel::new()
        .call("publish", json!({"path": "a.py", "edits": edits}))
        .say("Line\n\n".repeat(60) + "Changed.");
    let served = Served::agent(Effects::default().agent(model)).await;
    served.client.post("turns", go()).await;
    let browser = open(&served).await;

    browser.sees(".question .diff", "edits[0].oldText → newText").await;
    let lines = browser.texts(".diff pre > *").await;
    assert_eq!(lines[..6], ["  a", "- <b>1</b>", r"+ 2\u{202e}", "+ 3", "  z", "+ tall"]);
    assert_eq!(
        browser.texts(".question .field").await,
        ["patha.py", "edits[0].alltrue", "edits[2]7"]
    );
    browser.sees(".down", "").await;
    let (top, title) =
        (browser.edge("#scroll", "top").await, browser.edge(".question", "top").await);
    assert!(top < title && title < top + 200.0, "{top} {title}");

    browser.click(".approve").await;
    browser.sees(".reply", "Changed.").await;
    browser.lacks(".down").await;
    assert_eq!(browser.texts(".call .gist").await, ["a.py"]);
    browser.had_no_errors().await;
}
