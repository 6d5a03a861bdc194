//! What a client says to a turn that waits, in either API.

use adk_core::event::{Coverage, Decision};
use adk_runner::Resume;

use crate::{caller::Caller, fields::Fields, refusal::Refusal};

/// Starts an answer in the caller's name. An administrator may say for whom they speak.
pub(crate) fn signed(caller: &Caller, body: &mut Fields) -> Result<Resume, Refusal> {
    let named: Option<String> = body.optional("by")?;
    let name = match (caller.user(), named) {
        (Some(user), Some(named)) if named != user => {
            return Err(
                body.refuse_field("by", "Only an administrator may decide in another's name")
            );
        }
        (Some(user), _) => user.into(),
        (None, named) => named.unwrap_or_else(|| "admin".into()),
    };
    Ok(Resume::new().by(name))
}

/// Reads the `arguments` of an approval, or the `reason` for a denial.
pub(crate) fn decision(
    call: String,
    approved: bool,
    fields: &mut Fields,
) -> Result<Decision, Refusal> {
    let mut decision = Decision::new(call, approved);
    if approved {
        decision.arguments = fields.optional("arguments")?;
    } else {
        decision.reason = fields.optional("reason")?;
    }
    Ok(decision)
}

pub(crate) fn add(resume: Resume, decision: Decision) -> Resume {
    match decision {
        Decision { call, answer: Some(answer), .. } => resume.answer(call, answer),
        Decision { call, arguments: Some(arguments), .. } => resume.approve_with(call, arguments),
        Decision { call, approved: true, .. } => resume.approve(call),
        Decision { call, reason: Some(reason), .. } => resume.deny_because(call, reason),
        Decision { call, .. } => resume.deny(call),
    }
}

/// Reads how long a standing approval is to last.
pub(crate) fn coverage(fields: &Fields, name: &str, word: &str) -> Result<Coverage, Refusal> {
    match word {
        "turn" => Ok(Coverage::Turn),
        "session" => Ok(Coverage::Session),
        _ => {
            Err(fields
                .refuse_field(name, r#"A tool is allowed for the "turn" or for the "session""#))
        }
    }
}
