//! A server's questions, put to a person as a pause of the call.

use std::collections::HashMap;

use adk_core::{
    Effect, ToolContext, ToolError,
    json::{digest, exact_value},
    tool::ToolErrorKind,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::Server;

const LONGEST_MESSAGE: usize = 8_000;
const JOURNAL_PAGE: usize = 256;
const MAY_REPEAT: &str = "If the server has stopped waiting by the time you answer, the call is \
                          sent again, and whatever it did before it asked may happen twice.";

/// The questions that a server asks at one point of a call. It is kept in the tool's journal.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Round {
    questions: Vec<Question>,
    /// Whether the server keeps the call open meanwhile. Otherwise it has ended the request, and
    /// expects it again with the answers and `state`.
    pub(crate) is_held: bool,
    state: Option<String>,
    /// The digests of all questions since the call was first sent, or sent anew.
    asked: Vec<String>,
    /// How each pause has ended, by its key. The runner says that once each time a call is entered.
    #[serde(skip)]
    known: HashMap<String, Result<Value, ToolError>>,
}

#[derive(Serialize, Deserialize)]
struct Question {
    /// The server's name for it.
    name: String,
    /// The pause's key. It follows from the words and the form, so that an answer is never given
    /// to another question.
    key: String,
    text: String,
    /// The form to fill in, or null if the person is to visit a page.
    #[serde(deserialize_with = "exact_value")]
    schema: Value,
}

/// What a person has said to a round.
pub(crate) struct Answers {
    /// The results of the elicitations, by the server's names for them.
    results: Vec<(String, Value)>,
    /// Why a question has no answer, if one has none.
    pub(crate) refusal: Option<ToolError>,
}

impl Round {
    /// Returns the round at which this call paused, if it did.
    pub(crate) async fn latest(context: &ToolContext) -> Result<Option<Self>, ToolError> {
        let (mut latest, mut after) = (None, 0);
        while context.is_resumed() {
            let page = context.journal().read(after, JOURNAL_PAGE).await?;
            let Some(last) = page.last() else { break };
            after = last.position;
            latest = page.into_iter().rfind(|entry| entry.call == context.call_id()).or(latest);
        }
        Ok(latest.map(|entry| Self::deserialize(entry.data)).transpose()?)
    }

    /// Makes the next round from a question that came while the call is open.
    pub(crate) fn hold(&mut self, server: &Server, effect: Effect, elicitation: &Value) {
        (self.questions, self.is_held, self.state) = (Vec::new(), true, None);
        self.add(server, "", elicitation, (effect == Effect::Mutating).then_some(MAY_REPEAT));
    }

    /// Makes the next round from a result that asks for input.
    pub(crate) fn require(&mut self, server: &Server, result: &Value) -> Result<(), ToolError> {
        let state = result["requestState"].as_str().map(String::from);
        (self.questions, self.is_held, self.state) = (Vec::new(), false, state);
        for (name, request) in result["inputRequests"].as_object().into_iter().flatten() {
            if request["method"] != "elicitation/create" {
                let method = server.secrets.line(&request["method"].to_string());
                return Err(ToolError::partial(format!(
                    "the tool needs {method}, which is not offered"
                )));
            }
            self.add(server, name, &request["params"], None);
        }
        Ok(())
    }

    /// Notes that the call is sent anew, and so will ask its questions again.
    pub(crate) fn start_over(&mut self) {
        self.asked.clear();
    }

    fn add(&mut self, server: &Server, name: &str, elicitation: &Value, warning: Option<&str>) {
        let message = server.secrets.hide(elicitation["message"].as_str().unwrap_or_default());
        let mut text =
            format!("The MCP server `{}` asks: {message:.LONGEST_MESSAGE$}", server.name);
        let schema = match (&elicitation["url"], &elicitation["requestedSchema"]) {
            (_, form @ Value::Object(_)) => form.clone(),
            (Value::String(url), _) => {
                text += &format!("\nApprove once you have visited {url:.1500}");
                Value::Null
            }
            _ => json!({"type": "object"}),
        };
        text.extend(warning.map(|warning| format!("\n{warning}")));
        let mark = digest(&text, &schema)[..24].to_owned();
        let key = format!("{mark}-{}", self.asked.iter().filter(|other| **other == mark).count());
        self.asked.push(mark);
        self.questions.push(Question { name: name.into(), key, text, schema });
    }

    /// Writes the round to the journal, and then asks.
    pub(crate) async fn begin(&mut self, context: &ToolContext) -> Result<Answers, ToolError> {
        context.journal().append(serde_json::to_value(&*self)?).await?;
        self.answers(context).await
    }

    /// Suspends the call unless every question has been answered or declined.
    pub(crate) async fn answers(&mut self, context: &ToolContext) -> Result<Answers, ToolError> {
        let mut answers = Answers { results: Vec::new(), refusal: None };
        for question in &self.questions {
            let outcome = match self.known.get(&question.key) {
                Some(known) => known.clone(),
                None => question.ask(context).await,
            };
            self.known.insert(question.key.clone(), outcome.clone());
            let result = match outcome {
                Err(error) if error.kind() == ToolErrorKind::Failed => {
                    tracing::warn!("an MCP server's question is declined: {error}");
                    answers.refusal = Some(error);
                    json!({"action": "decline"})
                }
                result => result?,
            };
            answers.results.push((question.name.clone(), result));
        }
        Ok(answers)
    }

    /// Makes `params` those of the request that follows this round.
    pub(crate) fn follow(&self, params: &mut Value, answers: Answers) {
        let Some(params) = params.as_object_mut() else { return };
        params.retain(|key, _| key != "inputResponses" && key != "requestState");
        if !answers.results.is_empty() {
            params.insert("inputResponses".into(), answers.results.into_iter().collect());
        }
        params.extend(self.state.clone().map(|state| ("requestState".into(), state.into())));
    }
}

impl Question {
    async fn ask(&self, context: &ToolContext) -> Result<Value, ToolError> {
        if self.schema.is_null() {
            context.confirm(&self.key, &self.text).await?;
            return Ok(json!({"action": "accept"}));
        }
        let form = context.ask(&self.key, &self.text, self.schema.clone()).await?;
        Ok(json!({"action": "accept", "content": with_defaults(form, &self.schema)}))
    }
}

impl Answers {
    /// Returns the result of a held round, which has one question.
    pub(crate) fn into_one(mut self) -> Value {
        self.results.pop().map(|(_, result)| result).unwrap_or_default()
    }
}

fn with_defaults(mut form: Value, schema: &Value) -> Value {
    if let Some(form) = form.as_object_mut() {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            if !field["default"].is_null() {
                form.entry(name).or_insert_with(|| field["default"].clone());
            }
        }
    }
    form
}
