//! The scripted server's own judgement, on which every other test leans.

use adk_core::{Message, Model, ModelError, ModelRequest, Part, Role, ToolCall, ToolResult};
use adk_tests::{
    routes::Kind,
    server::{Latch, Reply, Server},
};
use serde_json::json;

use crate::{hello, route};

#[tokio::test]
async fn a_history_with_an_unpaired_or_repeated_call_is_rejected() {
    let call = |id| ToolCall::new(id, id, "{}");
    let calls =
        |ids: &[_]| Message::new(Role::Assistant, ids.iter().map(|id| Part::Call(call(*id))));
    let result = |id: &_| Part::Result(ToolResult::new(&call(*id), json!(1)));
    let results = |ids: &[_]| Message::new(Role::Tool, ids.iter().map(result));
    let histories = [
        vec![calls(&["a"]), results(&["a"]), calls(&["a"]), results(&["a"])],
        vec![calls(&["a"])],
        vec![results(&["a"])],
        vec![calls(&["a"]), Message::user("Hi"), results(&["a"])],
        vec![calls(&["a", "b"]), results(&["b", "a"])],
    ];
    for kind in Kind::ALL {
        // Gemini has no ids to repeat.
        for history in histories.iter().skip(usize::from(kind == Kind::Gemini)) {
            let server = Server::answering(|_| Reply::text("Hi"));
            let result = route(kind, &server).respond(ModelRequest::new(history.clone())).await;
            assert!(matches!(result, Err(ModelError::Status { status: 400, .. })), "{history:?}");
            assert_eq!(server.take_rejections().len(), 1);
        }
    }
}

#[tokio::test]
async fn a_latch_holds_one_reply_while_others_go() {
    let latch = Latch::default();
    let server = Server::start([Reply::text("Late").after(&latch), Reply::text("Soon")]);
    let route = route(Kind::Local, &server);
    let held = route.clone();
    let held = tokio::spawn(async move { held.respond(hello()).await });
    server.until(|server| server.requests().len() == 1).await;
    assert_eq!(route.respond(hello()).await.unwrap().message.text(), "Soon");
    assert!(!held.is_finished());
    latch.open();
    assert_eq!(held.await.unwrap().unwrap().message.text(), "Late");
}
