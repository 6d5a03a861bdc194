//! Shows the log as ADK's events.
//!
//! A client sees the session's own thread. What happens inside a delegation or inside a tool stays
//! hidden, as it does behind ADK's `AgentTool`, except for changes of state and for waits.

use std::collections::{HashMap, HashSet};

use adk_core::{
    Event, EventKind, File, Image, Message, Outcome, Part, State, Status,
    event::{Receipt, Reply, Wait},
    model::{Delta, Finish},
};
use adk_internal::now_ms;
use adk_runner::{Agent, RunEvent};
use serde_json::{Value, json};

use super::{
    artifacts::placeholder,
    seconds,
    waits::{self, function_call},
};

const USER: &str = "user";

/// Translates events in order. An event's id is the same whenever it is read.
pub(super) struct Translator {
    agent: Agent,
    uid: String,
    /// The agent of a team that is in charge.
    in_charge: Option<String>,
    invocation: Option<String>,
    /// The replies of this turn so far. They number each reply, so that its pieces share its id.
    replies: u32,
    open_calls: HashSet<String>,
    waits: HashMap<String, Wait>,
    /// The position at which this turn took up a kept one, whose invocation it goes on with.
    taken_up_at: Option<u64>,
    /// Whether the last event was a receipt.
    after_receipt: bool,
}

impl Translator {
    pub(super) fn new(agent: &Agent, uid: &str) -> Self {
        let (agent, uid) = (agent.clone(), uid.into());
        Self {
            agent,
            uid,
            in_charge: None,
            invocation: None,
            replies: 0,
            open_calls: HashSet::new(),
            waits: HashMap::new(),
            taken_up_at: None,
            after_receipt: false,
        }
    }

    /// Translates what a run reports. A client is not sent its own words, nor the end of an
    /// earlier turn.
    pub(super) fn live(&mut self, event: &RunEvent, partial: bool) -> Option<Value> {
        let part = match event {
            RunEvent::Event(event) => {
                let shown = self.stored(event).filter(|_| self.invocation.is_some());
                return shown.filter(|event| event["author"] != USER);
            }
            _ if !partial => return None,
            RunEvent::Delta { branch: None, delta: Delta::Text(text), .. } => json!({"text": text}),
            RunEvent::Delta { branch: None, delta: Delta::Reasoning(text), .. } => thought(text),
            _ => return None,
        };
        let mut piece = json!({
            "content": {"parts": [part], "role": "model"},
            "partial": true,
        });
        if self.author() == self.agent.name() {
            piece["modelVersion"] = self.agent.model_name().into();
        }
        Some(self.envelope(piece, self.reply_id(), self.author(), now_ms(), &State::new()))
    }

    pub(super) fn stored(&mut self, event: &Event) -> Option<Value> {
        let mut id = format!("{}-{}", self.uid, event.seq);
        let said = |parts: Vec<Value>| json!({"content": {"parts": parts, "role": "user"}});
        let is_receipt = matches!(event.kind, EventKind::Receipt(_));
        let after_receipt = std::mem::replace(&mut self.after_receipt, is_receipt);
        let mut saved: &[File] = &[];
        match &event.kind {
            EventKind::Handoff(handoff) => self.in_charge = Some(handoff.to.clone()),
            _ if event.branch.is_none() => self.in_charge.clone_from(&event.agent),
            _ => {}
        }
        let (by_user, fields) = match &event.kind {
            // The state that a session is made with is no event to ADK.
            EventKind::State if event.seq == 1 => return None,
            EventKind::State => (true, Some(json!({"invocationId": format!("p-{id}")}))),
            EventKind::ApprovalRequested(request) => {
                self.waits.insert(request.call.id.clone(), request.waits_for);
                (false, Some(waits::request(request)))
            }
            EventKind::Decided(decision) => {
                let part = waits::decided(decision, self.waits.remove(&decision.call));
                (true, Some(said(vec![part])))
            }
            _ if event.branch.is_some() => (false, None),
            EventKind::Input(input) => {
                (self.invocation, self.replies) = (Some(input.invocation.clone()), 0);
                self.open_calls.clear();
                self.taken_up_at = input.takes_up.map(|_| event.seq);
                (true, input.takes_up.is_none().then(|| said(parts(&input.message))))
            }
            EventKind::Steered(steered) => (true, Some(said(vec![json!({"text": steered.text})]))),
            EventKind::Reply(reply) => {
                id = self.reply_id();
                self.replies += 1;
                self.open_calls.extend(reply.message.calls().map(|call| call.id.clone()));
                (false, reply.rejected.is_none().then(|| response(reply)))
            }
            EventKind::Receipt(receipt) => {
                saved = &receipt.result.files;
                let call = &receipt.result.call;
                let was_kept = self.taken_up_at.is_some() && !call.contains('.');
                (false, (self.open_calls.remove(call) || was_kept).then(|| result(receipt)))
            }
            // The files of a call are shown with its result.
            EventKind::Files(changes) if !after_receipt && !changes.saved.is_empty() => {
                saved = &changes.saved;
                (true, Some(json!({})))
            }
            EventKind::Ended(outcome) => (false, ending(outcome)),
            _ => (false, None),
        };
        let fields = fields.or_else(|| (!event.state().is_empty()).then(|| json!({})))?;
        let author = if by_user { USER } else { self.author() };
        let mut shown = self.envelope(fields, id, author, event.time_ms, event.state());
        for file in saved {
            shown["actions"]["artifactDelta"][file.name()] = json!(file.version);
        }
        if let EventKind::Receipt(Receipt { result, .. }) = &event.kind
            && result.name == "transfer_to_agent"
            && event.agent.is_some()
            && let Some(target) = result.content.get("agent_name")
        {
            shown["actions"]["transferToAgent"] = target.clone();
        }
        Some(shown)
    }

