//! An MCP server's question is a pause of its call.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::sync::Arc;

use adk_core::{MemoryStore, ModelResponse, Outcome, ScriptedModel, Status, ToolContext};
use adk_mcp::{McpToolset, McpToolsetBuilder};
use adk_runner::{Agent, Resume, Session};
use adk_tests::home::{Home, program};
use serde_json::{Value, json};

struct Booking {
    home: Home,
    store: MemoryStore,
    model: ScriptedModel,
}

impl Booking {
    /// The model calls the server's tool with these arguments, and calls it again if that fails.
    fn new(arguments: Value, script: Value) -> Self {
        let model = ScriptedModel::from_fn(move |request| {
            let results: Vec<_> = request.messages.iter().flat_map(|it| it.results()).collect();
            Ok(match results[..] {
                [] => ModelResponse::calls([("s_book", arguments.clone())]),
                [first] if first.is_error => ModelResponse::calls([("s_book", arguments.clone())]),
                _ => ModelResponse::text("Done."),
            })
        });
        let this = Self { home: Home::default(), store: MemoryStore::new(), model };
        this.set(script);
        this
    }

    fn holding() -> Self {
        Self::new(json!({"do": "hold"}), json!({"question": "For whom?"}))
    }

    fn set(&self, mut script: Value) {
        script["pages"] = json!([[{"name": "book"}]]);
        self.home.write("script.json", script.to_string());
    }

    fn server(&self) -> McpToolsetBuilder {
        McpToolset::stdio("s", [program("scripted-mcp-server"), self.home.path("")])
    }

    fn agent(&self, server: Arc<McpToolset>) -> Agent {
        Agent::builder(self.model.clone())
            .store(self.store.clone())
            .toolset(server)
            .build()
            .unwrap()
    }

    /// Each of these has a server of its own, as another process would.
    fn process(&self) -> Session {
        self.agent(self.server().build().unwrap().into()).session("s")
    }

    /// Returns how often the call was sent, and how often it booked.
    fn counts(&self) -> (usize, usize) {
        let log = std::fs::read_to_string(self.home.path("log")).unwrap();
        (log.matches("tools/call").count(), log.matches("booked").count())
    }

    fn result(&self) -> String {
        let request = self.model.requests().pop().unwrap();
        request.messages.iter().flat_map(|it| it.results()).next().unwrap().text().into()
    }
}

const BOOKED: &str = r#"booked {"name":"Ann","seats":2}"#;

#[track_caller]
fn question(outcome: &Outcome) -> &str {
    assert_eq!(outcome.status, Status::Waiting, "{outcome:?}");
    &outcome.waiting[0].reason
}

fn answer(outcome: &Outcome) -> Resume {
    Resume::new().answer(&outcome.waiting[0].call.id, json!({"name": "Ann"}))
}

fn decline(outcome: &Outcome) -> Resume {
    Resume::new().deny(&outcome.waiting[0].call.id)
}

#[tokio::test]
async fn several_questions_are_answered_one_process_after_another() {
    let booking = Booking::new(json!({"do": "hold", "questions": ["Who?", "Who?"]}), json!({}));
    let mut outcome = booking.process().run("Book.").await.unwrap();
    for _ in 0..2 {
        outcome = booking.process().resume(answer(&outcome)).await.unwrap();
    }
    assert_eq!((booking.counts(), &*booking.result()), ((3, 1), BOOKED));
}

#[tokio::test]
async fn in_the_same_process_the_answers_reach_the_call_that_asked() {
    let booking = Booking::new(json!({"do": "hold", "questions": ["Who?", "Who?"]}), json!({}));
    let session = booking.process();
    let mut outcome = session.run("Book.").await.unwrap();
    for _ in 0..2 {
        assert!(question(&outcome).starts_with("The MCP server `s` asks: Who?"));
        outcome = session.resume(answer(&outcome)).await.unwrap();
    }
    assert_eq!((outcome.status, booking.counts()), (Status::Completed, (1, 1)));
    assert_eq!(booking.result(), BOOKED);
}

#[tokio::test]
async fn in_another_process_the_call_is_sent_again_as_the_question_warned() {
    let booking = Booking::holding();
    let waiting = booking.process().run("Book.").await.unwrap();
    assert!(question(&waiting).contains("the call is sent again"));
    let unanswered = booking.process().resume(Resume::new()).await.unwrap();
    assert_eq!((unanswered.status, booking.counts()), (Status::Waiting, (1, 0)));

    booking.process().resume(answer(&waiting)).await.unwrap();
    assert_eq!((booking.counts(), &*booking.result()), ((2, 1), BOOKED));
}

