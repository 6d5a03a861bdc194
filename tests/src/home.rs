//! A home folder of its own in which to run the real `adk`.
#![allow(clippy::expect_used, reason = "a fixture that cannot run has to fail its test")]

use std::{
    env, fs,
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

/// Returns the path of a program of this workspace, which lies beside the running one.
pub fn program(name: &str) -> PathBuf {
    let running = env::current_exe().expect("the running program's path");
    let found =
        running.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|p| p.is_file());
    found.expect("a program that `cargo test --workspace` builds")
}

/// Blocks until `done` holds, and fails the test if it does not within a minute.
pub fn wait_until(mut done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < Duration::from_secs(60), "what the test waits for never came");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// An empty home folder, which is also the current folder of the commands that run in it.
pub struct Home(TempDir);

/// What a finished command left.
#[derive(Debug)]
pub struct Finished {
    /// The exit status, or nothing if a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Waits for a command that [`Home::start`] started.
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().expect("the command's output");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Fails the test unless the command ended with `code`.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Parses the whole lines of standard output as JSON.
    pub fn lines(&self) -> Vec<Value> {
        let whole = self.stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
    }
}

impl Default for Home {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }
}

impl Home {
    /// Makes a home whose own configuration file names a model server, followed by `more`.
    pub fn with_model(url: &str, more: &str) -> Self {
        let home = Self::default();
        home.write(".config/adk/config.toml", format!("[model]\nbase_url = {url:?}\n{more}"));
        home
    }

    /// Returns the configuration of the mail server, whose outbox is in the home folder.
    pub fn mail(delay_ms: u32) -> String {
        let server = program("mail_server");
        format!(
            "[mcp.mail]\ncommand = [{server:?}, \"~/outbox\", \"{delay_ms}\"]\nread_only = [\"search\"]\n"
        )
    }

    /// Returns the addresses that the mail server has sent to.
    pub fn outbox(&self) -> Vec<String> {
        let sent = fs::read_to_string(self.path("outbox")).unwrap_or_default();
        sent.lines().map(Into::into).collect()
    }

    /// Returns a path inside the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        path.parent().map(fs::create_dir_all);
        fs::write(path, contents).expect("a written file");
    }

    /// Makes an `adk` command that has none of the user's settings and downloads nothing.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut adk = Command::new(program("adk"));
        adk.args(words).current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        adk.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        adk.env("HF_HUB_OFFLINE", "1").env("RUST_BACKTRACE", "1");
        adk.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        adk
    }

    /// Starts `adk`.
    pub fn start(&self, words: &[&str]) -> Child {
        self.command(words).spawn().expect("a started adk")
    }

    /// Runs `adk` to its end.
    pub fn adk(&self, words: &[&str]) -> Finished {
        Finished::of(self.start(words))
    }

    /// Runs `adk` to its end, with variables and with `input` on its standard input.
    pub fn adk_with(&self, words: &[&str], variables: &[(&str, &str)], input: &[u8]) -> Finished {
        let mut adk =
            self.command(words).envs(variables.iter().copied()).spawn().expect("a started adk");
        adk.stdin.take().map(|mut stdin| stdin.write_all(input));
        Finished::of(adk)
    }

    /// Returns a session's stored events.
    pub fn events(&self, session: &str) -> Vec<Value> {
        self.adk(&["sessions", "show", session, "--json"]).exits(0).lines()
    }
}
