//! Releases a reply sentence by sentence while it streams.

use std::{collections::HashMap, fmt, sync::Mutex};

use adk_core::{
    Event, EventKind, ModelResponse, Outcome, Plugin, SessionKey, async_trait,
    model::{Delta, Finish},
    plugin::{Draft, RunContext, Step, StepDecision, Verdict},
};
use adk_internal::lock;

/// What an [`EarlySpeech`] sink is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Speech {
    /// A finished sentence that has passed the completion checks.
    Sentence(String),
    /// The sentences of the current reply are void. Stop saying them.
    Retract,
}

type Sink = dyn Fn(&SessionKey, Speech) + Send + Sync;

/// Gives each finished sentence of a reply to a sink while the rest still streams.
///
/// A tool call, a rejection or a failure retracts what was released. Nothing provisional is
/// stored. Add this to the agent that talks to the user, not to one that it delegates to.
pub struct EarlySpeech {
    sink: Box<Sink>,
    drafts: Mutex<HashMap<SessionKey, Spoken>>,
}

#[derive(Default)]
struct Spoken {
    /// The beginning of the reply that has been released.
    text: String,
    /// Whether this response has turned out not to be an acceptable reply.
    muted: bool,
}

impl EarlySpeech {
    /// Makes the policy. `sink` must not block.
    pub fn new(sink: impl Fn(&SessionKey, Speech) + Send + Sync + 'static) -> Self {
        Self { sink: Box::new(sink), drafts: Mutex::default() }
    }

    /// Forgets the current draft, and takes back what was released of it.
    fn retract(&self, session: &SessionKey) {
        let spoken = lock(&self.drafts).remove(session);
        if spoken.is_some_and(|spoken| !spoken.text.is_empty()) {
            (self.sink)(session, Speech::Retract);
        }
    }

    fn mute(&self, session: &SessionKey) {
        self.retract(session);
        lock(&self.drafts).entry(session.clone()).or_default().muted = true;
    }

    fn say(&self, session: &SessionKey, sentence: &str) {
        if !sentence.trim().is_empty() {
            (self.sink)(session, Speech::Sentence(sentence.trim().into()));
        }
    }
}

#[async_trait]
impl Plugin for EarlySpeech {
    async fn before_model(&self, run: &RunContext, _: &mut Step) -> StepDecision {
        self.retract(&run.session);
        StepDecision::Continue
    }

    async fn on_delta(&self, run: &RunContext, draft: &Draft<'_>) {
        if matches!(draft.delta, Delta::Call(_)) {
            return self.mute(&run.session);
        }
        // After a failure, another model may start the reply again.
        if lock(&self.drafts).get(&run.session).is_some_and(|s| !draft.text.starts_with(&s.text)) {
            self.retract(&run.session);
        }
        let spoken = lock(&self.drafts).get(&run.session).map(|s| (s.text.len(), s.muted));
        let (mut start, false) = spoken.unwrap_or_default() else { return };
        while let Some(end) = draft.text.get(start..).and_then(sentence_end).map(|end| start + end)
        {
            if draft.check(run, &draft.text[..end]).await != Verdict::Accept {
                return self.mute(&run.session);
            }
            let sentence = &draft.text[start..end];
            lock(&self.drafts).entry(run.session.clone()).or_default().text.push_str(sentence);
            self.say(&run.session, sentence);
            start = end;
        }
    }

    async fn after_model(&self, run: &RunContext, response: &mut ModelResponse) {
        if response.message.calls().next().is_some() {
            self.retract(&run.session);
        }
    }

    fn on_event(&self, session: &SessionKey, event: &Event) {
        let (EventKind::Reply(reply), None) = (&event.kind, &event.branch) else { return };
        let text = reply.message.text();
        let accepted = reply.rejected.is_none()
            && reply.finish == Finish::Stop
            && reply.message.calls().next().is_none();
        let continues = lock(&self.drafts).get(session).is_none_or(|s| text.starts_with(&s.text));
        if !accepted || !continues {
            self.retract(session);
        }
        let released = lock(&self.drafts).remove(session).map_or(0, |spoken| spoken.text.len());
        let mut rest = if accepted { &text[released..] } else { "" };
        while !rest.is_empty() {
            let (sentence, after) = rest.split_at(sentence_end(rest).unwrap_or(rest.len()));
            self.say(session, sentence);
            rest = after;
        }
    }

    async fn after_run(&self, run: &RunContext, _: &Outcome) {
        self.retract(&run.session);
    }
}

/// Returns where the first sentence ends, once that is certain. A full stop counts only before a
/// space and a character that is not lower case, so `3.14` and `e.g. this` stay whole.
fn sentence_end(text: &str) -> Option<usize> {
    text.char_indices().find_map(|(offset, mark)| {
        let after = offset + mark.len_utf8();
        let rest = text[after..].trim_start_matches(['"', '\'', ')', '”', '’', '」']);
        let next =
            || rest.starts_with(char::is_whitespace).then(|| rest.trim_start().chars().next());
        let ends = match mark {
            '\n' => return (!text[..offset].trim().is_empty()).then_some(after),
            '。' | '！' | '？' => !rest.is_empty(),
            '!' | '?' => next().is_some(),
            '.' | '…' => {
                let word = text[..offset].rsplit(char::is_whitespace).next().unwrap_or_default();
                let numbering = word.len() == text[..offset].trim_start().len()
                    && word.chars().all(|c| c.is_ascii_digit());
                let title = ["Dr", "Mr", "Mrs", "Ms", "Prof", "St"].contains(&word);
                !numbering && !title && next().flatten().is_some_and(|c| !c.is_lowercase())
            }
            _ => false,
        };
        ends.then_some(text.len() - rest.len())
    })
}

impl fmt::Debug for EarlySpeech {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EarlySpeech").finish_non_exhaustive()
    }
}
