use std::time::Duration;

use adk_core::{Effect, ScriptedModel, Status, tool::ToolErrorKind};
use adk_runner::{Agent, Resume};

use crate::*;

const SHOP: &str = "
paths:
  /orders:
    get: {operationId: list}
    post: {operationId: create}
    put: {operationId: replace}
    delete: {operationId: clear}
  /search: {post: {operationId: search}}
  /pay:
    post:
      operationId: pay
      parameters: [{name: idempotency-key, in: header, required: true}]
";

async fn declared(api: OpenApiToolsetBuilder) -> Vec<(Effect, bool)> {
    let tools = api.load().await.unwrap().list();
    tools.iter().map(|tool| (tool.spec().effect, tool.spec().needs_approval)).collect()
}

#[tokio::test]
async fn the_method_the_key_and_the_settings_decide_what_the_gate_is_told() {
    use Effect::{Idempotent as I, Mutating as M, ReadOnly as R};
    let shop = || api(SHOP).1;
    assert_eq!(declared(shop()).await, [R, M, M, M, M, I].map(|effect| (effect, false)));
    let listed = shop().read_only(["search"]).idempotent(["replace"]).effects_need_approval();
    assert_eq!(declared(listed).await, [R, M, I, M, R, I].map(|effect| (effect, effect != R)));
    let keyed = shop().idempotency_header("X-Once").only(["list", "create", "clear"]);
    let keyed = keyed.except(["clear"]).needs_approval(["list"]);
    assert_eq!(declared(keyed).await, [(R, true), (I, false)]);
}

#[tokio::test]
async fn a_misspelt_guard_is_an_error() {
    let said = refusal(api(SHOP).1.needs_approval(["craete"])).await;
    assert_has(&said, "`approve` names \"craete\", which is no operation of its file");
    assert_has(&said, "the nearest are [create");
}

#[tokio::test]
async fn a_write_is_uncertain_unless_the_answer_shows_that_nothing_happened() {
    use ToolErrorKind::{Failed, Uncertain};
    let status = |code| Reply::json(code, json!({"detail": "why"}));
    for (reply, kind, says) in [
        (status(400), Failed, "HTTP 400 Bad Request: {\"detail\":\"why\"}"),
        (status(401), Failed, "401"),
        (status(429).header("retry-after", 7), Failed, "Retry-After: 7"),
        (status(308).header("location", "/new"), Failed, "to /new"),
        (status(307).header("location", "/orders"), Uncertain, "not followed"),
        (status(408), Uncertain, "408"),
        (status(500), Uncertain, "500"),
        (status(503), Uncertain, "503"),
        (Reply::disconnect(), Uncertain, "lost"),
        (status(201).then_disconnect(), Uncertain, "lost"),
    ] {
        let (server, api) = api(SHOP);
        server.on("/orders", reply);
        let error = call(&tool(api, "create").await, json!({})).await.unwrap_err();
        assert_eq!((error.kind(), server.probes().len()), (kind, 1), "{error}");
        assert_has(error.message(), says);
    }
}

#[tokio::test]
async fn a_write_that_times_out_is_uncertain_and_one_that_never_left_is_not() {
    let (server, shop) = api(SHOP);
    server.on("/orders", Reply::hang());
    let late = tool(shop.timeout(Duration::from_secs(2)), "create").await;
    assert_eq!(call(&late, json!({})).await.unwrap_err().kind(), ToolErrorKind::Uncertain);

    // The port is ours, and nothing listens on it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let down = api(SHOP).1.base_url(format!("http://{}", closed.local_addr().unwrap()));
    let error = call(&tool(down, "create").await, json!({})).await.unwrap_err();
    assert_eq!(error.kind(), ToolErrorKind::Failed);
    assert_has(error.message(), "was not sent");
}

#[tokio::test]
async fn a_post_whose_reply_is_lost_is_not_sent_again_by_either_way_of_calling() {
    let direct = ("api_create", json!({}));
    let through = ("call_tool", json!({"name": "api_create"}));
    for (first, second) in [(&direct, &direct), (&through, &through), (&direct, &through)] {
        let (server, api) = api(SHOP);
        server.on("/orders", Reply::disconnect());
        let model = ScriptedModel::new().call(first.0, first.1.clone());
        let model = model.call(second.0, second.1.clone()).say("Done.");
        let agent = Agent::builder(model).toolset(api.deferred(true).load().await.unwrap());
        let session = agent.build().unwrap().session("s");

        assert_eq!(session.run("Order").await.unwrap().status, Status::Waiting);
        let outcome = session.resume(Resume::new().deny_all()).await.unwrap();

        assert_eq!((outcome.status, server.probes().len()), (Status::Uncertain, 1));
    }
}

#[tokio::test]
async fn a_retry_has_the_same_key_and_a_new_payment_has_another() {
    let configured = |api: OpenApiToolsetBuilder| api.idempotent(["create"]);
    for (path, name, arguments) in [
        ("/pay", "api_pay", json!({})),
        ("/orders", "api_create", json!({})),
        ("/pay", "call_tool", json!({"name": "api_pay"})),
    ] {
        let (server, api) = api(SHOP);
        let seen = std::sync::atomic::AtomicBool::new(false);
        server.on_each(path, move |_| {
            match seen.swap(true, std::sync::atomic::Ordering::Relaxed) {
                false => Reply::json(502, json!({})),
                true => Reply::json(200, json!({})),
            }
        });
        let pay = |model: ScriptedModel| model.call(name, arguments.clone());
        let model = pay(pay(pay(ScriptedModel::new())).say("Paid.")).say("Paid again.");
        let toolset = configured(api).deferred(true).load().await.unwrap();
        let session = Agent::builder(model).toolset(toolset).build().unwrap().session("s");

        assert_eq!(session.run("Pay").await.unwrap().status, Status::Completed);
        assert_eq!(session.run("Once more").await.unwrap().status, Status::Completed);

        let requests = server.probes();
        let keys: Vec<_> =
            requests.iter().map(|it| it.header("idempotency-key").unwrap()).collect();
        assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
        assert_eq!(keys[0].split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    }
}
