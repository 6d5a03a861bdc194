use std::{fs, time::Duration};

use adk_core::StoreError;
use adk_session::PostgresStore;
use futures_util::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    time::timeout,
};

use super::{Database, client};
use crate::{LONG, assert_says, key, log, refused, said, write};

const TABLES: &str = "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
    WHERE relnamespace = 'adk'::regnamespace";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn eight_stores_migrate_one_new_database_at_once_whatever_its_defaults() {
    let database = Database::new().await;
    let alter = format!("ALTER DATABASE {} SET", database.name);
    database.run(&format!("{alter} default_transaction_isolation = serializable")).await;
    database.run("CREATE TABLE sessions (theirs text)").await;
    let stores = join_all((0..8).map(|_| database.store())).await;
    write(&stores[0], &key("s"), &[said(1, "Hello.")]).await;
    assert_eq!(log(&stores[7], &key("s")).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn connecting_gives_up_on_a_schema_that_stays_locked() {
    let database = Database::new().await;
    database.store().await;
    let frozen = client(&database.url).await;
    frozen.batch_execute("BEGIN; LOCK TABLE adk.format").await.unwrap();
    let store = PostgresStore::builder(&database.url).operation_timeout(Duration::from_secs(1));
    let connected = timeout(LONG, store.connect()).await.expect("connecting never ended");
    assert_says(refused!(connected, Unavailable), "in time");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_newer_schema_is_refused_untouched() {
    let database = Database::new().await;
    database.store().await;
    database.run("UPDATE adk.format SET version = 99").await;
    assert_says(refused!(PostgresStore::connect(&database.url).await, Incompatible), "version 99");
    assert_eq!(database.value("SELECT version FROM adk.format").await, "99");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_foreign_schema_is_refused_untouched() {
    let database = Database::new().await;
    database.run("CREATE SCHEMA adk").await;
    for sql in ["CREATE TABLE adk.sessions (a text)", "CREATE TABLE adk.format AS SELECT 1 AS a"] {
        database.run(sql).await;
        let before = database.value(TABLES).await;
        let error = refused!(PostgresStore::connect(&database.url).await, Incompatible);
        assert_says(error, "another program");
        assert_eq!(database.value(TABLES).await, before);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_cannot_hold_all_text_is_refused() {
    let database = Database::with("ENCODING LATIN1 LOCALE 'C'").await;
    assert_says(refused!(PostgresStore::connect(&database.url).await, Incompatible), "LATIN1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn refusals_name_the_fix_and_an_ordinary_user_needs_only_a_schema() {
    let database = Database::new().await;
    let (user, place) = (&database.name, database.url.split_once('@').unwrap().1);
    database.run(&format!("CREATE ROLE {user} LOGIN PASSWORD 'hunter2@/'")).await;
    let url = format!("postgresql://{user}:hunter2%40%2F@{place}");
    for (url, fix) in [
        (url.replace("%40", ""), "check the URL's user, password"),
        (format!("{url}x"), "create the database"),
        (url.clone(), "grant the user CREATE"),
    ] {
        let error = refused!(PostgresStore::connect(url).await, Unavailable);
        assert_says(&error, fix);
        assert_keeps_secret(&error);
    }

    database.run(&format!("CREATE SCHEMA adk AUTHORIZATION {user}")).await;
    let store = PostgresStore::connect(&url).await.unwrap();
    write(&store, &key("s"), &[said(1, "Hello.")]).await;
    assert!(!format!("{store:?} {:?}", PostgresStore::builder(url)).contains("hunter2"));
    database.run(&format!("DROP OWNED BY {user}; DROP ROLE {user}")).await;
}

#[track_caller]
fn assert_keeps_secret(error: &StoreError) {
    assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_bad_url_or_setting_is_refused_without_the_password() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap();
    for (url, words) in [
        (format!("mysql://u:hunter2@{host}/db"), "postgres://"),
        (format!("postgres://u:hunter2@hunter2@{host}/db"), "%40"),
        (format!("postgres://u:hunter2/x@{host}/db"), "%2F"),
        (format!("postgres://{host}/db?password=hunter2@hunter2"), "%40"),
        (format!("postgres://{host}/db?password=a&hunter2=b"), "parameter"),
        ("postgres://u:hunter2/db".into(), "port"),
        ("postgres://u:hunter2@:1/db".into(), "no host"),
        (format!("postgres://u:hunter2@{host}/db?colour=red"), "colour"),
        (format!("postgres://u:hunter2@{host}/db?sslmode=yes"), "verify-full"),
        (format!("postgres://u:hunter2@{host}/db?sslmode=verify-ca"), "sslrootcert"),
        (format!("postgres://u:hunter2@{host}/db?sslrootcert=missing.pem"), "missing.pem"),
        ("host=127.0.0.1 password=my hunter2".into(), "parameter 3"),
        ("host=127.0.0.1 password='hunter2".into(), "quote"),
        (format!("postgres://u:hunter2?x@{host}/db"), "%3F"),
        (format!("postgres://u:hunter2@{host}/db?gssencmode=require"), "not supported"),
        (format!("postgres://u:hunter2@{host}/db?target_session_attrs=master"), "prefer-standby"),
        (format!("postgres://u:hunter2@{host}/db?port=1,2"), "one for each host"),
        (format!("postgres://u:hunter2@{host}/db?sslcert=alone.pem"), "sslkey"),
    ] {
        let error = refused!(PostgresStore::connect(url).await, Invalid);
        assert_says(&error, words);
        assert_keeps_secret(&error);
    }
    let builder = || PostgresStore::builder(format!("postgres://{host}/db"));
    for builder in [
        builder().lease(Duration::ZERO),
        builder().operation_timeout(Duration::MAX),
        builder().max_connections(1),
    ] {
        refused!(builder.connect().await, Invalid);
    }
}

#[tokio::test]
async fn a_server_that_is_silent_or_has_no_tls_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let connect = |query| PostgresStore::connect(format!("postgres://u:hunter2@{host}/db?{query}"));
    let decline_tls = async {
        let (mut client, _) = listener.accept().await.unwrap();
        client.read_u64().await.unwrap();
        client.write_all(b"N").await.unwrap();
        assert_eq!(client.read(&mut [0]).await.unwrap(), 0, "the client went on in the clear");
    };
    let (plain, ()) = tokio::join!(connect("sslmode=require"), decline_tls);
    let silent = connect("connect_timeout=1").await;
    for (result, words) in [(plain, "does not support TLS"), (silent, "in time")] {
        let error = refused!(result, Unavailable);
        assert_says(&error, words);
        assert_says(&error, &host);
        assert_keeps_secret(&error);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_sslmode_encrypts_and_verifies_what_it_says() {
    let (database, folder) = (Database::new().await, tempfile::tempdir().unwrap());
    let fetch = async |setting| {
        let pem = database.value(&format!("pg_read_file(current_setting('{setting}'))")).await;
        fs::write(folder.path().join(setting), pem).unwrap();
        folder.path().join(setting).display().to_string()
    };
    let (root, own, key) =
        (fetch("ssl_ca_file").await, fetch("ssl_cert_file").await, fetch("ssl_key_file").await);
    // The certificate is for the name localhost, and not for the address.
    let (by_address, by_name) = (&database.url, &database.url.replace("127.0.0.1", "localhost"));

    let cases = [
        (by_address, "sslmode=disable".to_owned(), Ok("false")),
        (by_address, String::new(), Ok("true")),
        (by_address, "sslmode=require&channel_binding=require".into(), Ok("true")),
        (by_address, format!("sslmode=verify-ca&sslrootcert={root}"), Ok("true")),
        (by_name, format!("sslmode=verify-full&sslrootcert={root}"), Ok("true")),
        (by_name, format!("sslmode=verify-full&sslrootcert={own}"), Ok("true")),
        (by_name, format!("sslcert={own}&sslkey={key}"), Ok("true/CN=localhost")),
        (by_address, format!("sslmode=verify-full&sslrootcert={root}"), Err("not valid for name")),
        (by_name, "sslmode=verify-full".into(), Err("UnknownIssuer")),
        (by_name, "sslrootcert=system".into(), Err("UnknownIssuer")),
    ];
    for (number, (url, query, expected)) in cases.into_iter().enumerate() {
        let store =
            PostgresStore::connect(format!("{url}?application_name={number}&{query}")).await;
        match expected {
            Ok(expected) => {
                let _store = store.unwrap();
                let seen = format!(
                    "SELECT concat(ssl::text, client_dn) FROM pg_stat_ssl JOIN pg_stat_activity
                     USING (pid) WHERE datname = current_database() AND application_name = '{number}'"
                );
                assert_eq!(database.value(&seen).await, expected, "{query}");
            }
            Err(words) => {
                let error = refused!(store, Unavailable);
                assert_says(&error, words);
                assert_says(&error, "sslrootcert");
            }
        }
    }
}
