//! What a server sends of its own accord: changes, progress and questions.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use adk_core::json::parse_json;
use adk_internal::lock;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, CustomRequest, CustomResult, ErrorCode, Implementation,
        ProtocolVersion,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::wire::{self, Fault};

/// The method under which a question passes through the library, which would refuse many forms.
const QUESTION: &str = "adk/question";
/// Reports of progress are dropped while a call has this many unread.
const MOST_UNREAD: usize = 64;

/// What a server says about a call before it answers.
pub(crate) enum Notice {
    Progress(String),
    /// The parameters of an elicitation, and where its result goes.
    Question(Value, oneshot::Sender<Value>),
}

/// Sees each message of one connection, in order and before the library does.
pub(crate) struct Inbox {
    tools_changed: AtomicBool,
    /// The toolset's revision.
    revision: Arc<AtomicU64>,
    calls: Mutex<HashMap<u64, Watcher>>,
    next_key: AtomicU64,
}

struct Watcher {
    /// The request's id and its progress token, from when it is sent.
    sent_as: Option<(Value, Value)>,
    is_waiting_for_a_person: bool,
    notices: mpsc::Sender<Notice>,
}

/// One call's share of the inbox.
pub(crate) struct Watch {
    inbox: Arc<Inbox>,
    key: u64,
    pub(crate) notices: mpsc::Receiver<Notice>,
}

impl Inbox {
    pub(crate) fn new(revision: Arc<AtomicU64>) -> Self {
        Self { tools_changed: true.into(), revision, calls: Mutex::default(), next_key: 0.into() }
    }

    pub(crate) fn take_tools_changed(&self) -> bool {
        self.tools_changed.swap(false, SeqCst)
    }

    /// Returns the id of the running call, if there is just one.
    pub(crate) fn only_call(&self) -> Option<Value> {
        let calls = lock(&self.calls);
        let mut running = calls.values().filter(|call| !call.is_waiting_for_a_person);
        let (Some(call), None) = (running.next(), running.next()) else { return None };
        call.sent_as.as_ref().map(|(id, _)| id.clone())
    }

    pub(crate) fn watch(self: &Arc<Self>) -> Watch {
        let (sender, notices) = mpsc::channel(MOST_UNREAD + 1);
        let key = self.next_key.fetch_add(1, SeqCst);
        let watcher = Watcher { sent_as: None, is_waiting_for_a_person: false, notices: sender };
        lock(&self.calls).insert(key, watcher);
        Watch { inbox: Arc::clone(self), key, notices }
    }

    /// Returns what the library is to get in place of a message. Over HTTP, `origin` is the id of
    /// the request in whose response the message came.
    pub(crate) fn receive(&self, mut message: Value, origin: Option<&Value>) -> Option<Value> {
        if wire::is_answer(&message) {
            if message["id"].is_null() {
                if let Some(origin) = origin {
                    message["id"] = origin.clone();
                } else if let Some((id, why)) = self.only_call().zip(without_id(&message)) {
                    // It is only likely that this call is meant, so its outcome is not known.
                    message = Fault::Broken.answer(&id, &why);
                } else if message["error"].is_null() {
                    return None;
                }
            }
            return Some(wire::pack(&message));
        }
        let params = &message["params"];
        match (message["method"].as_str()?, message.get("id")) {
            ("elicitation/create", Some(id)) => {
                let params = json!({"question": params.to_string(), "origin": origin});
                return Some(
                    json!({"jsonrpc": "2.0", "id": id, "method": QUESTION, "params": params}),
                );
            }
            (method, Some(id)) => {
                return Some(json!({"jsonrpc": "2.0", "id": id, "method": method}));
            }
            ("notifications/cancelled", None) => return Some(message),
            ("notifications/progress", None) => self.report(params),
            ("notifications/tools/list_changed" | "notifications/resources/list_changed", None) => {
                self.tools_changed.store(true, SeqCst);
                self.revision.fetch_add(1, SeqCst);
            }
            _ => {}
        }
        None
    }

    fn report(&self, params: &Value) {
        let count = match (params["progress"].as_f64(), params["total"].as_f64()) {
            (Some(done), Some(total)) => format!("{done}/{total}"),
            (Some(done), None) => done.to_string(),
            (None, _) => String::new(),
        };
        let text = format!("{count} {}", params["message"].as_str().unwrap_or_default());
        let is_meant = |call: &&Watcher| {
            call.sent_as.as_ref().is_some_and(|(_, token)| *token == params["progressToken"])
        };
        // The last place in the queue is kept for a question.
        if let Some(call) = lock(&self.calls).values().find(is_meant)
            && call.notices.capacity() > 1
        {
            drop(call.notices.try_send(Notice::Progress(text)));
        }
    }

    /// Hands a question to its call. Sessions share a connection, so a guess could put it to the
    /// wrong person.
    fn ask(&self, question: Value, origin: &Value) -> Option<oneshot::Receiver<Value>> {
        let mut calls = lock(&self.calls);
        let mut possible = calls.values_mut().filter(|call| match &call.sent_as {
            Some((id, _)) if !origin.is_null() => id == origin,
            _ => !call.is_waiting_for_a_person,
        });
        let (Some(call), None) = (possible.next(), possible.next()) else { return None };
        let (reply, result) = oneshot::channel();
        call.notices.try_send(Notice::Question(question, reply)).ok()?;
        call.is_waiting_for_a_person = true;
        Some(result)
    }
}

/// Describes an answer that has no id, unless it is how a server may acknowledge a notification.
fn without_id(answer: &Value) -> Option<String> {
    let error = &answer["error"];
    if error["code"] == ErrorCode::PARSE_ERROR.0 {
        Some("it could not parse a message".into())
    } else if error.is_null() {
        answer["result"].get("content").map(|_| "its answer has no id".into())
    } else {
        let words = error["message"].as_str().map_or_else(|| error.to_string(), Into::into);
        (error["code"] != ErrorCode::METHOD_NOT_FOUND.0)
            .then(|| format!("it sent an error without an id: {words}"))
    }
}

impl Watch {
    pub(crate) fn sent_as(&self, id: Value, progress_token: Value) {
        self.change(|call| call.sent_as = Some((id, progress_token)));
    }

    pub(crate) fn answered(&self) {
        self.change(|call| call.is_waiting_for_a_person = false);
    }

    fn change(&self, change: impl FnOnce(&mut Watcher)) {
        if let Some(call) = lock(&self.inbox.calls).get_mut(&self.key) {
            change(call);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.inbox.calls).remove(&self.key);
    }
}

/// The client's side of the protocol. It offers the server elicitation, and no roots or sampling.
pub(crate) struct Client(pub(crate) Arc<Inbox>);

impl ClientHandler for Client {
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        if request.method != QUESTION {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        }
        let params = request.params.unwrap_or_default();
        let question = parse_json(params["question"].as_str().unwrap_or_default());
        let result =
            self.0.ask(question.unwrap_or_default(), &params["origin"]).ok_or_else(|| {
                ErrorData::invalid_request("the client cannot tell which call asks this", None)
            })?;
        // An error, unlike the action `cancel`, does not invite the server to go on with defaults.
        let result = context.ct.run_until_cancelled(result).await.and_then(Result::ok);
        result.map(CustomResult).ok_or_else(|| ErrorData::internal_error("nobody answered", None))
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities: ClientCapabilities =
            serde_json::from_value(json!({"elicitation": {"form": {}, "url": {}}}))
                .unwrap_or_default();
        ClientConfig::new(capabilities, Implementation::new("adk", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
