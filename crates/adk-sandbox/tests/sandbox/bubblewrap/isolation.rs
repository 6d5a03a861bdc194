use std::{
    fs,
    io::ErrorKind,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, symlink},
        net::UnixListener,
    },
};

use adk_core::code::Mount;

use super::*;

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn the_base_is_read_only_and_holds_only_the_runtime() {
    let canary = tempfile::NamedTempFile::new().unwrap();
    let code = format!(
        "{ATTEMPT}
attempt(lambda: open({:?}))
for path in ['/new', '/usr/bin/new', '/dev/new', '/etc/passwd', '/proc/self/comm', os.__file__ + '2']:
    attempt(lambda: open(path, 'a'))
print()
print(*sorted(set(os.listdir('/')) - {{'lib64'}}))
print(*sorted(name for name in os.listdir('/usr/bin') if not name.startswith('python')))",
        canary.path()
    );
    let expected = "ENOENT EROFS EROFS EROFS EROFS EROFS EROFS \nbin code dev etc lib proc tmp usr\nprlimit sh";
    assert_eq!(printed_by_both(BubblewrapExecutor::builder, &code).await, expected);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn no_variable_or_descriptor_of_the_host_gets_in() {
    // Cargo sets this variable for a test. The descriptor is one that children would inherit.
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    let _canary = rustix::io::dup(tempfile::tempfile().unwrap()).unwrap();
    let code = "import os
print('CARGO_MANIFEST_DIR' in os.environ, b'CARGO' in open('/proc/1/environ', 'rb').read())
print(os.environ['GRANTED'], os.environ['HOME'], *sorted(os.listdir('/proc/self/fd')))
print(*sorted(name for name in os.listdir('/proc') if name.isdigit()))";
    let [program, repl] = in_both(|| builder().env("GRANTED", "yes"), code).await;
    assert_eq!(program.stdout, "False False\nyes /tmp 0 1 2 3\n1 2\n");
    // The REPL has one more, which leads to the host.
    let lines: Vec<_> = repl.stdout.lines().collect();
    assert_eq!((lines[0], lines[1].split(' ').count(), lines[2]), ("False False", 7, "1 2"));
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn the_only_interface_is_its_own_loopback() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let code = format!(
        "{ATTEMPT}
attempt(lambda: socket.create_connection(('127.0.0.1', {})))
own = socket.create_server(('127.0.0.1', 0))
attempt(lambda: socket.create_connection(own.getsockname()))
print(socket.if_nameindex())",
        listener.local_addr().unwrap().port()
    );
    assert_eq!(printed_by_both(builder, &code).await, "ECONNREFUSED done [(1, 'lo')]");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn code_is_not_root_and_has_no_capabilities_and_a_filter() {
    let code = format!(
        "{ATTEMPT}
import ctypes, mmap
status = dict(line.split(':\\t') for line in open('/proc/self/status').read().splitlines())
print(os.getuid(), *(int(status[key], 16) for key in ['CapEff', 'CapBnd', 'NoNewPrivs', 'Seccomp']))
print('the host\\'s root owns this:', os.stat('/usr/bin/sh').st_uid == os.getuid())
libc = ctypes.CDLL(None, use_errno=True)
print(libc.unshare(0), errno.errorcode[ctypes.get_errno()])
attempt(lambda: os.memfd_create('uncounted'))
attempt(lambda: mmap.mmap(-1, 4096))
attempt(lambda: mmap.mmap(os.open('/dev/zero', os.O_RDWR), 4096))"
    );
    let expected =
        "1000 0 0 1 2\nthe host's root owns this: False\n-1 ENOSYS\nENOSYS ENOSYS ENODEV";
    assert_eq!(printed_by_both(builder, &code).await, expected);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_read_only_mount_is_readable_and_leads_nowhere_else() {
    let root = tempfile::tempdir().unwrap();
    let data = root.path().join("data");
    fs::create_dir(&data).unwrap();
    fs::write(root.path().join("canary"), "canary").unwrap();
    fs::write(data.join("sales.csv"), "item,n\na,40\nb,2\n").unwrap();
    symlink(root.path().join("canary"), data.join("link")).unwrap();
    let listener = UnixListener::bind(data.join("socket")).unwrap();
    listener.set_nonblocking(true).unwrap();

    let code = format!(
        "{ATTEMPT}
import csv
attempt(lambda: open('/data/sales.csv', 'w'))
attempt(lambda: open('/data/link'))
attempt(lambda: open('/data/../canary'))
attempt(lambda: socket.socket(socket.AF_UNIX).connect('/data/socket'))
print(sum(int(row['n']) for row in csv.DictReader(open('/data/sales.csv'))))"
    );
    let printed =
        printed_by_both(|| builder().mount(Mount::read_only(&data, "/data")), &code).await;
    assert_eq!(printed, "EROFS ENOENT ENOENT ENOSYS 42");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_writable_mount_takes_files_as_its_owner_but_no_set_id_program() {
    let out = tempfile::tempdir().unwrap();
    fs::set_permissions(&out, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let code = format!(
        "{ATTEMPT}
attempt(lambda: open('/out/note', 'w').write('hello'))
attempt(lambda: os.chmod('/out/note', 0o4755))
attempt(lambda: os.open('/out/other', os.O_CREAT, 0o2755))"
    );
    let mounted = || builder().mount(Mount::read_write(out.path(), "/out"));
    assert!(mounted().build().unwrap().capabilities().outside_effects);
    for result in in_both(mounted, &code).await {
        assert_eq!((&*result.stdout, result.effect_free), ("done ENOSYS ENOSYS ", false));
    }
    let note = out.path().join("note");
    assert_eq!(fs::read_to_string(&note).unwrap(), "hello");
    assert_eq!(note.metadata().unwrap().uid(), out.path().metadata().unwrap().uid());
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_request_gets_only_the_grants_that_it_asks_for() {
    let (a, b) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let granted = builder().mount(Mount::read_write(a.path(), "/a")).env("GRANTED", "yes");
    let sandbox = granted.mount(Mount::read_only(b.path(), "/b")).build().unwrap();
    let code = "ls -d /a /b; touch /a/new || echo refused $GRANTED";
    let mut narrow = request(&sandbox, "shell", code);
    narrow.sandbox.mounts = vec![Mount::read_only(a.path(), "/a")];
    narrow.sandbox.environment.clear();
    let result = sandbox.execute(narrow).await.unwrap();
    assert_eq!((&*result.stdout, result.effect_free), ("/a\nrefused\n", true));
}
