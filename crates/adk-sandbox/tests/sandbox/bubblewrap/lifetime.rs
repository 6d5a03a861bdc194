use std::{env, fs, path::Path, process::Stdio};

use adk_core::code::{ExecutionError, Mount};

use super::*;

/// Leaves a daemon behind, reports that it has, and waits for the file `go`.
const LINGER: &str = "import os, time
if os.fork() == 0:
    os.setsid()
    open('/out/started', 'w')
    time.sleep(100)
    os._exit(0)
while not os.path.exists('/out/go'): time.sleep(0.02)";

fn sandbox(out: &Path) -> BubblewrapExecutorBuilder {
    builder().mount(Mount::read_write(out, "/out"))
}

/// Marks each process of the sandbox with the directory's name, by which a test can count them.
fn linger(sandbox: &BubblewrapExecutor, out: &Path) -> ExecutionRequest {
    let argv = vec![out.display().to_string()];
    ExecutionRequest { argv, ..request(sandbox, "python", LINGER) }
}

fn processes(out: &Path) -> usize {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().map(|p| fs::read(p.path().join("cmdline")));
    lines.flatten().filter(|l| String::from_utf8_lossy(l).contains(out.to_str().unwrap())).count()
}

async fn started(out: &Path) {
    eventually("the code started", || out.join("started").exists()).await;
    assert!(processes(out) >= 4);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn nothing_outlives_a_result() {
    for status in [ExecutionStatus::Success, ExecutionStatus::Timeout] {
        let out = tempfile::tempdir().unwrap();
        let sandbox = sandbox(out.path()).build().unwrap();
        let mut request = linger(&sandbox, out.path());
        if status == ExecutionStatus::Timeout {
            request.sandbox.timeout = Duration::from_secs(2);
        }
        let (result, ()) = tokio::join!(sandbox.execute(request), async {
            if status == ExecutionStatus::Success {
                started(out.path()).await;
                fs::write(out.path().join("go"), "").unwrap();
            }
        });
        assert_eq!((result.unwrap().status, processes(out.path())), (status, 0));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_full_sandbox_refuses_and_a_dropped_call_frees_it() {
    let out = tempfile::tempdir().unwrap();
    let single = sandbox(out.path()).max_concurrent(1).queue_timeout(Duration::from_secs(3));
    let sandbox = single.build().unwrap();
    let other = || sandbox.execute(request(&sandbox, "shell", "echo hi"));
    tokio::select! {
        result = sandbox.execute(linger(&sandbox, out.path())) => panic!("{result:?}"),
        refused = async { started(out.path()).await; other().await } => {
            assert!(matches!(refused, Err(ExecutionError::Unavailable(m)) if m.contains("busy")));
        }
    }
    eventually("the sandbox ended", || processes(out.path()) == 0).await;
    assert_eq!(other().await.unwrap().stdout, "hi\n");
}

/// The test runs itself as the host that is killed.
#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn nothing_outlives_a_killed_host_whose_log_names_the_execution() {
    const NAME: &str = "nothing_outlives_a_killed_host_whose_log_names_the_execution";
    if let Some(out) = env::var_os("ADK_TEST_HOST_DIRECTORY") {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).init();
        let sandbox = sandbox(out.as_ref()).build().unwrap();
        panic!("{:?}", sandbox.execute(linger(&sandbox, out.as_ref())).await);
    }
    let out = tempfile::tempdir().unwrap();
    let mut host = tokio::process::Command::new("/proc/self/exe");
    host.args(["--ignored", "--nocapture", NAME]).env("ADK_TEST_HOST_DIRECTORY", out.path());
    let mut host =
        host.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    started(out.path()).await;
    host.start_kill().unwrap();
    let log = String::from_utf8(host.wait_with_output().await.unwrap().stderr).unwrap();
    eventually("the sandbox ended", || processes(out.path()) == 0).await;
    assert!(log.contains("a sandbox is starting execution="), "{log}");
}
