//! The line that shows that work is going on.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use super::{footer, line::Line, screen, style::Tone};

const FRAMES: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];
const FRAME: Duration = Duration::from_millis(100);
/// Work that is quicker than this shows nothing.
const NOTICEABLE: Duration = Duration::from_millis(300);

pub(crate) const STARTING: &str = "Starting the tools";

/// Says what is being done and for how long, with the `hint` if there is room for it.
pub(super) fn line(doing: &str, elapsed: Duration, hint: &str) -> Line {
    let frame = FRAMES[(elapsed.as_millis() / FRAME.as_millis()) as usize % FRAMES.len()];
    let time = match elapsed.as_secs() {
        seconds @ ..60 => format!(" · {seconds} s"),
        seconds => format!(" · {} min {} s", seconds / 60, seconds % 60),
    };
    let (width, time) = (screen::width(), Line::new(Tone::Quiet, &time));
    let doing = Line::new(Tone::Call, frame).and(Tone::Quiet, &format!(" {doing}"));
    let line = doing.cut(width.saturating_sub(time.width())).then(&time);
    let hinted = line.clone().and(Tone::Quiet, &format!(" · {hint}"));
    if hint.is_empty() || hinted.width() > width { line } else { hinted }
}

/// Shows what is being done until `work` has ended.
pub(crate) async fn during<T>(doing: &str, work: impl Future<Output = T>) -> T {
    let (began, mut work, mut pause) = (Instant::now(), pin!(work), NOTICEABLE);
    loop {
        tokio::select! {
            done = &mut work => {
                footer::erase();
                return done;
            }
            () = tokio::time::sleep(pause), if footer::is_possible() => {
                footer::draw(&[], &[line(doing, began.elapsed(), "")]);
                pause = FRAME;
            }
        }
    }
}
