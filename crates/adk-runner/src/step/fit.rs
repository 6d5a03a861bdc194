//! Plans the move of the window that makes a request fit. The least valuable goes first: old
//! results, arguments and pictures, then old calls, and only then what was said.
//!
//! A move frees half of the room, so that many steps follow it with the same prefix. All sizes here
//! are estimates, and so limits are scaled to what the server has counted.

use std::iter::successors;

use adk_core::{ModelError, ModelRequest, Reason, Role, event::Window};

use crate::log::{FEWEST_RESULT_CHARS, Size, Transcript};

/// The input limit of a model that states none, until its server refuses a request.
pub(super) const ASSUMED_LIMIT: u64 = 64_000;

/// What is left of each result of a step that has too many. Its notice says where the rest is.
const STUB_CHARS: usize = 20;

/// Leaving out a step of no more tokens than this saves little, since a notice takes its place.
const SMALL_STEP: u64 = 500;

/// A move, and the input limit that it was planned for.
pub(crate) struct Move {
    pub(crate) window: Window,
    pub(crate) limit: u64,
}

/// Returns the move that is due once a request takes three quarters of the limit.
pub(crate) fn ahead_of_need(
    transcript: &Transcript,
    request: &ModelRequest,
    stated_limit: Option<u64>,
) -> Option<Move> {
    let tokens = request.estimated_tokens();
    if tokens <= stated_limit.unwrap_or(ASSUMED_LIMIT) / 4 * 3 || transcript.has_just_moved() {
        return None;
    }
    // Someone who pastes more than is assumed knows their model better than we do.
    let assumed = || ASSUMED_LIMIT.max(2 * transcript.inputs().max().unwrap_or(0));
    let real_limit = stated_limit.unwrap_or_else(assumed);
    let share = transcript.counted_share(tokens).map_or(1.0, |share| share.clamp(0.25, 1.0));
    let limit = (real_limit as f64 / share) as u64;
    if tokens <= limit / 4 * 3 {
        return None;
    }
    // History is not given up for an input that may never fit, in this turn or the one before.
    // Under a stated limit, admission tells of a large one whether it does.
    let large = if stated_limit.is_some() { limit / 2 } else { limit };
    let last_failure = transcript.last_failure().and_then(|failure| failure.reason);
    if transcript.is_at_input()
        && (transcript.inputs().next()? > large || last_failure == Some(Reason::InputLimit))
    {
        return None;
    }
    // Against a stated limit, admission tells exactly whether the newest results have to be cut.
    let is_over = stated_limit.is_none() && tokens > limit;
    let planner = Planner::new(transcript, tokens, limit, true)?;
    let mut window = planner.plan(planner.room, is_over)?;
    window.planned = true;
    Some(Move { window, limit: real_limit })
}

/// Returns a move that makes a request smaller after an overflow, unless there is none or it would
/// not help. Unless it `may_leave_out` messages, it only shortens them.
pub(super) fn after_overflow(
    transcript: &Transcript,
    request: &ModelRequest,
    error: &ModelError,
    may_leave_out: bool,
) -> Option<Move> {
    let ModelError::ContextOverflow { tokens: counted, limit: stated } = *error else {
        return None;
    };
    let share = counted.zip(stated).map(|(counted, limit)| limit as f64 / counted as f64);
    let tokens = request.estimated_tokens();
    let limit = (tokens as f64 * share.map_or(0.5, |share| share.min(0.95))) as u64;

    let planner = Planner::new(transcript, tokens, limit, may_leave_out)?;
    let mut window = match planner.without_old_files() {
        Some(window) => window,
        None if is_input_hopeless(transcript, tokens, counted.zip(stated)) => return None,
        None => planner.mend()?,
    };
    window.planned = false;
    Some(Move { window, limit: limit.min(stated.unwrap_or(u64::MAX)) })
}

/// Tells whether a turn's first request, of these estimated tokens, would be too large without any
/// history, going by the refusal's count and limit.
fn is_input_hopeless(transcript: &Transcript, tokens: u64, counts: Option<(u64, u64)>) -> bool {
    let Some(input) = transcript.inputs().next().filter(|_| transcript.is_at_input()) else {
        return false;
    };
    let history = transcript.tokens().saturating_sub(input);
    let Some((counted, limit)) = counts else { return false };
    // Where nothing has been counted, history is given the benefit of the doubt.
    let overall = counted as f64 / tokens as f64;
    let share = transcript.counted_share(tokens).unwrap_or(overall.max(1.0));
    counted.saturating_sub((history as f64 * share) as u64) > limit
}

