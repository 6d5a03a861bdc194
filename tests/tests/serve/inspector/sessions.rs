//! Finding sessions, moving between them, and whose they are.

use adk_core::MemoryStore;
use adk_server::Tokens;
use serde_json::{Value, json};

use super::{
    address,
    browser::{Browser, ENTER},
    noting, open, turn,
};
use crate::fixture::{Calls, Effects, SESSION, Served, server};

const DRAFT: &str = "document.querySelector('#text')?.value";

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_search_finds_a_half_typed_title_and_goes_to_what_was_said() {
    let served = Served::agent(Effects::default().agent(noting())).await;
    turn(&served, "s", "Quarterly invoices").await;
    for number in 0..40 {
        turn(&served, "trip", if number == 1 { "I bought two bicycles." } else { "Hello." }).await;
    }
    let browser = Browser::open(served.client.address(), "").await;

    browser.write("#search", "quarterly inv").await;
    browser.lacks(".session[href*=trip]").await;
    browser.click(".session").await;
    browser.sees("#title", "Quarterly invoices").await;
    browser.replace("#search", "bicycle").await;
    browser.sees(".session mark", "bicycle").await;
    browser.click(".session").await;

    browser.sees(".said", "I bought two bicycles.").await;
    let top = browser.edge("[data-turn='2'] .said", "top").await;
    assert!((56.0..700.0).contains(&top), "the message is at {top}");
    browser.replace("#search", "zebra").await;
    browser.sees("#sessions", "Nothing was found.").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_draft_stays_with_its_session_through_a_reload() {
    let served = Served::agent(Effects::default().agent(noting())).await;
    turn(&served, "s", "First").await;
    turn(&served, "other", "Second").await;
    let browser = open(&served).await;
    browser.write("#text", "For the first only").await;

    browser.click(".session[href*=other]").await;
    browser.sees("#title", "Second").await;
    browser.finds(DRAFT, "").await;
    browser.reload().await;
    browser.click(".session[href$='=s']").await;

    browser.finds(DRAFT, "For the first only").await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_missing_session_says_so_and_so_does_one_that_is_deleted() {
    let served = Served::agent(Effects::default().agent(noting())).await;
    let browser = open(&served).await;
    browser.sees(".missing", "There is no session s").await;
    assert_eq!(browser.texts("#text, .welcome").await, [] as [&str; 0]);

    turn(&served, "s", "Here now").await;
    browser.sees("#title", "Here now").await;
    served.client.ok("DELETE", SESSION, Value::Null).await;
    browser.sees(".missing", "There is no session s").await;

    turn(&served, "other", "Short-lived").await;
    browser.click(".session[href*=other]").await;
    for button in ["#details", "#delete", "dialog.choice .danger"] {
        browser.click(button).await;
    }
    browser.sees(".welcome", "assistant").await;
    browser.sees("#sessions", "No sessions yet.").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_new_session_under_an_old_id_shows_nothing_of_the_old_one() {
    let served = Served::agent(Effects::default().agent(noting())).await;
    turn(&served, "s", "Old").await;
    let browser = open(&served).await;
    browser.sees(".said", "Old").await;
    browser.click("#new").await;
    browser.sees(".welcome", "assistant").await;

    served.client.ok("DELETE", SESSION, Value::Null).await;
    turn(&served, "s", "New").await;
    turn(&served, "s", "Newer").await;
    browser.click(".session").await;

    browser.sees(".said", "Newer").await;
    assert_eq!(browser.texts(".said").await, ["New", "Newer"]);
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn nothing_of_one_user_stays_on_screen_for_the_next() {
    let tokens = Tokens::new().user("token-of-the-user-u", "u").unwrap();
    let tokens = tokens.user("token-of-the-user-v", "v").unwrap();
    let agent = Effects::default().agent(noting()).store(MemoryStore::new());
    let served = Served::start(server(agent).tokens(tokens)).await;
    let client = served.client.with("authorization", "Bearer token-of-the-user-u");
    client.post("turns", json!({"text": "A secret plan"})).await;
    let browser = open(&served).await;
    let shows_secret = async || {
        let all = "document.documentElement.textContent + JSON.stringify(sessionStorage)";
        browser.evaluate(&format!("return /secret/.test({all})")).await == true
    };
    browser.write("#token", &format!("token-of-the-user-u{ENTER}")).await;
    browser.sees(".said", "A secret plan").await;
    browser.write("#text", "A secret draft").await;

    browser.evaluate("sessionStorage.setItem('token', 'one-that-was-revoked')").await;
    browser.sees(".sign-in .problem", "does not know that token").await;
    assert!(!browser.texts("html").await[0].contains("secret"));
    browser.write("#token", &format!("token-of-the-user-v{ENTER}")).await;
    browser.sees("#caller", "Signed in as v").await;
    browser.sees(".welcome", "assistant").await;
    assert!(!shows_secret().await);

    browser.visit(&address("s")).await;
    browser.sees(".missing", "another user's session").await;
    assert!(!shows_secret().await);
    browser.click("#sign-out").await;
    browser.sees(".sign-in", "needs a token").await;
    browser.had_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium; `cargo xtask ci` installs it"]
async fn a_fork_goes_on_from_a_turn_or_edits_its_message_and_shows_what_was_not_undone() {
    let model = noting().say("One.").call("send", json!({"to": "ada"}));
    let served = Served::agent(Effects::default().agent(model)).await;
    turn(&served, "s", "First").await;
    turn(&served, "s", "Second").await;
    let browser = open(&served).await;

    for (button, draft) in [("[data-turn='1'] .fork", ""), ("[data-turn='2'] .edit", "Second")] {
        browser.click(button).await;
        browser.sees(".note", "from s after turn 1").await;
        browser.sees(".call .badge", "not undone").await;
        assert_eq!(browser.texts(".said").await, ["First"]);
        browser.finds(DRAFT, draft).await;
        browser.click(".note a").await;
        browser.sees(".said", "Second").await;
    }
    browser.had_no_errors().await;
}
