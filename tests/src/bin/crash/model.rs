//! A model that retries as real ones do, and knows only what its request tells it.
//!
//! Each turn is to mail four addresses: by calls, by one of three scripts, through a Task, after a
//! handoff, or by a workflow with Tasks of its own. The model asks again for whatever failed or is uncertain, in the same words or in others. Right
//! after an interruption, it may also repeat a response that went well.

use adk_tests::server::{Reply, Request};
use serde_json::{Value, json};

pub(crate) const MAILS: usize = 4;

const SEND: &str = "mail_send";
const ALL_SENT: &str = "sent all";

const WAYS: usize = 7;

/// The workflow mails two addresses itself while two Tasks mail the others. A Task may give its
/// work back, and then another is asked unless the mail has gone.
pub(crate) const WORKFLOW: &str = "
import asyncio
mails = [f'{request.split()[1]}-{mail}' for mail in range(4)]
async def by_a_clerk(to):
    while to not in str(await mail_search(query=to)):
        try:
            await clerk(request=f'{request}: only {to}')
        except RuntimeError:
            pass
await asyncio.gather(*[mail_send(to=to) for to in mails[:2]], *[by_a_clerk(to) for to in mails[2:]])
";

pub(crate) fn is_for_the_workflow(turn: usize) -> bool {
    turn % WAYS == 6
}

pub(crate) fn addresses(turn: usize) -> Vec<String> {
    (0..MAILS).map(|mail| format!("{turn}-{mail}")).collect()
}

pub(crate) struct Model {
    random: fastrand::Rng,
    turn: usize,
    /// What had been sent when the turn was interrupted, until the agent or its Task next thinks.
    shaken: [Vec<String>; 2],
}

/// One earlier call of this turn, and what came of it.
struct Attempt<'a> {
    tool: &'a str,
    arguments: Value,
    result: &'a str,
}

impl Model {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), turn: 0, shaken: Default::default() }
    }

    /// Tells the model of the next process, and of the mails from before an interruption.
    pub(crate) fn prepare(&mut self, turn: usize, sent: Vec<String>) {
        (self.turn, self.shaken) = (turn, [sent.clone(), sent]);
    }

    pub(crate) fn answer(&mut self, request: &Request) -> Reply {
        if self.random.usize(..20) == 0 {
            return Reply::error(429, "too many requests");
        }
        let is_task = request.tool_names().contains(&"task_complete");
        let (responses, notes) = read(request);
        let latest = responses.last().map_or(&[][..], Vec::as_slice);
        let again = || Reply::calls(latest.iter().map(|made| (made.tool, made.arguments.clone())));
        let latest_says = |words: &str| latest.iter().any(|made| made.result.contains(words));
        let finish = |status: &str| match is_task {
            true => {
                Reply::call("task_complete", json!({"status": status, "summary": "That is all."}))
            }
            false => Reply::text(format!("The job has {status}.")),
        };

        let sent = std::mem::take(&mut self.shaken[usize::from(is_task)]);
        let mentions =
            |to: &String| latest.iter().any(|made| made.arguments.to_string().contains(to));
        if sent.iter().any(mentions) && self.random.bool() {
            return again();
        }
        let is_done = |to: &String| {
            notes.contains(&format!("did take effect: {}", json!({ "to": to })))
                || responses.iter().flatten().any(|made| made.succeeded_for(to))
        };
        let is_own =
            |to: &String| !notes.contains(": only ") || notes.contains(&format!(": only {to}"));
        let pending: Vec<String> =
            addresses(self.turn).into_iter().filter(|to| is_own(to) && !is_done(to)).collect();
        if pending.is_empty() {
            return finish("completed");
        }
        let held_back = latest_says("no new effect") && request.last_role() == "tool";
        if held_back || latest_says("made twice already") {
            return finish("failed");
        }
        let in_doubt = latest_says("not known whether") || latest_says("may or may not");
        if in_doubt && self.random.bool() {
            return again();
        }
        if self.turn % WAYS == 5 && request.tool_names().contains(&"transfer_to_agent") {
            return Reply::call("transfer_to_agent", json!({"agent_name": "deputy"}));
        }
        let wording = if self.random.usize(..3) == 0 { responses.len() } else { 0 };
        self.ask_for(&pending, is_task, wording)
    }

    fn ask_for(&self, pending: &[String], is_task: bool, wording: usize) -> Reply {
        let sends =
            |count| Reply::calls(pending.iter().take(count).map(|to| (SEND, json!({ "to": to }))));
        let all = json!(addresses(self.turn));
        let script = |body: &str| {
            Reply::call(
                "execute_code",
                json!({"code": format!("# {wording}\nmails = {all}\n{body}")}),
            )
        };
        match self.turn % WAYS {
            _ if is_task => sends(2),
            0 | 5 => sends(MAILS),
            1 => script("for to in mails:\n    await mail_send(to=to)\n'sent ' + 'all'"),
            2 => script(
                "import asyncio\nawait asyncio.gather(*[mail_send(to=to) for to in mails])\n\
                 'sent ' + 'all'",
            ),
            3 => script(
                "errors = []\nfor to in mails:\n    try:\n        await mail_send(to=to)\n    \
                 except Exception as error:\n        errors.append(str(error))\n\
                 errors or 'sent ' + 'all'",
            ),
            _ => Reply::call("clerk", json!({"request": format!("Turn {wording}: mail {all}")})),
        }
    }
}

impl Attempt<'_> {
    fn succeeded_for(&self, to: &str) -> bool {
        match self.tool {
            SEND => self.arguments["to"] == to && !self.result.contains("\"error\""),
            _ => self.result.contains(ALL_SENT) || self.result.contains(r#""status":"completed""#),
        }
    }
}

/// Returns the current turn's responses, and all that the model was told in the user's voice.
fn read(request: &Request) -> (Vec<Vec<Attempt<'_>>>, String) {
    fn text(message: &Value) -> &str {
        message["content"].as_str().unwrap_or_default()
    }
    let messages = request.messages();
    let start = messages.iter().rposition(|m| m["role"] == "user" && text(m).contains("Turn "));
    let messages = &messages[start.unwrap_or_default()..];
    let responses = messages.iter().filter_map(|message| message["tool_calls"].as_array());
    let responses = responses.map(|calls| {
        let attempts = calls.iter().map(|call| {
            let result = messages.iter().find(|message| message["tool_call_id"] == call["id"]);
            let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
            Attempt {
                tool: call["function"]["name"].as_str().unwrap_or_default(),
                arguments: serde_json::from_str(arguments).unwrap_or_default(),
                result: result.map(text).unwrap_or_default(),
            }
        });
        attempts.collect()
    });
    (responses.collect(), messages.iter().filter(|m| m["role"] == "user").map(text).collect())
}
