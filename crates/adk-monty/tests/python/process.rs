//! The worker as a process, and workers that misbehave.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use crate::*;

/// Returns the `/proc` folder of the one process that this thread has started.
fn only_child() -> PathBuf {
    let children = fs::read_to_string("/proc/thread-self/children").unwrap();
    Path::new("/proc").join(children.trim())
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

fn has_ended(process: &Path) -> bool {
    fs::read_to_string(process.join("status")).map_or(true, |status| status.contains("State:\tZ"))
}

/// A stand-in for a worker. It runs `body` in a shell that has `frame JSON`.
fn scripted(folder: &Path, body: &str) -> MontyReplExecutor {
    let script = format!(
        "#!/bin/sh\nframe() {{ printf \"\\\\$(printf %o ${{#1}})\\0\\0\\0\\0\\0\\0\\0%s\" \"$1\"; }}\n{body}\n"
    );
    // A file that this process had open for writing could be busy when another test forks.
    let path = folder.join("worker");
    let install =
        ["-c", "printf %s \"$1\" > \"$0\" && chmod +x \"$0\"", path.to_str().unwrap(), &script];
    assert!(Command::new("sh").args(install).status().unwrap().success());
    MontyExecutorBuilder::new().worker(Worker::at(path)).build_repl().unwrap()
}

#[tokio::test]
async fn every_thread_of_a_worker_is_filtered_and_the_worker_ends_with_its_executor() {
    let repl = repl();
    repl.start().await.unwrap();
    let worker = only_child();
    let filters = |process: &Path| {
        let status = fs::read_to_string(process.join("status")).unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("Seccomp_filters:\t")?.parse::<u32>().ok())
            .unwrap()
    };
    for thread in fs::read_dir(worker.join("task")).unwrap() {
        assert_eq!(filters(&thread.unwrap().path()), filters(Path::new("/proc/self")) + 1);
    }
    drop(repl);
    until(|| has_ended(&worker)).await;
}

#[tokio::test]
async fn a_worker_gets_no_environment() {
    assert!(env::var_os("PATH").is_some());
    let folder = tempfile::tempdir().unwrap();
    let seen = folder.path().join("seen");
    let repl = scripted(
        folder.path(),
        &format!("cat /proc/$$/environ > {seen:?}; exec {WORKER:?} \"$@\""),
    );
    assert_eq!(eval(&repl, "1").await, 1);
    assert_eq!(fs::read(seen).unwrap(), b"");
}

#[tokio::test]
async fn a_worker_that_is_killed_while_idle_costs_nothing() {
    let repl = repl();
    eval(&repl, "x = 41").await;
    let worker = only_child();
    let kill = format!("kill -9 {}", worker.file_name().unwrap().display());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    until(|| {
        has_ended(&worker) && fs::read_dir(worker.join("task")).map_or(0, Iterator::count) <= 1
    })
    .await;
    assert_eq!(eval(&repl, "x + 1").await, 42);
}

#[tokio::test]
async fn a_worker_outlives_the_thread_that_started_it() {
    let (repl, runtime) = (repl(), tokio::runtime::Handle::current());
    let repl = std::sync::Arc::new(repl);
    let (shared, (sender, started)) = (repl.clone(), tokio::sync::oneshot::channel());
    let thread = std::thread::spawn(move || {
        runtime.block_on(shared.start()).unwrap();
        sender.send(only_child()).unwrap();
    });
    let worker = started.await.unwrap();
    thread.join().unwrap();
    assert_eq!(eval(&*repl, "1").await, 1);
    assert!(!has_ended(&worker));
}

/// The test starts a copy of itself to be the host that it kills.
#[tokio::test]
async fn a_busy_worker_ends_when_its_host_is_killed() {
    const ROLE: &str = "ADK_MONTY_TEST_HOST";
    if env::var_os(ROLE).is_some() {
        let repl = repl();
        repl.start().await.unwrap();
        println!("\nworker {}", only_child().display());
        let mut endless = request(&repl, "while True: pass");
        endless.sandbox.timeout *= 10;
        repl.execute(endless).await.unwrap();
        return;
    }
    let mut host = Command::new(env::current_exe().unwrap());
    host.args(["a_busy_worker_ends_when_its_host_is_killed", "--nocapture"]).env(ROLE, "1");
    let mut host = host.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(host.stdout.take().unwrap()).lines().map(Result::unwrap);
    let worker = lines.find_map(|line| line.strip_prefix("worker ").map(PathBuf::from)).unwrap();
    let ticks = || {
        fs::read_to_string(worker.join("stat")).unwrap().split(' ').nth(13).unwrap().parse::<u32>()
    };
    until(|| ticks().unwrap() > 10).await;
    host.kill().unwrap();
    host.wait().unwrap();
    until(|| has_ended(&worker)).await;
}

#[tokio::test]
async fn a_worker_that_breaks_the_protocol_is_a_crash() {
    let deep = format!(r#"{{"Done":{{"output":{}"#, "[".repeat(200));
    for nonsense in [
        r"printf '\377\377\377\377\0\0\0\0'".to_owned(),
        r"printf '\0\0\0\0\377\377\377\377'".into(),
        "frame 'not JSON'".into(),
        "frame '\"Ready\"'".into(),
        format!("frame '{deep}'"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let repl =
            scripted(folder.path(), &format!("frame '\"Ready\"'; {nonsense}; exec sleep 100"));
        assert_eq!(run(&repl, "1").await.status, ExecutionStatus::Crashed, "{nonsense}");
    }
}

#[tokio::test]
async fn a_program_that_is_no_worker_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let repl = scripted(folder.path(), "echo 'usage: something else'");
    assert_says(repl.execute(request(&repl, "1")).await.unwrap_err(), "worker did not start");
}
