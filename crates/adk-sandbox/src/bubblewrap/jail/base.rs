//! The read-only base: the chosen interpreters, their libraries, and nothing else of the host.

use std::{
    collections::{BTreeMap, HashMap},
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use adk_core::code::{ExecutionError, ExecutionLanguage};

use super::{Settings, packages};
use crate::text;

/// What a shell script expects to find. Those that the host lacks are left out.
const SHELL_TOOLS: &str = "awk base64 basename bc cat chmod cmp comm cp cut date dd df diff dirname \
    du env expr find grep gzip head id join jq ln ls md5sum mkdir mktemp mv nl od paste printf \
    readlink realpath rev rm rmdir sed seq sha256sum shuf sleep sort split stat tac tail tar tee \
    timeout touch tr uname uniq wc whoami xargs yes";

/// The dynamic loader's index, the links by which Debian chooses a library, and locale data.
const SHARED_DATA: [&str; 4] =
    ["/etc/ld.so.cache", "/etc/alternatives", "/usr/lib/locale", "/usr/share/zoneinfo"];

pub(super) enum Entry {
    /// The host's file or directory at this real path.
    Host(PathBuf),
    Link(PathBuf),
}

pub(super) struct Runtime {
    pub(super) program: PathBuf,
    /// Where the code is put.
    pub(super) script: &'static str,
}

#[derive(Default)]
pub(super) struct Base {
    pub(super) bwrap: PathBuf,
    pub(super) shell: PathBuf,
    pub(super) runtimes: HashMap<ExecutionLanguage, Runtime>,
    pub(super) search_path: OsString,
    pub(super) packages: Vec<String>,
    entries: BTreeMap<PathBuf, Entry>,
}

impl Base {
    pub(super) fn find(settings: &Settings) -> Result<Self, ExecutionError> {
        let mut base = Self {
            bwrap: require(settings.bwrap.as_ref(), "bwrap", "bubblewrap")?,
            shell: require(None, "sh", "dash")?,
            ..Self::default()
        };
        base.add("/usr/bin/sh", base.shell.clone());
        base.add("/usr/bin/prlimit", require(None, "prlimit", "util-linux")?);
        base.entries.insert("/bin".into(), Entry::Link("usr/bin".into()));

        let triplet = format!("{}-linux-gnu", env::consts::ARCH);
        let multiarch = Path::new("/usr/lib").join(&triplet).is_dir();
        for directory in ["/lib", "/usr/lib"].map(Path::new) {
            base.share(if multiarch { directory.join(&triplet) } else { directory.into() });
        }
        let loaders = ["/lib64", "/usr/lib64", "/lib/ld-linux-aarch64.so.1"];
        loaders.into_iter().chain(SHARED_DATA).for_each(|path| base.share(path));

        for language in &settings.languages {
            let chosen = settings.interpreters.get(language);
            let runtime = match language {
                ExecutionLanguage::Python => {
                    base.python(&require(chosen, "python3", "python3")?)?
                }
                ExecutionLanguage::JavaScript => base.node(&require(chosen, "node", "nodejs")?)?,
                ExecutionLanguage::Shell => base.bash(require(chosen, "bash", "bash")?),
                other => {
                    return Err(ExecutionError::Unsupported(format!(
                        "bubblewrap runs `python`, `shell` and `javascript`, not {:?}",
                        other.as_str()
                    )));
                }
            };
            base.runtimes.insert(language.clone(), runtime);
        }
        let homes = settings.languages.iter().filter_map(|l| base.runtimes[l].program.parent());
        let homes = homes.filter(|home| *home != Path::new("/usr/bin"));
        base.search_path = env::join_paths(homes.chain([Path::new("/usr/bin")]))
            .map_err(|error| ExecutionError::Invalid(format!("an interpreter's path: {error}")))?;
        Ok(base)
    }

    /// Returns each path in the sandbox with what is there, parents first.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        let covered = |path: &Path| path.ancestors().skip(1).any(|a| self.entries.contains_key(a));
        self.entries.iter().filter(move |(path, _)| !covered(path))
    }

    pub(super) fn host_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.values().filter_map(|entry| match entry {
            Entry::Host(path) => Some(path),
            Entry::Link(_) => None,
        })
    }

    pub(super) fn overlaps(&self, path: &Path) -> bool {
        self.entries.keys().any(|entry| entry.starts_with(path) || path.starts_with(entry))
    }

    fn python(&mut self, program: &Path) -> Result<Runtime, ExecutionError> {
        let question =
            "import sys; print(sys.executable, sys.prefix, sys.base_prefix, *sys.path, sep='\\n')";
        let answer = ask(program, &["-I", "-c", question])?;
        let [executable, prefix, base_prefix, modules @ ..] = &answer[..] else {
            return Err(ExecutionError::Unavailable(format!("{program:?} is not Python")));
        };
        // An editable install adds a project's folder to the path. That is no part of the runtime.
        let installed = |path: &&PathBuf| path.starts_with(prefix) || path.starts_with(base_prefix);
        modules.iter().filter(installed).for_each(|path| self.share(path));
        self.packages = packages::main_ones(modules.iter().filter(installed));
        self.share(prefix.join("pyvenv.cfg"));
        self.share_libraries(base_prefix);
        self.share_program(executable, &["python3", "python"]);
        Ok(Runtime { program: executable.clone(), script: "/code/main.py" })
    }

    fn node(&mut self, program: &Path) -> Result<Runtime, ExecutionError> {
        // A version manager's shim is not the interpreter, so anything but the system's is asked.
        let executable = match program.parent() {
            Some(parent) if parent == Path::new("/usr/bin") => program.into(),
            _ => ask(program, &["-p", "process.execPath"])?.pop().unwrap_or(program.into()),
        };
        executable.ancestors().nth(2).into_iter().for_each(|prefix| self.share_libraries(prefix));
        self.share("/usr/share/nodejs");
        self.share_program(&executable, &["node"]);
        // Node resolves `require("./x")` from the script, so that must lie among the files.
        Ok(Runtime { program: executable, script: "/tmp/work/.main.js" })
    }

    fn bash(&mut self, program: PathBuf) -> Runtime {
        self.add("/usr/bin/bash", program);
        for name in SHELL_TOOLS.split_whitespace() {
            locate(name)
                .into_iter()
                .for_each(|tool| self.add(Path::new("/usr/bin").join(name), tool));
        }
        Runtime { program: "/usr/bin/bash".into(), script: "/code/main.sh" }
    }

    /// Puts an interpreter at its real path, from which it finds its libraries, and links to it.
    fn share_program(&mut self, executable: &Path, names: &[&str]) {
        let real = executable.canonicalize().unwrap_or(executable.into());
        self.share(&real);
        let aliases = names.iter().map(|name| executable.with_file_name(name));
        for alias in aliases.chain([executable.into()]) {
            self.entries.entry(alias).or_insert(Entry::Link(real.clone()));
        }
    }

    /// Adds the shared libraries of an installation, but not its other folders: its prefix may be
    /// a home directory.
    fn share_libraries(&mut self, prefix: &Path) {
        if !["/", "/usr"].iter().any(|system| prefix == Path::new(system)) {
            self.share(prefix.join("lib"));
        }
    }

    fn share(&mut self, path: impl AsRef<Path>) {
        self.add(path.as_ref(), path.as_ref());
    }

    fn add(&mut self, inside: impl Into<PathBuf>, host: impl AsRef<Path>) {
        if let Ok(real) = host.as_ref().canonicalize() {
            self.entries.insert(inside.into(), Entry::Host(real));
        }
    }
}

