//! Runs the current test again in another process.

use std::{
    env,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

const PATH: &str = "ADK_TEST_CHILD_DATABASE";

/// Returns the database's path, if this process is a child.
pub(crate) fn as_child() -> Option<PathBuf> {
    env::var_os(PATH).map(Into::into)
}

pub(crate) struct Twin(pub(crate) Child, BufReader<ChildStdout>);

impl Twin {
    /// Starts the current test again, inside the `wrapper` command if there is one.
    pub(crate) fn start(path: &Path, wrapper: &[&str]) -> Self {
        let (program, test) = (env::current_exe().unwrap(), std::thread::current());
        let own = [program.to_str().unwrap(), test.name().unwrap(), "--exact", "--include-ignored"];
        let line = [wrapper, &own, &["--nocapture"]].concat();
        let mut command = Command::new(line[0]);
        command.args(&line[1..]).env(PATH, path).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    pub(crate) fn wait_for(&mut self, words: &str) {
        let found = self.1.by_ref().lines().any(|line| line.unwrap().contains(words));
        assert!(found, "the child ended without saying {words:?}");
    }

    pub(crate) fn assert_passes(mut self) {
        self.wait_for("1 passed");
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        let _ = self.0.kill();
        self.0.wait().unwrap();
    }
}
