//! A server in this process, with a tool whose effects a test can count and hold back.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use adk_core::{FnTool, Model, ToolError};
use adk_runner::{Agent, AgentBuilder};
use adk_server::{Server, ServerBuilder};
use adk_tests::serving::{Client, Response};
use serde_json::{Map, Value, json};
use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
};

pub(crate) const SESSION: &str = "/apps/assistant/users/u/sessions/s";

/// `send` waits while it is held, `publish` needs approval, and `charge` ends in doubt.
#[derive(Clone, Default)]
pub(crate) struct Effects {
    done: Arc<Mutex<Vec<&'static str>>>,
    held: watch::Sender<bool>,
}

impl Effects {
    pub(crate) fn agent(&self, model: impl Model + 'static) -> AgentBuilder {
        let (send, publish) = (self.tool("send").parallel_safe(), self.tool("publish"));
        let publish = publish.needs_approval().parallel_safe();
        Agent::builder(model).tool(send).tool(publish).tool(self.tool("charge"))
    }

    fn tool(&self, name: &'static str) -> FnTool<Map<String, Value>> {
        let effects = self.clone();
        FnTool::new(name, "Has an effect.", move |arguments: Map<String, Value>, _| {
            let effects = effects.clone();
            async move {
                effects.done.lock().unwrap().push(name);
                effects.held.subscribe().wait_for(|held| !held).await.unwrap();
                match name {
                    "charge" => Err(ToolError::uncertain("the connection was reset")),
                    _ => Ok(arguments.get("echo").cloned().unwrap_or(json!("done"))),
                }
            }
        })
    }

    pub(crate) fn hold(&self, held: bool) {
        self.held.send_replace(held);
    }

    pub(crate) fn done(&self) -> Vec<&'static str> {
        self.done.lock().unwrap().clone()
    }
}

pub(crate) struct Served {
    pub(crate) client: Client,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Served {
    pub(crate) async fn agent(agent: AgentBuilder) -> Self {
        Self::start(server(agent)).await
    }

    pub(crate) async fn start(server: ServerBuilder) -> Self {
        let server = server.bind("127.0.0.1:0".parse().unwrap()).await.unwrap();
        let (client, (stop, stopped)) = (Client::new(server.address()), oneshot::channel());
        let task = tokio::spawn(server.serve(async { stopped.await.unwrap_or_default() }));
        Self { client, stop, task }
    }

    /// Begins the drain, and returns the task that ends with it.
    pub(crate) fn drain(self) -> JoinHandle<()> {
        self.stop.send(()).unwrap();
        self.task
    }
}

pub(crate) fn server(agent: AgentBuilder) -> ServerBuilder {
    Server::builder().agent(agent.build().unwrap())
}

/// Short ways to call a server.
pub(crate) trait Calls {
    async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value);
    async fn stream(&self, method: &str, route: &str, body: Value) -> Response;

    async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(method, path, body).await;
        assert_eq!(status, 200, "{method} {path}: {answer}");
        answer
    }

    /// Posts to a route of [`SESSION`].
    async fn post(&self, route: &str, body: Value) -> (u16, Value) {
        self.call("POST", &format!("{SESSION}/{route}"), body).await
    }

    /// Reads a list from a route of [`SESSION`].
    async fn list(&self, route: &str) -> Vec<Value> {
        let list = self.ok("GET", &format!("{SESSION}/{route}"), Value::Null).await;
        list.as_array().unwrap().clone()
    }

    /// Waits for the latest turn of [`SESSION`] to end, and returns its status.
    async fn ending(&self) -> Value {
        until(async || self.list("events").await.pop().unwrap()["type"] == "ended").await;
        self.list("events").await.pop().unwrap()["status"].clone()
    }
}

impl Calls for Client {
    async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let response = self.send(method, path, &body).await.unwrap();
        (response.status, response.json().await.unwrap())
    }

    async fn stream(&self, method: &str, route: &str, body: Value) -> Response {
        let client = self.with("accept", "text/event-stream");
        let response = client.send(method, &format!("{SESSION}/{route}"), &body).await.unwrap();
        assert_eq!(response.status, 200);
        response
    }
}

/// The body of `/run` for [`SESSION`].
pub(crate) fn run(parts: Value) -> Value {
    let message = json!({"role": "user", "parts": parts});
    json!({"appName": "assistant", "userId": "u", "sessionId": "s", "newMessage": message})
}

pub(crate) fn say(text: &str) -> Value {
    run(json!([{"text": text}]))
}

pub(crate) fn go() -> Value {
    json!({"text": "Go."})
}

pub(crate) fn field<'a>(items: &'a [Value], name: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[name].as_str().unwrap_or_default()).collect()
}

pub(crate) async fn until(holds: impl AsyncFn() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(90), "what the test waits for never came");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
