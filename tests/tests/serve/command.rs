//! `adk serve` as an operator runs it.

use std::{fs, path::Path};

use adk_tests::{
    server::{Latch, Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::fixture::{Calls, SESSION, go, until};

pub(crate) fn command(folder: &Path, model: &Server) -> Command {
    let config = format!("model.base_url = {:?}\nsession.store = 'db'", model.url());
    Replica::command(folder, &config).unwrap()
}

#[tokio::test]
async fn sigterm_lets_a_run_finish_and_the_next_server_has_its_python_state() {
    let (folder, latch) = (tempfile::tempdir().unwrap(), Latch::default());
    let code = |code| Reply::call("execute_code", json!({"code": code}));
    let replies =
        [code("x = 41"), Reply::text("Set.").after(&latch), code("x + 1"), Reply::text("42")];
    let model = Server::start(replies);
    let mut first = Replica::start(&mut command(folder.path(), &model)).await.unwrap();
    let run = first.client().stream("POST", "turns", go()).await;
    model.until(|model| model.requests().len() == 2).await;
    first.terminate().await.unwrap();
    until(async || first.log().contains("waiting for the runs")).await;
    latch.open();
    assert_eq!(run.events().await.unwrap().pop().unwrap()["text"], "Set.");
    assert_eq!(first.wait().await.unwrap().code(), Some(0));

    let second = Replica::start(&mut command(folder.path(), &model)).await.unwrap();
    second.client().post("turns", go()).await;
    assert_eq!(second.client().list("receipts").await[1]["result"]["content"]["result"], 42);
}

#[tokio::test]
async fn a_second_signal_ends_the_drain() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Server::start([Reply::hang()]));
    let mut serve = command(folder.path(), &model);
    let mut replica = Replica::start(serve.args(["--drain-seconds", "600"])).await.unwrap();
    let _run = replica.client().stream("POST", "turns", go()).await;
    replica.terminate().await.unwrap();
    until(async || replica.log().contains("signal again")).await;
    replica.terminate().await.unwrap();
    assert_eq!(replica.wait().await.unwrap().code(), Some(130));
}

#[tokio::test]
async fn tokens_come_from_a_file_saved_on_windows_and_from_variables() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Server::start([]));
    let file = folder.path().join("tokens.txt");
    let text = "\u{feff}token-in-the-file user u\r\n".encode_utf16();
    fs::write(&file, text.flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let mut serve = command(folder.path(), &model);
    serve.arg("--token-file").arg(file).args(["--admin-token-env", "A", "--user-token-env", "v=V"]);
    serve.env("A", "token-of-the-operator\n").env("V", "token-of-the-user-v");
    let replica = Replica::start(&mut serve).await.unwrap();
    for (token, status) in [
        ("in-the-file", 404),
        ("of-the-operator", 404),
        ("of-the-user-v", 403),
        ("of-nobody-at-all", 401),
    ] {
        let client = replica.client().with("authorization", &format!("bearer token-{token}"));
        assert_eq!(client.call("GET", SESSION, Value::Null).await.0, status, "{token}");
    }
}

#[tokio::test]
async fn wrong_flags_are_explained_without_repeating_a_secret() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Server::start([]));
    let taken = model.origin().replace("http://", "");
    for (flag, value, code, expected) in [
        ("--listen", "0.0.0.0:0", 2, "needs bearer tokens"),
        ("--listen", "8000", 2, "such as 127.0.0.1:8000"),
        ("--listen", &taken, 1, "choose another address"),
        ("--admin-token-env", "secret-secret-secret", 2, "name of an environment variable"),
        ("--user-token-env", "secret-secret-secret", 2, "USER=VARIABLE"),
        ("--token-file", "no-such-file", 2, "no-such-file"),
        ("--allow-origin", "localhost:5173", 2, "not an origin"),
        ("--max-runs", "0", 2, "above zero"),
    ] {
        let output = command(folder.path(), &model).args([flag, value]).output().await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{said}");
        assert!(said.contains(expected) && !said.contains("secret-secret"), "{said}");
    }
}
