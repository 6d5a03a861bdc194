//! When the window moves, and how far.

use adk_core::{EventKind, event};

use crate::log::{Branch, Transcript};

/// Below this, a cut result says too little to be worth sending.
const FEWEST_RESULT_CHARS: usize = 200;

/// The most calls in doubt that the notice of missing history names. They are the latest.
const NAMED_DOUBTS: usize = 10;

/// How much of the conversation the model sees.
///
/// The window grows until it passes a high mark, and then its start jumps forward. Between jumps
/// a request's prefix stays the same, so the server's cache keeps hitting. An exchange is one turn,
/// the current one included, and tokens are estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Window {
    exchanges: (usize, usize),
    tokens: (u64, u64),
}

/// Above 16 exchanges or 12,000 tokens, keeps at most 8 and 6,000.
impl Default for Window {
    fn default() -> Self {
        Self { exchanges: (16, 8), tokens: (12_000, 6_000) }
    }
}

impl Window {
    /// Jumps above `high` exchanges, and then keeps at most `keep`.
    pub fn exchanges(self, high: usize, keep: usize) -> Self {
        Self { exchanges: (high, keep.min(high)), ..self }
    }

    /// Jumps above `high` tokens, and then keeps at most `keep`.
    pub fn tokens(self, high: u64, keep: u64) -> Self {
        Self { tokens: (high, keep.min(high)), ..self }
    }

    /// Returns the move that is due, if the transcript has passed a high mark.
    pub(crate) fn advance(&self, transcript: &Transcript) -> Option<event::Window> {
        let over = transcript.exchanges() > self.exchanges.0 || transcript.tokens() > self.tokens.0;
        let anchor = transcript.anchor_within(self.exchanges.1, self.tokens.1).filter(|_| over)?;
        Some(event::Window::new(anchor, transcript.result_chars()))
    }
}

/// Logs a move. What is uncertain stays known to the model, though its turn is left behind.
pub(super) fn log_move(branch: Branch<'_>, mut window: event::Window) {
    window.doubts = branch.log.view(|view| {
        let transcript = &view.thread(branch.id).transcript;
        if window.anchor <= transcript.anchor() {
            return transcript.doubts().to_vec();
        }
        let earlier = view.doubts.iter().filter(|d| view.ledger.get(&d.result.call).is_none());
        let named = earlier.rev().take(NAMED_DOUBTS).map(|doubt| {
            let arguments = doubt.arguments.as_deref().unwrap_or_default();
            format!("{} call {} {arguments}", doubt.result.name, doubt.result.call)
        });
        named.collect()
    });
    branch.push(EventKind::Window(window));
}

/// Returns a smaller view of a transcript whose request was too large, or nothing if there is none.
///
/// `room` is the estimated tokens that the messages may have. It is only a guess, unless `is_counted`.
pub(super) fn shrink(
    window: Option<&Window>,
    transcript: &Transcript,
    room: u64,
    is_counted: bool,
) -> Option<event::Window> {
    // The room is scaled from an estimate, so only a clear excess is hopeless.
    let could_fit = transcript.current_tokens() <= room + room / 4;
    let drop_history = || {
        let window = window?;
        let anchor = transcript.anchor_within(window.exchanges.1, window.tokens.1.min(room / 2))?;
        Some(event::Window::new(anchor, transcript.result_chars()))
    };
    let cut_results = || {
        let longest = transcript.longest_result();
        let kept = if window.is_some() { transcript.current_tokens() } else { transcript.tokens() };
        // Aim well below the room, because later steps of this turn need some too.
        let share = (0.75 * room as f64 / kept.max(1) as f64).min(0.75);
        let chars = ((longest as f64 * share) as usize).max(FEWEST_RESULT_CHARS);
        (chars < longest).then(|| event::Window::new(transcript.anchor(), Some(chars)))
    };
    // History is not given up for a turn that would not fit even without it.
    if transcript.current_tokens() > room {
        cut_results().or_else(|| drop_history().filter(|_| !is_counted || could_fit))
    } else {
        drop_history().or_else(cut_results)
    }
}
