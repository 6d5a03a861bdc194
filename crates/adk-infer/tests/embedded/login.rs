//! The token that `hf auth login` saves.

use std::{collections::BTreeSet, env, fs, process::Command};

use adk_infer::EmbeddedModel;
use tempfile::TempDir;

use crate::{hub::Hub, prepare};

const OUTCOME_FILE: &str = "ADK_TEST_OUTCOME_FILE";

/// Downloads with these bytes in the token's file. Returns the error's message, if there was one,
/// and the tokens that the hub was sent.
///
/// Only the environment's endpoint gets that token, so the test runs again in a child process.
async fn download(saved: &[u8], is_private: bool) -> (String, Vec<String>) {
    let (hub, home) = (Hub::start([]).await, TempDir::new().unwrap());
    hub.state().is_private = is_private;
    fs::write(home.path().join("token"), saved).unwrap();
    let outcome = home.path().join("outcome");
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "login::a_saved_token_opens_private_repositories_and_closes_no_others"]);
    child.env_clear().env("HF_HOME", home.path()).env("HF_ENDPOINT", hub.endpoint());
    child.env(OUTCOME_FILE, &outcome);
    let output = tokio::task::spawn_blocking(move || child.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{output:?}");

    let state = hub.state();
    assert!(state.requests.iter().all(|request| !request.at_storage || request.token.is_none()));
    let tokens: BTreeSet<_> = state.requests.iter().filter_map(|it| it.token.clone()).collect();
    (fs::read_to_string(outcome).unwrap(), tokens.into_iter().collect())
}

#[tokio::test]
async fn a_saved_token_opens_private_repositories_and_closes_no_others() {
    if let Some(file) = env::var_os(OUTCOME_FILE) {
        let outcome = prepare(EmbeddedModel::builder().repository("test/tiny")).await;
        return fs::write(file, outcome.err().unwrap_or_default()).unwrap();
    }

    for saved in [&b"hf_1"[..], b"\xef\xbb\xbfhf_1\r\n", b"\xff\xfeh\0f\0_\x001\0"] {
        assert_eq!(download(saved, true).await, (String::new(), vec!["Bearer hf_1".into()]));
    }
    assert_eq!(download(b"expired", false).await, (String::new(), vec!["Bearer expired".into()]));
    for useless in [&b"\n"[..], b"two\nlines"] {
        assert_eq!(download(useless, false).await, (String::new(), Vec::new()));
    }

    let refusals = [
        (&b"expired"[..], "private or gated, run `hf auth login`"),
        (b"expired\nlines", "token cannot be used: it holds something other than one token"),
        (&[b'a'; 20_000], "token cannot be used: it is over the limit of 16 KiB"),
    ];
    for (saved, words) in refusals {
        let (error, _) = download(saved, true).await;
        assert!(error.contains(words) && !error.contains("expired"), "{error}");
    }
}
