//! One call of one tool, from sending it to its result, through any questions on the way.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use adk_core::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, tool::ToolErrorKind};
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    call::{Call, Step},
    connection::Connection,
    failure,
    link::Link,
    output,
    questions::Round,
    resources::{self, Method},
    rules::Offer,
};

/// How often a server may ask for input in one go.
const MOST_ROUNDS: usize = 32;
const TOO_LATE: &str =
    "The server stopped waiting for the person's answer, and went on without it.";

pub(crate) struct McpTool {
    link: Arc<Link>,
    offer: Offer,
}

/// How far a call has got.
#[derive(Default)]
struct Attempt {
    round: Round,
    /// The call that the server has open.
    open: Option<Call>,
    /// Whether that call went on without the person's answer.
    missed_answer: bool,
    /// Whether the call may be sent anew if the open one fails.
    may_restart: bool,
}

impl McpTool {
    pub(crate) fn new(link: Arc<Link>, mut offer: Offer) -> Self {
        let server = &link.server;
        // The tool's own deadlines pass first, since it knows whether the call was sent.
        offer.spec.timeout = Some(server.connect_timeout + server.timeout + Duration::from_secs(2));
        Self { link, offer }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.offer == other.offer
    }

    async fn connection(&self) -> Result<Arc<Connection>, ToolError> {
        let connection = self.link.connection().await;
        connection.map_err(|error| ToolError::failed(format!("the call was not sent. {error}")))
    }

    async fn list_resources(&self, cursor: Option<&str>) -> Result<Value, ToolError> {
        let (server, connection) = (&self.link.server, self.connection().await?);
        match timeout(server.timeout, resources::list(&connection, cursor)).await {
            Ok(Ok(listing)) => Ok(listing),
            Ok(Err(error)) => {
                Err(failure::sort(error, server, &connection, Effect::ReadOnly).await)
            }
            Err(_) => Err(failure::silence(server)),
        }
    }

    /// Takes a call up where its `round` of questions paused it.
    async fn resume(
        &self,
        mut round: Round,
        params: &mut Value,
        context: &ToolContext,
    ) -> Result<Attempt, ToolError> {
        let answers = round.answers(context).await?;
        if !round.is_held {
            round.follow(params, answers);
            return Ok(Attempt { round, ..Attempt::default() });
        }
        match (self.link.held.take(context), answers.refusal.clone()) {
            (Some(mut call), refusal) => {
                let missed_answer = !call.reply(answers.into_one());
                let may_restart = missed_answer && refusal.is_none();
                Ok(Attempt { round, open: Some(call), missed_answer, may_restart })
            }
            (None, Some(refusal)) => Err(ToolError::failed(format!(
                "The server asked a question, and the call was given up part way. {refusal}"
            ))),
            (None, None) => Ok(self.restart(round)),
        }
    }

    fn restart(&self, mut round: Round) -> Attempt {
        let tool = &self.offer.spec.name;
        tracing::warn!("`{tool}` is sent again, since its server no longer waits for the answer");
        round.start_over();
        Attempt { round, ..Attempt::default() }
    }

    /// Goes on with a call until it has its result or pauses.
    async fn complete(
        &self,
        attempt: &mut Attempt,
        method: &str,
        mut params: Value,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let (server, effect) = (&self.link.server, self.offer.spec.effect);
        let mut deadline = None;
        for _ in 0..MOST_ROUNDS {
            let mut call = match attempt.open.take() {
                Some(call) => call,
                None => {
                    let sent = Call::send(&self.connection().await?, method, params.clone()).await;
                    sent.map_err(|_| {
                        ToolError::failed("the call was not sent: the connection closed")
                    })?
                }
            };
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + server.timeout);
            let step = timeout_at(deadline, call.next(context, &server.secrets)).await;
            match step.map_err(|_| failure::silence(server))? {
                Step::Asked(elicitation) => {
                    attempt.round.hold(server, effect, &elicitation);
                    match attempt.round.begin(context).await {
                        Ok(answers) => attempt.missed_answer = !call.reply(answers.into_one()),
                        Err(pause) => {
                            self.link.held.keep(context, call);
                            return Err(pause);
                        }
                    }
                    (attempt.open, attempt.may_restart) = (Some(call), false);
                }
                Step::Ended(Ok(result)) if result["resultType"] == "input_required" => {
                    attempt.round.require(server, &result)?;
                    let answers = attempt.round.begin(context).await?;
                    attempt.round.follow(&mut params, answers);
                }
                Step::Ended(result)
                    if attempt.may_restart && result.as_ref().map_or(true, output::is_error) =>
                {
                    *attempt = self.restart(std::mem::take(&mut attempt.round));
                }
                Step::Ended(result) => {
                    if call.connection().call_ended() {
                        server.revision.fetch_add(1, SeqCst);
                    }
                    return match result {
                        Ok(result) => Ok(result),
                        Err(error) => {
                            Err(failure::sort(error, server, call.connection(), effect).await)
                        }
                    };
                }
            }
        }
        Err(failure::uncertain(server, &format!("it asked for input {MOST_ROUNDS} times")))
    }

    async fn request(
        &self,
        method: &str,
        mut params: Value,
        context: &ToolContext,
    ) -> Result<(Value, bool), ToolError> {
        let round = Round::latest(context).await?;
        let has_begun = round.is_some();
        let result = async {
            let mut attempt = match round {
                Some(round) => self.resume(round, &mut params, context).await?,
                None => Attempt::default(),
            };
            let result = self.complete(&mut attempt, method, params, context).await?;
            Ok((result, attempt.missed_answer))
        };
        result.await.map_err(|error: ToolError| match error.kind() {
            // Whatever became of this request, the one that asked had reached the tool.
            ToolErrorKind::Failed if has_begun => ToolError::partial(error),
            _ => error,
        })
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.offer.spec
    }

    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError> {
        if !arguments.is_object() {
            return Err(ToolError::failed("the arguments must be an object"));
        }
        let name = &self.offer.name;
        let (result, missed_answer) = match self.offer.method {
            Method::Call => {
                let params = json!({"name": name, "arguments": arguments});
                self.request("tools/call", params, &context).await?
            }
            Method::Read => {
                let params = json!({"uri": arguments["uri"]});
                let (read, missed_answer) =
                    self.request("resources/read", params, &context).await?;
                (resources::as_result(read), missed_answer)
            }
            Method::List => (self.list_resources(arguments["cursor"].as_str()).await?, false),
        };
        let mut output = output::convert(result, name, &self.link.server)?;
        if missed_answer {
            tracing::warn!("`{}`: {TOO_LATE}", self.offer.spec.name);
            output.content = json!({"note": TOO_LATE, "result": output.content});
        }
        Ok(output)
    }
}
