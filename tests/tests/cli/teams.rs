//! Handoffs and parallel Tasks, from the configuration.

use adk_tests::server::Latch;

use crate::{terminal::Terminal, *};

fn transfer(to: &str) -> Reply {
    Reply::call("transfer_to_agent", json!({ "agent_name": to }))
}

fn instructions(server: &Server) -> Vec<String> {
    let first = |request: &adk_tests::server::Request| request.messages()[0]["content"].clone();
    server.requests().iter().map(|request| first(request).as_str().unwrap().into()).collect()
}

#[test]
fn agents_in_a_circle_keep_or_return_the_conversation_as_configured() {
    let config = format!(
        "[agent]\ninstruction = 'triage'\nhandoff = ['billing']\ntools = []\n\
         [agents.billing]\ninstruction = 'billing'\ntools = ['mail_send']\nhandoff = ['legal']\n\
         output_key = 'last'\n\
         [agents.legal]\ninstruction_template = 'legal, after {{last}}'\nhandoff = ['billing', 'assistant']\n\
         stays_in_charge = false\n{}",
        Home::mail(0)
    );
    let replies =
        [transfer("billing"), Reply::text("One."), transfer("legal"), Reply::text("Two.")];
    let (server, home) =
        setup(replies.into_iter().chain([send("ada"), Reply::text("Three.")]), &config);

    for expected in ["One.", "Two.", "Three."] {
        assert_has(&home.adk(&["run", "--session", "s", "Go"]).exits(0).stdout, expected);
    }

    let asked = ["triage", "billing", "billing", "legal, after One.", "billing", "billing"];
    assert_eq!(
        (instructions(&server), home.outbox()),
        (asked.map(Into::into).into(), vec!["ada".into()])
    );
    let events = home.events("s");
    let handoff = events.iter().rfind(|event| event["type"] == "handoff").unwrap();
    assert_eq!(
        [&handoff["agent"], &handoff["to"], &handoff["stays"]],
        [&json!("billing"), &json!("legal"), &json!(false)]
    );
}

#[test]
fn a_chat_says_who_has_taken_over_and_names_them_in_its_prompt() {
    let config = "[agent]\nhandoff = ['billing']\n[agents.billing]";
    let replies =
        [transfer("billing"), Reply::text("One."), transfer("assistant"), Reply::text("Two.")];
    let (_server, home) = setup(replies, config);
    let mut first = Terminal::open(&home, &[]);
    first.enter("Refund").on("One.", "").leave();
    assert_has(&first.seen(), "> Refund\nbilling takes over the conversation.\n\nOne.");

    let mut later = Terminal::open(&home, &[]);
    later.enter("/tools").enter("Back").on("Two.", "").enter("/cost").on("Requests", "").leave();

    for part in ["billing has the conversation now", "\nbilling> Back\n", "\n> /cost"] {
        assert_has(&later.seen(), part);
    }
}

#[test]
fn parallel_tasks_are_all_asked_before_any_has_answered() {
    let latch = Latch::default();
    let done = || Reply::call("task_complete", json!({"status": "completed", "summary": "s"}));
    let asks = Reply::calls(["a", "b", "c"].map(|it| ("scout", json!({ "request": it }))));
    let replies = [asks, done().after(&latch), done().after(&latch), done().after(&latch)];
    let (server, home) = setup(replies, "[tasks.scout]\nparallel = true");
    server.push(Reply::text("All done."));

    let adk = home.start(&["run", "Go"]);
    server.wait_until(|server| server.requests().len() == 4);
    latch.open();

    assert_has(&Finished::of(adk).exits(0).stdout, "All done.");
}

#[test]
fn a_mistake_in_a_team_is_named() {
    let cases = [
        ("[agent]\nhandoff = ['biling']\n[agents.billing]", "did you mean \"billing\"?"),
        ("[agent]\nhandoff = ['a']\n[agents.a]\nhandoff = ['a']", "hands off to itself"),
        (
            "[agent]\nhandoff = ['a']\n[agents.a]\ntools = ['nope']",
            "agents.a.tools names the unknown",
        ),
        ("[agents.a]\n[tasks.a]", "more than one of"),
        ("[agents.assistant]", "the main agent's name"),
        ("[tasks.a]\ntools = ['b']\n[tasks.b]\ntools = ['a']", "a > b > a"),
        ("[tasks.a]\ninstruction_template = '{'", "in [tasks.a]: the instruction's template"),
        ("[agent]\nmax_parallel = 0", "1 to 10000"),
    ];
    for (config, says) in cases {
        assert_one_error(setup([], config).1.adk(&["run", "Go"]), 2, &[says]);
    }
}
