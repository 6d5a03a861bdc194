//! The outside programs that the ignored tests need.

use std::path::PathBuf;

use anyhow::Result;

use crate::install::{npm, pip, require};

const MCP_SERVERS: [&str; 2] = [
    "@modelcontextprotocol/server-filesystem@2026.8.31",
    "@modelcontextprotocol/server-everything@2026.8.31",
];

/// Installs whatever is missing, and returns the environment that the tests need.
pub(crate) fn install() -> Result<[(&'static str, PathBuf); 3]> {
    require(&[("chromium", "chromium"), ("chromedriver", "chromium-driver")])?;
    if cfg!(target_os = "linux") {
        // The sandbox's tests also run as another user, who has only the system's programs.
        require(&[
            ("/usr/bin/bwrap", "bubblewrap"),
            ("/usr/bin/prlimit", "util-linux"),
            ("/usr/bin/python3", "python3"),
        ])?;
    }
    let servers = npm(&MCP_SERVERS)?.join("node_modules/.bin");
    Ok([
        ("ADK_TEST_MCP_FILESYSTEM", servers.join("mcp-server-filesystem")),
        ("ADK_TEST_MCP_EVERYTHING", servers.join("mcp-server-everything")),
        ("ADK_TEST_GOOGLE_ADK_PYTHON", google_adk()?),
    ])
}

/// Returns a Python that has Google's ADK, and LiteLLM for it to call models with.
pub(crate) fn google_adk() -> Result<PathBuf> {
    Ok(pip(&["google-adk==2.17.1", "litellm==1.106.2"])?.join("python"))
}
