//! Gets a step past a server that refuses something in the conversation.
//!
//! Servers word refusals in endless ways, so the words only order the guesses. The step is tried
//! without one part of the conversation after another, and only the omission that got an answer is
//! logged. A refusal that was about something else, such as a setting, therefore loses nothing.

use adk_core::{
    ModelError, ModelRequest, ModelResponse, Reason,
    event::{LeftOut, Omission},
    model::{Finish, Refused, Usage},
    plugin::RunContext,
};

use super::{Stepper, files};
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
    let (guesses, reason) = match &*answer {
        Err(error) if files::is_too_long(&*stepper.prompt.model, request, error) => {
            (vec![&[Omission::NewPictures][..]], error.to_string())
        }
        _ => stepper.branch.transcript(|transcript| diagnose(answer, transcript))?,
    };
    let is_explained = matches!(
        answer,
        Err(ModelError::Status { refused: Some(Refused::Pictures | Refused::Reasoning), .. }
            | ModelError::ContextOverflow { .. })
    );
    let transcript = stepper.branch.transcript(Transcript::clone);
    let mut tried = vec![request.messages.clone()];
    for what in guesses {
        let mut shorter = transcript.clone();
        let what: Vec<_> = what.iter().copied().filter(|part| shorter.leave_out(*part)).collect();
        if tried.contains(&shorter.messages()) {
            continue;
        }
        tried.push(shorter.messages());
        let mut without = request.clone();
        (without.messages, without.stale_messages) = (shorter.messages(), shorter.stale_messages());
        // An answer that may yet be replaced is not streamed.
        let is_final = is_explained || what == [Omission::SignedReasoning];
        let stepper = Stepper { streams: is_final, ..*stepper };
        let other = stepper.infer(without, None, run).await;
        if is_refused_again(answer, &other) {
            charge(answer, other.ok().and_then(|blocked| blocked.usage));
            continue;
        }
        let was_taken = matches!(other, Ok(_) | Err(ModelError::MalformedCall(_)));
        replace(&stepper, answer, other);
        if was_taken && !is_final {
            // The server may only have had a bad moment, which must cost no history.
            match stepper.infer(request.clone(), None, run).await {
                Ok(blocked) if is_blocked(&blocked) => charge(answer, blocked.usage),
                Ok(whole) => {
                    replace(&stepper, answer, Ok(whole));
                    return None;
                }
                Err(_) => {}
            }
        }
        return was_taken.then(|| LeftOut::new(what, reason));
    }
    None
}

/// If an answer is a refusal, returns what may be left out to get past it, and its reason.
fn diagnose(
    answer: &Answer,
    transcript: &Transcript,
) -> Option<(Vec<&'static [Omission]>, String)> {
    let (after_failure, last) = (transcript.follows_unanswered_turn(), transcript.last_failure());
    let error = match answer {
        Ok(response) if is_blocked(response) => {
            return Some((guesses(None, after_failure), "the provider blocked the request".into()));
        }
        Ok(_) => return None,
        Err(error) => error,
    };
    let guesses = match error {
        ModelError::Status { refused: Some(what), .. } => guesses(Some(*what), after_failure),
        // A server that fails two turns in the same words may be choking on what they share.
        ModelError::Status { status: 500, message, .. } if last?.detail == *message => {
            guesses(Some(Refused::Unknown), after_failure)
        }
        // The input that could never fit goes before the history that was fine without it.
        ModelError::ContextOverflow { .. } if last?.reason == Some(Reason::InputLimit) => {
            vec![&[Omission::UnansweredTurns][..]]
        }
        _ => return None,
    };
    Some((guesses, error.to_string()))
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

/// An overflow or a 500 that the whole request did not get is news, for the step to deal with.
fn is_refused_again(first: &Answer, other: &Answer) -> bool {
    use ModelError::{ContextOverflow, Status};
    match (first, other) {
        (_, Ok(response)) => is_blocked(response),
        (_, Err(Status { refused: Some(_), .. }))
        | (Err(Status { status: 500, .. }), Err(Status { status: 500, .. }))
        | (Err(ContextOverflow { .. }), Err(ContextOverflow { .. })) => true,
        _ => false,
    }
}

/// Tells whether a provider's filter or its model would not answer.
fn is_blocked(response: &ModelResponse) -> bool {
    matches!(response.finish, Finish::ContentFilter | Finish::Refusal) && response.model.is_some()
}

/// Puts `other` in the place of an answer, whose tokens are still paid for.
fn replace(stepper: &Stepper<'_>, answer: &mut Answer, other: Answer) {
    if let Ok(earlier) = std::mem::replace(answer, other) {
        stepper.retract();
        charge(answer, earlier.usage);
    }
}

/// A request that was blocked may still be billed.
fn charge(answer: &mut Answer, usage: Option<Usage>) {
    if let (Ok(response), Some(usage)) = (answer, usage) {
        *response.usage.get_or_insert_default() += usage;
    }
}
