use std::{fs, path::Path};

use adk_core::code::Mount;

use super::*;

/// Holds a lock on `/out/lock` until it is killed.
const HOLD: &str = "import fcntl, os, time
def hold():
    file = open('/out/lock', 'w')
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
";

fn mounted(out: &Path) -> Conversation {
    Conversation::new(builder().mount(Mount::read_write(out, "/out")))
}

fn is_held(out: &Path) -> bool {
    fs::File::open(out.join("lock")).is_ok_and(|file| file.try_lock_shared().is_err())
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn between_snippets_no_child_is_left_and_no_thread_runs() {
    let out = tempfile::tempdir().unwrap();
    let talk = mounted(out.path());
    let code = format!(
        "{HOLD}
import threading
held = hold()
if os.fork() == 0:
    os.setsid()
    time.sleep(100)
held.close()
def answer():
    while not os.path.exists('/out/ask'): time.sleep(0.01)
    open('/out/answer', 'w')
threading.Thread(target=answer).start()"
    );
    talk.value(&code).await;
    assert!(!is_held(out.path()));
    fs::write(out.path().join("ask"), "").unwrap();
    tokio::time::sleep(Duration::from_millis(600)).await;
    assert!(!out.path().join("answer").exists());
    talk.value("while not os.path.exists('/out/answer'): time.sleep(0.01)").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn python_is_killed_when_its_repl_is_dropped_or_it_wakes_between_snippets() {
    let out = tempfile::tempdir().unwrap();
    let mut talk = mounted(out.path());
    talk.run(&format!("{HOLD}\nheld = hold()")).await;
    assert!(is_held(out.path()));
    talk.move_elsewhere();
    eventually("Python ended", || !is_held(out.path())).await;

    // A `sigevent` is a value of two words, the signal, and how to deliver it.
    let code = "import ctypes, signal
held = hold()
def wake_every_second():
    libc, timer = ctypes.CDLL('librt.so.1'), ctypes.c_void_p()
    event = (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0)
    assert libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(1, 0, 1, 0), None) == 0
wake_every_second()
x = 42";
    assert_eq!(talk.run(code).await.status, ExecutionStatus::Success);
    eventually("Python ended", || !is_held(out.path())).await;
    assert_eq!(talk.run("x").await.output, Some(json!(42)));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_dropped_call_kills_the_snippet() {
    let out = tempfile::tempdir().unwrap();
    let talk = mounted(out.path());
    let code = format!("{HOLD}\nheld = hold()\nos.fork()\ntime.sleep(100)");
    tokio::select! {
        result = talk.run(&code) => panic!("{result:#?}"),
        () = eventually("the code started", || is_held(out.path())) => {}
    }
    eventually("the sandbox ended", || !is_held(out.path())).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn processor_time_is_counted_for_each_snippet() {
    let talk = Conversation::new(builder().max_cpu_time(Duration::from_millis(600)));
    let code =
        "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass";
    for _ in 0..8 {
        talk.value(code).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn an_idle_repl_tells_the_memory_of_its_variables_and_files() {
    let talk = Conversation::new(builder());
    assert_eq!(talk.repl.idle_bytes(), Some(0));
    talk.value("text = 'x' * 40_000_000").await;
    let with_text = talk.repl.idle_bytes().unwrap();
    assert!(with_text > 40_000_000, "{with_text}");
    talk.value("del text\nopen('/tmp/big', 'wb').write(bytes(60_000_000))").await;
    assert!(talk.repl.idle_bytes().unwrap() > 60_000_000);
}
