//! Takes the last commit as someone outside the project would, and runs what they get.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{
    cargo::{cargo, output, run as execute, target},
    dist, real_model,
};

const UNWANTED: [&str; 3] = ["monty", "rusqlite", "candle"];

const PYTHON: &str = r#"
use adk_code::{CodeExecutor, ExecutionLanguage, ExecutionRequest, MontyExecutorBuilder, Worker};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    adk_code::run_worker_if_requested();
    let worker = std::env::args().nth(1).map_or_else(Worker::current_exe, Worker::at);
    let repl = MontyExecutorBuilder::new().worker(worker).build_repl()?;
    let run = repl.execute(ExecutionRequest::new(ExecutionLanguage::Python, "6 * 7"));
    println!("{}", tokio::runtime::Runtime::new()?.block_on(run)?.output.unwrap_or_default());
    Ok(())
}
"#;

pub(crate) fn run(url: &str) -> Result<()> {
    let repository = format!("file://{}", env::current_dir()?.display());
    let (scratch, target) = (tempfile::tempdir()?, target("Cargo.toml")?);
    let (installed, unpacked) = (scratch.path().join("cargo"), scratch.path().join("archive"));

    let archive = dist::build()?;

    eprintln!("== cargo install");
    let mut install = cargo("install --locked adk-cli --git");
    install.arg(&repository).arg("--root").arg(&installed).current_dir(&scratch);
    execute(install.arg("--target-dir").arg(&target))?;
    real_model::check_turns(&installed.join("bin"), url)?;

    eprintln!("== the archive");
    fs::create_dir(&unpacked)?;
    let mut tar = Command::new("tar");
    execute(tar.arg("-xzf").arg(archive).arg("--strip-components=1").current_dir(&unpacked))?;
    real_model::check_turns(&unpacked, url)?;

    eprintln!("== a new project");
    execute(cargo("new --quiet --vcs none project").current_dir(&scratch))?;
    let project = scratch.path().join("project");
    let in_project = |words: &str| {
        let mut command = cargo(words);
        command.current_dir(&project).env("CARGO_TARGET_DIR", &target);
        command
    };
    let readme = fs::read_to_string("README.md")?;
    let follow = |page: &str| {
        let mut lines = page.lines().filter_map(|line| line.strip_prefix("cargo add "));
        lines.try_for_each(|line| {
            let words = line.split(' ').map(|word| if word == "URL" { &repository } else { word });
            execute(in_project("add --quiet").args(words))
        })
    };
    follow(&readme)?;
    fs::write(project.join("src/main.rs"), first_example(&readme, url)?)?;
    let reply = output(&mut in_project("run"))?;
    print!("{reply}");
    ensure!(reply.to_lowercase().contains("rain"), "the reply lacks the tool's result");
    check_absent(&project.join("Cargo.lock"))?;

    eprintln!("== the same project with the guide's kill and resume");
    follow(&fs::read_to_string("docs/guide.md")?)?;
    fs::copy("examples/refunds.rs", project.join("src/main.rs"))?;
    execute(&mut in_project("build"))?;
    let killed = in_project("run --quiet -- bob 25").env("CRASH", "1").status()?;
    let resumed = output(&mut in_project("run --quiet -- bob resume"))?;
    print!("{resumed}");
    ensure!(!killed.success() && resumed.starts_with("waiting"), "the repeat was not held");
    let payments = fs::read_to_string(project.join("bank.txt"))?.lines().count();
    ensure!(payments == 1, "the refund was paid {payments} times");

    eprintln!("== the same project with Python");
    follow(&fs::read_to_string("docs/code-execution.md")?)?;
    fs::write(project.join("src/main.rs"), PYTHON)?;
    for worker in [None, Some(unpacked.join("adk-monty-worker"))] {
        let printed = output(in_project("run --").args(worker))?;
        print!("{printed}");
        ensure!(printed.trim() == "42", "Python's result is wrong");
    }
    Ok(())
}

fn first_example(readme: &str, url: &str) -> Result<String> {
    let example = readme.split("```").find_map(|block| block.strip_prefix("rust,no_run"));
    Ok(example.context("the README has no example")?.replace("http://127.0.0.1:8080/v1", url))
}

fn check_absent(lock: &Path) -> Result<()> {
    let lock = fs::read_to_string(lock)?;
    let found = UNWANTED.iter().find(|name| lock.contains(**name));
    ensure!(found.is_none(), "the project depends on {}", found.unwrap_or(&""));
    Ok(())
}
