//! Passes a conversation from one agent of a team to another. They share one thread of the log, and
//! so one history, one ledger and one budget.

use adk_core::{Effect, EventKind, ToolError, ToolOutput, ToolSpec, event::Handoff};
use serde_json::{Value, json};

use super::{Definition, Turn};
use crate::catalog::{Action, Entry, TRANSFER};

const AGENT: &str = "agent_name";

/// Declares `transfer_to_agent`, for an agent that can hand off to these.
pub(crate) fn entry(targets: &[&Definition]) -> Result<Entry, String> {
    let mut description = "Gives this conversation to another agent, who reads all of it and \
                           answers the user in your place. The agents:"
        .to_owned();
    for Definition { name, description: skill, .. } in targets {
        description += format!("\n- {name}: {skill}").trim_end_matches([':', ' ']);
    }
    let names: Vec<_> = targets.iter().map(|target| &target.name).collect();
    let schema = json!({
        "type": "object",
        "properties": {AGENT: {"type": "string", "enum": names}},
        "required": [AGENT],
    });
    let mut spec = ToolSpec::new(TRANSFER, description, schema);
    (spec.effect, spec.polling) = (Effect::ReadOnly, true);
    let returning = targets.iter().filter(|target| !target.stays).map(|it| it.name.clone());
    Entry::new(spec, Action::Transfer { returning: returning.collect() })
}

/// Answers a call to `transfer_to_agent`. The handoff comes when the response's calls are closed.
pub(super) fn accept(turn: &Turn<'_>, arguments: &Value) -> Result<ToolOutput, ToolError> {
    let (is_second, handoffs) = turn.branch.progress(|it| (it.transfer.is_some(), it.handoffs));
    if is_second {
        return Err(ToolError::failed("This response has handed the conversation over already."));
    }
    if handoffs >= turn.agent.budget.handoffs {
        return Err(ToolError::failed(format!(
            "This turn has had all of its {handoffs} handoffs. Answer the user yourself."
        )));
    }
    let name = arguments[AGENT].as_str().unwrap_or_default();
    let note = format!("{name} has taken over, and now answers the user.");
    Ok(ToolOutput::new(json!({AGENT: name, "note": note})))
}

/// Logs the handoff that the latest response asked for, and tells whether there was one.
pub(crate) fn complete(turn: &Turn<'_>) -> bool {
    let handoff = || {
        let call = turn.branch.progress(|turn| turn.transfer.clone())?;
        // A program may have a tool of its own by that name.
        let Action::Transfer { returning } = &turn.catalog.get(TRANSFER)?.action else {
            return None;
        };
        let to = call.parsed_arguments().ok()?[AGENT].as_str()?.to_owned();
        Some(Handoff::new(&to, !returning.contains(&to)))
    };
    handoff().map(|handoff| turn.branch.push(EventKind::Handoff(handoff))).is_some()
}

impl Turn<'_> {
    /// Returns the turn of the agent that is in charge of this thread.
    pub(crate) fn in_charge(&self) -> Result<&Self, String> {
        let name = self.branch.progress(|turn| turn.agent.clone());
        self.member(name.as_deref()).ok_or_else(|| {
            format!(
                "the turn is with the agent {:?}, which is not in this team; resume with the \
                 configuration that began the turn",
                name.unwrap_or_default()
            )
        })
    }

    /// Returns the turn of the team's agent that an event of the session's own thread names.
    pub(super) fn member(&self, name: Option<&str>) -> Option<&Self> {
        let Some(name) = name else { return Some(self) };
        [self].into_iter().chain(&self.team).find(|turn| turn.agent.name == name)
    }
}