#[tokio::test]
async fn an_answer_is_never_given_to_another_question() {
    let booking = Booking::holding();
    let waiting = booking.process().run("Book.").await.unwrap();
    booking.set(json!({"question": "It costs more now. For whom?"}));
    let again = booking.process().resume(answer(&waiting)).await.unwrap();
    assert!(question(&again).contains("It costs more now."));
    assert_eq!(booking.counts(), (2, 0));
}

#[tokio::test]
async fn a_refusal_is_passed_on_or_else_sends_nothing_not_even_for_the_models_retry() {
    let booking = Booking::holding();
    let session = booking.process();
    let waiting = session.run("Book.").await.unwrap();
    session.resume(decline(&waiting)).await.unwrap();
    assert_eq!((booking.counts(), &*booking.result()), ((1, 0), r#"{"action":"decline"}"#));

    let booking = Booking::holding();
    let waiting = booking.process().run("Book.").await.unwrap();
    let retried = booking.process().resume(decline(&waiting)).await.unwrap();
    assert!(booking.result().contains("given up part way"));
    assert!(retried.waiting[0].repeats.is_some(), "{retried:?}");
    assert_eq!(booking.counts(), (1, 0));
}

#[tokio::test]
async fn a_call_that_went_on_without_the_answer_is_sent_again_only_if_it_failed() {
    for (is_error, calls, told) in [(false, 2, "went on without it"), (true, 3, BOOKED)] {
        let booking = Booking::holding();
        let server = Arc::new(booking.server().build().unwrap());
        let session = booking.agent(server.clone()).session("s");
        let waiting = session.run("Book.").await.unwrap();
        let give_up = json!({"do": "give_up", "result": {"content": "late", "isError": is_error}});
        server.list().await.unwrap()[0].call(give_up, ToolContext::detached()).await.unwrap();

        session.resume(answer(&waiting)).await.unwrap();
        assert_eq!(booking.counts(), (calls, usize::from(is_error)));
        assert!(booking.result().contains(told), "{}", booking.result());
    }
}

#[tokio::test]
async fn a_server_that_hands_back_its_state_goes_on_from_there_in_any_process() {
    let booking = Booking::new(json!({"do": "require"}), json!({"sessionless": true}));
    let waiting = booking.process().run("Book.").await.unwrap();
    assert_eq!(question(&waiting), "The MCP server `s` asks: For whom?");
    booking.process().resume(answer(&waiting)).await.unwrap();
    assert_eq!((booking.counts(), &*booking.result()), ((2, 1), BOOKED));
}

#[tokio::test]
async fn a_page_to_visit_is_shown_and_then_approved() {
    let page = json!({"mode": "url", "message": "Pay.", "url": "https://pay.example/1"});
    let booking = Booking::new(json!({"do": "hold", "questions": [page]}), json!({}));
    let session = booking.process();
    let waiting = session.run("Book.").await.unwrap();
    assert!(question(&waiting).contains("visited https://pay.example/1"));
    session.resume(Resume::new().approve_all()).await.unwrap();
    assert_eq!(booking.counts(), (1, 1));
}

#[tokio::test]
async fn a_new_message_in_place_of_an_answer_does_not_let_the_call_run_again_unasked() {
    let booking = Booking::holding();
    booking.process().run("Book.").await.unwrap();
    let outcome = booking.process().run("Never mind.").await.unwrap();
    assert_eq!(booking.counts(), (1, 0), "{outcome:?}");
}

#[tokio::test]
async fn a_question_that_may_belong_to_another_sessions_call_is_put_to_nobody() {
    let booking = Booking::holding();
    let server = Arc::new(booking.server().build().unwrap());
    let tool = server.list().await.unwrap().remove(0);
    let other = tool.call(json!({"do": "ignore"}), ToolContext::detached());
    let run = async {
        while booking.counts().0 == 0 {
            tokio::task::yield_now().await;
        }
        booking.agent(server.clone()).session("s").run("Book.").await.unwrap()
    };
    tokio::select! {
        result = other => panic!("{result:?}"),
        outcome = run => assert_eq!((outcome.status, booking.counts()), (Status::Completed, (2, 0))),
    }
}

#[tokio::test]
#[ignore = "needs Node and the official everything server"]
async fn the_official_servers_form_is_answered_in_this_process_and_in_another() {
    for is_same_process in [true, false] {
        let call = ModelResponse::calls([("all_trigger-elicitation-request", json!({}))]);
        let booking =
            Booking { model: ScriptedModel::new().then(call).say("."), ..Booking::holding() };
        let process = || {
            let server = McpToolset::stdio("all", std::env::var_os("ADK_TEST_MCP_EVERYTHING"));
            booking.agent(server.build().unwrap().into()).session("s")
        };
        let first = process();
        let waiting = first.run("Ask.").await.unwrap();
        let second = if is_same_process { first } else { process() };
        second.resume(answer(&waiting)).await.unwrap();
        assert!(booking.result().contains("Name: Ann"), "{}", booking.result());
    }
}
