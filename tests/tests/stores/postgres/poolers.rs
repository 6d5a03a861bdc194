//! The store behind a real PgBouncer.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    process::{Child, Command, Stdio},
};

use adk_session::PostgresStore;
use adk_tests::home::wait_until;
use tempfile::TempDir;

use super::{Database, libpq::Parts};
use crate::{assert_says, key, log, refused, said, write};

/// PgBouncer refuses to run as root.
const NOBODY: u32 = 65534;

struct PgBouncer {
    url: String,
    process: Child,
    _folder: TempDir,
}

impl PgBouncer {
    fn start(database: &Database, mode: &str) -> Self {
        let Parts { user, password, port, name } = Parts::of(database);
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let settings = format!(
            "[databases]\npooled = host=127.0.0.1 port={port} dbname={name} user={user} \
             password={password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = any\npool_mode = {mode}\n{}",
            address.port(),
            if tracks_statements() { "max_prepared_statements = 0" } else { "" },
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, settings).unwrap();
        for path in [folder.path(), &file] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut command = program();
        if file.metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        let process = command.arg(file).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| TcpStream::connect(address).is_ok());
        Self { url: format!("postgres://{user}@{address}/pooled"), process, _folder: folder }
    }
}

fn program() -> Command {
    Command::new(std::env::var_os("ADK_TEST_PGBOUNCER").expect("ADK_TEST_PGBOUNCER must be set"))
}

/// Since version 1.21, PgBouncer can keep track of prepared statements.
fn tracks_statements() -> bool {
    let version = String::from_utf8(program().arg("--version").output().unwrap().stdout).unwrap();
    version.split('.').nth(1).unwrap().parse::<u32>().unwrap() >= 21
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn session_mode_works_and_the_others_are_named_at_once() {
    let database = Database::new().await;
    let pooler = PgBouncer::start(&database, "session");
    let store = PostgresStore::connect(&pooler.url).await.unwrap();
    write(&store, &key("s"), &[said(1, "Hello.")]).await;
    assert_eq!(log(&store, &key("s")).await.len(), 1);

    for (mode, words) in
        [("transaction", "in transaction mode"), ("statement", "statement pooling")]
    {
        let pooler = PgBouncer::start(&database, mode);
        for _ in 0..2 {
            let error = refused!(PostgresStore::connect(&pooler.url).await, Unavailable);
            assert_says(&error, words);
            assert_says(&error, "pool_mode = session");
        }
    }
}
