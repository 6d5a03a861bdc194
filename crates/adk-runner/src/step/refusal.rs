//! Gets a step past a server that refuses something in the conversation.
//!
//! Servers word refusals in endless ways, so the words only order the guesses. The step is tried
//! without one part of the conversation after another, and only the omission that got an answer is
//! logged. A refusal that was about something else, such as a setting, therefore loses nothing.

use adk_core::{
    ModelError, ModelRequest, ModelResponse,
    event::{LeftOut, Omission},
    model::{Finish, Refused, Usage},
    plugin::RunContext,
};

use super::Stepper;
use crate::log::Transcript;

type Answer = Result<ModelResponse, ModelError>;

/// If `answer` is a refusal, replaces it with the first other answer that an omission gets, and
/// returns that omission if the answer is the model's.
pub(super) async fn get_past(
    stepper: &Stepper<'_>,
    request: &ModelRequest,
    run: Option<&RunContext>,
    answer: &mut Answer,
) -> Option<LeftOut> {
    let (refused, reason) = match &*answer {
        Err(error @ ModelError::Status { refused: Some(what), .. }) => {
            (Some(*what), error.to_string())
        }
        Ok(response) if is_blocked(response) => (None, "the provider blocked the request".into()),
        _ => return None,
    };
    let transcript = stepper.branch.transcript(Transcript::clone);
    let mut tried = vec![request.messages.clone()];
    for what in guesses(refused, transcript.follows_unanswered_turn()) {
        let mut shorter = transcript.clone();
        let what: Vec<_> = what.iter().copied().filter(|part| shorter.leave_out(*part)).collect();
        if tried.contains(&shorter.messages()) {
            continue;
        }
        tried.push(shorter.messages());
        let mut request = request.clone();
        (request.messages, request.stale_messages) = (shorter.messages(), shorter.stale_messages());
        match stepper.infer(request, None, run).await {
            Err(ModelError::Status { refused: Some(_), .. }) => {}
            Ok(blocked) if is_blocked(&blocked) => charge(answer, blocked.usage),
            other => {
                let earlier = std::mem::replace(answer, other);
                charge(answer, earlier.ok().and_then(|blocked| blocked.usage));
                let was_taken = matches!(answer, Ok(_) | Err(ModelError::MalformedCall(_)));
                return was_taken.then(|| LeftOut::new(what, reason));
            }
        }
    }
    None
}

/// Returns what to leave out, the smallest loss first. Turns are given up only after a turn has
/// failed, so that a person has seen the error, and a passing one costs no history.
fn guesses(refused: Option<Refused>, after_failure: bool) -> Vec<&'static [Omission]> {
    use Omission::*;
    let mut guesses: Vec<&[Omission]> = match refused {
        // A filter that blocks this turn's own picture has to be reported, not worked around.
        None => vec![],
        Some(Refused::Pictures) => vec![&[NewPictures], &[Pictures], &[SignedReasoning]],
        Some(_) => vec![&[SignedReasoning], &[NewPictures], &[Pictures]],
    };
    if refused.is_some() {
        guesses.push(&[SignedReasoning, Pictures]);
    }
    if after_failure {
        guesses.extend([&[UnansweredTurns][..], &[EarlierTurns]]);
    }
    if after_failure && refused.is_some() {
        guesses.push(&[EarlierTurns, SignedReasoning, Pictures]);
    }
    guesses
}

/// Tells whether a provider stopped a request before its model had said anything.
fn is_blocked(response: &ModelResponse) -> bool {
    matches!(response.finish, Finish::ContentFilter | Finish::Refusal)
        && response.message.parts().is_empty()
        && response.model.is_some()
}

/// A request that was blocked may still be billed.
fn charge(answer: &mut Answer, usage: Option<Usage>) {
    if let (Ok(response), Some(usage)) = (answer, usage) {
        *response.usage.get_or_insert_default() += usage;
    }
}
