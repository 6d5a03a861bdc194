use std::{fs, os::unix::fs::PermissionsExt};

use adk_core::code::{ExecutionError, Mount};

use super::*;

#[test]
fn settings_that_cannot_work_are_refused_with_their_cause() {
    let host = tempfile::tempdir().unwrap();
    fs::create_dir(host.path().join("inner")).unwrap();
    let at = |path| Mount::read_write(host.path(), path);
    for (builder, cause) in [
        (builder().languages([""; 0]), "at least one language"),
        (builder().max_memory_bytes(5), "memory limit"),
        (builder().max_disk_bytes(0), "disk limit"),
        (builder().max_processes(0), "process limit"),
        (builder().max_concurrent(0), "concurrency limit"),
        (builder().max_cpu_time(Duration::MAX), "processor time"),
        (builder().env("A", "b\0--bind"), "forbidden character"),
        (builder().interpreter("javascript", "node"), "not among the languages"),
        (builder().mount(at("data")), "plain one"),
        (builder().mount(at("/")), "plain one"),
        (builder().mount(at("/a/../usr")), "plain one"),
        (builder().mount(at("/usr/data")), "the sandbox uses /usr"),
        (builder().mount(at("/a")).mount(at("/a/b")), "overlap"),
        (builder().mount(Mount::read_only(host.path().join("absent"), "/a")), "absent"),
        (
            builder().mount(at("/a")).mount(Mount::read_only(host.path().join("inner"), "/b")),
            "inside the writable",
        ),
        (
            builder().mount(at("/a")).interpreter("python", host.path().join("inner/python")),
            "change the runtime",
        ),
        (builder().bwrap("/no/such/bwrap"), "does not exist"),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn a_machine_that_cannot_isolate_is_refused_with_the_reason() {
    let directory = tempfile::tempdir().unwrap();
    let (source, bwrap) = (directory.path().join("source"), directory.path().join("bwrap"));
    fs::write(&source, "#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1")
        .unwrap();
    // Were this process to write the program, a concurrent fork could keep it open and so busy.
    assert!(Command::new("install").args([&source, &bwrap]).status().unwrap().success());
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o755)).unwrap();
    let error = builder().bwrap(bwrap).build().unwrap_err();
    let advice = "new namespace; this system must allow unprivileged user namespaces";
    assert!(matches!(&error, ExecutionError::Unavailable(m) if m.ends_with(advice)), "{error}");

    let error = builder().languages(["cobol"]).build().unwrap_err();
    assert!(matches!(&error, ExecutionError::Unsupported(m) if m.contains("cobol")), "{error}");
}
