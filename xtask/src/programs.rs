//! Installs the outside programs that the ignored tests of MCP and of the sandboxes need.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

/// The release of the official MCP servers that the tests are written against.
const SERVERS_VERSION: &str = "2026.8.31";

/// Each server's name, and the variable by which the tests find it.
const SERVERS: [(&str, &str); 2] = [
    ("server-filesystem", "ADK_TEST_MCP_FILESYSTEM"),
    ("server-everything", "ADK_TEST_MCP_EVERYTHING"),
];

/// Each program, and the Debian package that has it.
const PROGRAMS: [(&str, &str); 5] = [
    ("bwrap", "bubblewrap"),
    ("prlimit", "util-linux"),
    ("python3", "python3"),
    ("node", "nodejs"),
    ("npm", "npm"),
];

/// Installs whatever is missing, and returns the environment that the tests need.
pub(crate) fn install() -> Result<Vec<(String, String)>> {
    install_packages()?;
    let bin = install_servers()?.join("node_modules/.bin");
    let variable = |(server, variable): (&str, &str)| {
        let program = bin.join(format!("mcp-{server}"));
        let path = program.to_str().with_context(|| format!("{program:?} is not UTF-8"))?;
        Ok((variable.into(), path.into()))
    };
    SERVERS.into_iter().map(variable).collect()
}

/// The sandbox's tests also run as another user, who has only the system's programs.
fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    match program {
        "bwrap" | "prlimit" | "python3" => {
            !cfg!(target_os = "linux") || Path::new("/usr/bin").join(program).is_file()
        }
        _ => env::split_paths(&path).any(|directory| directory.join(program).is_file()),
    }
}

fn install_packages() -> Result<()> {
    let missing = PROGRAMS.into_iter().filter(|(program, _)| !is_installed(program));
    let packages: Vec<_> = missing.map(|(_, package)| package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    let advice = format!("install these packages and try again: {}", packages.join(" "));
    let user = Command::new("id").arg("-u").output();
    if !is_installed("apt-get") || !user.is_ok_and(|user| user.stdout == b"0\n") {
        bail!(advice);
    }
    let apt = |arguments: &[&str]| {
        run(Command::new("apt-get").args(arguments).env("DEBIAN_FRONTEND", "noninteractive"))
    };
    apt(&["update", "-qq"])
        .and_then(|()| apt(&[&["install", "-qqy", "--no-install-recommends"], &*packages].concat()))
        .context(advice)
}

/// Returns the directory of the servers. It is renamed into place, so it is whole if it exists.
fn install_servers() -> Result<PathBuf> {
    let set = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
    let cache = cache.context("neither XDG_CACHE_HOME nor HOME is set")?.join("adk");
    let directory = cache.join(format!("mcp-servers-{SERVERS_VERSION}"));
    if directory.is_dir() {
        return Ok(directory);
    }

    fs::create_dir_all(&cache).with_context(|| format!("cannot make {cache:?}"))?;
    let partial = tempfile::tempdir_in(&cache)?;
    let mut npm = Command::new("npm");
    npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]);
    npm.arg(partial.path());
    npm.args(SERVERS.map(|(name, _)| format!("@modelcontextprotocol/{name}@{SERVERS_VERSION}")));
    run(&mut npm).context("cannot install the official MCP servers")?;
    match fs::rename(&partial, &directory) {
        // If the directory exists now, another run has installed the same thing.
        Err(error) if !directory.is_dir() => Err(error).context("cannot move the servers in place"),
        _ => Ok(directory),
    }
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let status = command.stdin(Stdio::null()).status();
    let status = status.with_context(|| format!("cannot start {program:?}"))?;
    ensure!(status.success(), "{program:?} ended with {status}");
    Ok(())
}