struct Planner<'a> {
    transcript: &'a Transcript,
    /// The messages before the latest step, but for the current turn's input.
    old: Vec<Size>,
    /// The latest response of the current turn, and what follows it.
    new: Vec<Size>,
    /// The position of the current turn's input.
    turn: u64,
    /// The tokens that `old` and `new` may take together.
    room: u64,
    may_leave_out: bool,
}

impl<'a> Planner<'a> {
    fn new(
        transcript: &'a Transcript,
        request_tokens: u64,
        limit: u64,
        may_leave_out: bool,
    ) -> Option<Self> {
        let mut old = transcript.sizes();
        let turn = old.last()?.turn;
        let latest = old.iter().rposition(|size| size.turn == turn && size.role == Role::Assistant);
        let new = old.split_off(latest.unwrap_or(old.len()));
        old.retain(|size| size.seq != turn);
        let fixed = request_tokens.saturating_sub(now(&old) + now(&new));
        let room = (limit / 4 * 3).saturating_sub(fixed).max(limit / 8);
        Some(Self { transcript, old, new, turn, room, may_leave_out })
    }

    fn unmoved(&self) -> Window {
        let mut window = self.transcript.window().clone();
        window.result_chars = None;
        window
    }

    /// Returns the move for this much room, if there is one. Only a request that `is_over` the limit
    /// loses anything of the latest step.
    fn plan(&self, room: u64, is_over: bool) -> Option<Window> {
        if now(&self.old) + now(&self.new) <= room {
            return None;
        }
        let (mut window, mut kept) = (self.unmoved(), self.old.clone());
        // What a huge result forces out would be lost for nothing, since it is cut in any case.
        let can_cut = self.transcript.longest_result(self.latest()) > FEWEST_RESULT_CHARS;
        let is_huge = is_over && can_cut && self.new_results() > room / 2;
        if self.may_leave_out && !is_huge {
            if let Some((anchor, has_long_text)) = self.anchor(room) {
                // The next questions are likely to be about it, so it stays while it can.
                if has_long_text && !is_over {
                    return None;
                }
                window.anchor = anchor;
                kept.retain(|size| size.turn >= anchor);
            }
            leave_out_calls(room, &mut window, &mut kept);
        }
        let target = room / 2 - now(&self.new).min(room / 4);
        let rest = shorten(target, &mut window, &kept);
        if is_over {
            self.cut_latest_step(room, rest, &mut window);
        }
        (window != self.unmoved()).then_some(window)
    }

    /// Returns the first turn that stays, unless all do, and whether a long text is the last to go.
    /// Turns go only if what was said in them leaves no room, however much else is shortened.
    fn anchor(&self, room: u64) -> Option<(u64, bool)> {
        let words = || self.old.iter().filter(|size| !size.is_tool_use);
        if shortened(words()) <= room / 4 * 3 || shortened(&self.old) <= room {
            return None;
        }
        let last_to_go = last_beyond(&self.old, room / 2, |_| true)?.turn;
        let is_long = shortened(words().filter(|size| size.turn == last_to_go)) > room / 4;
        if is_long && shortened(self.old.iter().filter(|size| size.turn >= last_to_go)) <= room {
            return Some((last_to_go, false));
        }
        let next = self.old.iter().map(|size| size.turn).find(|turn| *turn > last_to_go);
        let anchor = next.unwrap_or(self.turn);
        (self.old.first()?.turn < anchor).then_some((anchor, is_long))
    }

    fn cut_latest_step(&self, room: u64, mut rest: u64, window: &mut Window) {
        if let Some(response) = self.new.first() {
            let is_shortened = response.now > room / 2 && response.shortened < response.now;
            if is_shortened {
                window.shortened_before = response.seq + 1;
            }
            rest += if is_shortened { response.shortened } else { response.now };
        }
        // Later steps of this turn need some room too.
        let target = (room / 4 * 3).saturating_sub(rest).max(room / 4);
        let longest = self.transcript.longest_result(self.latest());
        let chars = longest as u64 * target / self.new_results().max(1);
        window.result_chars =
            Some(FEWEST_RESULT_CHARS.max(chars as usize)).filter(|n| *n < longest);
    }

