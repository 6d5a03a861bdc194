//! A model that retries as real ones do. It knows only its plan and what its request tells it.
//!
//! It asks again for whatever failed or is uncertain, alone or with the rest of that response, in
//! the same words or in others. After an interruption it may also repeat a response that went well.
//! The text of each response lists the wishes that its calls are for, which the checks read.

use adk_core::{Message, Part, Role, ToolCall, ToolResult};

use super::{
    machine::Machine,
    plan::{Plan, Wish},
    review::ANY_NEWS,
    story::Story,
};
use crate::fixture::*;

/// One earlier call of this turn, and what came of it.
struct Attempt<'a> {
    label: String,
    call: &'a ToolCall,
    result: &'a ToolResult,
}

impl Attempt<'_> {
    fn failed(&self) -> bool {
        self.result.is_error || self.result.content.get("raised").is_some()
    }
}

/// What the model can read of the current turn.
struct History<'a> {
    responses: Vec<Vec<Attempt<'a>>>,
    /// All that it was told in the user's voice.
    notes: String,
}

impl<'a> History<'a> {
    fn of(request: &'a ModelRequest) -> Self {
        let start = request.messages.iter().rposition(|m| m.text().contains("Turn "));
        let messages = &request.messages[start.unwrap_or(0)..];
        let mut responses: Vec<Vec<Attempt>> = Vec::new();
        for pair in messages.windows(2).filter(|pair| pair[1].role() == Role::Tool) {
            // Calls that were pending are shown again, without the words that came with them.
            if pair[0].calls().all(|call| call.id.starts_with('k')) {
                let is_pending = |it: &&mut Attempt| it.result.content.get("pending").is_some();
                let pending = responses.iter_mut().flatten().filter(is_pending);
                pending
                    .zip(pair[1].results())
                    .for_each(|(attempt, result)| attempt.result = result);
                continue;
            }
            let (labels, answered) = (pair[0].text(), pair[0].calls().zip(pair[1].results()));
            let attempts = labels.split(' ').zip(answered);
            let attempt =
                |(label, (call, result)): (&str, _)| Attempt { label: label.into(), call, result };
            responses.push(attempts.map(attempt).collect());
        }
        let notes = messages.iter().filter(|m| m.role() == Role::User).map(Message::text).collect();
        Self { responses, notes }
    }

    fn attempts(&self, wish: &Wish) -> Vec<&Attempt<'a>> {
        self.responses.iter().flatten().filter(|attempt| attempt.label == wish.label).collect()
    }

    fn is_done(&self, wish: &Wish) -> bool {
        let attempts = self.attempts(wish);
        // A first call that was answered from the log was not the model's to retry, so it insists.
        let mistaken = attempts.first().is_some_and(|a| a.result.content.get("replayed").is_some())
            && !wish.label.ends_with('?');
        let went_well = |attempt: &&Attempt| {
            (!attempt.failed() && !attempt.result.text().contains("may have changed nothing"))
                || self.notes.contains(&format!("call {} did take effect", attempt.call.id))
        };
        attempts.iter().skip(usize::from(mistaken)).any(went_well)
            || self.left_out().contains(&format!("{} {} took effect", wish.tool, to(&wish.to)))
    }

    /// Returns what it is told of the calls of this turn that it no longer sees.
    fn left_out(&self) -> &str {
        self.notes.split_once("[Tool calls that followed here").map_or("", |(_, told)| told)
    }

    fn last_says(&self, words: &str) -> bool {
        let mut last = self.responses.last().into_iter().flatten();
        last.any(|attempt| attempt.failed() && attempt.result.text().contains(words))
    }

    /// Returns the latest response once more, word for word.
    fn again(&self) -> Option<ModelResponse> {
        let last = self.responses.last()?.iter();
        Some(response(last.map(|a| (&*a.label, &*a.call.name, a.call.parsed_arguments().unwrap()))))
    }
}

fn response<'a>(calls: impl Iterator<Item = (&'a str, &'a str, Value)>) -> ModelResponse {
    let (labels, calls): (Vec<_>, Vec<_>) =
        calls.map(|(label, tool, arguments)| (label, (tool, arguments))).unzip();
    let mut response = ModelResponse::calls(calls);
    let parts = [Part::Text(labels.join(" "))].into_iter().chain(response.message.parts().to_vec());
    response.message = Message::new(Role::Assistant, parts);
    response
}

