//! Runs the official MCP conformance suite against the real `adk`.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{
    cargo,
    install::{cached, conda, npm},
};

const SUITE: &str = "@modelcontextprotocol/conformance@0.1.16";

/// `docs/mcp.md` says why.
const EXPECTED_FAILURES: [&str; 4] = [
    "auth/2025-03-26-oauth-metadata-backcompat",
    "auth/client-credentials-jwt",
    "auth/client-credentials-basic",
    "auth/cross-app-access-complete-flow",
];

pub(crate) fn run() -> Result<()> {
    let program = npm(&[SUITE])?.join("node_modules/.bin/conformance");
    // The suite needs a newer Node than Debian has.
    let node = cached("nodejs-22", |folder| conda(folder, &["nodejs=22"]))?.join("bin/node");
    let programs = cargo::programs()?;
    let suite = |words: &[&str]| {
        let mut suite = Command::new(&node);
        // It splits its client's command at spaces, so that is named from its own folder.
        suite.arg(&program).args(words).current_dir(&programs);
        suite
    };

    let listing = cargo::output(&mut suite(&["list", "--client"]))?;
    let scenarios =
        listing.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split(' ').next());
    let (mut passed, mut total, mut unexpected) = (0, 0, Vec::new());
    for scenario in scenarios {
        let output =
            suite(&["client", "--command", "./mcp_client", "--scenario", scenario]).output()?;
        let passes = output.status.success();
        println!("{} {scenario}", if passes { "pass" } else { "FAIL" });
        if passes == EXPECTED_FAILURES.contains(&scenario) {
            eprintln!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
            unexpected.push(scenario);
        }
        (passed, total) = (passed + u32::from(passes), total + 1);
    }
    println!("{passed} of {total} scenarios pass");
    ensure!(total > 0, "the suite listed no scenarios");
    ensure!(unexpected.is_empty(), "these did not end as expected: {}", unexpected.join(", "));
    Ok(())
}
