use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use crate::*;

const KEY: [(&str, &str); 1] = [("BILLING_KEY", "open-sesame")];

fn through(name: &str, arguments: Value) -> Reply {
    Reply::call("call_tool", json!({"name": name, "arguments": arguments}))
}

/// Returns the result that each request brought to the model.
fn results(model: &Server) -> Vec<String> {
    let requests = model.requests().into_iter().filter(|request| request.last_role() == "tool");
    requests.map(|request| request.last_text().into()).collect()
}

/// The FastAPI application in `billing.py`.
struct Billing(Child);

impl Billing {
    /// Starts it, and returns its configuration.
    fn start() -> (Self, String) {
        let mut python = Command::new(std::env::var("ADK_TEST_FASTAPI_PYTHON").unwrap());
        let mut app =
            Self(python.arg("tests/cli/billing.py").stdout(Stdio::piped()).spawn().unwrap());
        let port = BufReader::new(app.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let config = format!(
            "[openapi.billing]\nspec = 'http://127.0.0.1:{port}/openapi.json'\n\
             base_url = 'http://127.0.0.1:{port}'\ntoken_env = 'BILLING_KEY'"
        );
        (app, config)
    }
}

impl Drop for Billing {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs FastAPI"]
fn an_agent_finds_and_calls_the_operations_of_a_fastapi_application() {
    let (_app, config) = Billing::start();
    // This model knows no operation's name, and calls the first that its search has found.
    let mut errands = vec![
        (
            "bill a customer",
            json!({"body": {"customer": "Ann", "lines": [{"cents": 5, "parts": [{"cents": 2}]}]}}),
        ),
        ("record a payment", json!({"number": 1, "body": {"cents": 5}})),
        ("store a scan", json!({"number": 1, "body": {"scan": "till.txt", "note": "é"}})),
        ("show a customer's invoices", json!({"customer": "Ann"})),
    ];
    errands.reverse();
    let errands = std::sync::Mutex::new(errands);
    let model = Server::answering(move |request| {
        let mut errands = errands.lock().unwrap();
        match (request.last_text().strip_prefix("async def "), errands.last()) {
            (Some(hit), _) => through(hit.split('(').next().unwrap(), errands.pop().unwrap().1),
            (None, Some((query, _))) => Reply::call("search_tools", json!({"query": query})),
            (None, None) => Reply::text("Done."),
        }
    });
    let home = Home::with_model(&model.url(), &config);
    home.write("till.txt", "5 cents");

    home.adk_with(&["run", "--file", "till.txt", "Go"], &KEY, b"").exits(0);

    let results = results(&model);
    assert_has(&results[0], "body.lines[].cents: int, required");
    assert_eq!(results[1], r#"{"number":1}"#);
    assert_eq!(results[3], r#"{"number":1,"paid":5}"#);
    assert_eq!(results[5], "1 é till.txt 5 cents");
    assert_has(&results[7], r#""lines":[{"cents":5,"parts":[{"cents":2,"parts":[]}]}]"#);
    for request in model.requests() {
        assert_eq!(request.tool_names(), ["execute_code", "search_tools", "call_tool"]);
        assert!(!request.raw.contains("sesame"));
    }
}

#[test]
#[ignore = "needs FastAPI"]
fn a_post_to_fastapi_whose_reply_is_lost_is_not_sent_again() {
    let (_app, config) = Billing::start();
    let bill = |note: &str| {
        let body = json!({"customer": "lost", "lines": [], "note": note});
        through("billing_create_invoice_invoices_post", json!({"body": body}))
    };
    let count = python("len(await billing_list_invoices_invoices_get())");
    let (model, home) =
        setup([bill("May"), bill("May, again"), bill("May"), count, Reply::text("Once.")], &config);

    let waiting = home.adk_with(&["run", "--session", "s", "Bill"], &KEY, b"").exits(3);
    home.adk_with(&["resume", "--session", "s", "--deny", "all"], &KEY, b"").exits(1);

    assert_has(&waiting.stderr, "may already have taken effect");
    assert_has(&results(&model)[0], "may or may not have taken effect");
    assert_has(&told(&model), r#""result":1"#);
}

/// Starts an API with `count` operations that read and one that writes.
fn shop(
    count: usize,
    replies: impl IntoIterator<Item = Reply>,
    more: &str,
) -> (Server, Server, Home) {
    let api = Server::start([]);
    api.on("/buy", Reply::json(200, json!({"bought": true})));
    api.on("/0", Reply::json(200, json!([3, 4])));
    let config =
        format!("[openapi.shop]\nspec = '~/shop.yaml'\nbase_url = '{}'\n{more}", api.origin());
    let (model, home) = setup(replies, &config);
    let reads: String = (0..count).map(|n| format!("  /{n}: {{get: {{}}}}\n")).collect();
    let write = "  /buy: {post: {operationId: buy-now, parameters: [{name: X-Size, in: header}]}}";
    home.write("shop.yaml", format!("openapi: 3.1.0\npaths:\n{reads}{write}"));
    (api, model, home)
}

fn python_calls_deferred_tools_through_the_gate(executor: &str) {
    let script = python("await shop_buy_now(X_Size=sum(await shop_get_0()))");
    let more = format!("approve = ['buy-now']\n[code]\nexecutor = '{executor}'");
    let (api, model, home) = shop(40, [script, Reply::text("Done.")], &more);

    home.adk(&["run", "--session", "s", "Buy"]).exits(3);
    assert_eq!(api.probes().len(), 1);
    home.adk(&["resume", "--session", "s", "--approve", "all"]).exits(0);

    assert_eq!((api.probes().len(), api.probes()[1].header("x-size")), (2, Some("7")));
    assert_has(&told(&model), "bought");
    assert!(!model.requests()[0].body["tools"].to_string().contains("shop_get"));
    assert_eq!(model.requests()[0].body["tools"], model.requests()[1].body["tools"]);
}

#[test]
fn monty_calls_deferred_tools_through_the_gate() {
    python_calls_deferred_tools_through_the_gate("monty");
}

#[test]
#[ignore = "needs bubblewrap"]
fn cpython_calls_deferred_tools_through_the_gate() {
    python_calls_deferred_tools_through_the_gate("cpython");
}

#[test]
fn an_agent_reaches_only_the_deferred_tools_that_it_was_granted() {
    let replies = [python("await shop_buy_now()"), through("shop_buy-now", json!({}))];
    let replies = replies.into_iter().chain([python("await shop_get_0()"), Reply::text(".")]);
    let (api, model, home) = shop(40, replies, "[agent]\ntools = ['execute_code', 'shop_get_*']");

    home.adk(&["run", "Buy"]).exits(0);

    assert_has(&results(&model)[0], "NameError");
    assert_eq!(api.probes().iter().map(|it| &it.path).collect::<Vec<_>>(), ["/0"]);
}

#[test]
fn a_result_that_call_tool_passes_on_is_shown_once() {
    let (_api, _model, home) = shop(40, [through("shop_buy-now", json!({})), Reply::text(".")], "");
    let stderr = home.adk(&["run", "Buy"]).exits(0).stderr;
    assert_eq!(stderr.matches("bought").count(), 1, "{stderr}");
}

#[test]
fn the_tools_of_an_mcp_server_can_be_deferred() {
    let search = Reply::call("search_tools", json!({"query": "send mail"}));
    let config = format!("{}deferred = true", Home::mail(0));
    let (model, home) = setup([search, send("ann"), Reply::text("Sent.")], &config);

    home.adk(&["run", "Mail Ann"]).exits(0);

    assert!(results(&model)[0].starts_with("async def mail_send(to: str"), "{:?}", results(&model));
    assert_eq!(model.requests()[2].tool_names(), ["execute_code", "search_tools", "call_tool"]);
    assert_eq!(home.outbox(), ["ann"]);
}

#[test]
fn more_tools_than_a_provider_takes_get_one_warning() {
    for (client, reads, warnings) in [("groq", 127, 1), ("groq", 126, 0), ("anthropic", 127, 0)] {
        let replies = [Reply::call("shop_get_0", json!({})), Reply::text(".")];
        let (_api, model, home) = shop(reads, replies, "deferred = false");
        let words = ["run", "--client", client, "--base-url", &model.url(), "--model", "m", "Hi"];
        let stderr = home.adk(&words).exits(0).stderr;
        let warning =
            "129 tools, and this provider takes at most 128; make some of them `deferred`";
        assert_eq!(stderr.matches(warning).count(), warnings, "{stderr}");
        assert_eq!(stderr.matches("at most").count(), warnings, "{stderr}");
    }
}

#[test]
fn secrets_come_from_the_environment() {
    let more = "username_env = 'WHO'\npassword_env = 'WORD'\nheader_env = { X-App = 'APP' }";
    let (api, _model, home) =
        shop(1, [Reply::call("shop_get_0", json!({})), Reply::text(".")], more);

    assert_one_error(home.adk(&["run", "Go"]), 2, &["WORD", "openapi.shop.password_env"]);
    home.adk_with(&["run", "Go"], &[("WHO", "ann"), ("WORD", "sesame"), ("APP", "a1")], b"")
        .exits(0);

    let request = api.probes().remove(0);
    let sent = ["authorization", "x-app"].map(|name| request.header(name).unwrap());
    assert_eq!(sent, ["Basic YW5uOnNlc2FtZQ==", "a1"]);
}
