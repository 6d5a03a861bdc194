//! Notices typing during a turn, without blocking.

#[cfg(unix)]
use std::io;
use std::time::Duration;

#[cfg(unix)]
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

/// Longer than the gap between keys that are typed in one go, and too short to read a call in.
const QUIET: Duration = Duration::from_millis(500);

/// Dropping it puts the terminal back as it was.
pub(super) struct Keys {
    #[cfg(unix)]
    before: Termios,
}

impl Keys {
    /// Takes what has been typed, and what follows until the keyboard has been still for a moment.
    pub(super) async fn take_until_quiet(&self) -> String {
        let mut typed = self.take();
        loop {
            tokio::time::sleep(QUIET).await;
            match self.take() {
                more if more.is_empty() => return typed,
                more => typed += &more,
            }
        }
    }
}

#[cfg(unix)]
impl Keys {
    /// Has the terminal pass on each key at once and show none. Ctrl-C still signals. Returns
    /// nothing if standard input is not a terminal.
    pub(super) fn watch() -> Option<Self> {
        let keys = Self::watch_lines()?;
        let mut quiet = keys.before.clone();
        quiet.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        quiet.special_codes[SpecialCodeIndex::VMIN] = 1;
        tcsetattr(io::stdin(), OptionalActions::Now, &quiet).ok()?;
        Some(keys)
    }

    /// Leaves echo and editing to the terminal, which then passes on whole lines.
    pub(super) fn watch_lines() -> Option<Self> {
        Some(Self { before: tcgetattr(io::stdin()).ok()? })
    }

    /// Takes the text that has been typed or pasted, without the keys that only move or command.
    pub(super) fn take(&self) -> String {
        let (mut typed, mut bytes) = (Vec::new(), [0; 4_096]);
        while rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|waiting| waiting > 0)
            && let Ok(length @ 1..) = rustix::io::read(io::stdin(), &mut bytes)
        {
            typed.extend_from_slice(&bytes[..length]);
        }
        anstream::adapter::strip_str(&String::from_utf8_lossy(&typed)).to_string()
    }
}

#[cfg(unix)]
impl Drop for Keys {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.before);
    }
}

#[cfg(not(unix))]
impl Keys {
    pub(super) fn watch() -> Option<Self> {
        None
    }

    pub(super) fn watch_lines() -> Option<Self> {
        None
    }

    pub(super) fn take(&self) -> String {
        String::new()
    }
}
