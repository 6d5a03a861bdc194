//! The outside programs that the ignored tests need.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::install::{apt, cached, conda, is_on_path, is_root, npm, pip, require};

const MCP_SERVERS: [&str; 2] = [
    "@modelcontextprotocol/server-filesystem@2026.8.31",
    "@modelcontextprotocol/server-everything@2026.8.31",
];
const MCP_GIT_SERVER: &str = "mcp-server-git==2026.10.19";

/// Installs whatever is missing, and returns the environment that the tests need.
pub(crate) fn install() -> Result<[(&'static str, PathBuf); 8]> {
    require(&[("chromium", "chromium"), ("chromedriver", "chromium-driver"), ("git", "git")])?;
    if cfg!(target_os = "linux") {
        // The sandbox's tests also run as another user, who has only the system's programs.
        require(&[
            ("/usr/bin/bwrap", "bubblewrap"),
            ("/usr/bin/prlimit", "util-linux"),
            ("/usr/bin/python3", "python3"),
        ])?;
        let venv = Command::new("/usr/bin/python3").args(["-c", "import ensurepip"]).output()?;
        if !venv.status.success() {
            apt(&["python3-venv"])?;
        }
    }
    let pgbouncer = if is_on_path("pgbouncer") { "pgbouncer" } else { "/usr/sbin/pgbouncer" };
    require(&[(pgbouncer, "pgbouncer")])?;
    let servers = npm(&MCP_SERVERS)?.join("node_modules/.bin");
    Ok([
        ("ADK_TEST_MCP_FILESYSTEM", servers.join("mcp-server-filesystem")),
        ("ADK_TEST_MCP_EVERYTHING", servers.join("mcp-server-everything")),
        ("ADK_TEST_MCP_GIT", pip(&[MCP_GIT_SERVER])?.join("mcp-server-git")),
        ("ADK_TEST_GOOGLE_ADK_PYTHON", google_adk()?),
        ("ADK_TEST_ANALYSIS_PYTHON", crate::python::for_analysis()?),
        ("ADK_TEST_FASTAPI_PYTHON", crate::python::for_fastapi()?),
        ("ADK_TEST_POSTGRES_PROGRAMS", postgres()?),
        ("ADK_TEST_PGBOUNCER", pgbouncer.into()),
    ])
}

/// Returns a Python that has Google's ADK, and LiteLLM for it to call models with.
/// Without its `mcp` extra, LiteLLM fails on any request that has tools.
pub(crate) fn google_adk() -> Result<PathBuf> {
    Ok(pip(&["google-adk==2.17.1", "litellm[mcp]==1.106.2"])?.join("python"))
}

/// Returns the folder of PostgreSQL's programs. Root installs Debian's, and others conda-forge's.
pub(crate) fn postgres() -> Result<PathBuf> {
    let find = || {
        let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = debian.map(|version| version.path().join("bin"));
        let mut folders = folders.chain(env::split_paths(&path));
        let needed = ["initdb", "postgres", "pg_ctl", "pg_isready"];
        let found = folders.find(|folder| needed.iter().all(|name| folder.join(name).is_file()));
        found.filter(|_| is_on_path("openssl"))
    };
    let packages = ["postgresql", "openssl"];
    let advice = "install the PostgreSQL server and openssl, and put their programs on the PATH";
    match find() {
        Some(folder) => Ok(folder),
        None if is_root()? => apt(&packages).and_then(|()| find().context(advice)),
        None => Ok(cached("postgresql", |at| conda(at, &packages)).context(advice)?.join("bin")),
    }
}
