//! Notices typing during a turn, without blocking.

#[cfg(unix)]
use std::io;

#[cfg(unix)]
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

/// Dropping it puts the terminal back as it was.
pub(super) struct Keys {
    #[cfg(unix)]
    before: Termios,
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
