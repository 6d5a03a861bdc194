//! The URLs, variables and files that `psql` takes.

use std::{fs, os::unix::fs::PermissionsExt};

use adk_session::PostgresStore;
use adk_tests::home::{Finished, Home};
use tokio::net::TcpListener;
use tokio_postgres::Config;

use super::Database;
use crate::{assert_says, refused};

/// The parts of a test database's URL.
pub(super) struct Parts {
    pub(super) user: String,
    pub(super) password: String,
    pub(super) port: String,
    pub(super) name: String,
}

impl Parts {
    pub(super) fn of(database: &Database) -> Self {
        let config: Config = database.url.parse().unwrap();
        Self {
            user: config.get_user().unwrap().into(),
            password: String::from_utf8(config.get_password().unwrap().into()).unwrap(),
            port: config.get_ports()[0].to_string(),
            name: database.name.clone(),
        }
    }
}

fn list(home: &Home, url: &str, variables: &[(&str, &str)]) -> Finished {
    home.adk_with(&["sessions", "list", "--db", url], variables, b"")
}

#[track_caller]
fn assert_refused(finished: Finished, words: &str) {
    assert_ne!(finished.code, Some(0));
    assert_says(finished.stderr, words);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_forms_of_a_url_connect() {
    let database = Database::new().await;
    let Parts { user, password, port, name } = Parts::of(&database);
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (silent, login, url) =
        (silent.local_addr().unwrap(), format!("{user}:{password}"), &database.url);
    for url in [
        format!(
            "postgresql://?host=127.0.0.1&port={port}&user={user}&password={password}&dbname={name}"
        ),
        format!("postgres://{login}@:{port}/{name}?hostaddr=127.0.0.1&sslmode=require"),
        format!("postgres://{login}@127.0.0.1:1/nothing?port={port}&dbname={name}"),
        format!("postgres://{login}@{silent},127.0.0.1:{port}/{name}?connect_timeout=3"),
        format!("{url}?target_session_attrs=primary&load_balance_hosts=random"),
        format!("{url}?target_session_attrs=prefer-standby"),
        format!("{url}?target_session_attrs=read-write&application_name=ada@work"),
        format!("{url}?ssl=true&gssencmode=disable&client_encoding=utf8&keepalives_count=3"),
        format!("{url}?sslsni=0&ssl_min_protocol_version=TLSv1.3&fallback_application_name=a"),
    ] {
        PostgresStore::connect(&url).await.expect(&url);
    }
    for (kind, words) in [("standby", "is not a standby"), ("read-only", "is not read-only")] {
        let connected = PostgresStore::connect(format!("{url}?target_session_attrs={kind}")).await;
        assert_says(refused!(connected, Unavailable), words);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn variables_give_what_the_url_leaves_out() {
    let (database, home) = (Database::new().await, Home::default());
    let Parts { user, password, port, name } = Parts::of(&database);
    let all = [
        ("PGHOST", "localhost"),
        ("PGPORT", &port),
        ("PGUSER", &user),
        ("PGPASSWORD", &password),
        ("PGDATABASE", &name),
        ("PGSSLMODE", "verify-full"),
    ];
    assert_refused(list(&home, "postgres://", &all), "UnknownIssuer");
    list(&home, "postgres://?sslmode=require", &all).exits(0);
    assert_eq!(database.value("SELECT count(*) FROM adk.format").await, "1");

    list(
        &home,
        &format!("host = 127.0.0.1 dbname='{name}' application_name='a \\' b' sslmode=require"),
        &all,
    )
    .exits(0);
    assert_refused(list(&home, "dbname=missing sslmode=require", &all), "create the database");

    let root = database.value("pg_read_file(current_setting('ssl_ca_file'))").await;
    home.write("authority.pem", &root);
    list(&home, "postgres://", &[&all[..], &[("PGSSLROOTCERT", "authority.pem")]].concat())
        .exits(0);
    home.write(".postgresql/root.crt", &root);
    list(&home, "postgres://", &all).exits(0);
    assert_refused(list(&home, "postgres://127.0.0.1", &all), "not valid for name");

    for (variable, value, words) in [
        ("PGSSLMODE", "on", "PGSSLMODE must be one of"),
        ("PGREQUIREAUTH", "scram-sha-256", "PGREQUIREAUTH is not supported"),
        ("PGTARGETSESSIONATTRS", "standby", "is not a standby"),
        ("PGOPTIONS", "-c colour=red", "colour"),
    ] {
        assert_refused(list(&home, &database.url, &[(variable, value)]), words);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_service_and_a_private_password_file_are_read() {
    let (database, home) = (Database::new().await, Home::default());
    let Parts { user, password, port, name } = Parts::of(&database);
    let service =
        format!("# Ours\r\nhost=127.0.0.1\r\nport={port}\r\nuser={user}\r\ndbname={name}");
    home.write(
        ".pg_service.conf",
        format!("[a]\r\nport=1\r\n[agents]\r\n{service}\r\n[z]\r\nport=2"),
    );
    let escaped: String = password.chars().flat_map(|letter| ['\\', letter]).collect();
    home.write(".pgpass", format!("*:*:*:other:wrong\r\n127.0.0.1:{port}:*:{user}:{escaped}\r\n"));
    let allow = |mode| fs::set_permissions(home.path(".pgpass"), fs::Permissions::from_mode(mode));

    allow(0o644).unwrap();
    assert_refused(list(&home, "postgres://?service=agents", &[]), "chmod 600");
    allow(0o600).unwrap();
    list(&home, "postgres://?service=agents", &[]).exits(0);
    list(&home, "postgres://", &[("PGSERVICE", "agents"), ("PGPORT", "1")]).exits(0);
    assert_refused(list(&home, "postgres:///missing?service=agents", &[]), "create the database");
    assert_refused(list(&home, "postgres://?service=typo", &[]), "\"typo\" is not in");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_revoked_certificate_is_refused() {
    let (database, home) = (Database::new().await, Home::default());
    for (name, path) in
        [("root.crt", "root.crt"), ("root.key", "../root.key"), ("own.crt", "server.crt")]
    {
        home.write(name, database.value(&format!("pg_read_file('{path}')")).await);
    }
    home.write(
        "ca.cnf",
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256",
    );
    home.write("index", "");
    home.write("number", "01");
    let authority = |words: &str| {
        let mut openssl = std::process::Command::new("openssl");
        openssl.args("ca -config ca.cnf -cert root.crt -keyfile root.key".split(' '));
        let done = openssl.args(words.split(' ')).current_dir(home.path("")).output().unwrap();
        assert!(done.status.success(), "{done:?}");
    };
    let url = format!("{}?sslmode=verify-ca&sslrootcert=root.crt&sslcrl=list", database.url);

    authority("-gencrl -crldays 1 -out list");
    list(&home, &url, &[]).exits(0);
    authority("-revoke own.crt");
    authority("-gencrl -crldays 1 -out list");
    assert_refused(list(&home, &url, &[]), "Revoked");
}
