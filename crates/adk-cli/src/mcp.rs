//! `adk mcp`: logging in to MCP servers, and out.

use std::{
    io::{IsTerminal, stderr},
    process::Stdio,
};

use adk_mcp::McpToolset;
use clap::Subcommand;
use serde_json::json;

use crate::{
    failure::{Exit, Failure},
    show::{style::Tone, terminal},
    wiring::Setup,
};

#[derive(Debug, Subcommand)]
pub(crate) enum Mcp {
    /// Log in to a server in your browser, and keep its tokens in a private file
    #[command(after_help = "Example:\n  adk mcp login tickets --mcp-config .vscode/mcp.json")]
    Login { name: String },
    /// Delete a server's tokens
    Logout { name: String },
}

pub(crate) async fn execute(setup: &Setup, command: Mcp) -> Result<Exit, Failure> {
    match command {
        Mcp::Login { name } => {
            let login = server(setup, &name)?.login().await?;
            if setup.flags.json {
                terminal::json(&json!({"url": login.url()}));
            } else {
                terminal::note(Tone::Plain, "Open this address in a browser on this machine:");
                terminal::line(Tone::Plain, login.url());
            }
            open_browser(login.url());
            login.finish().await?;
            terminal::note(Tone::Good, &format!("Logged in to {name}."));
        }
        Mcp::Logout { name } => {
            let state =
                if server(setup, &name)?.logout()? { "Logged out of" } else { "Not logged in to" };
            terminal::note(Tone::Plain, &format!("{state} {name}."));
        }
    }
    Ok(Exit::Completed)
}

fn server(setup: &Setup, name: &str) -> Result<McpToolset, Failure> {
    let Some(config) = setup.config.mcp.get(name) else {
        let known: Vec<_> = setup.config.mcp.keys().collect();
        return Err(Failure::usage(format!(
            "there is no MCP server {name:?} among {known:?}; if another file has it, add --config or --mcp-config"
        )));
    };
    setup.mcp(name, config)
}

/// The address has been printed, so nothing is lost if no browser starts.
fn open_browser(url: &str) {
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let chosen = std::env::var_os("BROWSER").filter(|browser| !browser.is_empty());
    if let Some(browser) = chosen.or(stderr().is_terminal().then(|| usual.into())) {
        let mut browser = std::process::Command::new(browser);
        drop(
            browser
                .arg(url)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn(),
        );
    }
}
