//! Installs outside programs: from Debian, or once into a cache that outlives the clone.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::cargo::{output, run};

/// Returns the folder for tools and other things that outlive a clone.
pub(crate) fn cache() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.context("neither XDG_CACHE_HOME nor HOME is set")?.join("adk");
    fs::create_dir_all(&cache).with_context(|| format!("cannot make {cache:?}"))?;
    Ok(cache)
}

/// Returns a folder of the cache, and fills it first unless an earlier run finished doing so.
pub(crate) fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let name = name.replace(['/', '@', '='], "-");
    // Every clone shares the cache.
    let lock = fs::File::create(cache()?.join(format!("{name}.lock")))?;
    lock.lock()?;
    let folder = cache()?.join(&name);
    let mark = folder.join("complete");
    if !mark.is_file() {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fill(&folder).with_context(|| format!("cannot install {name}"))?;
        fs::write(mark, "")?;
    }
    Ok(folder)
}

/// Returns the folder of programs of a Python environment that has these packages.
pub(crate) fn pip(packages: &[&str]) -> Result<PathBuf> {
    let folder = cached(&packages.join("+"), |folder| {
        require(&[("python3", "python3")])?;
        let create = || run(Command::new("python3").args(["-m", "venv"]).arg(folder));
        create().or_else(|_| apt(&["python3-venv"]).and_then(|()| create()))?;
        let install = ["-m", "pip", "install", "--quiet"];
        run(Command::new(folder.join("bin/python")).args(install).args(packages))
    })?;
    Ok(folder.join("bin"))
}

/// Returns a folder whose `node_modules` has these packages.
pub(crate) fn npm(packages: &[&str]) -> Result<PathBuf> {
    require(&[("node", "nodejs"), ("npm", "npm")])?;
    cached(&format!("npm+{}", packages.join("+")), |folder| {
        fs::create_dir(folder)?;
        let install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
        run(Command::new("npm").args(install).arg(folder).args(packages))
    })
}

/// Makes an environment with these packages of conda-forge in `folder`.
pub(crate) fn conda(folder: &Path, packages: &[&str]) -> Result<()> {
    let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
    run(Command::new("micromamba").args(create).arg(folder).args(packages))
}

/// Takes each program, by name or by absolute path, with the Debian package that has it.
pub(crate) fn require(programs: &[(&str, &str)]) -> Result<()> {
    let missing: Vec<_> = programs.iter().filter(|it| !is_on_path(it.0)).map(|it| it.1).collect();
    if missing.is_empty() { Ok(()) } else { apt(&missing) }
}

pub(crate) fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

pub(crate) fn is_root() -> Result<bool> {
    Ok(output(Command::new("id").arg("-u"))?.trim() == "0")
}

/// Installs Debian's packages. Anyone but root is told which ones to install.
pub(crate) fn apt(packages: &[&str]) -> Result<()> {
    let advice = format!("install these packages and try again: {}", packages.join(" "));
    ensure!(is_on_path("apt-get") && is_root()?, advice);
    let apt = |words: &[&str]| {
        run(Command::new("apt-get").args(words).env("DEBIAN_FRONTEND", "noninteractive"))
    };
    let install = [&["install", "-qqy", "--no-install-recommends"], packages].concat();
    apt(&["update", "-qq"]).and_then(|()| apt(&install)).context(advice)
}
