use adk_core::code::ExecutionStatus::{Crashed, Failed, LimitExceeded, OutOfMemory};

use super::*;

fn assert_ended(results: &[ExecutionResult], status: ExecutionStatus, note: &str) {
    for result in results {
        assert!(result.status == status && result.notes[0].contains(note), "{result:#?}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn one_process_is_refused_memory_above_the_limit() {
    let small = || builder().max_memory_bytes(64 << 20);
    assert_eq!(printed_by_both(small, "print(len(b'x' * (32 << 20)))").await, "33554432");
    let result = in_both(small, "b'x' * (128 << 20)").await;
    assert_ended(&result, OutOfMemory, "67108864 bytes");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn processes_share_one_memory_limit_and_shared_pages_count_once() {
    let small = || builder().max_memory_bytes(64 << 20);
    let code = "import os, time
os.fork(); os.fork()
data = b'x' * (30 << 20)
time.sleep(60)";
    assert_ended(&in_both(small, code).await, OutOfMemory, "67108864 bytes");
    let code = "import os, time
data = b'x' * (30 << 20)
os.fork(); os.fork()
time.sleep(1)";
    printed_by_both(small, code).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn forking_stops_at_the_limit_and_sandboxes_do_not_share_it() {
    let code = "import os, time
count = 1
try:
    while count < 40:
        if os.fork() == 0:
            time.sleep(60)
            os._exit(0)
        count += 1
except BlockingIOError:
    time.sleep(1)
print(count)";
    let few = || printed_by_both(|| builder().max_processes(8), code);
    assert_eq!(tokio::join!(few(), few()), ("8".into(), "8".into()));
    let code = "import subprocess; subprocess.run(['sleep', '0'])";
    assert_ended(&in_both(|| builder().max_processes(1), code).await, Failed, "1 processes");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn processor_time_is_counted_across_processes() {
    let code = "import os, time
for _ in range(20):
    if os.fork() == 0:
        while time.process_time() < 0.1: pass
        os._exit(0)
    os.wait()";
    let result = in_both(|| builder().max_cpu_time(Duration::from_millis(300)), code).await;
    assert_ended(&result, LimitExceeded, "processor time limit is 300ms");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn the_disk_limit_covers_every_writable_place() {
    let small = || builder().max_disk_bytes(4 << 20);
    let code =
        "set -e; for f in a /tmp/b /dev/shm/c; do head -c 1500000 /dev/zero >$f; echo $f; done";
    let result = run(small(), "shell", code).await;
    assert_eq!(result.stdout, "a\n/tmp/b\n");
    assert_ended(&[result], LimitExceeded, "disk limit is 4194304");
    let code = "for f in ['a', '/tmp/b', '/dev/shm/c']: open(f, 'wb').write(bytes(1500000))";
    assert_ended(&in_both(small, code).await, LimitExceeded, "disk limit is 4194304");

    let out = tempfile::tempdir().unwrap();
    let mounted = small().mount(adk_core::code::Mount::read_write(out.path(), "/out"));
    let result = run(mounted, "shell", "head -c 9000000 /dev/zero >/out/big").await;
    assert_ended(&[result], LimitExceeded, "disk limit");
    assert_eq!(out.path().join("big").metadata().unwrap().len(), 4 << 20);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn empty_files_are_limited_too() {
    let code = "import os, time
for n in range(25000): os.mkdir(f'/tmp/{n}')
time.sleep(60)";
    assert_ended(&in_both(builder, code).await, LimitExceeded, "20000 files");
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_crash_is_told_from_a_failure() {
    assert_ended(&in_both(builder, "import os; os.abort()").await, Crashed, "signal 6");
    let [program, repl] = in_both(builder, "import ctypes; ctypes.string_at(0)").await;
    assert_ended(&[program], Crashed, "The memory limit is 536870912 bytes");
    assert_ended(&[repl], Crashed, "The memory limit is 2147483648 bytes");
    let result = run(builder(), "shell", "echo oops >/dev/stderr; exit 3").await;
    assert_eq!((result.status, result.exit_code, &*result.stderr), (Failed, Some(3), "oops\n"));
}