    /// An old PDF or sound may be all that is wrong, whatever the estimates say.
    fn without_old_files(&self) -> Option<Window> {
        let mut window = self.unmoved();
        window.shortened_before = self.old.iter().rfind(|size| size.has_unmeasured_file)?.seq + 1;
        Some(window).filter(|new| new.shortened_before > self.transcript.window().shortened_before)
    }

    /// Returns the first of ever costlier moves that makes a request smaller.
    fn mend(&self) -> Option<Window> {
        // History is not given up for a step that leaves no room in any case.
        let is_step_too_large = now(&self.new) > self.room;
        let less = |room: &u64| (*room > 0).then_some(room / 2);
        self.plan(self.room, true)
            .or_else(|| self.without_latest_step().filter(|_| is_step_too_large))
            .or_else(|| successors(Some(self.room), less).find_map(|room| self.plan(room, true)))
            .or_else(|| self.without_latest_step())
            .or_else(|| self.without_recap())
    }

    /// Gives up the latest step's pictures, then the text of its results, and then its calls.
    fn without_latest_step(&self) -> Option<Window> {
        let mut window = self.unmoved();
        let has_stubs = self.transcript.window().result_chars == Some(STUB_CHARS);
        if let Some(size) = self.new.iter().rfind(|size| size.shortened < size.now) {
            window.shortened_before = size.seq + 1;
        } else if !has_stubs && self.transcript.longest_result(self.latest()) > 4 * STUB_CHARS {
            window.result_chars = Some(STUB_CHARS);
        } else if self.may_leave_out && now(&self.new) > SMALL_STEP {
            window.calls_before = self.new.iter().rfind(|size| size.is_tool_use)?.seq + 1;
        }
        (window != self.unmoved()).then_some(window)
    }

    fn without_recap(&self) -> Option<Window> {
        let mut window = self.unmoved();
        window.hides_recap |= window.summary.is_some() || !window.effects.is_empty();
        (window != self.unmoved()).then_some(window)
    }

    /// Returns the position of the latest step.
    fn latest(&self) -> u64 {
        self.new.first().map_or(u64::MAX, |response| response.seq)
    }

    fn new_results(&self) -> u64 {
        self.new.iter().filter(|size| size.role == Role::Tool).map(|size| size.now).sum()
    }
}

fn leave_out_calls(room: u64, window: &mut Window, kept: &mut Vec<Size>) {
    let (all, calls) = (shortened(&*kept), shortened(kept.iter().filter(|size| size.is_tool_use)));
    if all <= room / 4 * 3 || calls <= room / 4 {
        return;
    }
    let target = (room / 2).saturating_sub(all - calls).max(room / 8);
    let Some(last_to_go) = last_beyond(kept, target, |size| size.is_tool_use) else { return };
    // A call never goes without its result.
    let results = kept.iter().find(|size| size.role == Role::Tool && size.seq >= last_to_go.seq);
    let end = results.unwrap_or(last_to_go).seq + 1;
    window.calls_before = end;
    kept.retain(|size| !size.is_tool_use || size.seq >= end);
}

/// Shortens the oldest messages until all take no more than `target`, and returns what they take.
fn shorten(target: u64, window: &mut Window, kept: &[Size]) -> u64 {
    let mut tokens = now(kept);
    for size in kept.iter().filter(|size| size.shortened < size.now) {
        if tokens <= target {
            break;
        }
        tokens -= size.now - size.shortened;
        window.shortened_before = window.shortened_before.max(size.seq + 1);
    }
    tokens
}

/// Returns the newest of the messages that `count` for which `tokens` are not enough.
fn last_beyond(sizes: &[Size], tokens: u64, count: fn(&Size) -> bool) -> Option<&Size> {
    let mut total = 0;
    sizes.iter().rev().filter(|size| count(size)).find(|size| {
        total += size.shortened;
        total > tokens
    })
}

fn now(sizes: &[Size]) -> u64 {
    sizes.iter().map(|size| size.now).sum()
}

fn shortened<'a>(sizes: impl IntoIterator<Item = &'a Size>) -> u64 {
    sizes.into_iter().map(|size| size.shortened).sum()
}
