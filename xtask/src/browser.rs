//! Installs what the server's ignored tests need, and lints the inspector's JavaScript.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::cargo::{cache, output, run};

const GOOGLE_ADK: &str = "2.17.1";
const LINTERS: [&str; 4] =
    ["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1", "typescript@7.1.2"];
const INSPECTOR: &str = "crates/adk-server/inspector";

/// Installs whatever is missing, and returns the environment that the tests need.
pub(crate) fn install() -> Result<Vec<(String, String)>> {
    require(&[("chromium", "chromium"), ("chromedriver", "chromium-driver")])?;
    let venv = cached(&format!("google-adk-{GOOGLE_ADK}"), |folder| {
        let create = || run(Command::new("python3").args(["-m", "venv"]).arg(folder));
        create().or_else(|_| apt(&["python3-venv"]).and_then(|()| create()))?;
        let pip = ["-m", "pip", "install", "--quiet", &format!("google-adk=={GOOGLE_ADK}")];
        run(Command::new(folder.join("bin/python")).args(pip))
    })?;
    let python = venv.join("bin/python").to_str().context("the cache's path is not UTF-8")?.into();
    Ok(vec![("ADK_TEST_GOOGLE_ADK_PYTHON".into(), python)])
}

/// Runs ESLint, and TypeScript's checker on the types in the comments.
pub(crate) fn lint() -> Result<()> {
    require(&[("node", "nodejs"), ("npm", "npm")])?;
    let tools = cached(&format!("linters-{}", LINTERS.join("-").replace('/', "-")), |folder| {
        let install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
        run(Command::new("npm").args(install).arg(folder).args(LINTERS))
    })?;
    // ESLint finds what a configuration imports from the folder of that file.
    let config = tools.join("eslint.config.mjs");
    fs::copy(Path::new(INSPECTOR).join("eslint.config.mjs"), &config)?;
    let tool = |name| Command::new(tools.join("node_modules/.bin").join(name));
    run(tool("eslint")
        .current_dir(INSPECTOR)
        .args([".", "--max-warnings=0", "--config"])
        .arg(config))?;
    run(tool("tsc").args(["--project", INSPECTOR]))
}

/// Returns a folder of the cache, and fills it first unless an earlier run finished doing so.
fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = cache()?.join(name);
    let mark = folder.join("complete");
    if !mark.is_file() {
        fs::create_dir_all(&folder)?;
        fill(&folder).with_context(|| format!("cannot install {name}"))?;
        fs::write(mark, "")?;
    }
    Ok(folder)
}

/// Takes each program with the Debian package that has it.
fn require(programs: &[(&str, &str)]) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = |program| env::split_paths(&path).any(|folder| folder.join(program).is_file());
    let missing: Vec<_> = programs.iter().filter(|it| !found(it.0)).map(|it| it.1).collect();
    if missing.is_empty() { Ok(()) } else { apt(&missing) }
}

fn apt(packages: &[&str]) -> Result<()> {
    let advice = format!("install these packages and try again: {}", packages.join(" "));
    ensure!(output(Command::new("id").arg("-u"))?.trim() == "0", advice);
    let install = [&["install", "-qqy", "--no-install-recommends"], packages].concat();
    let apt =
        |words| run(Command::new("apt-get").args(words).env("DEBIAN_FRONTEND", "noninteractive"));
    apt(vec!["update", "-qq"]).and_then(|()| apt(install)).context(advice)
}
