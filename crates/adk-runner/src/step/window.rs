//! Which rule moves the window, and the rule with fixed marks.

use adk_core::event;

use crate::log::Transcript;

/// What decides how much of the conversation the model sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WindowRule {
    /// As much as fits well within the model's input limit.
    Fitted,
    Fixed(Window),
    /// Every turn. Only an overflow shortens anything.
    Whole,
}

/// Fixed marks for how much of the conversation the model sees, whatever its input limit.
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

    /// Returns the input limit for which these marks would be chosen.
    pub(crate) fn limit(&self) -> u64 {
        (self.tokens.0 / 3).saturating_mul(4)
    }

    /// Returns the move that is due, if the transcript has passed a high mark.
    pub(crate) fn advance(&self, transcript: &Transcript) -> Option<event::Window> {
        let over = transcript.exchanges() > self.exchanges.0 || transcript.tokens() > self.tokens.0;
        let anchor = transcript.anchor_within(self.exchanges.1, self.tokens.1).filter(|_| over)?;
        let mut window = transcript.window().clone();
        (window.anchor, window.result_chars, window.planned) = (anchor, None, true);
        Some(window)
    }
}