/// What to do next, when it is not a call.
enum Conclusion {
    Done,
    Stuck,
}

fn think(
    machine: &Machine,
    plan: &Plan,
    request: &ModelRequest,
) -> Result<ModelResponse, Conclusion> {
    let (history, mut state) = (History::of(request), machine.state());
    let latest = history.responses.last().map_or(&[][..], Vec::as_slice);
    // An effect of the latest response came before an interruption, so the model may doubt it.
    let before = &state.effects[..state.effects_before_interruption];
    let shaken = before.iter().any(|effect| latest.iter().any(|a| effect.is_under(&a.call.id)));
    let told_something = request.messages.last().unwrap().role() == Role::User;
    if shaken && state.random.bool() {
        return Ok(history.again().unwrap());
    }
    let Some(step) = plan.iter().find(|step| !step.iter().all(|wish| history.is_done(wish))) else {
        return Err(Conclusion::Done);
    };
    if history.last_says("no new effect") && !told_something {
        return Err(Conclusion::Stuck);
    }
    let pending: Vec<&Wish> = step.iter().filter(|wish| !history.is_done(wish)).collect();
    if history.last_says("not known whether") || history.last_says("may or may not") {
        let only_this = latest.len() == 1
            && !pending[0].has_parts()
            && plan.iter().flatten().filter(|wish| !history.is_done(wish)).count() == 1;
        match state.random.usize(..3) {
            0 if only_this && !told_something => return Err(Conclusion::Stuck),
            1 => return Ok(history.again().unwrap()),
            _ => {}
        }
    }
    if pending[0].tool == "close"
        && latest.first().is_none_or(|a| a.call.name != "inspect" || a.result.is_error)
    {
        return Ok(response([("-", "inspect", to(&pending[0].to))].into_iter()));
    }
    let reworded = state.random.usize(..3) == 0;
    Ok(response(pending.iter().map(|wish| {
        let wording = if reworded { history.attempts(wish).len() } else { 0 };
        (&*wish.label, &*wish.tool, wish.arguments(wording))
    })))
}

pub(super) fn boss(machine: &Machine) -> ScriptedModel {
    let machine = machine.clone();
    ScriptedModel::from_fn(move |request| {
        machine.model_point()?;
        let mut said = request.messages.iter().rev().take_while(|it| it.role() != Role::Tool);
        if said.any(|message| message.text().contains(ANY_NEWS)) {
            return Ok(ModelResponse::text("Not yet."));
        }
        let plan = machine.state().plan.clone();
        let is_wordy = machine.state().story == Story::LongTurn;
        Ok(match think(&machine, &plan, request) {
            Ok(response) if is_wordy => wordy(response),
            Ok(response) => response,
            Err(Conclusion::Done) => ModelResponse::text("Finished."),
            Err(Conclusion::Stuck) => ModelResponse::text("I could not finish."),
        })
    })
}

/// Adds words after the labels. Unlike arguments and results, they cannot be shortened.
fn wordy(mut response: ModelResponse) -> ModelResponse {
    let text = Part::Text(response.message.text() + &" Let me see to this.".repeat(70));
    let calls = response.message.calls().cloned().map(Part::Call);
    response.message = Message::new(Role::Assistant, [text].into_iter().chain(calls));
    response
}

/// A Task's model, which makes one call at a time.
pub(super) fn clerk(machine: &Machine) -> ScriptedModel {
    let machine = machine.clone();
    ScriptedModel::from_fn(move |request| {
        machine.model_point()?;
        let parts = Wish::from_text(&request.messages[0].text()).parts();
        let plan = parts.into_iter().map(|part| vec![part]).collect();
        let report = |status| {
            let report = json!({"status": status, "summary": "That is all."});
            response([("-", "task_complete", report)].into_iter())
        };
        // A Task refuses a third identical call, and this model then gives the work back.
        if History::of(request).last_says("made twice already") {
            return Ok(report("failed"));
        }
        Ok(think(&machine, &plan, request).unwrap_or_else(|conclusion| match conclusion {
            Conclusion::Done => report("completed"),
            Conclusion::Stuck => report("failed"),
        }))
    })
}