/// Finds a program, preferring the system's to whatever comes first in `PATH`.
fn locate(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = ["/usr/bin", "/bin"].map(PathBuf::from).into_iter();
    let directories = directories.chain(env::split_paths(&path).filter(|dir| dir.is_absolute()));
    directories.map(|directory| directory.join(name)).find(|program| program.is_file())
}

fn require(chosen: Option<&PathBuf>, name: &str, package: &str) -> Result<PathBuf, ExecutionError> {
    let found = match chosen {
        Some(program) => std::path::absolute(program).ok().filter(|program| program.is_file()),
        None => locate(name),
    };
    found.ok_or_else(|| {
        ExecutionError::Unavailable(match chosen {
            Some(program) => format!("the program {program:?} does not exist"),
            None => format!("the sandbox needs `{name}`; install the package `{package}`"),
        })
    })
}

/// Asks an interpreter where its parts are.
fn ask(program: &Path, arguments: &[&str]) -> Result<Vec<PathBuf>, ExecutionError> {
    let problem = match Command::new(program).args(arguments).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            let answer = String::from_utf8_lossy(&output.stdout);
            return Ok(answer.lines().map(PathBuf::from).filter(|p| p.is_absolute()).collect());
        }
        Ok(output) => text::line(&String::from_utf8_lossy(&output.stderr)),
        Err(error) => error.to_string(),
    };
    Err(ExecutionError::Unavailable(format!("cannot run {program:?}: {problem}")))
}
