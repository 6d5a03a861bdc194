//! A real pseudo-terminal, and an emulator that shows what is on its screen.

use std::{
    fs::File,
    io::{Read, Write},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Child,
    ptr::{null, null_mut},
    sync::{Arc, Mutex},
};

use adk_tests::home::wait_until;

use crate::*;

const ROWS: u16 = 30;

/// `adk` on a pseudo-terminal.
pub(crate) struct Terminal {
    pub(crate) adk: Child,
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    read: usize,
    columns: u16,
}

impl Terminal {
    /// Opens a chat in the session `s`.
    pub(crate) fn open(home: &Home, variables: &[(&str, &str)]) -> Self {
        Self::start(home, &["chat", "--session", "s"], variables, 80)
    }

    pub(crate) fn start(
        home: &Home,
        words: &[&str],
        variables: &[(&str, &str)],
        columns: u16,
    ) -> Self {
        let size = libc::winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: The pointers are to live values, and the descriptors that they receive are
        // owned by nothing else.
        let (keys, theirs) = unsafe {
            assert_eq!(
                libc::openpty(&raw mut ours, &raw mut theirs, null_mut(), null(), &raw const size),
                0
            );
            (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
        };
        let mut command = home.command(words);
        let end = || theirs.try_clone().unwrap();
        command
            .env("TERM", "xterm")
            .envs(variables.iter().copied())
            .stdin(end())
            .stdout(end())
            .stderr(end());
        // SAFETY: Both calls are safe between fork and exec. They make this the child's terminal.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            })
        };
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, shown, mut bytes) = (keys.try_clone().unwrap(), screen.clone(), [0; 512]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shown.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self { adk: command.spawn().unwrap(), keys, screen, read: 0, columns }
    }

    /// Returns the rows that a person would see and could scroll back to, as a terminal draws them.
    pub(crate) fn seen(&self) -> String {
        let [rows, columns] = [ROWS, self.columns].map(|size| size.try_into().unwrap());
        let mut terminal = vt100::Parser::new(rows, columns, 10_000);
        terminal.process(&self.screen.lock().unwrap());
        let screen = terminal.screen_mut();
        screen.set_scrollback(usize::MAX);
        let mut rows = Vec::new();
        for back in (0..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, self.columns).take(if back == 0 { usize::MAX } else { 1 }));
        }
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// Returns all that has been written, with its codes.
    pub(crate) fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    /// Waits for `text` to appear, and then types `keys`.
    pub(crate) fn on(&mut self, text: &str, keys: &str) -> &mut Self {
        let appears = || wait_until(|| self.screen()[self.read..].contains(text));
        let appeared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(appears));
        assert!(appeared.is_ok(), "{text:?} did not appear:\n{}", self.seen());
        self.read += self.screen()[self.read..].find(text).unwrap() + text.len();
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the chat's prompt, and enters a line.
    pub(crate) fn enter(&mut self, line: &str) -> &mut Self {
        // The editor draws its prompt again as a line is typed, but turns this on once for each.
        self.on("\u{1b}[?2004h", "").on("> ", &format!("{line}\r"))
    }

    /// Sends SIGTERM, and checks that the chat ends and leaves the terminal usable.
    pub(crate) fn terminate(&mut self) {
        signal(&self.adk, libc::SIGTERM);
        wait_until(|| self.adk.try_wait().unwrap().is_some());
        // SAFETY: Zeroes are a valid termios, and the descriptor is open.
        let modes = unsafe {
            let mut settings = std::mem::zeroed::<libc::termios>();
            assert_eq!(libc::tcgetattr(self.keys.as_raw_fd(), &raw mut settings), 0);
            settings.c_lflag
        };
        let usual = libc::ICANON | libc::ECHO | libc::ISIG;
        assert_eq!((self.adk.wait().unwrap().code(), modes & usual), (Some(130), usual));
    }

    pub(crate) fn leave(&mut self) -> String {
        self.on("> ", "\u{4}");
        wait_until(|| self.adk.try_wait().unwrap().is_some());
        assert_eq!(self.adk.wait().unwrap().code(), Some(0));
        self.screen()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.adk.kill().and_then(|()| self.adk.wait());
    }
}