    fn author(&self) -> &str {
        self.in_charge.as_deref().unwrap_or(self.agent.name())
    }

    fn reply_id(&self) -> String {
        let (invocation, replies) = (self.invocation.as_ref().unwrap_or(&self.uid), self.replies);
        match self.taken_up_at {
            Some(seq) => format!("{invocation}-{seq}-{replies}"),
            None => format!("{invocation}-{replies}"),
        }
    }

    fn envelope(&self, mut event: Value, id: String, author: &str, ms: u64, set: &State) -> Value {
        event["id"] = id.into();
        if event["invocationId"].is_null() {
            event["invocationId"] = self.invocation.as_deref().unwrap_or_default().into();
        }
        event["author"] = author.into();
        event["actions"] = json!({
            "stateDelta": set,
            "artifactDelta": {},
            "requestedAuthConfigs": {},
            "requestedToolConfirmations": {},
        });
        let path = if author == USER { String::new() } else { format!("{author}@1") };
        event["nodeInfo"] = json!({"path": path});
        event["timestamp"] = seconds(ms).into();
        event
    }
}

fn parts(message: &Message) -> Vec<Value> {
    let parts = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({"text": text})),
        Part::Reasoning(text) => Some(thought(text)),
        Part::Image(image) => Some(inline(image)),
        Part::File(file) => Some(placeholder(file)),
        Part::Call(call) => Some(json!({"functionCall": function_call(call)})),
        _ => None,
    });
    parts.collect()
}

fn thought(text: &str) -> Value {
    json!({"text": text, "thought": true})
}

fn inline(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

fn response(reply: &Reply) -> Value {
    let mut event = json!({
        "content": {"parts": parts(&reply.message), "role": "model"},
        "partial": false,
        "finishReason": match reply.finish {
            Finish::Stop => "STOP",
            Finish::Length => "MAX_TOKENS",
            Finish::Refusal | Finish::ContentFilter => "SAFETY",
            _ => "OTHER",
        },
    });
    if let Some(model) = &reply.model {
        event["modelVersion"] = json!(model);
    }
    if let Some(usage) = reply.usage {
        event["usageMetadata"] = json!({
            "cachedContentTokenCount": usage.cached_tokens,
            "candidatesTokenCount": usage.output_tokens,
            "promptTokenCount": usage.input_tokens,
            "totalTokenCount": usage.total(),
        });
    }
    if reply.message.calls().next().is_some() {
        event["longRunningToolIds"] = json!([]);
    }
    event
}

fn result(receipt: &Receipt) -> Value {
    let result = &receipt.result;
    let response = match &result.content {
        Value::Object(_) => result.content.clone(),
        other => json!({"result": other}),
    };
    let mut answer = json!({"id": result.call, "name": result.name, "response": response});
    if !result.images.is_empty() {
        answer["parts"] = result.images.iter().map(inline).collect();
    }
    let mut event = json!({"content": {"parts": [{"functionResponse": answer}], "role": "user"}});
    if receipt.in_doubt() {
        event["customMetadata"] = json!({"uncertain": true});
    }
    event
}

/// Clients take a run's last event for its reply, so only a failure adds an event of its own.
fn ending(outcome: &Outcome) -> Option<Value> {
    let code = match (outcome.status, outcome.reason) {
        (Status::Failed, Some(reason)) => reason.to_string(),
        (Status::Failed | Status::Cancelled, _) => outcome.status.to_string(),
        _ => return None,
    };
    Some(json!({"errorCode": code.to_uppercase(), "errorMessage": outcome.detail}))
}
