//! Virtual environments, made once for each Python and list of packages.

use std::{
    fs::{self, File, TryLockError},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use adk_core::{code::ExecutionError, json::digest};
use serde_json::json;

use crate::text;

const SYSTEM_PYTHON: &str = "/usr/bin/python3";
/// Written last, so that an installation which was cut off is begun again.
const MARK: &str = "adk-packages.txt";

/// Returns the Python of a virtual environment that has `packages`, which are requirements as pip
/// takes them, such as `pandas` or `numpy>=2`.
///
/// The first call makes the environment under `cache`, from `python` or else from the system's,
/// and blocks until that is done. It runs pip on the host with the user's settings and rights, and
/// passes on what pip prints to `progress`, a line at a time. Later calls need no network.
pub fn python_environment(
    python: Option<&Path>,
    packages: &[String],
    cache: &Path,
    mut progress: impl FnMut(&str),
) -> Result<PathBuf, ExecutionError> {
    let mut packages: Vec<_> = packages.iter().map(|package| package.trim()).collect();
    packages.sort_unstable();
    packages.dedup();
    let is_requirement = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains(char::is_control)
    };
    if let Some(wrong) = packages.iter().find(|package| !is_requirement(package)) {
        return Err(ExecutionError::Invalid(format!(
            "{wrong:?} is not a package; write its name, as in \"pandas\" or \"numpy>=2\""
        )));
    }
    let system = if Path::new(SYSTEM_PYTHON).is_file() { SYSTEM_PYTHON } else { "python3" };
    make(python.unwrap_or(system.as_ref()), &packages, cache, &mut progress).map_err(|error| {
        ExecutionError::Unavailable(format!("cannot install {}: {error}", packages.join(", ")))
    })
}

fn make(
    python: &Path,
    packages: &[&str],
    cache: &Path,
    progress: &mut dyn FnMut(&str),
) -> io::Result<PathBuf> {
    let mut identity = Vec::new();
    let question = "import sys; print(sys.base_prefix, sys.version_info[:2])";
    run(Command::new(python).args(["-I", "-c", question]), &mut |line| {
        identity.push(line.to_owned())
    })?;
    let name = digest("environment", &json!([identity, packages]));
    let folder = std::path::absolute(cache)?.join(&name[..16]);
    let program = folder.join("bin/python");
    let is_ready = || folder.join(MARK).is_file() && program.is_file();
    if is_ready() {
        return Ok(program);
    }

    let in_cache = |error: io::Error| io::Error::other(format!("{cache:?}: {error}"));
    fs::create_dir_all(cache).map_err(in_cache)?;
    let lock = File::create(folder.with_extension("lock")).map_err(in_cache)?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        progress("Waiting for another process that installs the same packages");
    }
    lock.lock()?;
    if is_ready() {
        return Ok(program);
    }
    progress(&format!("Installing {} in {}, once", packages.join(", "), folder.display()));
    run(Command::new(python).args(["-I", "-m", "venv", "--clear"]).arg(&folder), &mut |_| {})
        .map_err(|error| {
            io::Error::other(format!("{error}; on Debian, venv needs python3-venv"))
        })?;
    if !packages.is_empty() {
        let pip = "-I -u -m pip install --no-input --disable-pip-version-check --progress-bar=off";
        run(
            Command::new(&program).args(pip.split(' ')).args(packages).current_dir(&folder),
            progress,
        )?;
    }
    fs::write(folder.join(MARK), packages.join("\n"))?;
    Ok(program)
}

/// Runs a program to its end. If it fails, the error has its last complaint.
fn run(command: &mut Command, progress: &mut dyn FnMut(&str)) -> io::Result<()> {
    let (output, theirs) = io::pipe()?;
    let child = command.stdin(Stdio::null()).stdout(theirs.try_clone()?).stderr(theirs).spawn();
    // The pipe ends only when the command no longer holds it.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let program = command.get_program();
    let mut child = child.map_err(|e| io::Error::other(format!("cannot run {program:?}: {e}")))?;
    let (mut last, mut complaint) = (String::new(), None);
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let line = text::line(&String::from_utf8_lossy(&line));
        if line.to_lowercase().starts_with("error") {
            complaint = Some(line.clone());
        }
        if !line.is_empty() {
            progress(&line);
            last = line;
        }
    }
    if child.wait()?.success() { Ok(()) } else { Err(io::Error::other(complaint.unwrap_or(last))) }
}
